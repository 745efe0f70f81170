// The tiles of live rates and lag.

import { byId, count, el, svg } from "./dom.js";

const POINTS = 60;
const WIDTH = 120;
const HEIGHT = 36;
const TILES = [
  { total: "ingested_total", label: "Events in", unit: "/s" },
  { total: "answers_total", label: "Answers", unit: "/s" },
  { total: "ingest_lag", label: "Ingest lag", caption: "events, all workers" },
  { total: "request_lag", label: "Request lag", caption: "waiting for this worker" },
  { total: "stale_answers_total", label: "Stale answers", unit: "/s" },
  { total: "dead_letters_total", label: "Dead letters", unit: "/s" },
].map((tile) => ({ ...tile, values: [] }));

let before;

/** With no overview the readings are unknown, and the last totals stay. */
export function showRates(overview) {
  // Counters from before a gap, or of another process, give no rate.
  if (overview?.process !== before?.process) before = undefined;
  if (!overview) {
    for (const reading of byId("tiles").querySelectorAll("b")) reading.textContent = "–";
    return;
  }
  const { totals, process } = overview;
  const now = performance.now() / 1000;
  for (const { total, unit, values } of TILES) {
    const rate = () => (totals[total] - before.totals[total]) / (now - before.time);
    if (!before) values.length = 0;
    if (!unit || before) values.push(unit ? rate() : totals[total]);
    values.splice(0, values.length - POINTS);
  }
  before = { totals, process, time: now };
  byId("tiles").replaceChildren(...TILES.map((each) => tile(each, totals[each.total])));
}

function tile({ label, unit, caption, values }, total) {
  const value = values.at(-1);
  const shown = value === undefined ? "–" : count(Number(value.toFixed(value < 10 ? 1 : 0)));
  return el(
    "div",
    "card tile",
    el("h2", "", label),
    el("div", "reading", el("b", "", shown, el("small", "", unit)), sparkline(values)),
    el("span", "quiet", caption ?? `${count(total)} on this worker`),
  );
}

function sparkline(values) {
  const top = Math.max(...values, 1);
  const step = WIDTH / Math.max(values.length - 1, 1);
  const points = values.map(
    (value, n) => `${n * step},${HEIGHT - 1 - (value / top) * (HEIGHT - 4)}`,
  );
  return svg(
    "svg",
    { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, preserveAspectRatio: "none", "aria-hidden": true },
    svg("polygon", { points: `0,${HEIGHT} ${points.join(" ")} ${WIDTH},${HEIGHT}` }),
    svg("polyline", { points: points.join(" ") }),
  );
}
