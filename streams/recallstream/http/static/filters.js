// Build a request's `where`, `tags` and `exclude_tags`.

import { accepts, chip, followWithChips, removeFrom } from "./controls.js";
import { byId, onSubmit } from "./dom.js";
import { spelled, visibleJson } from "./items.js";
import { idProblem, listProblem, select, selection, withLast } from "./selection.js";

const COMPARISONS = { lt: "<", lte: "≤", gt: ">", gte: "≥" };
const TAG_TESTS = { tag: "has tag", not_tag: "lacks tag" };
const TESTS = { is: "is", not: "is not", ...COMPARISONS };

const isOperators = (condition) => condition?.constructor === Object;

export function connectFilters() {
  const [name, test, value] = ["attribute", "test", "value"].map(byId);
  const tests = Object.entries({ ...TESTS, ...TAG_TESTS });
  test.replaceChildren(...tests.map(([key, words]) => new Option(words, key)));
  test.onchange = () => (name.disabled = test.value in TAG_TESTS);
  onSubmit(byId("filter"), () => {
    const problem = name.disabled
      ? addTag(test.value, value.value)
      : addCondition(name.value, test.value, value.value);
    if (accepts(value, problem)) value.value = "";
  });
  followWithChips("filter-chips", ({ where, tag, not_tag }) => ({ where, tag, not_tag }), chips);
}

/** Offer the attributes of the items on the page. */
export function suggestAttributes(items) {
  const names = new Set(items.flatMap((item) => Object.keys(item.attributes)));
  if (names.size) byId("attributes").replaceChildren(...[...names].map((name) => new Option(name)));
}

function addTag(list, tag) {
  return listProblem(selection[list], tag) ?? select({ [list]: withLast(selection[list], tag) });
}

/** Returns what is wrong with the condition, if it can't be added. */
function addCondition(name, test, text) {
  const value = valueOf(text);
  if (test in COMPARISONS && typeof value !== "number") return `${TESTS[test]} needs a number.`;
  const old = Object.hasOwn(selection.where, name) ? selection.where[name] : undefined;
  const oneMore = (values) => (values === undefined ? value : withLast([values].flat(), value));
  // An attribute has either values to equal or operators, so one kind replaces the other.
  const operators = isOperators(old) ? old : {};
  const condition =
    test === "is"
      ? oneMore(isOperators(old) ? undefined : old)
      : { ...operators, [test]: test === "not" ? oneMore(operators.not) : value };
  return idProblem(name) ?? select({ where: { ...selection.where, [name]: condition } });
}

/** 7 is a number, true a boolean, and "7" or anything else text. */
function valueOf(text) {
  try {
    const value = JSON.parse(text);
    const isExact = typeof value !== "number" || Math.abs(value) <= Number.MAX_SAFE_INTEGER;
    return typeof value !== "object" && isExact ? value : text;
  } catch {
    return text;
  }
}

function chips({ where, ...tags }) {
  const conditions = Object.entries(where).map(([name, condition]) => {
    const tests = Object.entries(isOperators(condition) ? condition : { is: condition });
    const words = tests.map(
      ([test, values]) => `${TESTS[test] ?? test} ${[values].flat().map(visibleJson).join(" or ")}`,
    );
    const others = () =>
      Object.fromEntries(Object.entries(selection.where).filter(([key]) => key !== name));
    return chip(`${spelled(name)} ${words.join(", ")}`, () => select({ where: others() }));
  });
  const tagChips = Object.entries(tags).flatMap(([list, names]) =>
    names.map((tag) => chip(`${TAG_TESTS[list]} ${spelled(tag)}`, () => removeFrom(list, tag))),
  );
  return [...conditions, ...tagChips];
}
