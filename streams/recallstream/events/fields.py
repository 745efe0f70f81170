"""Ids, numbers and times, and the limits on each."""

import time
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any

from pydantic import Field, GetPydanticSchema, WithJsonSchema
from pydantic_core import core_schema as schema

MAX_MESSAGE_BYTES = 1_000_000
MAX_ID_LENGTH = 512
MAX_TEXT_LENGTH = 100_000
MAX_TAGS = 1_000
MAX_FEATURES = 10_000
MAX_ATTRIBUTES = 1_000
MAX_ATTRIBUTE_LENGTH = 4_096
MAX_EMBEDDING_LENGTH = 4_096
MAX_ITEMS_PER_REQUEST = 5_000
MAX_CONDITIONS = 32
MAX_CHOICES = 5_000
MAX_EXCLUDED = 20_000
MAX_RECALLED = 5_000
MAX_BASKET = 100
MAX_FUTURE = timedelta(days=1)

SECOND = 1_000_000
_TOO_MANY_DIGITS = 10**MAX_ID_LENGTH
_LARGEST_FLOAT32 = 3.4e38
_TIME_FORMS = "RFC 3339, or Unix seconds, milliseconds, microseconds or nanoseconds"
_EPOCH, _MICROSECOND = datetime(1970, 1, 1, tzinfo=UTC), timedelta(microseconds=1)


def _whole_number_as_text(number: float) -> str:
    if not number.is_integer():
        raise ValueError
    return str(int(number))


def _from_micros_or_nanos(number: int) -> datetime:
    """As nanoseconds, 10¹⁷ is in 1973. As microseconds it is in 5138."""
    return from_micros(number if number < 10**17 else number // 1_000)


def _either(*choices: schema.CoreSchema, message: str) -> Any:
    """Try each reading inside pydantic's core, and report one error instead of several."""
    union = schema.union_schema(
        list(choices),
        mode="left_to_right",
        custom_error_type="invalid_value",
        custom_error_message=message,
    )
    return GetPydanticSchema(lambda _type, _handler: union)


Id = Annotated[
    str,
    _either(
        schema.str_schema(strict=True, min_length=1, max_length=MAX_ID_LENGTH),
        schema.no_info_after_validator_function(
            str, schema.int_schema(strict=True, gt=-_TOO_MANY_DIGITS // 10, lt=_TOO_MANY_DIGITS)
        ),
        # Data frames write 7 as 7.0. Past 2^53 a float has already lost digits.
        schema.no_info_after_validator_function(
            _whole_number_as_text, schema.float_schema(strict=True, gt=-(2**53), lt=2**53)
        ),
        message=f"should be text of 1 to {MAX_ID_LENGTH} characters, or a whole number",
    ),
    WithJsonSchema({"type": ["string", "integer"], "minLength": 1, "maxLength": MAX_ID_LENGTH}),
]

Number = Annotated[
    float,
    _either(
        schema.float_schema(strict=True, allow_inf_nan=False),
        schema.chain_schema(
            [schema.str_schema(strict=True), schema.float_schema(allow_inf_nan=False)]
        ),
        message="should be a finite number",
    ),
    WithJsonSchema({"type": "number"}),
]

Attribute = Annotated[
    str | float | bool,
    _either(
        schema.str_schema(strict=True, max_length=MAX_ATTRIBUTE_LENGTH),
        schema.bool_schema(strict=True),
        schema.int_schema(strict=True, gt=-(2**64), lt=2**64),
        schema.float_schema(strict=True, allow_inf_nan=False),
        message=f"should be a number, true, false, or up to {MAX_ATTRIBUTE_LENGTH:,} characters",
    ),
    WithJsonSchema({"type": ["string", "number", "boolean"], "maxLength": MAX_ATTRIBUTE_LENGTH}),
]

Embedding = Annotated[
    list[Annotated[float, Field(ge=-_LARGEST_FLOAT32, le=_LARGEST_FLOAT32)]],
    Field(max_length=MAX_EMBEDDING_LENGTH, fail_fast=True),
]

Time = Annotated[
    datetime,
    _either(
        # It reads seconds and milliseconds, and refuses what would lie after the year 9999.
        schema.datetime_schema(),
        schema.no_info_after_validator_function(
            _from_micros_or_nanos, schema.int_schema(gt=10**14, lt=10**20)
        ),
        schema.no_info_after_validator_function(
            lambda number: _from_micros_or_nanos(round(number)),
            schema.float_schema(gt=10**14, lt=10**20),
        ),
        message=f"should be {_TIME_FORMS}",
    ),
    WithJsonSchema(
        {
            "anyOf": [
                {"type": "string", "format": "date-time"},
                {"type": "number", "minimum": 0, "exclusiveMaximum": 10**20},
            ]
        }
    ),
    Field(description=f"{_TIME_FORMS}. No zone means UTC."),
]


def now() -> int:
    """The clock, in the unit of every stored time: microseconds since the epoch."""
    return time.time_ns() // 1_000


def to_micros(moment: datetime) -> int:
    if moment.tzinfo is None:
        moment = moment.replace(tzinfo=UTC)
    return (moment - _EPOCH) // _MICROSECOND


def from_micros(micros: int) -> datetime:
    return _EPOCH + _MICROSECOND * micros
