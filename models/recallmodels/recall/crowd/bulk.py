"""Load many rows in linear time: first the users' lists, and then, once, every item's takers."""

import numpy as np

from recallmodels.arrays import NONE, Indices, Ints
from recallmodels.jit import inner, kernel, routine, widened
from recallmodels.recall.crowd.index import (
    KIND_BITS,
    KIND_MASK,
    TAKE,
    WITHDRAWN,
    Index,
    count_row,
    enrolled,
    has_rows,
    list_of,
    note_change,
    place_in_time,
    release_if_empty,
    second_of,
)
from recallmodels.recall.lists import (
    END,
    WANTED,
    Lists,
    bounds,
    empty_lists,
    make_room,
    repacked,
    with_lists,
)

_SHORT = 48  # A list up to this long is sorted by insertion.


@routine
def load_rows(
    index: Index, hashes: Indices, is_rated: Indices, keys: Ints, codes: Indices, times: Ints
) -> int:
    """As `write_rows`, a run of one user's rows at a time, but no taker is listed.

    It scrambles the `codes` and `times` that it came to. `is_rated` is borrowed, and left as zeros.
    """
    first = 0
    while first < len(keys):
        last, user = first + 1, enrolled(index, keys[first])
        while last < len(keys) and keys[last] == keys[first]:
            last += 1
        if user == NONE or not make_room(index.rows, user, last - first):
            break
        first = _settle_ratings(index, user, is_rated, codes, times, first, last)
        _sort_rows(hashes, codes[first:last], times[first:last])
        _merge(index, hashes, user, codes[first:last], times[first:last])
        release_if_empty(index, user)
        first = last
    return first


@inner
def _settle_ratings(
    index: Index, user: int, is_rated: Indices, codes: Indices, times: Ints, first: int, last: int
) -> int:
    """Leave only each item's last rating, stored or in the run. Returns where the run now starts.

    A withdrawal stays in the run.
    """
    kept, rows, ratings = last, index.rows, 0
    for n in range(last - 1, first - 1, -1):
        code = codes[n]
        if code & KIND_MASK != TAKE:
            if is_rated[code >> KIND_BITS]:
                continue
            is_rated[code >> KIND_BITS], ratings = 1, ratings + 1
        kept -= 1
        codes[kept], times[kept] = code, times[n]
    if ratings:
        start, end = bounds(rows, user)
        for row in range(start, end):
            code = widened(rows.values[row])
            if code & KIND_MASK != TAKE and is_rated[code >> KIND_BITS]:
                count_row(index, user, code, -1)
            else:
                rows.keys[start], rows.values[start] = rows.keys[row], code
                start += 1
        rows.spans[user, END] = start
        for n in range(kept, last):
            is_rated[codes[n] >> KIND_BITS] = 0
    return kept


@inner
def _precedes(hashes: Indices, time: int, code: int, then: int, other: int) -> bool:
    if time != then:
        return time < then
    return place_in_time(hashes, time, code) < place_in_time(hashes, time, other)


@inner
def _sort_rows(hashes: Indices, codes: Indices, times: Ints) -> None:
    """Shell's sort, since most runs are short or nearly in order, and it needs no memory."""
    gap = len(times)
    while gap > 1:
        gap = (gap * 4 // 9) | 1 if gap > 12 else 1
        for n in range(gap, len(times)):
            time, code, to = times[n], widened(codes[n]), n
            while to >= gap and _precedes(
                hashes, time, code, times[to - gap], widened(codes[to - gap])
            ):
                times[to], codes[to] = times[to - gap], codes[to - gap]
                to -= gap
            times[to], codes[to] = time, code


@inner
def _merge(index: Index, hashes: Indices, user: int, codes: Indices, times: Ints) -> None:
    """Merge sorted rows into the user's, from the back, but for withdrawals and repeated rows."""
    rows, (start, old) = index.rows, bounds(index.rows, user)
    to = end = old + len(times)
    for n in range(len(times) - 1, -1, -1):
        time, code = times[n], widened(codes[n])
        while old > start and not _precedes(
            hashes, rows.keys[old - 1], widened(rows.values[old - 1]), time, code
        ):
            to, old = to - 1, old - 1
            rows.keys[to], rows.values[to] = rows.keys[old], rows.values[old]
        is_repeat = to < end and rows.keys[to] == time and rows.values[to] == code
        if not is_repeat and code & KIND_MASK != WITHDRAWN:
            to -= 1
            rows.keys[to], rows.values[to] = time, code
            count_row(index, user, code, 1)
    for row in range(to, end if to > old else to):
        rows.keys[old + row - to], rows.values[old + row - to] = rows.keys[row], rows.values[row]
    rows.spans[user, END] = old + end - to


def listed_takers(index: Index, holders: Indices) -> Lists:
    """The `takers` of the index's rows. Each item that has any gains a holder, and has changed."""
    takers = with_lists(empty_lists(np.uint32), 2 * len(index.changed))
    users = np.flatnonzero(index.rows.lengths).astype(np.uint32)
    _list_takers(index.rows, takers, users, False)
    takers = repacked(takers)
    # In order of their keys, which then settle ties.
    _list_takers(index.rows, takers, users[np.argsort(index.users.keys[users])], True)
    _sort_takers(takers, int(takers.lengths.max(initial=0)), index.changed, holders)
    return takers


@kernel
def _list_takers(rows: Lists, takers: Lists, users: Indices, has_room: bool) -> None:
    """Append each user to the list of each of their items, or only count the room that takes."""
    last_listed = np.zeros(len(takers.spans), np.uint32)
    for user in users:
        start, end = bounds(rows, widened(user))
        for row in range(end - 1, start - 1, -1):
            listing = list_of(widened(rows.values[row]))
            if last_listed[listing] != user + 1:
                last_listed[listing], at = user + 1, takers.spans[listing, END]
                if has_room:
                    takers.keys[at], takers.values[at] = second_of(rows.keys[row]), user
                takers.spans[listing, END if has_room else WANTED] += 1


@kernel
def _sort_takers(takers: Lists, longest: int, changed: Indices, holders: Indices) -> None:
    """Sort each list by second, leaving equal ones in their order."""
    spare, places = np.empty((2, longest), np.uint32), np.empty(257, np.int64)
    for listing in range(len(takers.spans) - 1):
        start, end = bounds(takers, listing)
        seconds, users, size = takers.keys[start:end], takers.values[start:end], end - start
        for n in range(1, size if size <= _SHORT else 0):
            second, user, to = seconds[n], users[n], n
            while to and seconds[to - 1] > second:
                seconds[to], users[to] = seconds[to - 1], users[to - 1]
                to -= 1
            seconds[to], users[to] = second, user
        for shift in range(0, 32 if size > _SHORT else 0, 16):
            _by_byte(seconds, users, spare[0, :size], spare[1, :size], shift, places)
            _by_byte(spare[0, :size], spare[1, :size], seconds, users, shift + 8, places)
    for item in range(len(changed)):
        if has_rows(takers, item):
            holders[item] += 1
            note_change(changed, item)


@inner
def _by_byte(
    keys: Indices, values: Indices, to: Indices, to_values: Indices, shift: int, places: Ints
) -> None:
    """One pass of a radix sort."""
    for byte in range(len(places)):
        places[byte] = 0
    for key in keys:
        places[(key >> shift & 255) + 1] += 1
    for byte in range(256):
        places[byte + 1] += places[byte]
    for n in range(len(keys)):
        byte = keys[n] >> shift & 255
        to[places[byte]], to_values[places[byte]] = keys[n], values[n]
        places[byte] += 1
