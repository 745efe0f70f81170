"""What other users took around the times that they took the trigger and the anchors.

An account is read once for an anchor, around its newest take of it, and an item in that visit
counts once. A pair of an anchor and an item counts for nothing until enough `witnesses` have it.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from recallmodels.arrays import Floats, Indices, Ints
from recallmodels.jit import inner, kernel, prefetch, widened
from recallmodels.recall.crowd.index import (
    DISLIKE,
    KIND_BITS,
    KIND_MASK,
    SECOND,
    Index,
    listed_since,
    second_of,
    takers_since,
    witnesses,
)
from recallmodels.recall.lists import Lists, bounds
from recallmodels.recall.visits import VISIT_GAP

TRIGGER_VISITS = 160
ANCHOR_VISITS = 300  # Shared out by weight, and each anchor has two more.
# Ranking a given few items takes less evidence than finding some, above all from the anchors.
TRIGGER_VISITS_TO_RANK, ANCHOR_VISITS_TO_RANK = 80, 40
REACH = 30  # Rows read on each side of a take,
REACH_OUTSIDE = 8  # or so many if its own visit ends sooner.
SHRINKAGE = 3.0  # Added to the number of visits read, so that thin evidence counts for little.
OTHER_VISIT = 0.3  # What a row counts for if it lies outside the take's own visit.
DISAGREEMENT = 0.5  # What a disliked row counts for, and a user who disliked what this one liked.
AGAINST = -0.15  # What a user counts for who liked what this one disliked.
TRIGGER_MARK = 60  # What the trigger adds to a resemblance, in hundredths.
_RANKED = 128  # The bit of an item's mark that lies above those hundredths.
_LONGEST_SEARCH = 1024  # Rows of one second.

# The evidence for an item: from the trigger, and from the anchors, which may be against it.
TOGETHER, RECENT = CHANNELS = 0, 1
# A tally adds an integer: 4 times the last visit that held the item, plus how many of that anchor's
# did, up to 3. And it adds what those gave, while they are too few.
_VISIT, _HELD_BACK = 2, 3
TALLY_WIDTH = 4
type Tallies = NDArray[np.float32]  # Flat, so that the width is known when compiling.
type Marks = NDArray[np.uint8]

# 1 / (1 + d) by twice the distance d in rows, and what a row of each kind counts for.
_NEARNESS = (1 / (1 + np.arange(4 * REACH + 2) / 2)).astype(np.float32)
_APPROVAL = np.array([DISAGREEMENT if kind == DISLIKE else 1 for kind in range(4)], np.float32)


class Pairs(NamedTuple):
    items: Indices
    evidence: Floats  # Per item and channel.


@kernel
def read_pairs(
    index: Index,
    horizon: int,
    asker: int,
    trigger: int,
    anchors: Indices,
    weights: Floats,
    ranked: Indices,
    tallies: Tallies,
) -> tuple[Indices, Floats]:
    """The fields of `Pairs`, without the `asker`. `tallies` is borrowed, and left as zeros.

    Given `ranked` items, which include the trigger and the anchors, it reads fewer visits. And it
    tallies other items only until one has evidence, which shows that the rows have pairs to offer.
    """
    most = TRIGGER_VISITS + ANCHOR_VISITS + 2 * len(anchors)
    spans, firsts = np.empty((most, 5), np.int64), np.zeros(len(anchors) + 2, np.int64)
    of_trigger = TRIGGER_VISITS_TO_RANK if len(ranked) else TRIGGER_VISITS
    of_anchors = ANCHOR_VISITS_TO_RANK if len(ranked) else ANCHOR_VISITS
    for a in range(len(anchors) + 1):
        item = widened(anchors[a - 1]) if a else trigger
        quota = 2 + int(of_anchors * abs(weights[a - 1])) if a else of_trigger
        firsts[a + 1] = _newest_takers(index, horizon, asker, item, quota, spans, firsts[a])
    _find_seconds(index.rows, spans[: firsts[-1]])

    marks = np.zeros(len(tallies) // TALLY_WIDTH, np.uint8)
    for a in range(len(anchors)):
        marks[anchors[a]] = int(100 * np.sqrt(abs(weights[a])))
    marks[trigger] = TRIGGER_MARK
    for own_item in ranked:
        marks[own_item] |= _RANKED

    seen, only = tallies.view(np.uint32), marks[:0]
    touched, count = np.empty(firsts[-1] * 2 * REACH + 1, np.uint32), 0
    for a in range(len(anchors) + 1):
        item, weight = (widened(anchors[a - 1]), weights[a - 1]) if a else (trigger, 1.0)
        weight /= firsts[a + 1] - firsts[a] + SHRINKAGE
        mark, marks[item] = marks[item], marks[item] & _RANKED
        for visit in range(firsts[a], firsts[a + 1]):
            _prefetch_visit(index.rows, spans[min(visit + 3, firsts[-1] - 1), 2])
            if not len(only):
                _prefetch_tallies(index.rows, spans[min(visit + 1, firsts[-1] - 1)], tallies)
            start, take, end = _window(index.rows, horizon, item, spans[visit])
            times, codes = index.rows.keys[start:end], index.rows.values[start:end]
            own = _agreement(weight, codes[take - start]) if a else weight
            own *= _resemblance(codes, marks)
            stamps, channel = (visit + 1, firsts[a], witnesses(asker)), RECENT if a else TOGETHER
            take -= start
            count = _tally(
                times, codes, take, own, stamps, channel, only, tallies, seen, touched, count
            )
            if len(ranked) and not len(only) and _offers_another(codes, marks, tallies, channel):
                only = marks
        marks[item] = mark

    evidence, found = np.empty((count, len(CHANNELS))), 0
    for n in range(count):
        at = touched[n] * TALLY_WIDTH
        together, recent = tallies[at + TOGETHER], tallies[at + RECENT]
        evidence[found, TOGETHER], evidence[found, RECENT] = together, recent
        touched[found] = touched[n]
        found += (together != 0) | (recent != 0)
        for field in range(TALLY_WIDTH):
            tallies[np.uint64(at + field)] = 0
    return touched[:found], evidence[:found]


@inner
def _newest_takers(
    index: Index, horizon: int, asker: int, item: int, quota: int, spans: Ints, first: int
) -> int:
    """From `first` on, note each taker's span of rows, a span to search, and the time to find."""
    seconds, users, keys = index.takers.keys, index.takers.values, index.users.keys
    start, end = takers_since(index.takers, item, horizon)
    bottom, top = listed_since(index.takers, 2 * item + 1, horizon)
    visit, has_dislikes = first, bottom < top
    while (end > start or top > bottom) and visit < first + quota:
        if top > bottom and (
            end == start
            or (seconds[top - 1], keys[users[top - 1]]) > (seconds[end - 1], keys[users[end - 1]])
        ):
            at = top = top - 1
        else:
            at = end = end - 1
        user, second = widened(users[at]), seconds[at]
        low, high = bounds(index.rows, user)
        is_read = user == asker
        if has_dislikes and index.takes[user]:  # One who took it and disliked it is listed twice.
            for earlier in range(first, visit):
                is_read |= spans[earlier, 0] == low
        if not is_read:
            spans[visit, 0], spans[visit, 1] = low, high
            spans[visit, 2], spans[visit, 3] = low, high - low if second else 1
            spans[visit, 4] = second * SECOND
            visit += 1
    return visit if visit - first >= witnesses(asker) else first


@inner
def _find_seconds(rows: Lists, spans: Ints) -> None:
    """Bisect to the last row before each time. The searches step together, to overlap reads."""
    is_searching = True
    while is_searching:
        is_searching = False
        for visit in range(len(spans)):
            half = spans[visit, 3] >> 1
            is_before = rows.keys[np.uint64(spans[visit, 2] + half)] < spans[visit, 4]
            spans[visit, 2] += half * is_before
            spans[visit, 3] -= half
            is_searching |= half > 0


@inner
def _prefetch_visit(rows: Lists, row: int) -> None:
    for step in range(-REACH, REACH + 8, 8):
        prefetch(rows.keys.ctypes.data + np.uint64(8 * (row + step)))
        prefetch(rows.values.ctypes.data + np.uint64(4 * (row + step)))


@inner
def _prefetch_tallies(rows: Lists, span: Ints, tallies: Tallies) -> None:
    for row in range(
        max(span[0], span[2] - REACH_OUTSIDE), min(span[1], span[2] + REACH_OUTSIDE + 2)
    ):
        item = rows.values[np.uint64(row)] >> KIND_BITS
        prefetch(tallies.ctypes.data + np.uint64(item * TALLY_WIDTH * tallies.itemsize))


@inner
def _window(rows: Lists, horizon: int, item: int, span: Ints) -> tuple[int, int, int]:
    """The first row to read, the take itself, and the end."""
    take, last = span[2], min(span[1] - 1, span[2] + _LONGEST_SEARCH)
    if span[4] and rows.keys[take] < span[4]:
        take += 1
        last = min(span[1] - 1, take + _LONGEST_SEARCH)
    while take < last and rows.values[np.uint64(take)] >> KIND_BITS != item:
        take += 1
    start = max(span[0], take - REACH)
    while horizon and second_of(rows.keys[start]) < horizon:
        start += 1
    return start, take, min(span[1], take + REACH + 1)


@inner
def _resemblance(codes: Indices, marks: Marks) -> float:
    """½, plus √weight for each other anchor among the rows read, up to 2 in all."""
    hundredths = 0
    for code in codes:
        hundredths += marks[np.uint64(code >> KIND_BITS)] & (_RANKED - 1)
    return min(0.5 + hundredths / 100, 2.0)


@inner
def _offers_another(codes: Indices, marks: Marks, tallies: Tallies, channel: int) -> bool:
    """Whether one of the rows is of an item that has evidence, and is not to be ranked."""
    found = False
    for code in codes:
        item = code >> KIND_BITS
        found |= marks[item] < _RANKED and tallies[item * TALLY_WIDTH + channel] != 0
    return found


@inner
def _agreement(weight: float, take: int) -> float:
    """What another user counts for, given the anchor's weight and the code of their own take."""
    if (take & KIND_MASK == DISLIKE) == (weight < 0):
        return abs(weight)
    return abs(weight) * (DISAGREEMENT if weight > 0 else AGAINST)


@inner
def _tally(
    times: Ints,
    codes: Indices,
    take: int,
    weight: float,
    stamps: tuple[int, int, int],
    channel: int,
    only: Marks,
    tallies: Tallies,
    seen: Indices,
    touched: Indices,
    count: int,
) -> int:
    """Give each item near the take weight / (1 + d), at d rows from it. Returns the items touched.

    Rows of one time have no order. Those of the take's time are half their number from it, and
    others are as far as the nearest of theirs. `stamps` is this visit's number, from 1, the
    last number of an earlier anchor, and the witnesses needed. What an anchor's visits give to an
    item is held back until so many have it: without a branch, which couldn't be predicted.
    `seen` is `tallies` as integers. Unless `only` is empty, just its ranked items are tallied.
    """
    before = until = 0
    for row in range(len(times)):
        before, until = before + (times[row] < times[take]), until + (times[row] <= times[take])
    stamp, earlier, needed = 4 * stamps[0], 4 * stamps[1] + 3, stamps[2]
    inside, outside = np.float32(weight), np.float32(weight * OTHER_VISIT)
    for step in (1, -1):
        row, time, twice, is_outside = take, times[take], until - before, False
        for read in range(len(times) - 1 - take if step > 0 else take):
            row += step
            gap, time = abs(times[np.uint64(row)] - time), times[np.uint64(row)]
            twice = abs(2 * row + 1 - before - until) if gap else twice
            is_outside |= gap > VISIT_GAP
            if is_outside & (read >= REACH_OUTSIDE):
                break
            code = np.uint64(codes[np.uint64(row)])
            if len(only) and only[code >> np.uint64(KIND_BITS)] < _RANKED:
                continue
            part = outside if is_outside else inside
            at = (code >> np.uint64(KIND_BITS)) * np.uint64(TALLY_WIDTH)
            last, held = widened(seen[at + np.uint64(_VISIT)]), tallies[at + np.uint64(_HELD_BACK)]
            if last < stamp:
                value = part * _NEARNESS[np.uint64(twice)] * _APPROVAL[code & np.uint64(KIND_MASK)]
                accounts = min((last > earlier) * (last & 3) + 1, 3)
                value += held * np.float32(accounts > 1)
                given = value * np.float32(accounts >= needed)
                touched[np.uint64(count)] = code >> np.uint64(KIND_BITS)
                count += last == 0
                tallies[at + np.uint64(channel)] += given
                tallies[at + np.uint64(_HELD_BACK)] = value - given
                seen[at + np.uint64(_VISIT)] = stamp + accounts
    return count
