"""Passes over many ratings at once: making room, indexing by item, and searches by time."""

import numpy as np

from recallmodels.arrays import NONE, BrokenInvariant, Ints, Slots, padded
from recallmodels.directory import directory_of
from recallmodels.jit import routine, widened
from recallmodels.rating.store.layout import (
    CELL,
    COUNT,
    HELD,
    MIN_HELD,
    TIME,
    USERS,
    RatingArrays,
    find,
    pack,
    slot_in,
    value_in,
)
from recallmodels.rating.store.lists import Lists, bounds, repacked
from recallmodels.rating.store.newest import keep_newest

_PASSES, _FEWEST_A_PASS = 8, 500_000


def with_user_slots(arrays: RatingArrays) -> RatingArrays:
    """`arrays` with room for more users. Vacant slots close up, which renumbers the rest.

    The items' lists name users by slot, so either those are empty or no slot may be vacant.
    """
    live = np.flatnonzero(arrays.by_user.spans[:, 1])
    if len(live) < len(arrays.user_sums) and arrays.by_item.spans[:, 1].any():
        raise BrokenInvariant("users were about to be renumbered while items list them")
    size = len(live) + len(live) // 8 + 256
    arrays.totals[USERS] = len(live)
    return arrays._replace(
        users=directory_of(arrays.users.keys[live], size),
        by_user=arrays.by_user._replace(spans=padded(arrays.by_user.spans[live], size)),
        user_sums=padded(arrays.user_sums[live], size),
    )


def reindexed(arrays: RatingArrays) -> RatingArrays:
    """`arrays` with the items' lists of newest raters topped up, where they run low."""
    counts = arrays.item_sums[:, COUNT]
    lengths = np.minimum(counts, HELD).astype(np.int32)
    is_low = arrays.by_item.spans[:, 1] < np.minimum(counts, (MIN_HELD + HELD) // 2)
    wanted = np.where(is_low, counts, 0)
    arrays = arrays._replace(by_item=repacked(arrays.by_item, lengths))
    # A few items at a time, since all at once would take a second copy of the ratings.
    starts = np.cumsum(wanted) - wanted
    passes = starts // max(int(wanted.sum()) // _PASSES + 1, _FEWEST_A_PASS)
    for number in np.unique(passes[is_low]):
        is_due = is_low & (passes == number)
        ends = np.where(is_due, starts - starts[is_due][0], NONE)
        _index(arrays, ends, np.empty((2, wanted[is_due].sum()), np.int64))
    return arrays


def older_than(arrays: RatingArrays, users: Slots, item: int, until: int) -> tuple[Ints, int]:
    """The ratings by `users` (of `item`, unless NONE) up to `until`, as packed (user, item).

    Also returns the earliest time among their other ratings.
    """
    pairs = np.empty(1024, np.int64)
    while True:
        count, earliest = _search(arrays.by_user, users, item, until, pairs)
        if count <= len(pairs):
            return pairs[:count], earliest
        pairs = np.empty(count, np.int64)


@routine
def _index(arrays: RatingArrays, ends: Ints, found: Ints) -> None:
    """Collect all ratings of the items whose `ends` is not NONE, and list the newest of each."""
    by_user, by_item = arrays.by_user, arrays.by_item
    for user in range(len(by_user.spans)):
        start, end = bounds(by_user, user)
        for position in range(start, end):
            cell = by_user.cells[CELL, position]
            to = ends[slot_in(cell)]
            if to >= found.shape[1]:
                raise BrokenInvariant("an item has more ratings than its count")
            if to != NONE:
                found[CELL, to] = pack(user, value_in(cell))
                found[TIME, to] = by_user.cells[TIME, position]
                ends[slot_in(cell)] += 1
    for item, end in enumerate(ends):
        if end != NONE:
            start = end - arrays.item_sums[item, COUNT]
            if start < 0:
                raise BrokenInvariant("an item has fewer ratings than its count")
            length = min(end - start, HELD)
            keep_newest(found[TIME][start:end], found[CELL][start:end], arrays.users.keys, length)
            by_item.spans[item, 1] = length
            for n in range(length):
                by_item.cells[CELL, by_item.spans[item, 0] + length - 1 - n] = found[
                    CELL, start + n
                ]


@routine
def _search(by_user: Lists, users: Slots, item: int, until: int, pairs: Ints) -> tuple[int, int]:
    count, earliest = 0, np.iinfo(np.int64).max
    for slot in users:
        user = widened(slot)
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
