"""The first load: pages of ratings are set aside, and then become the users' lists in one go.

Each page's memory goes back to the system as the lists take it over. So where a page holds whole
users, as one read from a database does, the ratings are never held twice.
"""

import mmap
from collections import deque

import numpy as np
from numpy.typing import NDArray

from recallmodels.arrays import NONE, Ints, Slots, padded
from recallmodels.directory import Directory, directory_of, enrol, is_full, slot_of
from recallmodels.jit import inner, routine, widened
from recallmodels.rating.store.bulk import reindexed, with_user_slots
from recallmodels.rating.store.layout import (
    CELL,
    TIME,
    WITHDRAWN,
    RatingArrays,
    pack,
    slot_in,
    value_in,
)
from recallmodels.rating.store.lists import Lists, bounds, repacked
from recallmodels.rating.store.sums import tally_all

_ROW = np.dtype([("time", "i8"), ("user", "i4"), ("item", "i4"), ("value", "i4")])
_FEWEST_USERS = 256


class Staging:
    """Rows in the order of their arrival. Users are numbered in that order too."""

    def __init__(self) -> None:
        self._pages: deque[NDArray[np.void]] = deque()
        self._users = directory_of(np.zeros(0, np.int64), _FEWEST_USERS)
        self._counts: Slots = np.zeros(_FEWEST_USERS, np.int32)  # Of each user's rows.

    def add(self, keys: Ints, items: Slots, values: Ints, times: Ints) -> None:
        if not len(keys):
            return
        users, done = np.empty(len(keys), np.int32), 0
        while (done := _number(self._users, self._counts, keys, users, done)) < len(keys):
            size = 2 * len(self._counts)
            self._users = directory_of(self._users.keys, size)
            self._counts = padded(self._counts, size)
        # Not from malloc, which would keep a page of a few megabytes once it is freed.
        memory = mmap.mmap(-1, len(keys) * _ROW.itemsize, access=mmap.ACCESS_COPY)
        page = np.frombuffer(memory, _ROW)
        page["time"], page["user"], page["item"], page["value"] = times, users, items, values
        self._pages.append(page)

    def built(self, arrays: RatingArrays) -> RatingArrays:
        """Empty `arrays` with the rows applied in order, packed tight. This uses the rows up."""
        counts = self._counts[: np.count_nonzero(self._counts)]
        by_user = arrays.by_user._replace(spans=np.zeros((len(counts), 2), np.int32))
        by_user = repacked(by_user, counts)
        while self._pages:
            _append(by_user, self._pages.popleft())
        _sort_lists(by_user, np.empty((2, counts.max(initial=0)), np.int64))
        if by_user.spans[:, 1].sum() < 0.95 * counts.sum():
            by_user = repacked(by_user)
        sums = np.zeros(len(counts), np.int64)
        arrays = with_user_slots(
            arrays._replace(users=self._users, by_user=by_user, user_sums=sums)
        )
        del self._users, self._counts, by_user, counts, sums
        tally_all(arrays)
        return reindexed(arrays)


@routine
def _number(directory: Directory, counts: Slots, keys: Ints, users: Slots, first: int) -> int:
    """Find or give out the rows' user slots, and count them. Returns the first row not done."""
    user = NONE
    for row in range(first, len(keys)):
        if row == first or keys[row] != keys[row - 1]:
            user = slot_of(directory, keys[row])
            if user == NONE:
                if is_full(directory):
                    return row
                user = enrol(directory, keys[row])
        users[row] = user
        counts[user] += 1
    return len(keys)


@routine
def _append(by_user: Lists, page: NDArray[np.void]) -> None:
    """Put each row at the end of its user's list, which has room. A withdrawal is a row too."""
    for row in page:
        user = widened(row["user"])
        end = bounds(by_user, user)[1]
        by_user.cells[CELL, end] = pack(widened(row["item"]), value_in(widened(row["value"])))
        by_user.cells[TIME, end] = row["time"]
        by_user.spans[user, 1] += 1


@routine
def _sort_lists(by_user: Lists, spare: Ints) -> None:
    """Sort each list by item, keeping only an item's last row, and that unless it withdraws."""
    cells, times = by_user.cells[CELL], by_user.cells[TIME]
    for user in range(len(by_user.spans)):
        start, end = bounds(by_user, user)
        length, kept = end - start, start
        # The list's own cells hold (item, position) for the sort, which makes it stable.
        for n in range(length):
            spare[CELL, n], spare[TIME, n] = cells[start + n], times[start + n]
            cells[start + n] = pack(slot_in(cells[start + n]), n)
        _shell_sort(cells[start:end])
        for position in range(start, end):
            n = value_in(cells[position])
            is_last = position + 1 == end or slot_in(cells[position + 1]) != slot_in(spare[CELL, n])
            if is_last and value_in(spare[CELL, n]) != value_in(widened(WITHDRAWN)):
                cells[kept], times[kept] = spare[CELL, n], spare[TIME, n]
                kept += 1
        by_user.spans[user, 1] = kept - start


@inner
def _shell_sort(numbers: Ints) -> None:
    """Most lists are so short that this is an insertion sort, and it needs no memory."""
    gap = 1
    while gap < len(numbers) // 9:
        gap = 3 * gap + 1
    while gap:
        for n in range(gap, len(numbers)):
            number, to = numbers[n], n
            while to >= gap and numbers[to - gap] > number:
                numbers[to] = numbers[to - gap]
                to -= gap
            numbers[to] = number
        gap //= 3
