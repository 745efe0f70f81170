"""Columns of a pandas or Polars frame, or of a dict, read without importing either library."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recallmodels.arrays import Floats

type Frame = Any  # Anything that gives a column for `frame[name]`.
type Column = Any  # A Series, an array or a list.


class IfPresent(str):
    """The usual name of a column that a frame need not have."""


def column(frame: Frame, name: str | None, argument: str) -> Column:
    """The column that the caller's `argument` names, or None if it names none."""
    if name is None:
        return None
    names = list(frame.columns if hasattr(frame, "columns") else frame)
    if names.count(name) == 1:
        return frame[name]
    if isinstance(name, IfPresent) and name not in names:
        return None
    raise ValueError(
        f"The frame needs one column {name!r}, and has {names[:30]}. "
        f"Say which to use with {argument}=NAME."
    )


def is_null(value: Any) -> bool:
    """Whether a cell is None, NaN, NaT or pandas' NA."""
    try:
        return value is None or (not isinstance(value, Iterable) and bool(value != value))
    except TypeError:  # NA refuses to be true or false.
        return True


def as_list(values: Column) -> list[Any]:
    """A new list of a column's cells. Text, or any other lone value, is one cell.

    >>> as_list("318"), as_list(np.array([3, 18]))
    (['318'], [3, 18])
    """
    if isinstance(values, (list, tuple)):
        return list(values)
    if isinstance(values, (str, bytes)) or not isinstance(values, Iterable):
        return [values]
    if isinstance(values, np.ndarray):
        return list(np.atleast_1d(values).tolist())
    if hasattr(type(values), "columns"):  # pandas would give the names of the columns.
        raise ValueError("Give one column here, as frame[NAME], and not a whole frame.")
    return list(values.to_list() if hasattr(values, "to_list") else values)


def as_array(values: Column) -> NDArray[Any]:
    """A column as an array, which may share its memory. A lone value is one cell."""
    if type(values) is np.ndarray and values.ndim:
        return values
    return np.atleast_1d(values if hasattr(values, "__array__") else as_list(values))


def as_floats(values: Column, what: str) -> Floats:
    """A new array of a column's numbers, with NaN for nulls. `what` names them in an error."""
    array = as_array(values)
    if array.dtype.kind in "biuf":
        return array.astype(np.float64)
    try:
        return np.array([np.nan if is_null(cell) else float(cell) for cell in array], np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{what} must be numbers: {error}.") from None
