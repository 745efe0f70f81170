"""Each user's rows and each item's takers, and the kernels that keep the two in step.

Both are sorted by what the rows say, never by their arrival or by a number that we gave out, so
whatever reads a bounded part of one reads the same part in every worker.
"""

from typing import NamedTuple

from recallmodels.arrays import NONE, Indices, Ints
from recallmodels.directory import Directory, enrol, is_full, release, slot_of
from recallmodels.jit import inner, routine, widened
from recallmodels.recall.lists import (
    Lists,
    bounds,
    delete,
    first_from,
    insert,
    last_between,
    make_room,
    replace,
)

SECOND = 1_000_000
LAST_SECOND = 2**32 - 1
# A row's code is its item's number, shifted left to make room for its kind. No row is WITHDRAWN:
# writing one only takes out the user's rating.
TAKE, LIKE, DISLIKE, WITHDRAWN = range(4)
KIND_BITS, KIND_MASK = 2, 3
# Sets of kinds, as bits.
TAKES, RATINGS = 1 << TAKE, 1 << LIKE | 1 << DISLIKE
ANY_ITEM = 0
# What `Index.totals` counts.
ROWS, USERS, USERS_WITH_TAKES = TOTALS = 0, 1, 2
END_OF_CHAIN = 2**32 - 1
ANONYMOUS = -2  # In place of the slot of a user who asks. One who has no rows is NONE.


class Index(NamedTuple):
    rows: Lists  # Per user: (time in µs, code), by time and then by `place_in_time`.
    # Per item, those who took or liked it and then those who disliked it: (second, user) of each
    # one's newest such row, by second and user key. While rows are loaded, there are no lists.
    takers: Lists
    users: Directory
    takes: Indices  # Per user: how many of the rows are no ratings.
    # A chain, from item 0 on, of the items whose takers have changed. 0 for any other item.
    changed: Indices
    totals: Ints


@inner
def second_of(time: int) -> int:
    """Whole seconds since 1970, as far as 32 bits reach."""
    return min(max(time // SECOND, 0), LAST_SECOND)


@inner
def witnesses(asker: int) -> int:
    """How many other accounts must agree. Whoever asks with no user may be one of them."""
    return 3 if asker == ANONYMOUS else 2


@inner
def list_of(code: int) -> int:
    """Which list of `Index.takers` a row belongs to: twice its item, and one more for a dislike."""
    return code >> 1


@inner
def listed_since(takers: Lists, listing: int, second: int) -> tuple[int, int]:
    """The span of a list's users whose newest row is from `second` on."""
    start, end = bounds(takers, listing)
    if second and start < end and takers.keys[start] < second:
        start = first_from(takers.keys, start, end, second)
    return start, end


@inner
def takers_since(takers: Lists, item: int, second: int) -> tuple[int, int]:
    """Likewise, of those who took or liked the item."""
    return listed_since(takers, 2 * item, second)


@inner
def has_rows(takers: Lists, item: int) -> bool:
    start, end = bounds(takers, 2 * item)
    first, last = bounds(takers, 2 * item + 1)
    return start < end or first < last


@inner
def place_in_time(hashes: Indices, time: int, code: int) -> int:
    """What orders a user's rows of one time. Its last 32 bits are the code.

    They are shuffled afresh for each time. Or else two items whose hashes lie far apart would
    never be read together in a large basket.
    """
    shuffle = (2 * time + 1) % 4_294_967_291 | 1
    return int(((hashes[code >> KIND_BITS] * shuffle & 0xFFFFFFFF) - 2**31) * 2**32 + code)


@inner
def enrolled(index: Index, key: int) -> int:
    """The user's slot, which is given out if need be. NONE if there is none to give."""
    user = slot_of(index.users, key)
    if user == NONE and not is_full(index.users):
        index.totals[USERS] += 1
        return enrol(index.users, key)
    return user


@inner
def release_if_empty(index: Index, user: int) -> None:
    start, end = bounds(index.rows, user)
    if start == end:
        release(index.users, user)
        index.totals[USERS] -= 1


@inner
def count_row(index: Index, user: int, code: int, change: int) -> None:
    """Count a row in (+1) or out (−1)."""
    index.totals[ROWS] += change
    if code & KIND_MASK == TAKE:
        index.totals[USERS_WITH_TAKES] -= index.takes[user] > 0
        index.takes[user] += change
        index.totals[USERS_WITH_TAKES] += index.takes[user] > 0


@inner
def note_change(changed: Indices, item: int) -> None:
    if not changed[item]:
        changed[item], changed[0] = changed[0] or END_OF_CHAIN, item


@routine
def write_rows(
    index: Index, hashes: Indices, holders: Indices, keys: Ints, codes: Indices, times: Ints
) -> int:
    """Add the rows that are new, in turn; a rating replaces the user's last one of that item.

    Returns how many it came to before it ran out of room.
    """
    rows = index.rows
    for n in range(len(keys)):
        code, user = widened(codes[n]), enrolled(index, keys[n])
        if user == NONE:
            return n
        item, kind = code >> KIND_BITS, code & KIND_MASK
        if kind != TAKE:
            old = last_between(rows, user, item << KIND_BITS | LIKE, item << KIND_BITS | DISLIKE)
            if old >= 0:
                _strike(index, holders, user, old)
                delete(rows, user, old, 1)
        if kind == WITHDRAWN:
            release_if_empty(index, user)
        elif make_room(rows, user, 1) and make_room(index.takers, list_of(code), 1):
            _add_row(index, hashes, holders, user, code, times[n])
        else:
            return n
    return len(keys)


@routine
def drop_rows(
    index: Index,
    holders: Indices,
    keys: Ints,
    items: Indices,
    since: Ints,
    until: Ints,
    kinds: int,
    emptied: Indices,
) -> int:
    """Drop each user's rows of that item and those kinds, from `since` to `until` inclusive.

    The items that this leaves with no holder go in `emptied`. Returns how many there are.
    """
    rows, count = index.rows, 0
    for n in range(len(keys)):
        user, wanted = slot_of(index.users, keys[n]), widened(items[n])
        if user == NONE:
            continue
        start, end = bounds(rows, user)
        row = kept = first_from(rows.keys, start, end, since[n])
        while row < end and rows.keys[row] <= until[n]:
            time, code = rows.keys[row], widened(rows.values[row])
            item, kind = code >> KIND_BITS, code & KIND_MASK
            if (wanted == ANY_ITEM) | (wanted == item) and kinds >> kind & 1:
                _strike(index, holders, user, row)
                if not holders[item]:
                    emptied[count] = item
                    count += 1
            else:
                rows.values[row] = 0
                rows.keys[kept], rows.values[kept] = time, code
                kept += 1
            row += 1
        if row > kept:
            delete(rows, user, kept, row - kept)
            release_if_empty(index, user)
    return count


@inner
def _add_row(
    index: Index, hashes: Indices, holders: Indices, user: int, code: int, time: int
) -> None:
    rows, listing, item = index.rows, list_of(code), code >> KIND_BITS
    start, place = bounds(rows, user)
    if place > start and rows.keys[place - 1] >= time:
        end, place = place, _place_of_row(rows, hashes, start, place, time, code)
        if place < end and rows.keys[place] == time and rows.values[place] == code:
            return
    newest = _newest_row(rows, user, listing)
    if newest < place:
        to = _place_of_taker(index, listing, user, time)
        if newest < 0:
            holders[item] += not has_rows(index.takers, item)
            insert(index.takers, listing, to, second_of(time), user)
        else:
            old = _place_of_taker(index, listing, user, rows.keys[newest])
            replace(index.takers, old, to, second_of(time), user)
        note_change(index.changed, item)
    insert(rows, user, place, time, code)
    count_row(index, user, code, 1)


@inner
def _strike(index: Index, holders: Indices, user: int, row: int) -> None:
    """Make a row no item's. If it listed the user as a taker, their next newest does now."""
    takers, time, code = index.takers, index.rows.keys[row], widened(index.rows.values[row])
    index.rows.values[row] = 0
    count_row(index, user, code, -1)
    if len(takers.spans) == 1:
        return
    listing, item = list_of(code), code >> KIND_BITS
    old = _place_of_taker(index, listing, user, time)
    is_in_list = old < bounds(takers, listing)[1]
    if is_in_list and takers.keys[old] == second_of(time) and takers.values[old] == user:
        newest = _newest_row(index.rows, user, listing)
        if newest < 0:
            delete(takers, listing, old, 1)
            holders[item] -= not has_rows(takers, item)
        else:
            time = index.rows.keys[newest]
            replace(takers, old, _place_of_taker(index, listing, user, time), second_of(time), user)
        note_change(index.changed, item)


@inner
def _newest_row(rows: Lists, user: int, listing: int) -> int:
    return last_between(rows, user, 2 * listing, 2 * listing + 1)


@inner
def _place_of_row(rows: Lists, hashes: Indices, start: int, end: int, time: int, code: int) -> int:
    own = place_in_time(hashes, time, code)
    while start < end:
        middle = (start + end) >> 1
        is_before = rows.keys[middle] < time or (
            rows.keys[middle] == time
            and place_in_time(hashes, time, widened(rows.values[middle])) < own
        )
        start, end = (middle + 1, end) if is_before else (start, middle)
    return start


@inner
def _place_of_taker(index: Index, listing: int, user: int, time: int) -> int:
    seconds, users, keys = index.takers.keys, index.takers.values, index.users.keys
    (start, end), second = bounds(index.takers, listing), second_of(time)
    if start == end or seconds[end - 1] < second:
        return end
    while start < end:
        middle = (start + end) >> 1
        is_before = seconds[middle] < second or (
            seconds[middle] == second and keys[users[middle]] < keys[user]
        )
        start, end = (middle + 1, end) if is_before else (start, middle)
    return start
