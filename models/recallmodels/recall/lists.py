"""Many growable lists of (key, value) pairs in two arrays, with no Python object for each."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from recallmodels.arrays import BrokenInvariant, Indices, padded
from recallmodels.jit import inner, memmove, routine, widened

# The columns of `spans`. A list may grow up to LIMIT; WANTED is zero between calls.
START, END, LIMIT, WANTED = range(4)
_SPARE_CELLS = 256


class Lists(NamedTuple):
    """List n is `keys[start:end]` and `values[start:end]`. The last span is the unused tail."""

    spans: NDArray[np.int32]
    keys: NDArray[Any]
    values: Indices

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self)

    @property
    def lengths(self) -> NDArray[np.int32]:
        return self.spans[:-1, END] - self.spans[:-1, START]


def empty_lists(key_type: DTypeLike) -> Lists:
    return Lists(np.zeros((1, 4), np.int32), np.zeros(0, key_type), np.zeros(0, np.uint32))


def with_lists(lists: Lists, count: int) -> Lists:
    """`lists`, with empty ones added until there are `count`."""
    if count < len(lists.spans):
        return lists
    spans = padded(lists.spans[:-1], count + 1)
    spans[-1] = lists.spans[-1]
    return lists._replace(spans=spans)


def with_room(lists: Lists, owners: Indices) -> Lists:
    """`lists` or a packed copy, in which a list can grow by one for each time `owners` names it."""
    return lists if _make_rooms(lists, owners) else repacked(lists)


def repacked(lists: Lists) -> Lists:
    """A copy without gaps. A list has the room that is WANTED and a sixteenth more."""
    lengths = lists.lengths
    needed = lengths.astype(np.int64) + lists.spans[:-1, WANTED]
    room = needed + needed // 16
    used = int(room.sum())
    size = _size_for(used)
    spans = np.zeros_like(lists.spans)
    spans[:-1, LIMIT] = np.cumsum(room)
    spans[:-1, START] = spans[:-1, LIMIT] - room
    spans[:-1, END] = spans[:-1, START] + lengths
    spans[-1, :WANTED] = used, used, size
    packed = Lists(spans, np.zeros(size, lists.keys.dtype), np.zeros(size, np.uint32))
    for old, new in zip(lists[1:], packed[1:], strict=True):
        _copy_lists(lists.spans, _bytes(old), spans, _bytes(new), old.itemsize)
    return packed


def lengthened(lists: Lists, cells: int) -> Lists:
    """As `repacked`, but if its `cells` have few gaps, only the tail grows, and in place.

    The system moves a large array without copying it. No view of the arrays may be alive.
    """
    used, wanted = lists.spans.item(-1, START), np.flatnonzero(lists.spans[:, WANTED])
    if used > cells + cells // 4 or not (lists.keys.flags.owndata and lists.values.flags.owndata):
        return repacked(lists)
    moved = int((lists.spans[wanted, END] - lists.spans[wanted, START]).sum())
    size = _size_for(used + 2 * (moved + int(lists.spans[wanted, WANTED].sum())))
    for array in (lists.keys, lists.values):
        array.resize(size, refcheck=False)
    lists.spans[wanted, WANTED], lists.spans[-1, LIMIT] = 0, size
    return lists


def _size_for(used: int) -> int:
    """With a tail for lists that outgrow their room."""
    if (size := used + used // 8 + _SPARE_CELLS) > np.iinfo(np.int32).max:
        raise MemoryError("An index holds at most about 1.6 billion entries.")
    return size


def _bytes(array: NDArray[Any]) -> NDArray[np.uint8]:
    """Kernels that only move cells take bytes, so that each is compiled once for all key types."""
    return array.view(np.uint8)


@inner
def bounds(lists: Lists, owner: int) -> tuple[int, int]:
    return widened(lists.spans[owner, START]), widened(lists.spans[owner, END])


@inner
def first_from(keys: NDArray[Any], start: int, end: int, key: float) -> int:
    """Where `key` belongs among the sorted `keys[start:end]`, before any equal ones."""
    while start < end:
        middle = (start + end) >> 1
        if keys[middle] < key:
            start = middle + 1
        else:
            end = middle
    return start


@inner
def last_between(lists: Lists, owner: int, low: int, high: int) -> int:
    """The position of the list's last value from `low` to `high`, or -1.

    With no early exit and only 32-bit numbers, the loop is vectorised.
    """
    start, end = bounds(lists, owner)
    values, after = lists.values[start:end], np.int32(0)
    for k in range(len(values)):
        is_between = np.uint32(values[k] - np.uint32(low)) <= np.uint32(high - low)
        after = max(after, np.int32(k + 1) if is_between else np.int32(0))
    return start + int(after) - 1 if after else -1


@inner
def make_room(lists: Lists, owner: int, wanted: int) -> bool:
    """Let a list grow by `wanted`, by moving it to the tail. If that is full, it is WANTED."""
    (start, end), spans = bounds(lists, owner), lists.spans
    if end + wanted <= spans[owner, LIMIT]:
        return True
    to, needed = widened(spans[-1, START]), end - start + wanted
    room = needed + (needed // 4 + 1 if end > start else needed // 8)
    if to + room > spans[-1, LIMIT]:
        spans[owner, WANTED] = wanted
        return False
    _move(lists, to, start, end - start)
    spans[owner, START], spans[owner, END] = to, to + end - start
    spans[owner, LIMIT] = spans[-1, START] = to + room
    return True


@inner
def insert(lists: Lists, owner: int, position: int, key: int, value: int) -> None:
    """Put a pair at `position` in the arrays. Room must have been made for it."""
    end = bounds(lists, owner)[1]
    if end >= lists.spans[owner, LIMIT]:
        raise BrokenInvariant("a list has no room")
    _move(lists, position + 1, position, end - position)
    lists.keys[position], lists.values[position] = key, value
    lists.spans[owner, END] += 1


@inner
def delete(lists: Lists, owner: int, position: int, count: int) -> None:
    """Take out `count` pairs by moving the shorter side, which may free no room for others."""
    start, end = bounds(lists, owner)
    if position - start < end - position - count:
        _move(lists, start + count, start, position - start)
        lists.spans[owner, START] += count
    else:
        _move(lists, position, position + count, end - position - count)
        lists.spans[owner, END] -= count


@inner
def replace(lists: Lists, old: int, position: int, key: float, value: int) -> None:
    """Take out the pair at `old`, and put one before what is now at `position` in that list."""
    if position > old:
        position -= 1
        _move(lists, old, old + 1, position - old)
    else:
        _move(lists, position + 1, position, old - position)
    lists.keys[position], lists.values[position] = key, value


@inner
def _move(lists: Lists, to: int, source: int, count: int) -> None:
    if count:
        _copy(lists.keys, to, lists.keys, source, count)
        _copy(lists.values, to, lists.values, source, count)


@inner
def _copy(target: NDArray[Any], to: int, origin: NDArray[Any], source: int, count: int) -> None:
    if min(to, source, count) < 0 or to + count > len(target) or source + count > len(origin):
        raise BrokenInvariant("a move of cells reaches outside the lists")
    memmove(target[to:].ctypes.data, origin[source:].ctypes.data, count * target.itemsize)


@routine
def _make_rooms(lists: Lists, owners: Indices) -> bool:
    """If the tail runs out, WANTED says what is left to do."""
    for owner in owners:
        lists.spans[owner, WANTED] += 1
    for owner in owners:
        if not make_room(lists, widened(owner), widened(lists.spans[owner, WANTED])):
            return False
    for owner in owners:
        lists.spans[owner, WANTED] = 0
    return True


@routine
def _copy_lists(
    spans: NDArray[np.int32],
    cells: NDArray[np.uint8],
    new_spans: NDArray[np.int32],
    new_cells: NDArray[np.uint8],
    width: int,
) -> None:
    for owner in range(len(spans) - 1):
        start, length = widened(spans[owner, START]), spans[owner, END] - spans[owner, START]
        _copy(new_cells, new_spans[owner, START] * width, cells, start * width, length * width)
