// Plain words for the service's terms. docs/recall.md and docs/prediction.md define them.

export const AMONG = {
  shown: "all they were shown",
  taken: "what they have taken",
  ignored: "shown and never taken",
  new: "neither taken nor rated",
  all: "every item",
};

const NEARNESS =
  "how near the item is, up to 1, to what the trigger's words go with in their history.";

export const SCORES = {
  blend:
    "an estimate, for each item alone, of the chance that they take it next. In a large catalogue a few hundredths is a good match.",
  similarity: "how much its words and tags overlap the trigger's, up to 1.",
  binary: NEARNESS,
  proportional: NEARNESS,
  asymptotic: NEARNESS,
  regression: NEARNESS,
  recency: "minus the seconds from the item's last showing to their newest event.",
  frequency: "the number of their visits in which the item was shown.",
  popular: "the number of people who have taken the item.",
  trending: "the number of people who took it in the last day, and a little for earlier ones.",
};

// Each names what was measured and not which way, since a weight may have either sign.
// A signal for new items, `new_trend`, goes by its twin's words.
const SIGNALS = {
  similarity: "words shared with the trigger",
  relation: "words that they meet beside the trigger's",
  context: "likeness to the rest of this visit",
  rarity: "how unlike their other items it is",
  recency: "how long ago they took it",
  habit: "how soon they tend to come back to things",
  frequency: "how often they take it",
  co_visit: "their own visits with both it and the trigger",
  like_visits: "their earlier visits like this one",
  regularity: "how regularly they take it",
  timeliness: "how timely it is",
  together: "what others take with the trigger",
  recent: "what others take with their latest items",
  trend: "how many take it now",
  popularity: "how many have ever taken it",
  taken: "having taken it before",
  repeats: "how often they take things again",
  opinion: "their own rating of it",
  embedding: "its embedding's likeness to the trigger's",
  taste: "likeness to their latest items",
  embedding_taste: "its embedding's likeness to their latest items'",
  opening: "what others take now, as a visit begins",
  shown: "how lately they were shown it",
  ignored: "whether they ignored it",
  disliked: "what others with their taste dislike",
  bias: "the same for every item",
};

export const signalWords = (name) => SIGNALS[name.replace(/^new_/, "")] ?? name;

export const BASES = {
  neighbours: "from users with like tastes",
  item: "from the item's ratings alone",
  user: "from their own ratings alone",
  global: "from everyone's ratings",
};
