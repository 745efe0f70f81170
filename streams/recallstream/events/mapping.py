"""Apply a topic's rules to its messages.

JMESPath gives null for a path that finds nothing. Taken as it is, one typo would withdraw ratings
or misdate a history, so a mapped field must find a value unless its rule calls it `optional`.
Only in an `item` rule does a key with the value null count as found: it clears that part.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from pydantic_core import PydanticSerializationError, to_json

from recallstream.errors import BadEvent
from recallstream.events.expressions import FOUND_NULL, Evaluator, Failed, names_in, parse
from recallstream.events.kinds import Kind
from recallstream.events.reader import Incomplete
from recallstream.events.requests import TriggerContent
from recallstream.events.sources import Source
from recallstream.events.wire import Schemas, read_headers, read_key, read_value

MAX_FAN_OUT = 10_000
MAX_FANNED_BYTES = 16_000_000
NULL = "`null`"
"""The one expression that means null on purpose: as a `rating`, it withdraws."""
_ABSENT = object()

type Scope = dict[str, Any]


class Mapping:
    """The rules of one topic, ready to run. For one task."""

    def __init__(self, sources: Sequence[Source], schemas: Schemas | None = None) -> None:
        self._schemas, self._evaluator = schemas, Evaluator()
        rules = [_Rule(source, self._evaluator) for source in sources]
        self._for_values = [rule for rule in rules if rule.source.on == "message"]
        self._for_tombstones = [rule for rule in rules if rule.source.on == "tombstone"]
        # By whether the record is a tombstone. A key that no rule reads may be in any format.
        self._names = [
            {name for rule in each for name in rule.names}
            for each in (self._for_values, self._for_tombstones)
        ]

    def needs_key(self, record: Any) -> bool:
        return "_key" in self._names[record.value is None]

    def apply(self, record: Any) -> list[tuple[Kind, bytes | None]]:
        """Every event that the rules find in a record, as JSON. One that no rule wants gives none.

        An event that can't be mapped is `Incomplete`, and the others stand. Raises `BadEvent` if
        the whole message is unusable.
        """
        is_tombstone = record.value is None
        if not (rules := self._for_tombstones if is_tombstone else self._for_values):
            return []
        message = {} if is_tombstone else read_value(record.value, self._schemas)
        if type(message) is not dict:
            raise BadEvent("not_json", "the message is not a JSON object")
        # A message's own field of either name comes first.
        if "_key" in self._names[is_tombstone] and "_key" not in message:
            message |= _present("_key", read_key(record.key, self._schemas))
        if "_headers" in self._names[is_tombstone]:
            message.setdefault("_headers", read_headers(record.headers))
        self._evaluator.start_message()
        found: list[tuple[Kind, bytes | None]] = []
        size = 0
        for rule in rules:
            for event in rule.events(message):
                found.append((rule.kind, event))
                if (size := size + len(event)) > MAX_FANNED_BYTES:
                    raise BadEvent("too_large", f"it maps to over {MAX_FANNED_BYTES:,} bytes")
        return found


def _present(name: str, value: Any) -> Scope:
    """A missing key must not pass for a null, which would clear a part of an item."""
    return {} if value is None else {name: value}


class _Rule:
    def __init__(self, source: Source, evaluator: Evaluator) -> None:
        self.source, self.kind, self._evaluator = source, source.kind, evaluator
        self.names = {name for expression in source.expressions for name in names_in(expression)}
        self._when = evaluator.compile(source.when) if source.when else None
        self._each = evaluator.compile(source.each) if source.each else None
        # Only an object that the rule builds, as {text: title}, can hide a mistyped path.
        self._fields = [
            (name, evaluator.compile(path), parse(path)["type"] == "multi_select_dict")
            for name, path in source.fields.items()
        ]
        self._unmapped = [
            name for name in self.kind.model.model_fields if name not in (*source.fields, "type")
        ]
        self._keeps_nulls, self._is_trigger = source.type == "item", source.type == "trigger"

    def events(self, message: Scope) -> Iterable[bytes]:
        """The events in one message, as JSON. Fields not mapped are read under our names."""
        try:
            if self._when and not self._when(message):
                return ()
            elements = self._checked(self._each(message)) if self._each else None
        except Failed as error:
            return (self._incomplete({}, str(error)),)
        unmapped = {}
        for name in self._unmapped:
            if name in message and (self._keeps_nulls or message[name] is not None):
                unmapped[name] = message[name]
        if elements is None:
            return (self._event(unmapped, message),)
        return self._for_each(elements, unmapped, dict(message))

    def _for_each(self, elements: list[Any], unmapped: Scope, scope: Scope) -> Iterator[bytes]:
        for scope["each"] in elements:
            yield self._event(dict(unmapped), scope)

    def _checked(self, elements: Any) -> list[Any]:
        if not isinstance(elements, list):
            raise Failed(f"each: {self.source.each!r} finds no list")
        if len(elements) > MAX_FAN_OUT:
            raise BadEvent(
                "too_large", f"each: {len(elements):,} elements; the limit is {MAX_FAN_OUT:,}"
            )
        return elements

    def _event(self, event: dict[str, Any], scope: Scope) -> bytes:
        problems: tuple[str, ...] = ()
        for name, find, is_built in self._fields:
            try:
                value = find(scope)
                if value is None or (is_built and None in value.values()):
                    value = self._lacking(name, value, scope)
                if value is not _ABSENT:
                    event[name] = value
            except Failed as error:
                problems += (f"{name}: {error}",)
        if self._is_trigger and isinstance(content := event.get("item"), dict):
            # Our own topic refuses fields that it doesn't know, but a team's may hold anything.
            event["item"] = {k: v for k, v in content.items() if k in TriggerContent.model_fields}
        try:
            return self._incomplete(event, "; ".join(problems)) if problems else to_json(event)
        except PydanticSerializationError:
            return self._incomplete({}, "an expression gives something that is not JSON")

    def _lacking(self, name: str, built: dict[str, Any] | None, scope: Scope) -> Any:
        """What a field gets if its expression gave null, or built an object with one in it."""
        path = self.source.fields[name]
        nulls = self._evaluator.find_nulls(path, scope) if self._keeps_nulls else None
        if path == NULL or nulls is FOUND_NULL:
            return None
        parts = built or {}
        null = [key for key, part in parts.items() if part is None]
        absent = [key for key in null if (nulls or {}).get(key) is not FOUND_NULL]
        if name in self.source.optional:
            return {key: part for key, part in parts.items() if key not in absent} or _ABSENT
        if built is None or absent:
            raise Failed(f"{path!r} finds nothing" + (f" for {absent[0]}" if absent else ""))
        return built

    def _incomplete(self, event: dict[str, Any], reason: str) -> Incomplete:
        data = Incomplete(to_json(event))
        data.reason = f"{reason}, in the {self.source.type} rule for {self.source.topic}"
        return data
