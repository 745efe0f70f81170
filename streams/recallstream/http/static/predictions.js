// Predicted ratings, with their reasons.

import { removeFrom } from "./controls.js";
import { badge, count, el, gauge, note, removeButton, span } from "./dom.js";
import { describe, idAndMarks, named, spelled, title, titleOf } from "./items.js";
import { BASES } from "./words.js";

export function predictionRequest({ user, item, ranker }) {
  return user && item.length
    ? { user_id: user, item_ids: item, method: ranker, explain: true }
    : null;
}

export async function predictionList(request, ask, scale) {
  if (!request) return [note("Choose a user, and add some items.")];
  const { status, predictions, unknown_user: isStranger } = await ask("v1/predictions", request);
  const reasons = predictions.map(weightiest).filter(Boolean);
  const itemOf = await describe([...request.item_ids, ...reasons.map((own) => own.item_id)], ask);
  const who = named(request.user_id);
  return [
    el("h3", "", "How would ", who, ` rate these, from ${scale.low} to ${scale.high}?`),
    status === "no_data" && note("Nobody has rated anything yet."),
    isStranger && note(badge("no ratings from this user", "warm"), " These figures are anyone's."),
    el(
      "ul",
      "items",
      ...request.item_ids.map((id, n) => row(itemOf(id), predictions[n], itemOf, scale)),
    ),
  ];
}

const weightiest = (found) => found.explanation?.items?.[0];

function row(item, found, itemOf, { low, high }) {
  // The service has a figure for any id at all, which says nothing about the item.
  const isRated = found && !found.unknown_item;
  const own = isRated && weightiest(found);
  return gauge({
    title: title(item),
    marks: [isRated && span("bar", 0, (found.rating - low) / (high - low))],
    figure: isRated ? found.rating.toFixed(2) : "–",
    button: removeButton(spelled(item.item_id), () => removeFrom("item", item.item_id)),
    facts: [
      ...idAndMarks(item),
      found?.unknown_item && badge("nobody has rated it", "warm"),
      found?.unknown_item && el("span", "", `any such id gets ${found.rating.toFixed(2)}`),
      isRated && el("span", "", `${BASES[found.basis]} (raters: ${count(found.support)})`),
      own &&
        el("span", "", `they gave ${own.rating} to `, el("bdi", "", titleOf(itemOf(own.item_id)))),
    ],
  });
}
