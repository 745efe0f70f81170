// The controls for the user, the choices and the lists of items.

import { byId, el, refill, removeButton, say } from "./dom.js";
import { finder } from "./finder.js";
import { named, spelled } from "./items.js";
import { follow, idProblem, listProblem, select, selection, withLast } from "./selection.js";
import { AMONG } from "./words.js";

const CHOICES = ["among", "method", "ranker"];

export const chip = (text, remove) =>
  el("li", "chip", el("bdi", "", text), removeButton(text, remove));

/** Say beside the field what is wrong with its value, until it is edited. True if nothing is. */
export function accepts(input, problem) {
  const message = byId(input.getAttribute("aria-describedby"));
  say(message, problem ?? "");
  input.ariaInvalid = Boolean(problem);
  if (problem) input.addEventListener("input", () => accepts(input), { once: true });
  return !problem;
}

/** Keep a list of chips equal to a part of the selection. */
export function followWithChips(id, part, chips) {
  let shown;
  follow((selected) => {
    const before = shown;
    shown = JSON.stringify(part(selected));
    // Leaving a field selects, and the click that left it must still find its button.
    if (shown !== before) refill(byId(id), chips(part(selected)));
  });
}

export const removeFrom = (name, id) =>
  select({ [name]: selection[name].filter((each) => each !== id) });

export function offerChoices({ choices, users }) {
  for (const id of CHOICES) {
    const label = (name) => (id === "among" ? `${name}: ${AMONG[name]}` : name);
    byId(id).replaceChildren(...choices[id].map((name) => new Option(label(name), name)));
  }
  const buttons = Object.entries(users).map(([user, about]) => {
    const button = el("button", "", named(user), " ", el("small", "", about));
    return Object.assign(button, { value: user, onclick: () => select({ user }) });
  });
  refill(byId("users"), buttons);
}

export function connectControls() {
  // `change` comes on Enter and on leaving the field, so no other control acts for an old user.
  byId("user").onchange = ({ target }) => {
    if (accepts(target, idProblem(target.value))) select({ user: target.value });
  };
  for (const id of CHOICES) byId(id).onchange = ({ target }) => select({ [id]: target.value });
  finder(byId("trigger"), setTrigger);
  for (const name of ["basket", "item"]) finder(byId(name), (id) => addTo(name, id));

  const triggerChips = (id) => [id && chip(spelled(id), () => select({ trigger: "" }))];
  const basketChips = (ids) => ids.map((id) => chip(spelled(id), () => removeFrom("basket", id)));
  followWithChips("trigger-chips", ({ trigger }) => trigger, triggerChips);
  followWithChips("basket-chips", ({ basket }) => basket, basketChips);
  follow((selected) => {
    for (const id of ["user", ...CHOICES]) byId(id).value = selected[id];
    accepts(byId("user"));
    for (const button of byId("users").children)
      button.ariaPressed = button.value === selected.user;
    const ignored = [...new Set(selected.ignored)].map(
      (text) => `Left out of the address's ${text}`,
    );
    say(byId("ignored"), ignored.join("\n"));
  });
}

function setTrigger(id) {
  const isFit = accepts(byId("trigger"), idProblem(id));
  if (isFit) select({ trigger: id });
  return isFit;
}

function addTo(name, id) {
  const isFit = accepts(byId(name), listProblem(selection[name], id));
  if (isFit) select({ [name]: withLast(selection[name], id) });
  return isFit;
}
