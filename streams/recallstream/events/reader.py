"""Turn a message into a valid event, or say why it isn't one."""

import difflib
import reprlib
from datetime import timedelta
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from recallmodels.scale import Scale
from recallstream.errors import BadEvent
from recallstream.events.fields import MAX_FUTURE, MAX_MESSAGE_BYTES, from_micros, now, to_micros
from recallstream.events.kinds import KINDS, Kind
from recallstream.events.requests import TriggerContent
from recallstream.events.writes import Erasure, Rating

_LEEWAY = MAX_FUTURE // timedelta(microseconds=1)
_BRIEF = reprlib.Repr()
_BRIEF.maxstring = _BRIEF.maxother = 80
_BRIEF.maxlevel = 2


class _Typed(BaseModel):
    type: str


class Incomplete(bytes):
    """As much of an event as a source's rule could map: enough, perhaps, to answer a request."""

    reason: str


class EventReader:
    """Validates against the schema, the rating scale and the clock."""

    def __init__(self, scale: Scale) -> None:
        self._scale = scale
        self._latest = 0

    def read(self, kind: Kind, data: bytes | str | None, default_time: int) -> tuple[Any, int]:
        """Return the event in a JSON message, and its time in microseconds. Raises `BadEvent`."""
        if type(data) is Incomplete:
            raise BadEvent("unmapped", data.reason)
        try:
            event = kind.model.__pydantic_validator__.validate_json(within_size(data))
        except ValidationError as error:
            raise self._explained(error, kind.model) from None
        if type(event) is Rating and event.rating is not None:
            scale = self._scale
            if not scale.low <= event.rating <= scale.high:
                raise BadEvent("out_of_scale", f"rating: {event.rating!r} is outside {self._range}")
        time = default_time if event.time is None else to_micros(event.time)
        if type(event) is Erasure and time >= 0:
            return event, _erased_until(event, time, default_time)
        if not 0 <= time <= self._latest or 0 < default_time < time - _LEEWAY:
            self._check_time(time, default_time)
        return event, time

    def kind_of(self, data: bytes | str) -> Kind:
        """The kind that a message names in `type`, for lines of files and HTTP bodies."""
        try:
            name = _Typed.model_validate_json(within_size(data)).type
        except ValidationError as error:
            raise self._explained(error, _Typed) from None
        if name not in KINDS:
            known = ", ".join(KINDS)
            raise BadEvent("invalid_field", f"type: {_BRIEF.repr(name)} is not one of {known}")
        return KINDS[name]

    def _check_time(self, time: int, sent: int) -> None:
        # The bound is kept so that most events don't read the clock.
        self._latest = now() + _LEEWAY
        if time < 0:
            raise BadEvent("bad_time", "time: is before 1970")
        # From when it was sent too, so that reading it again days later refuses it again.
        if time > self._latest or 0 < sent < time - _LEEWAY:
            shown = f"{from_micros(time):%Y-%m-%dT%H:%M:%SZ}" if time < 10**17 else "its value"
            raise BadEvent(
                "bad_time",
                f"time: {shown} is more than {MAX_FUTURE.days} day in the future, and would "
                "override every later event. Check the producer's clock and unit",
            )

    @property
    def _range(self) -> str:
        return f"the scale {self._scale}. Fix the producer, or the `scale` setting (--scale)"

    def _explained(self, error: ValidationError, model: type[BaseModel]) -> BadEvent:
        problems = error.errors(include_url=False)
        if problems[0]["type"] in ("json_invalid", "string_unicode"):
            return BadEvent("not_json", f"not UTF-8 JSON: {problems[0]['msg']}")
        reason = "; ".join(
            describe(problem) + _nearest_field(problem, model) for problem in problems[:3]
        )
        if any(p["loc"] == ("rating",) and p["type"] != "missing" for p in problems):
            reason += f". A rating must lie within {self._range}"
        return BadEvent("invalid_field", reason)


def _erased_until(erasure: Erasure, time: int, sent: int) -> int:
    """At most the latest time of any event sent before it, and just that for an untimed user's."""
    # Where the record has a usable timestamp, reading it again days later must erase no more.
    clock = now()
    latest = (sent if 0 < sent <= clock + _LEEWAY else clock) + _LEEWAY
    return latest if erasure.time is None and erasure.user_id else min(time, latest)


def within_size(data: bytes | str | None) -> bytes | str:
    if not data:
        raise BadEvent("empty", "the message has no value")
    if len(data) > MAX_MESSAGE_BYTES:
        raise BadEvent(
            "too_large", f"the message has {len(data):,} bytes; the limit is {MAX_MESSAGE_BYTES:,}"
        )
    return data


def describe(problem: ErrorDetails) -> str:
    """One of pydantic's errors as `field: what is wrong (got value)`, on one short line."""
    where = _BRIEF.repr(".".join(map(str, problem["loc"])))[1:-1]
    message = problem["msg"].removeprefix("Value error, ")
    if not where:
        return message
    if problem["type"] == "missing":
        return f"{where}: is required"
    if problem["type"] == "extra_forbidden":
        return f"{where}: is not a field"
    return f"{where}: {message} (got {_BRIEF.repr(problem['input'])})"


def _nearest_field(problem: ErrorDetails, model: type[BaseModel]) -> str:
    if problem["type"] != "extra_forbidden":
        return ""
    *outer, name = problem["loc"]
    known = (TriggerContent if outer else model).model_fields
    [nearest] = difflib.get_close_matches(str(name)[:80], known, n=1, cutoff=0)
    return f", and the nearest is {nearest}"
