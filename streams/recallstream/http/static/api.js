// Calls to the worker. Paths are relative, so that a proxy may serve the page under any prefix.

const PATIENCE_MS = 70_000;

export class NeedsToken extends Error {}

export const hasToken = () => sessionStorage.getItem("token") !== null;
export const keepToken = (token) => sessionStorage.setItem("token", token);

export async function call(path, body, patience = PATIENCE_MS) {
  const headers = { "Content-Type": "application/json" };
  if (hasToken()) {
    // A header holds bytes, and the worker compares UTF-8.
    const bytes = new TextEncoder().encode(sessionStorage.getItem("token"));
    headers.Authorization = `Bearer ${String.fromCharCode(...bytes)}`;
  }
  const response = await fetch(path, {
    method: body ? "POST" : "GET",
    headers,
    body: JSON.stringify(body),
    signal: AbortSignal.timeout(patience),
  }).catch(() => {
    throw new Error("The worker is not answering.");
  });
  if (response.status === 401) throw new NeedsToken("The token was refused.");
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

/** A function from these ids to their title and tags. An item without text goes by its id. */
export async function describe(itemIds) {
  const items = await call("console/items", { item_ids: [...new Set(itemIds)] });
  const known = new Map(items.map((item) => [item.item_id, item]));
  return (id) => ({ title: known.get(id)?.title || id, tags: known.get(id)?.tags ?? [] });
}
