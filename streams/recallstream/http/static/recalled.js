// One recalled item: its score, what is known of it, and its reasons.

import { badge, count, el, joined, percent } from "./dom.js";
import { idAndMarks, spelled, title, titleOf, visibleJson } from "./items.js";
import { signalWords } from "./words.js";

const LINKS = 2;
const SIGNALS = 2;
const CAUSES = 2;
const LEAST_SHARE = 0.1;
const ATTRIBUTES = 3;
const LONGEST_VALUE = 30;

/** `isMissed` says that plain similarity's list lacks it. */
export function row(found, itemOf, isMissed) {
  const item = itemOf(found.item_id);
  const facts = [...idAndMarks(item), ...(found.explanation ? details(found, item) : [])];
  const name = el("div", "line", title(item), isMissed && badge("not by similarity", "warm"));
  const line = el("div", "line", name, el("span", "number", scoreOf(found.score)));
  return el(
    "li",
    "",
    line,
    el("div", "facts", ...facts),
    ...(found.explanation ? reasons(found, itemOf) : []),
  );
}

function scoreOf(score) {
  if (Math.abs(score) >= 1 || !score) return count(Number(score.toFixed(2)));
  return Math.abs(score) >= 1e-4 ? score.toPrecision(2) : score.toExponential(1);
}

function details({ last_recommended: shown }, { tags, attributes }) {
  const pairs = Object.entries(attributes).map(
    ([name, value]) => `${spelled(name)} ${visibleJson(value)}`,
  );
  const day = shown && new Date(shown).toLocaleDateString("en-GB", { dateStyle: "medium" });
  return [
    ...tags.map((tag) => el("bdi", "tag", tag)),
    ...pairs
      .filter((pair) => pair.length <= LONGEST_VALUE)
      .slice(0, ATTRIBUTES)
      .map((pair) => el("bdi", "", pair)),
    el("span", "", day ? `shown ${day}` : "never shown"),
  ];
}

function reasons({ because, explanation: { associations, signals } }, itemOf) {
  const links = associations.slice(0, LINKS).map((link) => {
    const [from, to] = [link.trigger_feature, link.recalled_feature].map((word) =>
      el("bdi", "", word),
    );
    return el("span", "badge", from, " → ", to);
  });
  // Other methods have one signal, themselves.
  const shares = Object.entries(Object.keys(signals).length > 1 ? signals : {})
    .filter(([, share]) => share >= LEAST_SHARE)
    .sort((a, b) => b[1] - a[1])
    .slice(0, SIGNALS)
    .map(([name, share]) => `${signalWords(name)} (${percent(share)})`);
  const causes = because.slice(0, CAUSES).map((id) => el("bdi", "", titleOf(itemOf(id))));
  return [
    el("div", "facts reasons", ...links, shares.length && el("span", "", shares.join(" · "))),
    causes.length && el("p", "because", "Helped by ", ...joined(causes, ", ")),
  ];
}
