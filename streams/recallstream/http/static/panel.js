// The one rule for what a panel shows. Its `data-state` is:
//
//   loading  Being asked. What it showed is dimmed.
//   fresh    It reflects every write from before it was asked.
//   stale    It may not, and says so. It is asked again until it does.
//   failed   It says why, and is asked again unless it was refused. What it showed stays, dimmed,
//            only if that answers the same question.
//
// When the worker recovers or restarts, `reloadPanels` asks them all again.

import { Refused, call } from "./api.js";
import { byId, el, refill, say } from "./dom.js";
import { follow } from "./selection.js";

const FIRST_RETRY_MS = 1000;
const LAST_RETRY_MS = 16_000;
const STALE = "Stale: recent events may be missing. Asking again.";

const reloads = [];

export const reloadPanels = () => reloads.forEach((reload) => reload());

/**
 * `question(selection)` picks all that the panel depends on, as JSON.
 * `render(question, ask)` gives its nodes, and makes its calls with `ask(path, body)`.
 * Returns a function that asks again.
 */
export function panel(id, question, render) {
  const [frame, status, body] = [byId(id), el("p", "status"), el("div", "body")];
  status.role = "status";
  frame.append(status, body);
  let asked, shown, attempt, retry;

  function show(state, message = "") {
    frame.dataset.state = state;
    body.ariaBusy = state === "loading";
    say(status, message);
  }

  async function load(pause = FIRST_RETRY_MS) {
    clearTimeout(retry);
    attempt?.abort();
    const { signal } = (attempt = new AbortController());
    // A retry keeps its warning up, so that the panel doesn't flicker.
    if (pause === FIRST_RETRY_MS) show("loading");
    let isSettled = true;
    async function ask(path, request) {
      const answer = await call(path, request, signal);
      if (answer.stale) isSettled = false;
      return answer;
    }
    try {
      const nodes = await render(JSON.parse(asked), ask);
      if (signal.aborted) return;
      refill(body, nodes);
      shown = asked;
      show(isSettled ? "fresh" : "stale", isSettled ? "" : STALE);
    } catch (error) {
      if (signal.aborted) return;
      if (shown !== asked) refill(body, []);
      isSettled = error instanceof Refused;
      show("failed", error.message);
    }
    if (!isSettled) retry = setTimeout(load, pause, Math.min(2 * pause, LAST_RETRY_MS));
  }

  const reload = () => asked && load();
  reloads.push(reload);
  follow((selection) => {
    const before = asked;
    asked = JSON.stringify(question(selection));
    if (asked !== before) load();
  });
  return reload;
}
