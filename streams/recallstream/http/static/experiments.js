// Each experiment's arms: take rates and their intervals.

import { count, el, gauge, note, percent, span } from "./dom.js";

const points = (share) => `${share < 0 ? "−" : "+"}${Math.abs(share * 100).toFixed(1)}`;

export async function experimentList(_, ask) {
  const { results, users_read: read, users } = await ask("console/experiments");
  if (!users) {
    return [note("None has answered a trigger. Start one with [experiment] in the settings.")];
  }
  const { experiments, unmatched } = results;
  const scope =
    read < users
      ? `A random sample: ${count(read)} of ${count(users)} users. ` +
        "Counts are the sample's. For everyone's, run “recallstream experiment”."
      : `All ${count(users)} users are counted.`;
  return [
    ...Object.entries(experiments).map(([name, result]) => experiment(name, result)),
    unmatched && note(`Feedback that matches no experiment's answer: ${count(unmatched)}`),
    note(scope),
  ];
}

function experiment(name, { arms, differences }) {
  const top = Math.min(Math.max(...arms.map((arm) => arm.high)) * 1.1, 1);
  const gaps = differences.map(
    (gap) =>
      `${gap.method} − ${gap.control}: ${points(gap.difference)} points ` +
      `(95% interval ${points(gap.low)} to ${points(gap.high)}), p\u00a0=\u00a0${gap.p_value.toPrecision(2)}`,
  );
  const rows = arms.map((each) => arm(each, top));
  return el(
    "div",
    "",
    el("h3", "", name),
    el("ul", "items", ...rows),
    ...gaps.map((gap) => note(gap)),
  );
}

function arm({ method, users, shown, taken, take_rate: rate, low, high }, top) {
  return gauge({
    title: el("bdi", "title", method),
    marks: [span("range", low / top, high / top), span("point", rate / top, rate / top)],
    figure: percent(rate, 1),
    facts: [
      el("span", "", `${count(taken)} of ${count(shown)} answers taken, by ${count(users)} users`),
      el("span", "", `95% interval ${percent(low, 1)} to ${percent(high, 1)}`),
    ],
  });
}
