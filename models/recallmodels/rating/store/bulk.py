"""Passes over many ratings at once: the first load, indexing by item, and searches by time."""

import numpy as np

from recallmodels.jit import routine
from recallmodels.rating.arrays import Ints, Slots, padded
from recallmodels.rating.store.directory import directory_of, look_up
from recallmodels.rating.store.layout import (
    CELL,
    COUNT,
    HELD,
    MIN_HELD,
    TIME,
    USERS,
    WITHDRAWN,
    Store,
    find,
    pack,
    slot_in,
    value_in,
)
from recallmodels.rating.store.lists import NONE, Lists, bounds, repacked
from recallmodels.rating.store.newest import keep_newest
from recallmodels.rating.store.sums import tally


def loaded(store: Store, keys: Ints, items: Slots, values: Ints, times: Ints) -> Store:
    """An empty `store` with the rows applied in order, packed tight."""
    ordered = np.sort(keys)
    distinct = ordered[np.append(True, ordered[1:] != ordered[:-1])]
    del ordered
    size = len(distinct) + 1
    users = np.empty(len(keys), np.int32)
    directory = directory_of(distinct, size)
    look_up(directory, keys, users)
    by_user = store.by_user._replace(spans=np.zeros((size, 2), np.int32))
    by_user = repacked(by_user, np.bincount(users, minlength=size).astype(np.int32))
    store = store._replace(users=directory, by_user=by_user, user_sums=np.zeros(size, np.int64))
    # Gathering each column first, rather than within the kernel, lets its cache misses overlap.
    rows, _ = _sort(items)
    order, users = _sort(users.take(rows))
    rows = rows.take(order)
    del order
    _append(store, users, items.take(rows), values.take(rows), times.take(rows))
    del rows, users
    store = with_user_slots(store)
    if store.totals[COUNT] < 0.95 * len(keys):
        store = store._replace(by_user=repacked(store.by_user))
    return reindexed(store)


def with_user_slots(store: Store) -> Store:
    """`store` with room for more users. Vacant slots close up, which renumbers the rest."""
    live = np.flatnonzero(store.by_user.spans[:, 1])
    size = len(live) + len(live) // 8 + 256
    store.totals[USERS] = len(live)
    return store._replace(
        users=directory_of(store.users.keys[live], size),
        by_user=store.by_user._replace(spans=padded(store.by_user.spans[live], size)),
        user_sums=padded(store.user_sums[live], size),
    )


def reindexed(store: Store) -> Store:
    """`store` with the items' lists of newest raters topped up, where they run low."""
    counts = store.item_sums[:, COUNT]
    lengths = np.minimum(counts, HELD).astype(np.int32)
    is_low = store.by_item.spans[:, 1] < np.minimum(counts, (MIN_HELD + HELD) // 2)
    wanted = np.where(is_low, counts, 0)
    store = store._replace(by_item=repacked(store.by_item, lengths))
    ends = np.where(is_low, np.cumsum(wanted) - wanted, NONE)
    _index(store, ends, np.empty((2, wanted.sum()), np.int64))
    return store


def older_than(store: Store, users: Slots, item: int, until: int) -> tuple[Ints, int]:
    """The ratings by `users` (of `item`, unless NONE) up to `until`, as packed (user, item).

    Also returns the earliest time among their other ratings.
    """
    pairs = np.empty(1024, np.int64)
    while True:
        count, earliest = _search(store.by_user, users, item, until, pairs)
        if count <= len(pairs):
            return pairs[:count], earliest
        pairs = np.empty(count, np.int64)


def _sort(slots: Slots) -> tuple[Ints, Slots]:
    """A stable order, and the slots in it. Sorting packed cells is much faster than `argsort`."""
    cells = np.left_shift(slots, 32, dtype=np.int64)
    cells |= np.arange(len(slots), dtype=np.int32)
    cells.sort()
    ordered = (cells >> 32).astype(np.int32)
    cells &= 0xFFFFFFFF
    return cells, ordered


@routine
def _append(store: Store, users: Slots, items: Slots, values: Ints, times: Ints) -> None:
    """Append rows, sorted by user and item, to their users' lists; a repeat replaces."""
    lists = store.by_user
    for row in range(len(users)):
        user, item = users[row] + 0, items[row] + 0
        start, end = bounds(lists, user)
        if start < end and slot_in(lists.cells[CELL, end - 1]) == item:
            end -= 1
            tally(store, user, end - start, item, value_in(lists.cells[CELL, end]), -1)
        if values[row] != WITHDRAWN:
            lists.cells[CELL, end], lists.cells[TIME, end] = pack(item, values[row]), times[row]
            tally(store, user, end - start, item, values[row], 1)
            store.latest[item] = max(store.latest[item], times[row])
            end += 1
        lists.spans[user, 1] = end - start


@routine
def _index(store: Store, ends: Ints, found: Ints) -> None:
    """Collect all ratings of the items whose `ends` is not NONE, and list the newest of each."""
    by_user, by_item = store.by_user, store.by_item
    for user in range(len(by_user.spans)):
        start, end = bounds(by_user, user)
        for position in range(start, end):
            cell = by_user.cells[CELL, position]
            to = ends[slot_in(cell)]
            if to != NONE:
                found[CELL, to] = pack(user, value_in(cell))
                found[TIME, to] = by_user.cells[TIME, position]
                ends[slot_in(cell)] += 1
    for item, end in enumerate(ends):
        if end != NONE:
            start = end - store.item_sums[item, COUNT]
            length = min(end - start, HELD)
            keep_newest(found[TIME][start:end], found[CELL][start:end], store.users.keys, length)
            by_item.spans[item, 1] = length
            for n in range(length):
                by_item.cells[CELL, by_item.spans[item, 0] + length - 1 - n] = found[
                    CELL, start + n
                ]


@routine
def _search(by_user: Lists, users: Slots, item: int, until: int, pairs: Ints) -> tuple[int, int]:
    count, earliest = 0, np.iinfo(np.int64).max
    for slot in users:
        user = slot + 0
        start, end = bounds(by_user, user)
        if item != NONE:
            start = find(by_user, user, item)
            end = start + (start != NONE)
        for position in range(end - 1, start - 1, -1):  # A list shrinks fastest from its end.
            time = by_user.cells[TIME, position]
            if time > until:
                earliest = min(earliest, time)
                continue
            if count < len(pairs):
                pairs[count] = pack(user, slot_in(by_user.cells[CELL, position]))
            count += 1
    return count, earliest
