// What is selected. Controls change only this, and every panel and control follows it.
// It lives in the address's fragment, which browsers don't send, so its ids reach no log.

const IDS = ["user", "trigger"];
const LISTS = ["basket", "item", "tag", "not_tag"];

const followers = [];
let worker;

/** Its `ignored` lists what the address held that could not be part of it. */
export let selection;

export const follow = (follower) => followers.push(follower);

/** Why this can't be an id, or nothing. */
export function idProblem(id) {
  const { length } = [...id];
  if (length > worker.limits.id)
    return `An id has at most ${worker.limits.id} characters, not ${length}.`;
}

/** Why this id can't join one of the lists, or nothing. */
export function listProblem(list, id) {
  const isFull = list.length >= worker.limits.list && !list.includes(id);
  return isFull ? `A list holds at most ${worker.limits.list}. Remove one first.` : idProblem(id);
}

export const withLast = (list, id) => [...list.filter((other) => other !== id), id];

export function select(changes) {
  const next = { ...selection, ...changes };
  // Even an empty user is named, since an empty address means the worker's opening.
  const given = new URLSearchParams({ user: next.user });
  if (next.trigger) given.set("trigger", next.trigger);
  for (const [name, usual] of Object.entries(worker.defaults)) {
    if (next[name] !== usual) given.set(name, next[name]);
  }
  for (const name of LISTS) for (const id of next[name]) given.append(name, id);
  if (Object.keys(next.where).length) given.set("where", JSON.stringify(next.where));
  if (location.hash !== `#${given}`) history.pushState(null, "", `#${given}`);
  readAddress();
}

/** Begin, or begin again, with this worker's defaults and limits. */
export function selectFor(overview) {
  worker = overview;
  onhashchange = readAddress;
  readAddress();
}

function readAddress() {
  const given = new URLSearchParams(location.hash.slice(1) || worker.opening);
  const next = { ignored: [] };
  const accepts = (name, problem) => !(problem && next.ignored.push(`${name}: ${problem}`));
  for (const name of IDS) {
    const id = given.get(name) ?? "";
    next[name] = accepts(name, idProblem(id)) ? id : "";
  }
  for (const [name, usual] of Object.entries(worker.defaults)) {
    const choice = given.get(name) || usual;
    const problem = !worker.choices[name].includes(choice) && "This worker has no such choice.";
    next[name] = accepts(name, problem) ? choice : usual;
  }
  for (const name of LISTS) {
    next[name] = [];
    for (const id of given.getAll(name).filter(Boolean)) {
      if (accepts(name, listProblem(next[name], id))) next[name] = withLast(next[name], id);
    }
  }
  const where = asObject(given.get("where") || "{}");
  next.where = accepts("where", !where && "It is not a JSON object.") ? where : {};
  selection = next;
  for (const follower of followers) follower(selection);
}

function asObject(text) {
  try {
    const value = JSON.parse(text);
    return typeof value === "object" && !Array.isArray(value) ? value : null;
  } catch {
    return null;
  }
}
