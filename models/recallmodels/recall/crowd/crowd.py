"""Every user's newest takes and ratings, and how they change."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from recallmodels.arrays import Flags, Indices, Ints
from recallmodels.frames import Column, Frame, IfPresent, column
from recallmodels.ids import Id, Ids, as_id, as_ids, keys_of
from recallmodels.numbering import UNKNOWN
from recallmodels.packed import IdTable
from recallmodels.recall.catalogue import Catalogue
from recallmodels.recall.crowd.index import (
    ANY_ITEM,
    KIND_BITS,
    LIKE,
    RATINGS,
    SECOND,
    TAKES,
    WITHDRAWN,
)
from recallmodels.recall.crowd.pairs import TALLY_WIDTH, Tallies
from recallmodels.recall.crowd.tier import Tier
from recallmodels.recall.history import as_flags, as_opinions
from recallmodels.scale import Scale
from recallmodels.times import UNTIMED, Time, as_time, as_times

CROWD_SIZE = 10_000_000
_FOR_EVER = 2**63 - 1
_ALL_KINDS = TAKES | RATINGS


class Crowd:
    """What all users took and rated. Answers depend only on which rows it has, not on their order.

    It reads the newest `size` rows by event time. Rows that only stand in for takes, those of a
    user who has taken nothing, have a `size` of their own. It shares the catalogue's lock.

    The methods take columns. Given `codes`, row n's item is `item_ids[codes[n]]`.

    >>> crowd = Crowd(Catalogue())
    >>> crowd.add(["ann", "ben"], ["pot", "pot"], [0, 1], taken=[True, True])
    >>> crowd.forget_users(["ann"], [5])
    >>> crowd
    <Crowd: 1 takes and ratings, 0 stand-ins>
    """

    def __init__(
        self, catalogue: Catalogue, scale: Scale | None = None, size: int = CROWD_SIZE
    ) -> None:
        if size < 1:
            raise ValueError(f"The crowd's size is {size}; it must be 1 or more.")
        self.catalogue, self.scale = catalogue, scale or Scale()
        self.takes, self.stand_ins = Tier(catalogue, size), Tier(catalogue, size)
        # The time up to which each erased item's rows are void. These are never dropped.
        self.erased = IdTable(np.int64(UNTIMED))
        self._tallies: Tallies = np.zeros(0, np.float32)

    @classmethod
    def from_frame(
        cls,
        catalogue: Catalogue,
        frame: Frame,
        *,
        user: str = "user_id",
        item: str = "item_id",
        time: str = "time",
        taken: str | None = IfPresent("taken"),
        scale: Scale | None = None,
        size: int = CROWD_SIZE,
    ) -> Crowd:
        """The crowd of a log of recommendations. The arguments name its columns."""
        crowd, users = cls(catalogue, scale, size), column(frame, user, "user")
        flags = column(frame, taken, "taken")
        rows = users, column(frame, item, "item"), column(frame, time, "time")
        crowd.add(*rows, np.zeros(len(users), np.bool_) if flags is None else flags)
        return crowd

    def __len__(self) -> int:
        """The rows held, with the reserve beyond `size`."""
        return self.takes.rows + self.stand_ins.rows

    def __repr__(self) -> str:
        return f"<Crowd: {self.takes.rows:,} takes and ratings, {self.stand_ins.rows:,} stand-ins>"

    @property
    def nbytes(self) -> int:
        """The memory held, apart from the ids, which are the catalogue's."""
        return self.takes.nbytes + self.stand_ins.nbytes + self.erased.nbytes + self._tallies.nbytes

    @property
    def needs_reload(self) -> bool:
        """Whether removals have made room for evicted rows, which a new crowd would have."""
        return self.takes.lacks_rows or self.stand_ins.lacks_rows

    @property
    def tallies(self) -> Tallies:
        """Zeros for each item, which a read borrows."""
        if len(self._tallies) < (size := len(self.catalogue.spans) * TALLY_WIDTH):
            self._tallies = np.zeros(size, np.float32)
        return self._tallies

    def add(
        self, users: Column, item_ids: Ids, times: Column, taken: Column, codes: Column = None
    ) -> None:
        """Add recommendations. One that isn't taken is kept only while its user has no take."""
        flags = as_flags(taken)
        with self._rows(users, item_ids, times, codes, flags) as (keys, items, micros, is_live):
            rows, takes = (keys, items << KIND_BITS, micros), np.count_nonzero(flags)
            if takes:
                self.stand_ins.drop(keys[flags], ANY_ITEM, UNTIMED, _FOR_EVER, TAKES)
                self.takes.write(*_chosen(flags & is_live, *rows))
            if takes < len(flags):
                stands_in = ~flags & is_live & ~self.takes.has_take(keys)
                self.stand_ins.write(*_chosen(stands_in, *rows))

    def rate(
        self, users: Column, item_ids: Ids, times: Column, ratings: Column, codes: Column = None
    ) -> None:
        """Set ratings: a user's last row for an item holds, whatever its time. A null withdraws."""
        opinions = as_opinions(ratings, self.scale)
        with self._rows(users, item_ids, times, codes, opinions) as (keys, items, micros, is_live):
            kinds = (opinions < 0) + np.uint32(LIKE)
            kinds[(opinions != opinions) | ~is_live] = WITHDRAWN
            self.takes.write(*_chosen(items != UNKNOWN, keys, items << KIND_BITS | kinds, micros))

    def prepare(self) -> None:
        """Index the rows that were loaded, which the first recall or removal would otherwise do.

        Until then they may come in any order, and the time that they take is linear.
        """
        with self.catalogue.lock:
            for tier in (self.takes, self.stand_ins):
                tier.prepare()
                if tier.rows:
                    tier.pace()

    def remove(
        self, users: Column, item_ids: Ids, times: Column, taken: Column, codes: Column = None
    ) -> None:
        """Take out exactly these recommendations."""
        flags = as_flags(taken)
        with self._rows(users, item_ids, times, codes, flags) as (keys, items, micros, is_live):
            for tier in self.tiers():
                its = is_live & (flags == (tier is self.takes))
                tier.drop(keys[its], items[its], micros[its], micros[its], TAKES)

    def forget_users(self, users: Column, times: Column) -> None:
        """Take out all of each user's rows at or before the time."""
        keys, micros = keys_of(users), as_times(times)
        _check_lengths(keys, micros)
        with self.catalogue.lock:
            for tier in self.tiers():
                tier.drop(keys, ANY_ITEM, UNTIMED, micros, _ALL_KINDS)

    def forget_item(self, item_id: Id, time: Time) -> None:
        """Void the item's rows at or before `time`: here, in any added later, and in histories."""
        name, until = as_id(item_id), as_time(time)
        with self.catalogue.lock:
            if until <= self.erased.get([name]).item():
                return
            self.erased.put([name], [until])
            for tier in self.tiers():
                if item := self.catalogue.items.numbers.get(name):
                    tier.drop(tier.takers_of(item), item, UNTIMED, until, _ALL_KINDS)

    def forget_before(self, time: Time) -> None:
        """Take out every row at or before `time`."""
        until = as_time(time)
        with self.catalogue.lock:
            for tier in self.tiers():
                tier.drop(tier.users_until(until), ANY_ITEM, UNTIMED, until, _ALL_KINDS)
            for tier in (self.takes, self.stand_ins):
                if tier.horizon.floor * SECOND <= until + 1:
                    tier.horizon.floor = 0

    def tiers(self) -> list[Tier]:
        """Those that have rows, takes first, ready to be read. Hold the lock."""
        found = []
        for tier in (self.takes, self.stand_ins):
            if not tier.is_unused:
                tier.prepare()
                if tier.rows:
                    found.append(tier)
        return found

    def void_rows(
        self, item_ids: Sequence[str], times: Ints, codes: Ints | None = None
    ) -> Flags | None:
        """Which rows an item's erasure covers, or None if it covers none."""
        if not self.erased:
            return None
        limits = self.erased.get(item_ids)
        if limits.max(initial=UNTIMED) == UNTIMED:
            return None
        return times <= (limits if codes is None else limits[codes])

    @contextmanager
    def _rows(
        self, users: Column, item_ids: Ids, times: Column, codes: Column, values: Column
    ) -> Iterator[tuple[Ints, Indices, Ints, Flags]]:
        """Hold the lock, and give the rows' keys, items and times, and which aren't void."""
        keys, names, micros = keys_of(users), as_ids(item_ids), as_times(times)
        positions = None if codes is None else np.asarray(codes, np.int64)
        _check_lengths(keys, names if positions is None else positions, micros, values)
        with self.catalogue.lock:
            named, _ = self.catalogue.numbers(names)
            # Held meanwhile, or one that loses its last row would lose its number half way.
            self.catalogue.holders[named] += 1
            try:
                items = named if positions is None else named[positions]
                is_void = self.void_rows(names, micros, positions)
                is_live = items != UNKNOWN
                yield keys, items, micros, is_live if is_void is None else is_live & ~is_void
            finally:
                self.catalogue.holders[named] -= 1
                self.catalogue.release(named[self.catalogue.holders[named] == 0].tolist())


def _chosen(wanted: Flags, *columns: Column) -> Sequence[Column]:
    is_all = np.count_nonzero(wanted) == len(wanted)
    return columns if is_all else [values[wanted] for values in columns]


def _check_lengths(*columns: Column) -> None:
    if len(set(lengths := [len(values) for values in columns])) > 1:
        raise ValueError(f"The columns must be of one length, and these have {lengths} rows.")
