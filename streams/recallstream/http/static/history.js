// What is held on the user, and their newest items as triggers to choose from.

import { badge, byId, count, el, note } from "./dom.js";
import { describe, hasTitle, named, spelled } from "./items.js";
import { follow, select, selection } from "./selection.js";

// The list is not rebuilt for a new trigger: arrow keys choose one at each step along it.
function showTrigger(list) {
  list.value = selection.trigger;
  if (list.selectedIndex < 0) list.value = "";
}

follow(() => byId("history") && showTrigger(byId("history")));

export async function historyList(user, ask) {
  if (!user)
    return [
      note(
        "With no user, ask as an anonymous visitor. Only hashes of ids are stored, so users can't be listed.",
      ),
    ];
  const { shown, taken, rated, recent, arm } = await ask("console/user", { user_id: user });
  const facts =
    shown || rated
      ? `${count(shown)} shown, ${count(taken)} taken, ${count(rated)} rated`
      : badge("unknown user", "warm");
  const summary = el(
    "p",
    "note",
    named(user),
    ": ",
    facts,
    " ",
    arm && badge(`experiment arm: ${arm}`, "arm"),
  );
  if (!recent.length) return [summary];
  const itemOf = await describe(recent, ask);
  const label = (item) =>
    hasTitle(item) ? `${spelled(item.item_id)} · ${item.title}` : spelled(item.item_id);
  const options = recent.map((id) => new Option(label(itemOf(id)), id));
  const list = Object.assign(el("select", "", new Option("Choose, newest first", ""), ...options), {
    id: "history",
  });
  list.onchange = () => select({ trigger: list.value });
  showTrigger(list);
  return [summary, el("label", "", "Trigger, from their history", list)];
}
