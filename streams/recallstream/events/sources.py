"""Map the messages of a team's own topics onto our events."""

from collections.abc import Iterator
from functools import cache
from typing import Any, Self

import jmespath
from jmespath.exceptions import JMESPathError
from jmespath.parser import ParsedResult
from pydantic import BaseModel, ConfigDict, model_validator
from pydantic_core import from_json, to_json

from recallstream.errors import BadEvent
from recallstream.events.kinds import KINDS, Kind
from recallstream.events.reader import within_size

MAX_FAN_OUT = 10_000
MAX_FANNED_BYTES = 16_000_000


@cache
def _compiled(expression: str) -> ParsedResult:
    return jmespath.compile(expression)


class Source(BaseModel):
    """One rule. `when`, `each` and the values of `fields` are JMESPath expressions.

    With `each`, the rule yields one event an element, which `fields` can read as `each`.
    """

    model_config = ConfigDict(extra="forbid", frozen=True)

    topic: str
    type: str
    when: str | None = None
    each: str | None = None
    fields: dict[str, str] = {}

    @model_validator(mode="after")
    def _is_usable(self) -> Self:
        if self.type not in KINDS:
            raise ValueError(f"type {self.type!r} is not one of {', '.join(KINDS)}")
        if unknown := self.fields.keys() - self.kind.model.model_fields.keys():
            known = ", ".join(self.kind.model.model_fields)
            raise ValueError(f"a {self.type} has no field {min(unknown)!r}; it has {known}")
        for expression in filter(None, [self.when, self.each, *self.fields.values()]):
            try:
                _compiled(expression)
            except JMESPathError:
                raise ValueError(f"{expression!r} is not a JMESPath expression") from None
        return self

    @property
    def kind(self) -> Kind:
        return KINDS[self.type]

    def events(self, message: dict[str, Any]) -> Iterator[bytes]:
        """The events in one message, as JSON. Fields not mapped are read under our names."""
        if self.when and not _compiled(self.when).search(message):
            return
        ours = self.kind.model.model_fields.keys() - {"type"}
        unmapped = {name: message[name] for name in ours & message.keys()}
        for element in self._elements(message):
            scope = {**message, "each": element} if self.each else message
            mapped = {name: _compiled(path).search(scope) for name, path in self.fields.items()}
            # A path that finds nothing gives null too, which must not withdraw a rating.
            yield to_json({k: v for k, v in (unmapped | mapped).items() if v is not None})

    def _elements(self, message: dict[str, Any]) -> list[Any]:
        if not self.each:
            return [None]
        elements = _compiled(self.each).search(message)
        if not isinstance(elements, list):
            raise BadEvent("unmapped", f"each: {self.each!r} is not a list in this message")
        if len(elements) > MAX_FAN_OUT:
            raise BadEvent(
                "too_large", f"each: {len(elements):,} elements; the limit is {MAX_FAN_OUT:,}"
            )
        return elements


def apply(sources: list[Source], data: bytes | None) -> list[tuple[Kind, bytes]]:
    """Every event that the rules find in a message. One that no rule wants gives none."""
    try:
        message = from_json(within_size(data))
    except ValueError as error:
        raise BadEvent("not_json", f"not UTF-8 JSON: {error}") from None
    if not isinstance(message, dict):
        raise BadEvent("not_json", "the message is not a JSON object")
    found, size = [], 0
    try:
        for source in sources:
            for event in source.events(message):
                found.append((source.kind, event))
                if (size := size + len(event)) > MAX_FANNED_BYTES:
                    raise BadEvent("too_large", f"it maps to over {MAX_FANNED_BYTES:,} bytes")
    # JMESPath lets Python's own errors through, as when it compares text with a number.
    except (ValueError, TypeError, ArithmeticError) as error:
        raise BadEvent("unmapped", f"a source's expression failed: {error!s:.200}") from None
    return found
