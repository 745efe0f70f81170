"""Evaluate JMESPath on one message, within a bound on the work that it can cause."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

import jmespath
from jmespath.functions import Functions, signature
from jmespath.visitor import Options, TreeInterpreter
from pydantic_core import from_json

from recallstream.errors import BadEvent

type Find = Callable[[dict[str, Any]], Any]

MAX_STEPS = 500_000
_CHARACTERS_A_STEP = 100


FOUND_NULL = object()
"""What `Evaluator.find_nulls` gives for a key that is there, with the value null."""


class Failed(Exception):
    """An expression gave no usable value. The message says which, and why."""


@cache
def parse(expression: str) -> Any:
    return jmespath.compile(expression).parsed


def names_in(expression: str) -> Iterator[str]:
    """Every key that it reads, at any depth."""
    nodes = [parse(expression)]
    for node in nodes:
        nodes += (child for child in node["children"] if isinstance(child, dict))
        if node["type"] == "field":
            yield node["value"]


def _direct(node: Any) -> Find | None:
    """A plain function for the commonest expressions, which is ten times faster than interpreting.

    They are paths, literals, comparisons with a text, and objects of these. None of them can fail,
    or do more work for a larger message.
    """
    children = node["children"]
    match node["type"]:
        case "literal":
            return lambda _: node["value"]
        case "field":
            name = node["value"]
            return lambda scope: scope.get(name)
        case "subexpression" if all(child["type"] == "field" for child in children):
            return _following([child["value"] for child in children])
        case "comparator" if node["value"] in ("eq", "ne") and children[1]["type"] == "literal":
            text, is_wanted = children[1]["value"], node["value"] == "eq"
            if isinstance(text, str) and (find := _direct(children[0])):
                return lambda scope: (find(scope) == text) is is_wanted
        case "multi_select_dict":
            parts = [(it["value"], part) for it in children if (part := _direct(it["children"][0]))]
            if len(parts) == len(children):
                return lambda scope: {name: part(scope) for name, part in parts}
    return None


def _following(path: list[str]) -> Find:
    def follow(value: Any) -> Any:
        for name in path:
            if type(value) is not dict:
                return None
            value = value.get(name)
        return value

    return follow


class _Budget(Functions):
    """A function is one node, but its work grows with its arguments."""

    steps = 0

    def spend(self, steps: int) -> None:
        self.steps += steps
        if self.steps > MAX_STEPS:
            raise BadEvent("too_large", f"mapping it takes over {MAX_STEPS:,} steps")

    def call_function(self, function_name: str, resolved_args: Any) -> Any:
        self.spend(sum(map(_size, resolved_args)))
        if function_name == "join" and len(resolved_args) == 2:
            self.spend(_size(resolved_args[0]) * _size(resolved_args[1]))
        result = super().call_function(function_name, resolved_args)
        self.spend(_size(result))
        return result

    @signature({"types": ["string", "null"]})
    def _func_from_json(self, text: str | None) -> Any:
        """JMESPath makes this `from_json(…)`."""
        return None if text is None else from_json(text)


def _size(value: Any) -> int:
    if isinstance(value, str):
        return len(value) // _CHARACTERS_A_STEP
    return len(value) if isinstance(value, list | dict) else 0


class Evaluator(TreeInterpreter):
    """It raises `BadEvent` once a message has cost too much."""

    def __init__(self) -> None:
        self._budget = _Budget()
        self._has_dropped_all = self._marks_nulls = False
        super().__init__(Options(custom_functions=self._budget))

    def start_message(self) -> None:
        self._budget.steps = 0

    def compile(self, expression: str) -> Find:
        """`find`, for one expression."""
        return _direct(parse(expression)) or partial(self.find, expression)

    def search(self, expression: str, scope: dict[str, Any]) -> Any:
        try:
            return self.visit(parse(expression), scope)
        # JMESPath lets Python's own errors through, as when it compares text with a number.
        except (ValueError, TypeError, ArithmeticError, RecursionError) as error:
            raise Failed(f"{expression!r} failed: {error!s:.200}") from None

    def find(self, expression: str, scope: dict[str, Any]) -> Any:
        """Like `search`, but None for a mistyped `list[*].name`, which JMESPath makes empty."""
        self._has_dropped_all = False
        found = self.search(expression, scope)
        return None if self._has_dropped_all and found == [] else found

    def find_nulls(self, expression: str, scope: dict[str, Any]) -> Any:
        """Tell a null from a missing key, which JMESPath doesn't. Only `FOUND_NULL` is reliable."""
        self._marks_nulls = True
        try:
            return self.search(expression, scope)
        except Failed:
            return None
        finally:
            self._marks_nulls = False

    def visit_field(self, node: Any, value: Any) -> Any:
        if self._marks_nulls and isinstance(value, dict) and value.get(node["value"], 0) is None:
            return FOUND_NULL
        return super().visit_field(node, value)

    def visit(self, node: Any, *args: Any, **kwargs: Any) -> Any:
        self._budget.spend(1)
        return super().visit(node, *args)

    def visit_flatten(self, node: Any, value: Any) -> Any:
        flat = super().visit_flatten(node, value)
        self._budget.spend(_size(flat))
        return flat

    def visit_projection(self, node: Any, value: Any) -> list[Any] | None:
        found = super().visit_projection(node, value)
        if found == [] and self.visit(node["children"][0], value):
            self._has_dropped_all = True
        return found
