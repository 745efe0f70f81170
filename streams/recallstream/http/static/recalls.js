// One method's recall, with its reasons.

import { call, describe } from "./api.js";
import { badge, el, note, percent } from "./dom.js";

const LIMIT = 6;
const REASONS = 2;
const SIGNALS = 2;
const EMPTY = {
  ok: "This method finds nothing in their history for this trigger.",
  no_history: "Nothing has been recommended to this user.",
  unknown_trigger: "No item has this id.",
};

/** A trigger that names its method is outside any experiment, so this is never an exposure. */
export const askRecall = (user, trigger, method) =>
  call("v1/recall", { user_id: user, item_id: trigger, method, limit: LIMIT, explain: true });

export const staleNote = (answer) => answer.stale && note("Stale: recent events may be missing.");

/** Items that the `baseline` answer lacks are marked. */
export async function recallList(answer, baseline = answer) {
  if (!answer.items.length) return [note(EMPTY[answer.status]), staleNote(answer)];
  const itemOf = await describe(answer.items.map((item) => item.item_id));
  const plain = new Set(baseline.items.map((item) => item.item_id));
  const rows = answer.items.map((item) => row(item, itemOf(item.item_id), plain.has(item.item_id)));
  const isShort = rows.length < LIMIT;
  return [el("ol", "items", ...rows), isShort && note("It finds no more."), staleNote(answer)];
}

function row(item, { title, tags }, isPlain) {
  const day = new Date(item.last_recommended).toLocaleDateString("en-GB", { dateStyle: "medium" });
  return el(
    "li",
    "",
    el("div", "line", el("bdi", "title", title), el("span", "number", item.score.toFixed(2))),
    el(
      "div",
      "facts",
      el("bdi", "id", item.item_id),
      ...tags.map((tag) => el("bdi", "tag", tag)),
      el("span", "", `shown ${day}`),
      !isPlain && badge("not by similarity", "warm"),
    ),
    reasons(item.explanation),
  );
}

function reasons({ associations, signals }) {
  const links = associations.slice(0, REASONS).map((link) => {
    const [from, to] = [link.trigger_feature, link.recalled_feature].map((f) => el("bdi", "", f));
    return el("span", "badge", from, " → ", to);
  });
  const shares = Object.entries(signals)
    .filter(([, share]) => share > 0 && share < 1)
    .sort((a, b) => b[1] - a[1])
    .slice(0, SIGNALS)
    .map(([name, share]) => `${name.replaceAll("_", " ")} ${percent(share)}`);
  return el("div", "facts reasons", ...links, shares.length && el("span", "", shares.join(" · ")));
}
