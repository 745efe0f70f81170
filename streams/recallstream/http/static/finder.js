// A field that takes an item's id, and offers items whose text has the words typed: an ARIA combobox.

import { call } from "./api.js";
import { el, onSubmit, say } from "./dom.js";
import { idAndMarks, title } from "./items.js";
import { idProblem } from "./selection.js";

const TYPING_MS = 150;

/** `choose(id)` returns whether it took the id. */
export function finder(input, choose) {
  const list = Object.assign(el("ul", "items"), { id: `${input.id}-found`, role: "listbox" });
  const status = Object.assign(el("p", "note"), { role: "status" });
  const popup = el("div", "found", list, status);
  list.ariaLabel = "Items found";
  Object.assign(input, { role: "combobox", ariaAutoComplete: "list" });
  input.setAttribute("aria-controls", list.id);
  input.form.append(popup);
  let found, active, timer, attempt;

  function offer(items, message = "") {
    found = items;
    list.replaceChildren(...items.map(option));
    say(status, message);
    list.hidden = !items.length;
    input.ariaExpanded = items.length > 0;
    popup.classList.toggle("open", Boolean(items.length || message));
    activate(-1);
  }

  function option(item, n) {
    const row = el("li", "", title(item), el("div", "facts", ...idAndMarks(item)));
    return Object.assign(row, {
      id: `${list.id}-${n}`,
      role: "option",
      onclick: () => take(item.item_id),
    });
  }

  function activate(n) {
    active = n;
    [...list.children].forEach((row, k) => (row.ariaSelected = k === n));
    input.setAttribute("aria-activedescendant", list.children[n]?.id ?? "");
    list.children[n]?.scrollIntoView({ block: "nearest" });
  }

  function close() {
    clearTimeout(timer);
    attempt?.abort();
    offer([]);
  }

  function take(id) {
    close();
    if (choose(id)) input.value = "";
  }

  async function search() {
    if (!input.value.trim() || idProblem(input.value)) return close();
    const { signal } = (attempt = new AbortController());
    try {
      const { items, stale } = await call("console/search", { text: input.value }, signal);
      const nothing = items.length ? "" : "No item has these words. Enter takes them as an id.";
      if (!signal.aborted) offer(items, stale ? "Stale: new items may be missing." : nothing);
    } catch (error) {
      if (!signal.aborted) offer([], error.message);
    }
  }

  input.oninput = () => {
    clearTimeout(timer);
    attempt?.abort();
    activate(-1);
    timer = setTimeout(search, TYPING_MS);
  };
  input.onkeydown = (event) => {
    const step = { ArrowDown: 1, ArrowUp: found.length - (active < 0 ? 0 : 1) }[event.key];
    if (event.key === "Escape") close();
    if (step === undefined || event.isComposing) return;
    event.preventDefault();
    if (found.length) activate((active + step) % found.length);
    else input.oninput();
  };
  input.onblur = close;
  // Or the field would lose the focus, and close the list, before the click.
  popup.onmousedown = (event) => event.preventDefault();
  onSubmit(input.form, () => take(found[active]?.item_id ?? input.value));
  close();
}
