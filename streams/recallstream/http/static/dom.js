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

export const note = (text) => el("p", "note", text);
export const badge = (text, kind = "") => el("span", `badge ${kind}`, text);
export const count = (number) => number.toLocaleString("en");
export const percent = (share, digits = 0) => `${(share * 100).toFixed(digits)}%`;

/** A mark on a track, from one share of its width to another. */
export function span(className, from, to) {
  const node = el("i", className);
  node.style.left = percent(from, 2);
  node.style.width = percent(to - from, 2);
  return node;
}

/** A list's row: a title, marks on a track and their figure, above some facts. */
export function gauge({ title, marks, figure, button, facts }) {
  const parts = [el("bdi", "title", title), el("div", "track", ...marks), el("b", "number", figure)];
  return el("li", "", el("div", "line", ...parts, button), el("div", "facts", ...facts));
}

const latest = new Map();

/** Fill a panel with what `render` gives, or with its error. A slow, older call never wins. */
export async function fill(id, render) {
  const panel = byId(id);
  const turn = Symbol();
  latest.set(id, turn);
  panel.ariaBusy = "true";
  const nodes = await render().catch((error) => [el("p", "problem", error.message)]);
  if (latest.get(id) === turn) {
    panel.replaceChildren(...nodes.filter(Boolean));
    panel.ariaBusy = "false";
  }
}
