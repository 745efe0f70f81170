"""The set of current ratings."""

import hashlib
import math
from collections.abc import Sequence
from itertools import repeat

import numpy as np
from numpy.typing import ArrayLike

from recallmodels.jit import routine
from recallmodels.rating.arrays import Floats, Ints, Slots, padded
from recallmodels.rating.store import bulk, writes
from recallmodels.rating.store.directory import directory_of, look_up
from recallmodels.rating.store.layout import (
    COUNT,
    MIN_HELD,
    RUN,
    TOTALS,
    UNTIMED,
    USERS,
    WITHDRAWN,
    Store,
    slot_in,
    value_in,
)
from recallmodels.rating.store.lists import NONE, empty_lists, repacked
from recallmodels.scale import Scale

User = int | str
NEVER = int(np.iinfo(np.int64).max)


def key_of(name: User) -> int:
    """The signed 64-bit key of a user or item: a number's own bits, or a hash of text."""
    if isinstance(name, str):
        digest = hashlib.blake2b(name.encode(errors="surrogatepass"), digest_size=8).digest()
        return int.from_bytes(digest, signed=True)
    return (int(name) + 2**63) % 2**64 - 2**63


class Ratings:
    """At most one rating for each user and item; the last call wins. Use it from one thread.

    A user is a 64-bit key, or text that is hashed to one. Times are microseconds since the epoch,
    and an untimed rating counts as older than any other. Values keep nine significant digits of
    the scale's span.

    >>> ratings = Ratings(Scale(1, 5))
    >>> ratings.rate("ann", "tea", 4.5)
    >>> ratings.of_user("ann")
    {'tea': (4.5, None)}
    """

    def __init__(self, scale: Scale = Scale()) -> None:  # noqa: B008 (frozen)
        self.scale = scale
        self.ticks_per_unit = 10.0 ** math.floor(math.log10(2e9 / scale.span))
        self.store = Store(
            users=directory_of(np.zeros(0, np.int64), 1),
            by_user=empty_lists(2)._replace(spans=np.zeros((1, 2), np.int32)),
            by_item=empty_lists(1),
            user_sums=np.zeros(1, np.int64),
            item_sums=np.zeros((0, 2), np.int64),
            item_keys=np.zeros(0, np.int64),
            latest=np.zeros(0, np.int64),
            totals=np.zeros(TOTALS, np.int64),
        )
        self.item_ids: list[str] = []  # By slot; a vacant slot holds "".
        self._item_slots: dict[str, int] = {}
        self._vacant_items: list[int] = []
        self._earliest = NEVER  # No rating is older than this.
        self._spare = np.zeros((2, RUN), np.int64)
        self._marks = np.zeros(0, np.int32)

    def __len__(self) -> int:
        return int(self.store.totals[COUNT])

    @property
    def user_count(self) -> int:
        return int(self.store.totals[USERS])

    @property
    def item_count(self) -> int:
        return len(self._item_slots)

    @property
    def nbytes(self) -> int:
        """The size of the arrays, room to grow included. Item ids come on top."""
        store = self.store
        arrays = (*store.users, *store.by_user, *store.by_item, *store[3:], self._marks)
        return sum(np.asarray(array).nbytes for array in arrays)

    def slots_of(self, item_ids: Sequence[str]) -> Slots:
        """Each item's slot, or NONE if it has no ratings."""
        return np.fromiter(
            map(self._item_slots.get, item_ids, repeat(NONE)), np.int32, len(item_ids)
        )

    def marks(self) -> Slots:
        """Zeroed scratch space for a query: an entry for each item slot, then each user slot."""
        size = len(self.item_ids) + len(self.store.user_sums)
        if len(self._marks) != size:
            self._marks = np.zeros(size, np.int32)
        return self._marks

    def count_of(self, user: User) -> int:
        """How many ratings the user has."""
        return sum(self.store.by_user.spans[:, 1][self._user_slots(user)].tolist())

    def of_user(self, user: User) -> dict[str, tuple[float, int | None]]:
        """The user's ratings, as item -> (value, time)."""
        found = {}
        for start, length in self.store.by_user.spans[self._user_slots(user)]:
            for cell, time in self.store.by_user.cells[:, start : start + length].T.tolist():
                rating = self.from_ticks(value_in(cell)), None if time == UNTIMED else time
                found[self.item_ids[slot_in(cell)]] = rating
        return found

    def from_ticks(self, ticks: float) -> float:
        return (ticks + self.scale.low * self.ticks_per_unit) / self.ticks_per_unit

    def rate(self, user: User, item: str, value: float | None, time: int | None = None) -> None:
        """Set a rating, or withdraw it with None."""
        values = [math.nan if value is None else value]
        self.update([key_of(user)], [item], [0], values, None if time is None else [time])

    def update(
        self,
        users: ArrayLike,
        item_ids: Sequence[str],
        item_codes: ArrayLike,
        values: ArrayLike,
        times: ArrayLike | None = None,
    ) -> None:
        """`rate` for many rows in order. Row n's item is `item_ids[item_codes[n]]`; NaN withdraws.

        Raises ValueError, having changed nothing, if a value is outside the scale.
        """
        # Copies, because a read-only or unaligned array would make numba compile the kernels again.
        keys, codes = _as_keys(users), np.array(item_codes, np.int32)
        given = np.array(values, np.float64)
        when = np.full(len(keys), UNTIMED) if times is None else np.array(times, np.int64)
        if not len(keys) == len(codes) == len(given) == len(when):
            raise ValueError("users, item_codes, values and times must have one length")
        ticks = np.empty(len(keys), np.int64)
        limits = float(self.scale.low), float(self.scale.high), self.ticks_per_unit
        bad, earliest = _encode(codes, len(item_ids), given, when, *limits, ticks)
        if bad != NONE and not 0 <= codes[bad] < len(item_ids):
            raise ValueError(f"item_codes holds {codes[bad]}, which is no position in item_ids")
        if bad != NONE:
            raise ValueError(f"rating {given[bad]:g} is outside the scale {self.scale}")
        if len(item_ids) > len(codes):
            used, positions = np.unique(codes, return_inverse=True)
            item_ids, codes = [item_ids[code] for code in used.tolist()], positions.astype(np.int32)
        slots = self._enrol_items(item_ids)
        self._earliest = min(self._earliest, earliest)
        if len(keys) > RUN and not len(self):
            self.store = bulk.loaded(self.store, keys, slots[codes], ticks, when)
        else:
            self._write(keys, slots[codes], ticks, when)
        self._tidy(slots)

    def forget_user(self, user: User, until: int) -> None:
        """Remove the user's ratings with time <= `until`."""
        self._forget(self._user_slots(user), NONE, until)

    def forget_item(self, item: str, until: int) -> None:
        """Remove the item's ratings with time <= `until`."""
        if (slot := self._item_slots.get(item)) is None:
            return
        start, held = self.store.by_item.spans[slot]
        if held == self.store.item_sums[slot, COUNT]:
            raters = (self.store.by_item.cells[0, start : start + held] >> 32).astype(np.int32)
        else:
            raters = self._all_users()
        self._forget(raters, slot, until)

    def forget_before(self, until: int) -> None:
        """Remove every rating with time <= `until`."""
        if until >= self._earliest:
            self._earliest = self._forget(self._all_users(), NONE, until)

    def _forget(self, users: Slots, item: int, until: int) -> int:
        pairs, earliest_left = bulk.older_than(self.store, users, item, until)
        items = pairs.astype(np.int32)
        withdrawn = np.full(len(pairs), WITHDRAWN)
        self._write(self.store.users.keys[pairs >> 32], items, withdrawn, withdrawn)
        self._tidy(items)
        return earliest_left

    def _write(self, keys: Ints, items: Slots, ticks: Ints, times: Ints) -> None:
        while True:
            store = self.store
            done, need = writes.write_rows(store, keys, items, ticks, times, self._spare)
            if need == writes.DONE:
                return
            if need == writes.NEEDS_USER_SLOTS:
                self.store = bulk.with_user_slots(store)
            elif need == writes.NEEDS_USER_CELLS:
                self.store = store._replace(by_user=repacked(store.by_user))
            else:
                self.store = store._replace(by_item=repacked(store.by_item))
            keys, items, ticks, times = keys[done:], items[done:], ticks[done:], times[done:]

    def _tidy(self, touched: Slots) -> None:
        """Release items that have no ratings, and top up lists that withdrawals have drained."""
        store = self.store
        if not writes.needs_upkeep(store.by_item, store.item_sums, touched):
            return
        counts = store.item_sums[touched, COUNT]
        for slot in set(touched[counts == 0].tolist()):
            del self._item_slots[self.item_ids[slot]]
            self.item_ids[slot], store.item_keys[slot], store.latest[slot] = "", 0, 0
            self._vacant_items.append(slot)
        if np.any(store.by_item.spans[touched, 1] < np.minimum(counts, MIN_HELD)):
            self.store = bulk.reindexed(store)

    def _enrol_items(self, item_ids: Sequence[str]) -> Slots:
        slots = self.slots_of(item_ids)
        for n in (slots == NONE).nonzero()[0].tolist():
            item = item_ids[n]
            slots[n] = (
                self._item_slots[item] if item in self._item_slots else self._enrol_item(item)
            )
        return slots

    def _enrol_item(self, item: str) -> int:
        if not self._vacant_items:
            store, old = self.store, len(self.item_ids)
            size = old + old // 4 + 64
            self.store = store._replace(
                by_item=store.by_item._replace(spans=padded(store.by_item.spans, size)),
                item_sums=padded(store.item_sums, size),
                item_keys=padded(store.item_keys, size),
                latest=padded(store.latest, size),
            )
            self.item_ids += [""] * (size - old)
            self._vacant_items += range(size - 1, old - 1, -1)
        slot = self._item_slots[item] = self._vacant_items.pop()
        self.item_ids[slot], self.store.item_keys[slot] = item, key_of(item)
        return slot

    def _user_slots(self, user: User) -> Slots:
        """The user's slot, or nothing."""
        slots = np.empty(1, np.int32)
        look_up(self.store.users, np.array([key_of(user)]), slots)
        return slots[:0] if slots[0] == NONE else slots

    def _all_users(self) -> Slots:
        return np.arange(len(self.store.user_sums), dtype=np.int32)


def _as_keys(users: ArrayLike) -> Ints:
    if isinstance(users, np.ndarray) and users.dtype in (np.uint64, np.int64):
        return users.astype(np.int64)
    return np.array([key_of(user) for user in users], np.int64)  # type: ignore[arg-type,union-attr]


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
