// How users and items are named on the page.

import { badge, el } from "./dom.js";

const VISIBLE = /[\p{L}\p{N}\p{P}\p{S}]/u;
const EASILY_MISREAD = /^\s|\s$|\s\s|[^\S ]|\p{C}/u;

/** JSON in which no character is invisible, or can move a terminal's cursor. */
export function visibleJson(value) {
  const escape = (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return JSON.stringify(value).replace(/[^\S ]|\p{C}/gu, (found) =>
    found.split("").map(escape).join(""),
  );
}

/** Ids that differ only in spaces or invisible characters must look different. */
export const spelled = (id) => (EASILY_MISREAD.test(id) ? visibleJson(id) : id);

export const hasTitle = (item) => VISIBLE.test(item.title ?? "");
export const titleOf = (item) => (hasTitle(item) ? item.title : spelled(item.item_id));
export const named = (id) => el("bdi", "", spelled(id));
export const title = (item) => el("bdi", "title", titleOf(item));

/** Titles may repeat, so the id always goes with one. */
export const idAndMarks = (item) => [
  el("bdi", "id", spelled(item.item_id)),
  item.isUnknown && badge("not in the catalogue", "warm"),
  item.hidden && badge("hidden", "warm"),
];

/** A function from each of these ids to its item. */
export async function describe(itemIds, ask) {
  const wanted = [...new Set(itemIds)];
  const items = wanted.length ? (await ask("console/items", { item_ids: wanted })).items : [];
  const known = new Map(items.map((item) => [item.item_id, item]));
  return (id) => known.get(id) ?? { item_id: id, tags: [], attributes: {}, isUnknown: true };
}
