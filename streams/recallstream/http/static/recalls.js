// The selected recall, beside what plain similarity finds.

import { badge, el, joined, note } from "./dom.js";
import { suggestAttributes } from "./filters.js";
import { describe, named, titleOf } from "./items.js";
import { row } from "./recalled.js";
import { AMONG, SCORES } from "./words.js";

const LIMIT = 5;

/** It names its method, which keeps it out of any experiment. Null if it would need a user. */
export function recallRequest({ user, trigger, basket, among, where, tag, not_tag, method }) {
  if (!user && among !== "new" && among !== "all") return null;
  const given = {
    user_id: user,
    item_id: trigger,
    basket,
    among,
    where,
    tags: tag,
    exclude_tags: not_tag,
  };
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
  const itemOf = await describe(
    [...cues, ...found.flatMap((each) => [each.item_id, ...(each.because ?? [])])],
    ask,
  );
  suggestAttributes([...cues, ...found.map((each) => each.item_id)].map(itemOf));
  const isMissed = (id) =>
    plain?.status === "ok" && !plain.items.some((each) => each.item_id === id);
  const columns = [
    column("recalled", own, request, (each) => row(each, itemOf, isMissed(each.item_id))),
    plain && column("similar", plain, request, (each) => row(each, itemOf)),
  ];
  return [question(request, itemOf), el("div", "columns", ...columns)];
}

function question({ user_id: user, item_id: trigger, basket, among }, itemOf) {
  const cue = (id) =>
    el(
      "span",
      "",
      el("bdi", "", titleOf(itemOf(id))),
      itemOf(id).isUnknown && badge("not in the catalogue", "warm"),
    );
  const who = user ? named(user) : "an anonymous visitor";
  const held = basket ? [" with ", ...joined(basket.map(cue), ", "), " in the basket"] : [];
  const words = trigger
    ? ["What does ", cue(trigger), " bring to mind for ", who, ...held]
    : ["What suits ", who, ...held, basket ? "" : " now"];
  return el(
    "div",
    "question",
    el("h3", "", ...words, "?"),
    el("span", "quiet", `Among: ${AMONG[among]}`),
  );
}

function column(id, answer, request, rowOf) {
  const { items, method } = answer;
  const heading = el(
    "h2",
    "",
    id === "similar" ? "Plain similarity, to compare" : `Recalled by ${method}`,
  );
  const hasLinks = items.some((each) => each.explanation?.associations.length);
  const hasShares = items.some((each) => Object.keys(each.explanation?.signals ?? {}).length > 1);
  const parts = [
    el("ol", "items", ...items.map(rowOf)),
    items.length < LIMIT && note("It finds no more."),
    note(`The score is ${SCORES[method] ?? "higher for a better match."}`),
    hasLinks && note("“a → b” leads from a word of the trigger to one that goes with it."),
    hasShares && note("A percentage is that reason's share of what lifts the item."),
  ];
  return Object.assign(
    el("div", "", heading, ...(items.length ? parts : [note(whyEmpty(answer, request))])),
    { id },
  );
}

function whyEmpty({ status }, { item_id: trigger, basket, where, tags, exclude_tags }) {
  if (status === "no_history")
    return "Nothing has been recommended to this user. Rank “new” or “all” instead.";
  if (status !== "unknown_trigger")
    return where || tags || exclude_tags
      ? "It finds nothing that passes the filters."
      : "It finds nothing.";
  if (trigger) return "This method knows nothing of the trigger. Check its id.";
  return basket
    ? "This method knows nothing of the basket's items. Check their ids."
    : "This method needs a trigger or a basket.";
}
