// Watch the worker: the header, the prompt for its token, and the dimming of all while it is unwell.

import { NeedsToken, call, hasToken, keepToken } from "./api.js";
import { byId, onSubmit, say } from "./dom.js";

const POLL_MS = 1000;
const PATIENCE_MS = 3000;

/** Calls `onPoll(overview)` each second, with nothing if the worker didn't answer. */
export async function watch(onPoll) {
  for (;;) {
    let overview;
    try {
      overview = await call("console/overview", undefined, AbortSignal.timeout(PATIENCE_MS));
    } catch (error) {
      if (error instanceof NeedsToken) {
        onPoll();
        await askForToken(hasToken() ? error.message : "");
        continue;
      }
      show("Unreachable", [error.message]);
    }
    if (overview) showOverview(overview);
    onPoll(overview);
    await new Promise((resume) => setTimeout(resume, POLL_MS));
  }
}

export const isReady = ({ problems, faults }) => !faults.length && !Object.keys(problems).length;

function showOverview(overview) {
  const { problems, faults, role } = overview;
  const isStarting = !faults.length && Object.values(problems).every((text) => text === "starting");
  const lines = [...faults, ...Object.entries(problems).map((problem) => problem.join(": "))];
  show(
    isReady(overview) ? "Ready" : isStarting ? "Starting" : "Not ready",
    isStarting ? [] : lines,
  );
  say(byId("roles"), role.join(" · "));
  const hadFocus = byId("login").contains(document.activeElement);
  byId("login").hidden = true;
  byId("main").hidden = false;
  if (hadFocus) byId("user").focus();
}

function show(label, problems) {
  document.body.dataset.health = label;
  say(byId("health"), label);
  say(byId("problems"), problems.join("\n"));
}

async function askForToken(problem) {
  show("Locked", []);
  byId("main").hidden = true;
  byId("login").hidden = false;
  byId("login-problem").textContent = problem;
  byId("token").focus();
  await new Promise((resume) => onSubmit(byId("login"), resume));
  keepToken(byId("token").value.trim());
  byId("login").reset();
  byId("login-problem").textContent = "";
}
