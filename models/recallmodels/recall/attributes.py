"""Items' attributes, by column, and which items meet a condition on them."""

import math
import sys
from array import array
from bisect import bisect_left
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from recallmodels.arrays import Flags, Indices
from recallmodels.conditions import COMPARISONS, Attribute, Condition
from recallmodels.ids import hash_of
from recallmodels.jit import routine

_BLOCK = 256


class _Column(NamedTuple):
    """The items that have one attribute, in the order of their numbers."""

    items: array[int]
    numbers: array[float]  # NaN for text and booleans, which so fail every comparison.
    keys: array[int]  # See `_key`.


class Attributes:
    """Memory goes by the values held, so items needn't share their attributes' names."""

    def __init__(self) -> None:
        self._columns: dict[str, _Column] = {}
        self._names: dict[int, tuple[str, ...]] = {}

    def __contains__(self, item: int) -> bool:
        return item in self._names

    @property
    def nbytes(self) -> int:
        columns = sum(sys.getsizeof(part) for column in self._columns.values() for part in column)
        return columns + sys.getsizeof(self._names) + len(self._names) * sys.getsizeof((0,) * 8)

    def put(self, item: int, attributes: Mapping[str, Attribute]) -> None:
        """Replace all of an item's attributes. One that it already has is changed in place."""
        for name in self._names.pop(item, ()):
            if name not in attributes:
                self._drop(item, name)
        for name, value in attributes.items():
            if name not in self._columns:
                self._columns[name] = _Column(array("I"), array("d"), array("q"))
            items, numbers, keys = self._columns[name]
            number = math.nan if isinstance(value, str | bool) else value
            at = bisect_left(items, item)
            if at < len(items) and items[at] == item:
                numbers[at], keys[at] = number, _key(value)
            else:
                items.insert(at, item)
                numbers.insert(at, number)
                keys.insert(at, _key(value))
        if attributes:
            self._names[item] = tuple(map(sys.intern, attributes))

    def _drop(self, item: int, name: str) -> None:
        column = self._columns[name]
        at = bisect_left(column.items, item)
        for part in column:
            del part[at]
        if not column.items:
            del self._columns[name]

    def keep(self, condition: Condition, eligible: Flags) -> None:
        """Strike from `eligible`, a mask by item number, the items that fail `condition`.

        An item without the attribute meets only `not`.
        """
        name, operator, values = condition
        if (column := self._columns.get(name)) is None:
            eligible &= operator == "not"
            return
        if operator in COMPARISONS:
            holds = COMPARISONS[operator](np.asarray(column.numbers), float(values[0]))
        else:
            wanted = np.array([_key(value) for value in values], np.int64)
            keys = np.asarray(column.keys)
            holds = keys == wanted[0] if len(wanted) == 1 else np.isin(keys, wanted, kind="sort")
            holds ^= operator == "not"
        passes = np.full(len(eligible), operator == "not")
        _spread(np.asarray(column.items), holds, passes)
        eligible &= passes


def _key(value: Attribute) -> int:
    """A hash that equal values share. Those of different types, as 1, "1" and true, don't."""
    return hash_of("'" + value if isinstance(value, str) else str(value))


@routine
def _spread(items: Indices, holds: Flags, passes: Flags) -> None:
    """passes[items] = holds, for `items` that ascend."""
    for start in range(0, len(items), _BLOCK):
        some, flags = items[start : start + _BLOCK], holds[start : start + _BLOCK]
        # Most items have most attributes, and a run of consecutive ones is copied with SIMD.
        if some[-1] - some[0] == len(some) - 1:
            run = passes[some[0] :]
            for n in range(len(some)):
                run[n] = flags[n]
        else:
            for n in range(len(some)):
                passes[some[n]] = flags[n]
