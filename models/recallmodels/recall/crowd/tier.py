"""One bounded index of rows. The crowd has one for takes and ratings, and one for stand-ins."""

from collections.abc import Callable
from typing import Any

import numpy as np

from recallmodels.arrays import NONE, Flags, Indices, Ints, padded
from recallmodels.directory import Directory, directory_of, look_up, slot_of
from recallmodels.jit import routine
from recallmodels.recall.catalogue import Catalogue
from recallmodels.recall.crowd.boards import Pace, empty_boards, pace_of, refresh, with_items
from recallmodels.recall.crowd.bulk import listed_takers, load_rows
from recallmodels.recall.crowd.horizon import Horizon
from recallmodels.recall.crowd.index import (
    ANONYMOUS,
    ANY_ITEM,
    KIND_BITS,
    KIND_MASK,
    RATINGS,
    ROWS,
    SECOND,
    TAKE,
    TAKES,
    TOTALS,
    USERS,
    USERS_WITH_TAKES,
    WITHDRAWN,
    Index,
    drop_rows,
    second_of,
    write_rows,
)
from recallmodels.recall.lists import (
    START,
    WANTED,
    Lists,
    bounds,
    empty_lists,
    lengthened,
    repacked,
    with_lists,
)
from recallmodels.times import UNTIMED

_FEWEST_USERS = 16
# From this many rows on, and a sixteenth of those held, a write is quicker as a load.
_MANY_ROWS = 20_000


class Tier:
    """Users are given as keys, items as the catalogue's numbers, and times in microseconds.

    It starts out loading: it holds only the users' rows, until `prepare` lists the items' takers.
    """

    def __init__(self, catalogue: Catalogue, size: int) -> None:
        self._catalogue, self.horizon, self.boards = catalogue, Horizon(size), empty_boards()
        self.index = Index(
            rows=with_lists(empty_lists(np.int64), _FEWEST_USERS),
            takers=empty_lists(np.uint32),
            users=directory_of(np.empty(0, np.int64), _FEWEST_USERS),
            takes=np.zeros(_FEWEST_USERS, np.uint32),
            changed=np.zeros(0, np.uint32),
            totals=np.zeros(len(TOTALS), np.int64),
        )
        # While loading, per item: whether the tier is one of its holders. Afterwards None.
        self._loaded: Flags | None = np.zeros(0, np.bool_)
        self._counted = size  # While loading: how many rows were left by the last eviction.
        self._has_two_takers: bool | None = None
        self._pace: Pace | None = None

    @property
    def rows(self) -> int:
        return self.index.totals.item(ROWS)

    @property
    def is_unused(self) -> bool:
        return not len(self.index.changed)

    @property
    def lacks_rows(self) -> bool:
        return self._loaded is None and self.horizon.lacks_rows

    @property
    def nbytes(self) -> int:
        index: Any = self.index
        parts = index.rows, index.takers, *index.users, *index[3:], *self.boards
        return sum(part.nbytes for part in parts)

    @property
    def has_two_takers(self) -> bool:
        """Whether two accounts have a take, not a rating, within the horizon."""
        if self._has_two_takers is None:
            self._has_two_takers = _has_two_takers(self.index, self.horizon.second)
        return self._has_two_takers

    def slot(self, key: int | None) -> int:
        return ANONYMOUS if key is None else _slot(self.index.users, key)

    def has_take(self, keys: Ints) -> Flags:
        slots = np.empty(len(keys), np.int32)
        look_up(self.index.users, keys, slots)
        return np.asarray((slots != NONE) & (self.index.takes[slots] > 0))

    def pace(self) -> Pace:
        """Also brings the boards up to date."""
        if self._pace is None:
            lists = self.boards, self.index.takers, self._catalogue.hashes
            refresh(*lists, self.index.changed)
            self._pace = Pace(*pace_of(*lists, self.horizon.second))
        return self._pace

    def prepare(self) -> None:
        """Be ready to be read, and to follow each change at once."""
        if self.rows:
            self._cover_items()
        if self._loaded is None:
            return
        if self.rows > self.horizon.size:
            self._evict()
        holders, loaded = self._catalogue.holders, np.flatnonzero(self._loaded)
        self.index = self.index._replace(rows=repacked(self.index.rows))
        self.index = self.index._replace(takers=listed_takers(self.index, holders))
        self._loaded = self._pace = self._has_two_takers = None
        holders[loaded] -= 1
        self._catalogue.release(loaded[holders[loaded] == 0].tolist())

    def write(self, keys: Ints, codes: Indices, times: Ints) -> None:
        """Add rows, in turn. It may scramble `codes` and `times`, and their items must be held."""
        if self.horizon.floor and (is_late := times < self.horizon.floor * SECOND).any():
            is_kept = ~is_late | (codes & KIND_MASK != TAKE)
            codes = np.where(is_late, codes | WITHDRAWN, codes)
            keys, codes, times = keys[is_kept], codes[is_kept], times[is_kept]
        if not len(keys):
            return
        self._cover_items()
        if self._loaded is not None:
            self._load(self._loaded, keys, codes, times)
        elif len(keys) > _MANY_ROWS + self.rows // 16:
            self._load(self._unlist(), keys, codes, times)
            self.prepare()
        else:
            before = self.horizon.census(self.index, keys)
            self._write(write_rows, self._catalogue.holders, keys, codes, times)
            self._follow(keys, before)

    def drop(
        self, keys: Ints, items: Indices | int, since: Ints | int, until: Ints | int, kinds: int
    ) -> None:
        """Drop each user's rows of that item and those kinds, from `since` to `until` inclusive."""
        if rows := len(keys) and self.rows:
            before = self.horizon.census(self.index, keys)
            self._drop(keys, items, since, until, kinds=kinds)
            if self.rows < rows and self._loaded is None:
                self._follow(keys, before)

    def takers_of(self, item: int) -> Ints:
        """The keys of all users with a row of the item. One may come twice."""
        takers = self.index.takers
        users = [takers.values[slice(*bounds(takers, 2 * item + side))] for side in (0, 1)]
        return self.index.users.keys[np.concatenate(users)]

    def users_until(self, time: int) -> Ints:
        """The keys of all users with a row at or before `time`."""
        rows = self.index.rows
        users = np.flatnonzero(rows.lengths)
        return np.compress(
            rows.keys[rows.spans[users, START]] <= time, self.index.users.keys[users]
        )

    def _cover_items(self) -> None:
        """Have a place for each number that the catalogue may give out."""
        if len(self.index.changed) < (items := len(self._catalogue.hashes)):
            self.index = self.index._replace(changed=padded(self.index.changed, items))
            self.boards = with_items(self.boards, items)
            if self._loaded is None:
                self.index = self.index._replace(takers=with_lists(self.index.takers, 2 * items))
            else:
                self._loaded = padded(self._loaded, items)

    def _unlist(self) -> Flags:
        """Go back to loading."""
        loaded: Flags = self.index.takers.lengths.reshape(-1, 2).sum(axis=1) > 0
        self._loaded = loaded
        self.index = self.index._replace(takers=empty_lists(np.uint32))
        self.boards = with_items(empty_boards(), len(loaded))
        self.horizon.suspend()
        return loaded

    def _load(self, loaded: Flags, keys: Ints, codes: Indices, times: Ints) -> None:
        items = codes >> KIND_BITS
        items = items[~loaded[items]]
        self._catalogue.holders[items] += 1
        loaded[items] = True
        if np.count_nonzero(keys[1:] != keys[:-1]) > len(keys) * 0.9:  # Not grouped by user.
            order = np.argsort(keys, kind="stable")
            keys, codes, times = keys[order], codes[order], times[order]
        self._write(load_rows, self._catalogue.scratch, keys, codes, times)
        if self.rows > self._counted + self.horizon.size // 8:
            self._evict()
            self.horizon.suspend()
            self._counted = max(self.rows, self.horizon.size)

    def _write(self, write: Callable[..., int], table: Indices, *rows: Ints | Indices) -> None:
        hashes = self._catalogue.hashes
        while (done := write(self.index, hashes, table, *rows)) < len(rows[0]):
            rows = tuple(column[done:] for column in rows)
            self._grow()

    def _grow(self) -> None:
        """Make more of whichever room has run out."""
        index, is_loading = self.index, self._loaded is not None
        if _wants_room(index.rows):
            rows = lengthened(index.rows, self.rows) if is_loading else repacked(index.rows)
            self.index = index._replace(rows=rows)
        elif _wants_room(index.takers):
            self.index = index._replace(takers=repacked(index.takers))
        else:
            size = len(index.takes) * 5 // 4
            self.index = index._replace(
                rows=with_lists(index.rows, size),
                users=directory_of(index.users.keys, size),
                takes=padded(index.takes, size),
            )

    def _drop(self, keys: Ints, *columns: Indices | Ints | int, kinds: int) -> None:
        items, since, until = (
            np.full(len(keys), values, dtype)
            for values, dtype in zip(columns, (np.uint32, np.int64, np.int64), strict=True)
        )
        holders, index = self._catalogue.holders, self.index
        emptied = np.empty(len(holders), np.uint32)
        count = drop_rows(index, holders, keys, items, since, until, kinds, emptied)
        self._catalogue.release(emptied[:count].tolist())
        lists = len(holders) + index.totals.item(USERS)
        if self._loaded is None and len(index.rows.keys) > 3 * self.rows // 2 + lists + 1000:
            self.index = index._replace(rows=repacked(index.rows), takers=repacked(index.takers))

    def _follow(self, keys: Ints, before: tuple[int, Indices]) -> None:
        """Bring up to date what depends on these users' rows."""
        self._pace = self._has_two_takers = None
        if self.horizon.update(self.index, keys, before):
            self._evict()

    def _evict(self) -> None:
        floor = self.horizon.recount(self.index.rows)
        if floor and len(keys := self.users_until(floor * SECOND - 1)):
            self._drop(keys, ANY_ITEM, UNTIMED, floor * SECOND - 1, kinds=TAKES | RATINGS)
            self.horizon.floor = floor


def _wants_room(lists: Lists) -> bool:
    return bool(lists.spans[:, WANTED].any())


@routine
def _slot(users: Directory, key: int) -> int:
    return slot_of(users, key)


@routine
def _has_two_takers(index: Index, horizon: int) -> bool:
    found = 0
    for user in range(len(index.takes) if index.totals[USERS_WITH_TAKES] > 1 else 0):
        if index.takes[user]:
            row = bounds(index.rows, user)[1] - 1
            while index.rows.values[row] & KIND_MASK != TAKE:
                row -= 1
            found += second_of(index.rows.keys[row]) >= horizon
            if found == 2:
                return True
    return False
