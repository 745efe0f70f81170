"""Times. The models count microseconds since 1970; callers may give datetimes instead."""

from datetime import UTC, date, datetime, timedelta
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from recallmodels.arrays import Ints
from recallmodels.frames import Column, as_array, is_null

type Time = int | np.integer[Any] | date | np.datetime64

UNTIMED = -(2**63)  # Older than any time, and the bits of numpy's NaT.

_DATETIMES = np.dtype("datetime64[us]")
_EPOCH, _MICROSECOND = datetime(1970, 1, 1, tzinfo=UTC), timedelta(microseconds=1)
# Unix times from 1995 (2002 in milliseconds, which spares a round 10¹²) to 2040. As microseconds
# the first two would fall in January 1970, and the last after the year 25,000.
_OTHER_UNITS = (
    ("seconds", 788_918_400, 2_208_988_800),
    ("milliseconds", 1_009_843_200_000, 2_208_988_800_000),
    ("nanoseconds", 788_918_400 * 10**9, 2_208_988_800 * 10**9),
)
_MISSING = "A time is missing. Drop or fill the rows that have none."


class Micros(int):
    """Microseconds since 1970 that are taken at their word, whatever else they look like."""

    __slots__ = ()


def as_datetimes(micros: ArrayLike) -> NDArray[np.datetime64]:
    """What `Micros` does for one time, for a column."""
    return np.asarray(micros, np.int64).view(_DATETIMES)


def as_time(time: Time | None, *, required: bool = True) -> int:
    """Microseconds since 1970. A datetime with no zone is in UTC, and a null is `UNTIMED`.

    >>> as_time(datetime(1970, 1, 2))
    86400000000
    """
    if type(time) is Micros:
        return int(time)
    if type(time) is int:
        return _checked(time)
    if is_null(time):
        if required:
            raise ValueError(_MISSING)
        return UNTIMED
    if isinstance(time, np.datetime64):
        return int(time.astype(_DATETIMES).astype(np.int64))
    if isinstance(time, date):
        moment = time if isinstance(time, datetime) else datetime(time.year, time.month, time.day)
        return ((moment if moment.tzinfo else moment.replace(tzinfo=UTC)) - _EPOCH) // _MICROSECOND
    if isinstance(time, Real) and not isinstance(time, bool | np.timedelta64):
        return _checked(time)
    raise ValueError(
        f"{time!r} can't be a time. Give a datetime, or an integer of microseconds since 1970."
    )


def as_times(times: Column, *, required: bool = True) -> Ints:
    """A new array of `as_time` of each. The latest of a column of numbers shows their unit."""
    # Asked for no type, pandas would make an object of each zoned time.
    is_dated = hasattr(times, "dt") and getattr(times.dtype, "kind", None) == "M"
    array = np.asarray(times, _DATETIMES) if is_dated else as_array(times)
    if array.dtype == _DATETIMES:
        micros = array.view(np.int64).copy()
    elif array.dtype.kind == "M":
        micros = array.astype(_DATETIMES).view(np.int64)
    elif array.dtype.kind in "iu":
        _checked(int(array.max(initial=0)))
        micros = array.astype(np.int64)
    else:
        micros = np.array([as_time(time, required=False) for time in array], np.int64)
    if required and len(micros) and micros.item(micros.argmin()) == UNTIMED:
        raise ValueError(_MISSING)
    return micros


def datetime_like(given: Time, micros: int) -> datetime:
    """`micros` as a datetime in the zone of `given`, or with none if that has none."""
    moment, zone = _EPOCH + _MICROSECOND * micros, getattr(given, "tzinfo", None)
    return moment.astimezone(zone) if zone else moment.replace(tzinfo=None)


def _checked(number: Any) -> int:
    for unit, first, last in _OTHER_UNITS:
        if first <= number < last:
            raise ValueError(
                f"The time {number} looks like Unix {unit}, but a number is read as microseconds. "
                "Give datetimes, or convert it. If it is right, wrap it in recallmodels.Micros."
            )
    if not UNTIMED <= number < -UNTIMED:
        raise ValueError(f"The time {number} is too far from 1970 to be microseconds.")
    return int(number)
