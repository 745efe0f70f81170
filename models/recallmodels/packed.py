"""Ids as kernels read them. A string for each row of a history would cost more than its scoring."""

import secrets
from collections.abc import Iterator, Sequence
from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from recallmodels.arrays import NONE, Bytes, Ints, padded
from recallmodels.directory import GOLDEN, Directory, directory_of, enrol, is_full, release, slot_of
from recallmodels.jit import inner, routine

_FEWEST = 16


class PackedIds(Sequence[str]):
    """Id n is the UTF-8 in `text[starts[n]:ends[n]]`.

    >>> ids = PackedIds.of(["pot", "théière"])
    >>> ids[1], list(ids)
    ('théière', ['pot', 'théière'])
    """

    __slots__ = ("ends", "starts", "text")

    def __init__(self, text: Bytes, starts: Ints, ends: Ints) -> None:
        self.text, self.starts, self.ends = text, starts, ends

    @classmethod
    def of(cls, ids: Sequence[str]) -> PackedIds:
        if isinstance(ids, PackedIds):
            return ids
        joined = "".join(ids)
        sizes = map(len, ids) if joined.isascii() else map(len, map(_encoded, ids))
        lengths = np.fromiter(sizes, np.int64, len(ids))
        ends = np.cumsum(lengths)
        return cls(np.frombuffer(_encoded(joined), np.uint8), ends - lengths, ends)

    def __len__(self) -> int:
        return len(self.starts)

    @overload
    def __getitem__(self, rows: int) -> str: ...
    @overload
    def __getitem__(self, rows: slice | Ints) -> PackedIds: ...
    def __getitem__(self, rows: int | slice | Ints) -> str | PackedIds:
        if isinstance(rows, int):
            return _decoded(self.text.data[self.starts.item(rows) : self.ends.item(rows)])
        return PackedIds(self.text, self.starts[rows].copy(), self.ends[rows].copy())

    def __iter__(self) -> Iterator[str]:
        spans = map(slice, self.starts.tolist(), self.ends.tolist(), strict=True)
        return map(_decoded, map(self.text.data.__getitem__, spans))


def ids_at(ids: Sequence[str], rows: Ints) -> list[str]:
    return list(ids[rows] if isinstance(ids, PackedIds) else map(ids.__getitem__, rows.tolist()))


def _encoded(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def _decoded(data: Any) -> str:
    return str(data, "utf-8", "surrogatepass")


class IdTable[Value: np.integer[Any]]:
    """A number for each id. It keeps a 64-bit hash, so about 30 bytes, whatever the id's length.

    An id that it lacks has the value `absent`, and putting that value takes an id out.

    >>> table = IdTable(np.int64(-1))
    >>> table.put(["pot", "cup", "cup"], [7, 8, -1])
    >>> len(table), table.get(["cup", "pot"]).tolist()
    (1, [-1, 7])
    """

    def __init__(self, absent: Value) -> None:
        self._directory = directory_of(np.zeros(0, np.int64), _FEWEST)
        self._values: NDArray[Value] = np.full(_FEWEST + 1, absent)  # Slot NONE is the last.
        self._count, self._seed = 0, secrets.randbits(63)

    def __len__(self) -> int:
        return self._count

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in (*self._directory, self._values))

    def get(self, item_ids: Sequence[str]) -> NDArray[Value]:
        ids = PackedIds.of(item_ids)
        found = np.empty(len(ids.starts), self._values.dtype)
        _get(self._directory, self._values, self._seed, ids.text, ids.starts, ids.ends, found)
        return found

    def put(self, item_ids: Sequence[str], values: ArrayLike) -> None:
        """In turn, so an id's last value holds."""
        ids, given, done = PackedIds.of(item_ids), np.array(values, self._values.dtype), 0
        while done < len(given):
            if self._count == len(self._directory.keys):
                self._grow()
            rest = ids.text, ids.starts[done:], ids.ends[done:], given[done:]
            rows, gained = _put(self._directory, self._values, self._seed, *rest)
            done, self._count = done + rows, self._count + gained

    def _grow(self) -> None:
        size, absent = self._count * 5 // 4, self._values[NONE]
        self._directory = directory_of(self._directory.keys, size)
        self._values = padded(self._values, size + 1)
        self._values[NONE] = absent


@routine
def _get(
    directory: Directory,
    values: NDArray[Any],
    seed: int,
    text: Bytes,
    starts: Ints,
    ends: Ints,
    found: NDArray[Any],
) -> None:
    for n in range(len(found)):
        found[n] = values[slot_of(directory, _key_of(text[starts[n] : ends[n]], seed))]


@routine
def _put(
    directory: Directory,
    values: NDArray[Any],
    seed: int,
    text: Bytes,
    starts: Ints,
    ends: Ints,
    given: NDArray[Any],
) -> tuple[int, int]:
    """Returns how many rows it came to before it was full, and how many ids it gained."""
    gained = 0
    for n in range(len(given)):
        key = _key_of(text[starts[n] : ends[n]], seed)
        slot = slot_of(directory, key)
        if given[n] == values[NONE]:
            if slot != NONE:
                release(directory, slot)
                gained -= 1
        elif slot != NONE:
            values[slot] = given[n]
        elif is_full(directory):
            return n, gained
        else:
            values[enrol(directory, key)] = given[n]
            gained += 1
    return len(given), gained


@inner
def _key_of(text: Bytes, seed: int) -> int:
    """A quick 64-bit hash. With a random `seed`, nobody can choose two texts that share one."""
    state = np.uint64(seed)
    for byte in text:
        state = (state ^ np.uint64(byte)) * GOLDEN
        state ^= state >> np.uint64(32)
    return np.int64(state)  # type: ignore[return-value]
