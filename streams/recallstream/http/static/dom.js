// Build the page from nodes. Strings only ever become text, so no id or title is read as markup.

export const byId = (id) => document.getElementById(id);

export function el(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children.filter(Boolean));
  return node;
}

export function svg(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

export const note = (...parts) => el("p", "note", ...parts);
export const badge = (text, kind = "") => el("span", `badge ${kind}`, text);
export const count = (number) => number.toLocaleString("en");
export const percent = (share, digits = 0) => `${(share * 100).toFixed(digits)}%`;
export const joined = (nodes, between) =>
  nodes.flatMap((node, n) => (n ? [between, node] : [node]));

export function removeButton(name, remove) {
  const button = Object.assign(el("button", "remove", "×"), { type: "button", onclick: remove });
  button.ariaLabel = `Remove ${name}`;
  return button;
}

/** A mark on a track, from one share of its width to another. */
export function span(className, from, to) {
  const node = el("i", className);
  node.style.left = percent(from, 2);
  node.style.width = percent(to - from, 2);
  return node;
}

/** A list's row: a title, marks on a track and their figure, above some facts. */
export function gauge({ title, marks, figure, button, facts }) {
  const reading = el(
    "div",
    "gauge",
    el("div", "track", ...marks),
    el("b", "number", figure),
    button,
  );
  return el("li", "", el("div", "line", title, reading), el("div", "facts", ...facts));
}

/** Screen readers speak a live region at each write, even of the same words. */
export function say(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

/** Replace a node's children. The focus stays on the control of the same name, or else near it. */
export function refill(node, children) {
  const focused = node.contains(document.activeElement) && document.activeElement;
  node.replaceChildren(...children.filter(Boolean));
  if (!focused || focused === node) return;
  const controls = [...node.querySelectorAll("button, select")];
  const same = controls.find(
    (each) => each.id === focused.id && each.ariaLabel === focused.ariaLabel,
  );
  (same ?? controls[0] ?? node.closest("section, fieldset").querySelector("input"))?.focus();
}

export function onSubmit(form, action) {
  form.onsubmit = (event) => {
    event.preventDefault();
    action();
  };
}
