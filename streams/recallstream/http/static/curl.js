// A panel's request as a command for a POSIX shell.

import { hasToken } from "./api.js";
import { byId, el, say } from "./dom.js";
import { visibleJson } from "./items.js";
import { follow } from "./selection.js";

/** Between single quotes, a shell reads nothing but the next single quote. */
const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;

function command(path, request) {
  const { origin, pathname } = new URL(path, location.href);
  return [
    `curl -s ${quoted(origin + pathname)} -H 'Content-Type: application/json'`,
    hasToken() && '-H "Authorization: Bearer $RECALLSTREAM_HTTP_TOKEN"',
    `-d ${quoted(visibleJson(request))}`,
  ]
    .filter(Boolean)
    .join(" \\\n  ");
}

/** `request(selection)` is the body that the panel sends, or null if it sends none. */
export function connectCurl(id, path, request) {
  const [button, status, text] = [
    el("button", "", "Copy as curl"),
    el("span", "quiet"),
    el("pre", ""),
  ];
  status.role = "status";
  text.hidden = true;
  byId(id).append(button, status, text);
  follow((selection) => {
    const body = request(selection);
    byId(id).hidden = !body;
    text.textContent = body ? command(path, body) : "";
    say(status, "");
  });
  button.onclick = async () => {
    text.hidden = false;
    try {
      await navigator.clipboard.writeText(text.textContent);
      say(status, "Copied.");
    } catch {
      // Over plain HTTP from another machine, a page has no clipboard.
      getSelection().selectAllChildren(text);
      say(status, "Selected: press Ctrl-C or ⌘C.");
    }
  };
}
