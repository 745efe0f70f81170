// Predicted ratings, with their reasons.

import { call, describe } from "./api.js";
import { count, el, gauge, note, span } from "./dom.js";
import { staleNote } from "./recalls.js";

const BASES = {
  neighbours: "from neighbours",
  item: "from the item's ratings",
  user: "from their own ratings",
  global: "from all ratings",
};

export async function predictionList({ user, items, ranker }, scale, remove) {
  if (!user || !items.length) return [note("Choose a user, and add the ids of some items.")];
  const request = { user_id: user, item_ids: items, method: ranker, explain: true };
  const answer = await call("v1/predictions", request);
  if (answer.status === "no_data") return [note("Nobody has rated anything yet.")];
  const weightiest = (found) => found.explanation?.items?.[0];
  const reasons = answer.predictions.map(weightiest).filter(Boolean);
  const itemOf = await describe([...items, ...reasons.map((own) => own.item_id)]);
  const rows = answer.predictions.map((found) => {
    const { title } = itemOf(found.item_id);
    const own = weightiest(found);
    const button = el("button", "remove", "×");
    button.ariaLabel = `Remove ${title}`;
    button.onclick = () => remove(found.item_id);
    return gauge({
      title,
      marks: [span("bar", 0, (found.rating - scale.low) / (scale.high - scale.low))],
      figure: found.rating.toFixed(2),
      button,
      facts: [
        el("span", "", `${BASES[found.basis]}, support ${count(found.support)}`),
        own && el("span", "", `they gave ${own.rating} to `, el("bdi", "", itemOf(own.item_id).title)),
      ],
    });
  });
  return [el("ul", "items", ...rows), staleNote(answer)];
}
