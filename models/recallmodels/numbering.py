"""Small integers for names, so that kernels can index arrays by them."""

import sys
from collections.abc import Collection
from itertools import repeat

import numpy as np

from recallmodels.arrays import Indices
from recallmodels.packed import IdTable, PackedIds

UNKNOWN = 0
_CHANGES_AT_ONCE = 1024
_BYTES_PER_NAME = sys.getsizeof("") + sys.getsizeof(1000)


class Numbering:
    """Numbers names from 1 and reuses the numbers of those released; 0 is any unknown name."""

    def __init__(self) -> None:
        self.numbers: dict[str, int] = {}
        self.names = [""]
        self._free: list[int] = []
        self._characters = 0

    def add(self, name: str) -> int:
        """Number a name that has no number yet."""
        if self._free:
            number = self._free.pop()
            self.names[number] = name
        else:
            number = len(self.names)
            self.names.append(name)
        self.numbers[name] = number
        self._characters += len(name)
        return number

    def release(self, number: int) -> None:
        name, self.names[number] = self.names[number], ""
        del self.numbers[name]
        self._free.append(number)
        self._characters -= len(name)

    def find(self, names: Collection[str]) -> Indices:
        return np.fromiter(map(self.numbers.get, names, repeat(UNKNOWN)), np.uint32, len(names))

    @property
    def nbytes(self) -> int:
        containers = sum(map(sys.getsizeof, (self.numbers, self.names, self._free)))
        return containers + _BYTES_PER_NAME * len(self.numbers) + self._characters


class PackedNumbering(Numbering):
    """It also finds `PackedIds`, without making a string of each."""

    def __init__(self) -> None:
        super().__init__()
        self._table = IdTable(np.uint32(UNKNOWN))
        # What the table has yet to be told: a kernel's call costs far more than one name does.
        self._changes: dict[str, int] = {}

    def add(self, name: str) -> int:
        self._changes[name] = number = super().add(name)
        if len(self._changes) >= _CHANGES_AT_ONCE:
            self._catch_up()
        return number

    def release(self, number: int) -> None:
        self._changes[self.names[number]] = UNKNOWN
        super().release(number)

    def find(self, names: Collection[str]) -> Indices:
        if type(names) is not PackedIds:
            return super().find(names)
        if self._changes:
            self._catch_up()
        return self._table.get(names)

    @property
    def nbytes(self) -> int:
        return super().nbytes + self._table.nbytes

    def _catch_up(self) -> None:
        self._table.put(list(self._changes), list(self._changes.values()))
        self._changes.clear()
