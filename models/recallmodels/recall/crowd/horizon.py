"""The bound on the crowd's size: the second from which its newest rows are read.

The horizon follows from the rows held now, so it moves back when some are removed. A reserve of
older rows is kept for that, and only rows older still are evicted.
"""

import numpy as np

from recallmodels.arrays import NONE, Indices, Ints
from recallmodels.directory import look_up
from recallmodels.jit import kernel, widened
from recallmodels.recall.crowd.index import LAST_SECOND, ROWS, Index, second_of
from recallmodels.recall.lists import Lists, bounds

RESERVE = 20  # A twentieth of the size.
ACCOUNT_SHARE = 10  # One account's rows count for at most a tenth of it.


class Horizon:
    """`second` is that of the `size`th newest row that counts, or 0 while there are fewer.

    To find it without a pass over all rows, only those up to a pivot a little later than the
    horizon are listed, and the rest are counted.
    """

    def __init__(self, size: int) -> None:
        self.size, self.second = size, 0
        self.floor = 0  # Rows of earlier seconds were evicted, and more are refused.
        self._reserve, self._per_account = size // RESERVE + 1, size // ACCOUNT_SHARE + 1
        self._pivot: int | None = None
        self._newer, self._older, self._most_older = 0, np.empty(0, np.uint32), 0

    @property
    def lacks_rows(self) -> bool:
        """Whether evicted rows would be within the horizon again."""
        return self.floor > 0 and self.second == 0

    def census(self, index: Index, keys: Ints) -> tuple[int, Indices]:
        """What these users add to the tally. Take it before their rows change, for `update`."""
        if self._pivot is None:
            return 0, self._older
        users = np.empty(len(keys), np.int32)
        look_up(index.users, keys, users)
        distinct = np.fromiter(set(users.tolist()) - {NONE}, np.uint32)
        return _census(index.rows, distinct, self._per_account, self._pivot)

    def update(self, index: Index, keys: Ints, before: tuple[int, Indices]) -> bool:
        """Follow a change to the users' rows. Returns whether `recount` is due."""
        if self._pivot is None:
            return bool(index.totals[ROWS] > self.size)
        newer, older = self.census(index, keys)
        self._newer += newer - before[0]
        gone, added = np.sort(before[1]), np.sort(older)
        if not np.array_equal(gone, added):
            nth_equal = np.arange(len(gone)) - np.searchsorted(gone, gone)
            kept = np.delete(self._older, np.searchsorted(self._older, gone) + nth_equal)
            self._older = np.insert(kept, np.searchsorted(kept, added), added)
        if self._newer >= self.size or len(self._older) > self._most_older:
            return True
        self._settle()
        return False

    def suspend(self) -> None:
        """Stop following changes, until the next `recount`."""
        self._pivot, self.second = None, 0

    def recount(self, rows: Lists) -> int:
        """Tally all rows afresh. Returns the second before which rows should be evicted."""
        everyone = np.arange(len(rows.spans) - 1, dtype=np.uint32)
        seconds = _census(rows, everyone, self._per_account, LAST_SECOND)[1]
        seconds.sort()
        excess = len(seconds) - self.size
        floor = int(seconds[excess - self._reserve]) if excess > self._reserve else 0
        is_near = excess + self._reserve > 0
        self._pivot = int(seconds[min(excess + self._reserve, len(seconds) - 1)]) if is_near else -1
        first, after = (
            np.searchsorted(seconds, np.uint32(floor)),
            np.count_nonzero(seconds <= self._pivot),
        )
        self._newer, self._older = len(seconds) - int(after), seconds[first:after].copy()
        self._most_older = len(self._older) + self._reserve
        self._settle()
        return floor

    def _settle(self) -> None:
        wanted = self.size - self._newer
        self.second = int(self._older[-wanted]) if wanted <= len(self._older) else 0


@kernel
def _census(rows: Lists, users: Indices, per_account: int, pivot: int) -> tuple[int, Indices]:
    """Of each user's newest rows: how many follow the `pivot` second, and the others' seconds."""
    counted = older = 0
    for user in users:
        start, end = bounds(rows, widened(user))
        counted += min(end - start, per_account)
    seconds = np.empty(counted, np.uint32)
    for user in users:
        start, end = bounds(rows, widened(user))
        for row in range(max(start, end - per_account), end):
            if second_of(rows.keys[row]) > pivot:
                break
            seconds[older] = second_of(rows.keys[row])
            older += 1
    return counted - older, seconds[:older]
