// Ties the panels to the worker and to the address, whose fragment holds what is selected.
// Browsers don't send a fragment, so the ids in it reach no log.

import { NeedsToken, call, describe, hasToken, keepToken } from "./api.js";
import { badge, byId, count, el, fill, note } from "./dom.js";
import { experimentList } from "./experiments.js";
import { predictionList } from "./predictions.js";
import { showRates } from "./rates.js";
import { askRecall, recallList } from "./recalls.js";
import { relationsPicture } from "./relations.js";

const POLL_MS = 1000;
const POLL_PATIENCE_MS = 10_000;

let worker;

const fragment = () => new URLSearchParams(location.hash.slice(1) || worker.opening);

function selection() {
  const given = fragment();
  return {
    user: given.get("user") ?? "",
    trigger: given.get("trigger") ?? "",
    method: given.get("method") || worker.recall.default,
    ranker: given.get("ranker") || worker.predict.default,
    items: [...new Set(given.getAll("item"))],
  };
}

function select(changes) {
  const next = fragment();
  for (const [name, values] of Object.entries(changes)) {
    next.delete(name);
    for (const value of [values].flat()) next.append(name, value);
  }
  if (location.hash !== `#${next}`) history.pushState(null, "", `#${next}`);
}

function showAll() {
  showRecall();
  showPredictions();
}

function showRecall() {
  const { user, trigger, method } = selection();
  for (const [id, value] of Object.entries({ user, trigger, method })) byId(id).value = value;
  const profile = user && call("console/user", { user_id: user });
  const [own, plain] = [method, "similarity"].map((m) => user && trigger && askRecall(user, trigger, m));
  const hint = () => [note(user ? "Choose a trigger." : "Choose a user.")];
  fill("recalled", async () => (own ? recallList(...(await Promise.all([own, plain]))) : hint()));
  fill("similar", async () => (plain ? recallList(await plain) : hint()));
  fill("relations", async () => (user ? relationsPicture((await profile).relations) : hint()));
  fill("summary", async () => {
    byId("history").replaceChildren();
    if (user) return summary(user, trigger, await profile);
    return [note("Type a user's id. Only hashes of ids are stored, so users can't be listed.")];
  });
}

async function summary(user, trigger, { recommendations, recent, arm }) {
  const itemOf = await describe([...recent, trigger].filter(Boolean));
  if (user === selection().user) {
    const options = recent.map((id) => new Option(itemOf(id).title, id, false, id === trigger));
    byId("history").replaceChildren(new Option("Choose, newest first", ""), ...options);
  }
  const [who, what] = [user, itemOf(trigger).title].map((text) => el("bdi", "", text));
  return [
    trigger && el("h3", "", "What does “", what, "” bring to mind for ", who, "?"),
    el("span", "quiet", `${count(recommendations)} recommendations in their history`),
    arm && badge(`experiment arm: ${arm}`),
  ];
}

function showPredictions() {
  const selected = selection();
  byId("ranker").value = selected.ranker;
  const remove = (id) => predict({ item: selection().items.filter((other) => other !== id) });
  fill("predictions", () => predictionList(selected, worker.scale, remove));
}

function predict(changes) {
  select(changes);
  showPredictions();
}

function recall(changes) {
  // An id from the address may hold a line break, which a text field drops. Keep it unless edited.
  const [selected, typed] = [selection(), {}];
  for (const id of ["user", "trigger", "method"]) {
    if (byId(id).value !== selected[id].replace(/[\r\n]/g, "")) typed[id] = byId(id).value;
  }
  select({ ...typed, ...changes });
  showAll();
}

function onSubmit(id, action) {
  byId(id).onsubmit = (event) => {
    event.preventDefault();
    action();
  };
}

function open() {
  for (const [id, { methods }] of [["method", worker.recall], ["ranker", worker.predict]]) {
    byId(id).replaceChildren(...methods.map((name) => new Option(name)));
  }
  byId("roles").textContent = worker.role.join(" · ");
  showAll();
  fill("experiments", experimentList);
}

function showHealth(label, problems) {
  byId("health").textContent = label;
  byId("health").className = problems.length ? "bad" : "good";
  byId("problems").textContent = problems.join("\n");
}

function showLogin(isNeeded) {
  byId("login").hidden = !isNeeded;
  document.querySelector("main").hidden = isNeeded;
}

async function poll() {
  try {
    const wasReady = byId("health").className === "good";
    const isFirst = !worker;
    worker = await call("console/overview", undefined, POLL_PATIENCE_MS);
    const problems = Object.entries(worker.problems).map((problem) => problem.join(": "));
    showHealth(problems.length ? "Not ready" : "Ready", problems);
    showLogin(false);
    showRates(worker.totals);
    if (isFirst || (!wasReady && !problems.length)) open();
  } catch (error) {
    const isLocked = error instanceof NeedsToken;
    showHealth(isLocked ? "Locked" : "Unreachable", [error.message]);
    showLogin(isLocked);
    byId("login-problem").textContent = hasToken() ? error.message : "";
    if (isLocked) return;
  }
  setTimeout(poll, POLL_MS);
}

onSubmit("login", () => {
  keepToken(byId("token").value);
  byId("login").hidden = true;
  byId("login").reset();
  poll();
});
onSubmit("ask", recall);
onSubmit("refresh", () => fill("experiments", experimentList));
onSubmit("predict", () => {
  predict({ item: [...selection().items, byId("item").value] });
  byId("item").value = "";
});
byId("history").onchange = ({ target }) => target.value && recall({ trigger: target.value });
byId("method").onchange = () => recall();
byId("ranker").onchange = ({ target }) => predict({ ranker: target.value });
onhashchange = () => worker && showAll();
poll();
