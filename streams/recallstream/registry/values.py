"""What JSON has no type for, as the number or text that a rule would find in JSON."""

import base64
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Any

type Decoder = Callable[[bytes], Any]
"""Reads what follows a message's prefix."""

_LONGEST_DECIMAL = 128
# With no zone, which would double the cost of writing a time.
_EPOCH, _MICROSECOND = datetime(1970, 1, 1), timedelta(microseconds=1)


def decimal(unscaled: bytes, scale: int) -> int | float:
    """A whole one keeps every digit, since it may be an id.

    >>> decimal((-1999).to_bytes(2, signed=True), 2)
    -19.99
    >>> decimal(((2**60 + 1) * 100).to_bytes(9), 2)
    1152921504606846977
    """
    if len(unscaled) > _LONGEST_DECIMAL:
        raise ValueError(f"a decimal has over {_LONGEST_DECIMAL} bytes")
    number = int.from_bytes(unscaled, signed=True)
    if 0 <= scale <= _LONGEST_DECIMAL and not number % 10**scale:
        return int(number // 10**scale)
    return float(f"{number}e{-scale}")


def float32(value: float) -> float:
    """The number that was meant, so that a price of 20.1 isn't over 20.1.

    >>> float32(20.100000381469727)
    20.1
    """
    return value if value.is_integer() else float(f"{value:.7g}")


def timestamp(micros: int) -> str | None:
    """RFC 3339. None outside the years 1 to 9999, where databases keep "never"."""
    try:
        return (_EPOCH + _MICROSECOND * micros).isoformat() + "Z"
    except OverflowError:
        return None


def binary(data: bytes) -> str:
    return base64.b64encode(data).decode()
