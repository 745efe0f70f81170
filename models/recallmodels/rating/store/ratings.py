"""The set of current ratings."""

import math
from collections.abc import Sequence
from itertools import repeat

import numpy as np
from numpy.typing import ArrayLike

from recallmodels.arrays import NONE, Floats, Ints, Slots, padded
from recallmodels.directory import directory_of, look_up
from recallmodels.frames import Column, Frame, IfPresent, as_floats, column
from recallmodels.ids import Id, Ids, as_id, as_ids, hash_of, key_of, keys_of, numbered
from recallmodels.jit import routine
from recallmodels.locking import Locked
from recallmodels.numbering import Numbering
from recallmodels.rating.store import bulk, writes
from recallmodels.rating.store.layout import (
    COUNT,
    MIN_HELD,
    RUN,
    TOTALS,
    USERS,
    WITHDRAWN,
    RatingArrays,
    slot_in,
    value_in,
)
from recallmodels.rating.store.lists import empty_lists, repacked
from recallmodels.rating.store.staging import Staging
from recallmodels.scale import Scale
from recallmodels.times import UNTIMED, Time, as_datetimes, as_time, as_times

NEVER = int(np.iinfo(np.int64).max)
DEFAULT_SCALE = Scale()


class Ratings(Locked):
    """At most one rating for each user and item; the last call wins. Threads take turns.

    Times are datetimes or microseconds, and an untimed rating counts as older than any other.
    Values keep nine significant digits of the scale's span.

    >>> ratings = Ratings(Scale(1, 5))
    >>> ratings.rate("ann", "tea", 4.5)
    >>> ratings, ratings.of_user("ann")
    (<Ratings: 1 by 1 users of 1 items, from 1 to 5>, {'tea': (4.5, None)})
    """

    def __init__(self, scale: Scale = DEFAULT_SCALE) -> None:
        super().__init__()
        self.scale = scale
        self.ticks_per_unit = 10.0 ** math.floor(math.log10(2e9 / scale.span))
        self.arrays = RatingArrays(
            users=directory_of(np.zeros(0, np.int64), 1),
            by_user=empty_lists(2)._replace(spans=np.zeros((1, 2), np.int32)),
            by_item=empty_lists(1),
            user_sums=np.zeros(1, np.int64),
            item_sums=np.zeros((0, 2), np.int64),
            item_keys=np.zeros(0, np.int64),
            latest=np.zeros(0, np.int64),
            totals=np.zeros(TOTALS, np.int64),
        )
        self.items = Numbering()  # An item's number is its slot.
        self._earliest = NEVER  # No rating is older than this.
        self._spare = np.zeros((2, RUN), np.int64)
        self._marks = np.zeros(0, np.int32)
        self._staging: Staging | None = None

    @classmethod
    def from_frame(
        cls,
        frame: Frame,
        *,
        user: str = "user_id",
        item: str = "item_id",
        rating: str = "rating",
        time: str | None = IfPresent("time"),
        scale: Scale = DEFAULT_SCALE,
    ) -> Ratings:
        """The ratings of a frame, whose columns the arguments name. A null time is untimed.

        Of a user's ratings of one item the latest wins, and at one time the highest, as in the
        service. Without a column of times, the last row wins.
        """
        users, items, values, times = rating_columns(frame, user, item, rating, time)
        keys, (codes, item_ids) = keys_of(users).view(np.uint64), numbered(items)
        ratings = cls(scale)
        if times is None:
            ratings.update(keys, item_ids, codes, values)
        else:
            when = as_times(times, required=False)
            rows = np.lexsort((values, when))
            ratings.update(
                keys[rows], item_ids, codes[rows], values[rows], as_datetimes(when[rows])
            )
        return ratings

    def __repr__(self) -> str:
        return (
            f"<Ratings: {len(self):,} by {self.user_count:,} users of {self.item_count:,} items, "
            f"from {self.scale.low:g} to {self.scale.high:g}>"
        )

    def __len__(self) -> int:
        return int(self.arrays.totals[COUNT])

    @property
    def user_count(self) -> int:
        return int(self.arrays.totals[USERS])

    @property
    def item_count(self) -> int:
        return len(self.items.numbers)

    @property
    def nbytes(self) -> int:
        """The size of the arrays, room to grow included. Item ids come on top."""
        arrays = self.arrays
        every = (*arrays.users, *arrays.by_user, *arrays.by_item, *arrays[3:], self._marks)
        return sum(np.asarray(array).nbytes for array in every)

    def slots_of(self, item_ids: Sequence[str]) -> Slots:
        """Each item's slot, or NONE if it has no ratings."""
        return np.fromiter(
            map(self.items.numbers.get, item_ids, repeat(NONE)), np.int32, len(item_ids)
        )

    def marks(self) -> Slots:
        """Zeroed scratch space for a query: an entry for each item slot, then each user slot."""
        size = len(self.arrays.item_keys) + len(self.arrays.user_sums)
        if len(self._marks) != size:
            self._marks = np.zeros(size, np.int32)
        return self._marks

    def count_of(self, user: Id) -> int:
        """How many ratings the user has."""
        with self.lock:
            return sum(self.arrays.by_user.spans[:, 1][self._user_slots(user)].tolist())

    def of_user(self, user: Id) -> dict[str, tuple[float, int | None]]:
        """The user's ratings, as item -> (value, time in microseconds)."""
        found = {}
        with self.lock:
            for start, length in self.arrays.by_user.spans[self._user_slots(user)]:
                for cell, time in self.arrays.by_user.cells[:, start : start + length].T.tolist():
                    rating = self.from_ticks(value_in(cell)), None if time == UNTIMED else time
                    found[self.items.names[slot_in(cell)]] = rating
        return found

    def from_ticks(self, ticks: float) -> float:
        """A stored value, which counts ticks above the bottom of the scale, as a rating."""
        return (ticks + self.scale.low * self.ticks_per_unit) / self.ticks_per_unit

    def rate(self, user: Id, item: Id, value: float | None, time: Time | None = None) -> None:
        """Set a rating, or withdraw it with None."""
        keys, times = np.array([key_of(user)]), np.array([as_time(time, required=False)])
        values = np.array([math.nan if value is None else value], np.float64)
        self._update(keys, [as_id(item)], np.zeros(1, np.int32), values, times, more=False)

    def update(
        self,
        users: Column,
        item_ids: Ids,
        item_codes: ArrayLike,
        values: Column,
        times: Column = None,
        *,
        more: bool = False,
    ) -> None:
        """`rate` for many rows in order. Row n's item is `item_ids[item_codes[n]]`; NaN withdraws.

        Raises ValueError, having changed nothing, if a value is outside the scale.

        To fill an empty store in pages, say that there are `more`, and `settle` before any read.
        That is several times as fast.
        """
        # Copies, because a read-only or unaligned array would make numba compile the kernels again.
        keys, codes = keys_of(users), np.array(item_codes, np.int32)
        when = np.full(len(keys), UNTIMED) if times is None else as_times(times, required=False)
        # Of a long list of ids, only those in use are read.
        names = item_ids if isinstance(item_ids, list) else as_ids(item_ids)
        self._update(keys, names, codes, as_floats(values, "Ratings"), when, more)

    def settle(self) -> None:
        """Apply the updates that said there were `more`. Any other change does so too."""
        with self.lock:
            if staging := self._staging:
                self._staging = None
                self.arrays = staging.built(self.arrays)
                self._tidy(np.fromiter(self.items.numbers.values(), np.int32))

    def forget_user(self, user: Id, until: Time) -> None:
        """Remove the user's ratings with time <= `until`."""
        with self.lock:
            self.settle()
            self._forget(self._user_slots(user), NONE, as_time(until))

    def forget_item(self, item: Id, until: Time) -> None:
        """Remove the item's ratings with time <= `until`."""
        micros = as_time(until)
        with self.lock:
            self.settle()
            if (slot := self.items.numbers.get(as_id(item))) is None:
                return
            by_item = self.arrays.by_item
            start, held = by_item.spans[slot]
            if held == self.arrays.item_sums[slot, COUNT]:
                raters = (by_item.cells[0, start : start + held] >> 32).astype(np.int32)
            else:
                raters = self._all_users()
            self._forget(raters, slot, micros)

    def forget_before(self, until: Time) -> None:
        """Remove every rating with time <= `until`."""
        with self.lock:
            self.settle()
            if (micros := as_time(until)) >= self._earliest:
                self._earliest = self._forget(self._all_users(), NONE, micros)

    def _update(
        self,
        keys: Ints,
        item_ids: Sequence[Id],
        codes: Slots,
        values: Floats,
        times: Ints,
        more: bool,
    ) -> None:
        if not keys.shape == codes.shape == values.shape == times.shape:
            raise ValueError("users, item_codes, values and times must have one length")
        ticks = np.empty(len(keys), np.int64)
        limits = float(self.scale.low), float(self.scale.high), self.ticks_per_unit
        bad, earliest = _encode(codes, len(item_ids), values, times, *limits, ticks)
        if bad != NONE and not 0 <= codes[bad] < len(item_ids):
            raise ValueError(f"item_codes holds {codes[bad]}, which is no position in item_ids")
        if bad != NONE:
            raise self.scale.refusal(values[bad])
        if len(item_ids) > len(codes):
            used, positions = np.unique(codes, return_inverse=True)
            item_ids, codes = [item_ids[code] for code in used.tolist()], positions.astype(np.int32)
        with self.lock:
            slots = self._enrol_items(as_ids(item_ids))
            self._earliest = min(self._earliest, earliest)
            if self._staging or ((more or len(keys) > RUN) and not len(self)):
                self._staging = self._staging or Staging()
                self._staging.add(keys, slots[codes], ticks, times)
                if not more:
                    self.settle()
            else:
                self._write(keys, slots[codes], ticks, times)
                self._tidy(slots)

    def _forget(self, users: Slots, item: int, until: int) -> int:
        pairs, earliest_left = bulk.older_than(self.arrays, users, item, until)
        items = pairs.astype(np.int32)
        withdrawn = np.full(len(pairs), WITHDRAWN)
        self._write(self.arrays.users.keys[pairs >> 32], items, withdrawn, withdrawn)
        self._tidy(items)
        return earliest_left

    def _write(self, keys: Ints, items: Slots, ticks: Ints, times: Ints) -> None:
        while True:
            arrays = self.arrays
            done, need = writes.write_rows(arrays, keys, items, ticks, times, self._spare)
            if need == writes.DONE:
                return
            if need == writes.NEEDS_USER_SLOTS:
                self.arrays = bulk.with_user_slots(arrays)
            elif need == writes.NEEDS_USER_CELLS:
                self.arrays = arrays._replace(by_user=repacked(arrays.by_user))
            else:
                self.arrays = arrays._replace(by_item=repacked(arrays.by_item))
            keys, items, ticks, times = keys[done:], items[done:], ticks[done:], times[done:]

    def _tidy(self, touched: Slots) -> None:
        """Release items that have no ratings, and top up lists that withdrawals have drained."""
        arrays = self.arrays
        if not writes.needs_upkeep(arrays.by_item, arrays.item_sums, touched):
            return
        counts = arrays.item_sums[touched, COUNT]
        for slot in set(touched[counts == 0].tolist()):
            self.items.release(slot)
            arrays.item_keys[slot] = arrays.latest[slot] = 0
        if np.any(arrays.by_item.spans[touched, 1] < np.minimum(counts, MIN_HELD)):
            self.arrays = bulk.reindexed(arrays)

    def _enrol_items(self, item_ids: Sequence[str]) -> Slots:
        slots = self.slots_of(item_ids)
        for n in (slots == NONE).nonzero()[0].tolist():
            slots[n] = self.items.numbers.get(item_ids[n]) or self._enrol_item(item_ids[n])
        return slots

    def _enrol_item(self, item: str) -> int:
        if (used := len(self.items.names)) >= len(self.arrays.item_keys):
            arrays, size = self.arrays, used + used // 4 + 64
            self.arrays = arrays._replace(
                by_item=arrays.by_item._replace(spans=padded(arrays.by_item.spans, size)),
                item_sums=padded(arrays.item_sums, size),
                item_keys=padded(arrays.item_keys, size),
                latest=padded(arrays.latest, size),
            )
        slot = self.items.add(item)
        self.arrays.item_keys[slot] = hash_of(item)
        return slot

    def _user_slots(self, user: Id) -> Slots:
        """The user's slot, or nothing."""
        slots = np.empty(1, np.int32)
        look_up(self.arrays.users, np.array([key_of(user)]), slots)
        return slots[:0] if slots[0] == NONE else slots

    def _all_users(self) -> Slots:
        return np.arange(len(self.arrays.user_sums), dtype=np.int32)


def rating_columns(
    frame: Frame, user: str, item: str, rating: str, time: str | None
) -> tuple[Column, Column, Floats, Column]:
    """The four columns of a frame of ratings. A null rating is refused, lest it withdraw one."""
    users, items = column(frame, user, "user"), column(frame, item, "item")
    values, times = (
        as_floats(column(frame, rating, "rating"), "Ratings"),
        column(frame, time, "time"),
    )
    if missing := np.count_nonzero(np.isnan(values)):
        raise ValueError(f"The column {rating!r} is null in {missing:,} rows. Drop those rows.")
    if any(len(other) != len(values) for other in (users, items, times) if other is not None):
        raise ValueError("The frame's columns must have one length.")
    return users, items, values, times


@routine
def _encode(
    codes: Slots,
    code_count: int,
    values: Floats,
    times: Ints,
    low: float,
    high: float,
    per_unit: float,
    ticks: Ints,
) -> tuple[int, int]:
    """Fill `ticks`; return the first bad row (or NONE) and the earliest time."""
    earliest = NEVER
    for row, value in enumerate(values):
        if not 0 <= codes[row] < code_count:
            return row, earliest
        if math.isnan(value):
            ticks[row] = WITHDRAWN
        elif low <= value <= high:
            ticks[row] = int((value - low) * per_unit + 0.5)
            earliest = min(earliest, times[row])
        else:
            return row, earliest
    return NONE, earliest
