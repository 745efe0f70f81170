// The selected recall with its reasons, beside what plain similarity finds.

import { badge, count, el, joined, note, percent } from "./dom.js";
import { suggestAttributes } from "./filters.js";
import { describe, idAndMarks, named, spelled, title, titleOf, visibleJson } from "./items.js";
import { AMONG, SCORES, signalWords } from "./words.js";

const LIMIT = 5;
const LINKS = 2;
const SIGNALS = 2;
const CAUSES = 2;
const LEAST_SHARE = 0.1;
const ATTRIBUTES = 3;
const LONGEST_VALUE = 30;

/** It names its method, which keeps it out of any experiment. Null if it would need a user. */
export function recallRequest({ user, trigger, basket, among, where, tag, not_tag, method }) {
  if (!user && among !== "new" && among !== "all") return null;
  const given = { user_id: user, item_id: trigger, basket, among, where, tags: tag, exclude_tags: not_tag };
  const filled = Object.entries(given).filter(([, value]) => Object.keys(value).length);
  return { ...Object.fromEntries(filled), method, limit: LIMIT, explain: true };
}

export async function recallColumns(request, ask) {
  if (!request) return [note("Type a user's id, or rank “new” or “all” for an anonymous visitor.")];
  const cues = [request.item_id ?? [], request.basket ?? []].flat();
  const isCompared = cues.length && request.method !== "similarity";
  const [own, plain] = await Promise.all([
    ask("v1/recall", request),
    isCompared && ask("v1/recall", { ...request, method: "similarity", explain: false }),
  ]);
  const found = [...own.items, ...(plain ? plain.items : [])];
  const itemOf = await describe([...cues, ...found.flatMap((each) => [each.item_id, ...(each.because ?? [])])], ask);
  suggestAttributes([...cues, ...found.map((each) => each.item_id)].map(itemOf));
  const isMissed = (id) => plain?.status === "ok" && !plain.items.some((each) => each.item_id === id);
  const columns = [
    column("recalled", own, request, (each) => row(each, itemOf, isMissed(each.item_id))),
    plain && column("similar", plain, request, (each) => row(each, itemOf)),
  ];
  return [question(request, itemOf), el("div", "columns", ...columns)];
}

function question({ user_id: user, item_id: trigger, basket, among }, itemOf) {
  const cue = (id) => el("span", "", el("bdi", "", titleOf(itemOf(id))), itemOf(id).isUnknown && badge("not in the catalogue", "warm"));
  const who = user ? named(user) : "an anonymous visitor";
  const held = basket ? [" with ", ...joined(basket.map(cue), ", "), " in the basket"] : [];
  const words = trigger ? ["What does ", cue(trigger), " bring to mind for ", who, ...held] : ["What suits ", who, ...held, basket ? "" : " now"];
  return el("div", "question", el("h3", "", ...words, "?"), el("span", "quiet", `Ranking ${among}: ${AMONG[among]}`));
}

function column(id, answer, request, rowOf) {
  const { items, method } = answer;
  const heading = el("h2", "", id === "similar" ? "Plain similarity, to compare" : `Recalled by ${method}`);
  const hasLinks = items.some((each) => each.explanation?.associations.length);
  const parts = [
    el("ol", "items", ...items.map(rowOf)),
    items.length < LIMIT && note("It finds no more."),
    note(`The score is ${SCORES[method] ?? "higher for a better match."}`),
    hasLinks && note("“a → b” leads from a word of the trigger to one of the item that goes with it. A percentage is that reason's share of what lifts the item."),
  ];
  return Object.assign(el("div", "", heading, ...(items.length ? parts : [note(whyEmpty(answer, request))])), { id });
}

function whyEmpty({ status }, { item_id: trigger, basket, where, tags, exclude_tags }) {
  if (status === "no_history") return "Nothing has been recommended to this user. Rank “new” or “all” instead.";
  if (status !== "unknown_trigger") return where || tags || exclude_tags ? "It finds nothing that passes the filters." : "It finds nothing.";
  if (trigger) return "This method knows nothing of the trigger. Check its id.";
  return basket ? "This method knows nothing of the basket's items. Check their ids." : "This method needs a trigger or a basket.";
}

function row(found, itemOf, isMissed) {
  const item = itemOf(found.item_id);
  const facts = [...idAndMarks(item), ...(found.explanation ? details(found, item) : [])];
  const name = el("div", "line", title(item), isMissed && badge("not by similarity", "warm"));
  const line = el("div", "line", name, el("span", "number", scoreOf(found.score)));
  return el("li", "", line, el("div", "facts", ...facts), ...(found.explanation ? reasons(found, itemOf) : []));
}

function scoreOf(score) {
  if (Math.abs(score) >= 0.1 || !score) return count(Number(score.toFixed(2)));
  return Math.abs(score) >= 1e-4 ? score.toPrecision(2) : score.toExponential(1);
}

function details({ last_recommended: shown }, { tags, attributes }) {
  const pairs = Object.entries(attributes).map(([name, value]) => `${spelled(name)} ${visibleJson(value)}`);
  const day = shown && new Date(shown).toLocaleDateString("en-GB", { dateStyle: "medium" });
  return [
    ...tags.map((tag) => el("bdi", "tag", tag)),
    ...pairs.filter((pair) => pair.length <= LONGEST_VALUE).slice(0, ATTRIBUTES).map((pair) => el("bdi", "", pair)),
    el("span", "", day ? `shown ${day}` : "never shown"),
  ];
}

function reasons({ because, explanation: { associations, signals } }, itemOf) {
  const links = associations.slice(0, LINKS).map((link) => {
    const [from, to] = [link.trigger_feature, link.recalled_feature].map((word) => el("bdi", "", word));
    return el("span", "badge", from, " → ", to);
  });
  // Other methods have one signal, themselves.
  const shares = Object.entries(Object.keys(signals).length > 1 ? signals : {})
    .filter(([, share]) => share >= LEAST_SHARE)
    .sort((a, b) => b[1] - a[1])
    .slice(0, SIGNALS)
    .map(([name, share]) => `${signalWords(name)} ${percent(share)}`);
  const causes = because.slice(0, CAUSES).map((id) => el("bdi", "", titleOf(itemOf(id))));
  return [
    el("div", "facts reasons", ...links, shares.length && el("span", "", shares.join(" · "))),
    causes.length && el("p", "because", "Because of ", ...joined(causes, ", ")),
  ];
}
