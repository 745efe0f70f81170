// Calls to the worker. Paths are relative, so that a proxy may serve the page under any prefix.

// A worker may wait a minute for writes, and twice for one request.
const PATIENCE_MS = 130_000;

/** The worker said no, and would say so again. */
export class Refused extends Error {}
export class NeedsToken extends Error {}

export const hasToken = () => sessionStorage.getItem("token") !== null;
export const keepToken = (token) => sessionStorage.setItem("token", token);

/** GET, or POST if there is a body. `signal` abandons the call. */
export async function call(path, body, signal) {
  const headers = { "Content-Type": "application/json" };
  if (hasToken()) {
    // A header holds bytes, and the worker compares UTF-8.
    const bytes = new TextEncoder().encode(sessionStorage.getItem("token"));
    headers.Authorization = `Bearer ${String.fromCharCode(...bytes)}`;
  }
  let response, answer;
  try {
    response = await fetch(path, {
      method: body ? "POST" : "GET",
      headers,
      body: JSON.stringify(body),
      signal: AbortSignal.any([signal, AbortSignal.timeout(PATIENCE_MS)]),
    });
    answer = await response.json();
  } catch {
    // A proxy answers for a worker that is gone with a page of its own.
    const status = response && !response.ok ? ` (HTTP ${response.status})` : "";
    throw new Error(`The worker is not answering${status}.`);
  }
  if (response.ok) return answer;
  if (response.status === 401) throw new NeedsToken("The token was refused.");
  const Failure = response.status > 500 || response.status === 408 ? Error : Refused;
  throw new Failure(answer?.error ?? `The worker is not answering (HTTP ${response.status}).`);
}
