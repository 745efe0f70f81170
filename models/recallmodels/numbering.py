"""Small integers for names, so that kernels can index arrays by them."""

import sys
from collections.abc import Collection
from itertools import repeat

import numpy as np

from recallmodels.arrays import Indices
from recallmodels.packed import IdTable, PackedIds

UNKNOWN = 0
_NEW_AT_ONCE = 1024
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

    def release(self, *numbers: int) -> None:
        for number in numbers:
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
        # What the table has yet to be given: a kernel's call costs far more than one name does.
        self._new: dict[str, int] = {}

    def add(self, name: str) -> int:
        self._new[name] = number = super().add(name)
        if len(self._new) >= _NEW_AT_ONCE:
            self._catch_up()
        return number

    def release(self, *numbers: int) -> None:
        names = [self.names[number] for number in numbers]
        super().release(*numbers)
        if listed := [name for name in names if not self._new.pop(name, UNKNOWN)]:
            self._table.put(listed, [UNKNOWN] * len(listed))

    def find(self, names: Collection[str]) -> Indices:
        if type(names) is not PackedIds:
            return super().find(names)
        if self._new:
            self._catch_up()
        return self._table.get(names)

    @property
    def nbytes(self) -> int:
        return super().nbytes + self._table.nbytes

    def _catch_up(self) -> None:
        self._table.put(list(self._new), list(self._new.values()))
        self._new.clear()
