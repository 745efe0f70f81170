"""The time up to which each erased item's rows are void. These are never dropped, so are small."""

import secrets
from collections.abc import Sequence

import numpy as np

from recallmodels.arrays import NONE, Indices, Ints, padded
from recallmodels.directory import Directory, directory_of, enrol, key_of_text, slot_of
from recallmodels.jit import routine
from recallmodels.times import UNTIMED

_FEWEST = 16


class Tombstones:
    """About 28 bytes each, whatever the id's length: only a 64-bit hash of the id is kept.

    >>> erased = Tombstones()
    >>> erased.put("pot", 7), erased.put("pot", 5)
    (None, None)
    >>> erased.until(["pot", "cup"]).tolist() == [7, UNTIMED]
    True
    """

    def __init__(self) -> None:
        self._directory = directory_of(np.zeros(0, np.int64), _FEWEST)
        self._times: Ints = np.zeros(_FEWEST, np.int64)
        self._count, self._seed = 0, secrets.randbits(63)

    def __len__(self) -> int:
        return self._count

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in (*self._directory, self._times))

    def put(self, item_id: str, time: int) -> None:
        """Of two erasures of one item, the later time holds."""
        if self._count == len(self._times):
            size = self._count * 5 // 4
            self._directory = directory_of(self._directory.keys, size)
            self._times = padded(self._times, size)
        self._count += _put(self._directory, self._times, self._seed, _characters(item_id), time)

    def until(self, item_ids: Sequence[str]) -> Ints:
        """Each item's time, or `UNTIMED` if it was never erased."""
        if not self._count:
            return np.full(len(item_ids), UNTIMED)
        found = np.fromiter(map(len, item_ids), np.int64, len(item_ids))
        _find(self._directory, self._times, self._seed, _characters("".join(item_ids)), found)
        return found


def _characters(text: str) -> Indices:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32)


@routine
def _put(directory: Directory, times: Ints, seed: int, characters: Indices, time: int) -> bool:
    """Returns whether the item is new."""
    key = key_of_text(characters, seed)
    slot = slot_of(directory, key)
    if slot == NONE:
        times[enrol(directory, key)] = time
    else:
        times[slot] = max(times[slot], time)
    return slot == NONE


@routine
def _find(directory: Directory, times: Ints, seed: int, characters: Indices, found: Ints) -> None:
    """Replace each id's length in `found` with its time. The ids lie end to end."""
    end = 0
    for n in range(len(found)):
        start, end = end, end + found[n]
        slot = slot_of(directory, key_of_text(characters[start:end], seed))
        found[n] = UNTIMED if slot == NONE else times[slot]
