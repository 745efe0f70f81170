// An arc diagram of a user's strongest feature relations.

import { note, svg } from "./dom.js";
import { named } from "./items.js";

const MOST_FEATURES = 14;
const LONGEST_LABEL = 16;
const WIDTH = 330;
const AXIS = 130;
const STEP = 21;

export async function relationsPicture(user, ask) {
  if (!user) return [note("Choose a user.")];
  const { relations } = await ask("console/relations", { user_id: user });
  const edges = thatFit(relations.map(([a, b, weight, items]) => ({ a, b, weight, items })));
  if (!edges.length)
    return [note("What was shown to ", named(user), " relates no words or tags yet.")];
  const features = inOrder(edges);
  const y = (feature) => STEP * (features.indexOf(feature) + 0.5);
  const arcs = edges.map((edge) => arc(edge, y(edge.a), y(edge.b), edge.weight / edges[0].weight));
  const nodes = features.map((feature) => {
    const group = node(feature, y(feature));
    const touches = (edge) => edge.a === feature || edge.b === feature;
    const dim = (isOn) =>
      arcs.forEach((a, n) => a.classList.toggle("dim", isOn && !touches(edges[n])));
    group.onpointerenter = () => dim(true);
    group.onpointerleave = () => dim(false);
    return group;
  });
  const frame = { viewBox: `0 0 ${WIDTH} ${STEP * features.length}`, role: "img" };
  const label = `Related features: ${edges.map(({ a, b }) => `${a} and ${b}`).join(", ")}`;
  return [
    svg("svg", { ...frame, "aria-label": label }, ...arcs, ...nodes),
    note(
      "Words and tags that meet in the history of ",
      named(user),
      ". A thicker arc is a stronger relation.",
    ),
  ];
}

function thatFit(edges) {
  const seen = new Set();
  return edges.filter(({ a, b }) => {
    const fits = new Set([...seen, a, b]).size <= MOST_FEATURES;
    if (fits) seen.add(a).add(b);
    return fits;
  });
}

/** Depth first along the strongest edges, which keeps related features near each other. */
function inOrder(edges) {
  const seen = new Set();
  function visit(feature) {
    if (seen.has(feature)) return;
    seen.add(feature);
    for (const { a, b } of edges) if (a === feature || b === feature) visit(a === feature ? b : a);
  }
  for (const { a } of edges) visit(a);
  return [...seen];
}

function arc({ a, b, weight, items }, from, to, strength) {
  const height = Math.abs(to - from) / 2;
  const reach = (WIDTH - AXIS - 8) * Math.sqrt(height / ((STEP * MOST_FEATURES) / 2));
  const d = `M${AXIS},${Math.min(from, to)} a${reach},${height} 0 0 1 0,${2 * height}`;
  const look = {
    "stroke-width": 0.8 + 4.2 * strength ** 3,
    "stroke-opacity": 0.2 + 0.5 * strength ** 2,
  };
  const text = `${a} and ${b}: ${weight.toFixed(2)}, together in ${items} of their items`;
  return svg("path", { d, ...look }, svg("title", {}, text));
}

function node(feature, y) {
  const letters = [...feature];
  const isLong = letters.length > LONGEST_LABEL;
  const label = isLong ? `${letters.slice(0, LONGEST_LABEL - 1).join("")}…` : feature;
  return svg(
    "g",
    {},
    svg("title", {}, feature),
    svg("text", { x: AXIS - 12, y: y + 4 }, label),
    svg("circle", { cx: AXIS, cy: y, r: 4.5 }),
  );
}
