"""The items that lead the crowd's trends, and how fast they say that the catalogue ages.

A write only notes which items it changed. The next read moves those on the boards, so neither
takes longer in a larger catalogue.
"""

import math
from typing import NamedTuple

import numpy as np

from recallmodels.arrays import Flags, Floats, Indices, padded
from recallmodels.jit import inner, kernel, routine, widened
from recallmodels.recall.crowd.index import END_OF_CHAIN, takers_since
from recallmodels.recall.crowd.trends import DAY, HOUR
from recallmodels.recall.lists import END, START, Lists, bounds, first_from, replace
from recallmodels.recall.selection import largest

# Three boards rank the items: by takers in about the last hours, in the last weeks, and ever.
HOURS, WEEKS, EVER = BOARDS = 0, 1, 2
BOARD_LENGTH = 1024
LEADERS = 3  # From each board.
PACESETTERS, PACESETTERS_AMONG = 10, 256
PACESETTER_TAKERS = 8  # Where items have that many, so that a few accounts can't set the pace.
_FADES = (6.0 * HOUR, 14.0 * DAY)


class Boards(NamedTuple):
    """Heat here ignores the horizon, so it is never less than the true heat."""

    heat: Floats  # Per item and board.
    top: Lists  # Per board: (minus the heat, item) in order, filled up with (0, 0).
    bars: Floats  # Per board: no item that is not on it is hotter.


class Pace(NamedTuple):
    """What the items that lead the boards say about the whole crowd. Times are in seconds."""

    leaders: Indices
    newest: int  # The latest time that two accounts have taken an item by.
    middle: int  # When the median taker took a typical leader of the last hours.
    most_takers: int


def empty_boards() -> Boards:
    spans, cells = np.zeros((len(BOARDS), 4), np.int32), len(BOARDS) * BOARD_LENGTH
    spans[:, START] = np.arange(0, cells, BOARD_LENGTH)
    spans[:, END] = spans[:, START] + BOARD_LENGTH
    top = Lists(spans, np.zeros(cells), np.zeros(cells, np.uint32))
    return Boards(np.zeros((0, len(BOARDS))), top, np.zeros(len(BOARDS)))


def with_items(boards: Boards, items: int) -> Boards:
    return boards._replace(heat=padded(boards.heat, items))


@inner
def heat(takers: Lists, hashes: Indices, item: int, horizon: int, board: int) -> float:
    """A number that ranks items the same whatever the time is now.

    It is the most that t_k + τ · ln k reaches for k = 2, 4, 8…, where t_k is the second of the kth
    newest taker. An item with one taker comes after all of those, and one with none has 0.
    """
    start, end = takers_since(takers, item, horizon)
    if start == end:
        return 0.0
    most = float(end - start)
    if board != EVER:
        most, k, lift = float(takers.keys[end - 1]), 2, 2.0**32
        while k <= end - start:
            lift += _FADES[board] * math.log(2.0)
            most, k = max(most, takers.keys[end - k] + lift), 2 * k
    return float(most + (hashes[item] + 1) * 2.0**-33)


@routine
def refresh(boards: Boards, takers: Lists, hashes: Indices, changed: Indices) -> None:
    """Move the items of the chain of `changed` ones to their places, and empty it."""
    item, changed[0] = widened(changed[0]) or END_OF_CHAIN, 0
    while item != END_OF_CHAIN:
        for board in range(len(BOARDS)):
            _place(boards, board, item, heat(takers, hashes, item, widened(0), board))
        following = widened(changed[item])
        changed[item], item = 0, following
    for board in range(len(BOARDS)):
        start, end = bounds(boards.top, board)
        if boards.bars[board] and not boards.top.values[(start + end) // 2]:  # Half have left it.
            boards.bars[board] = 0
            for place in range(start, end):
                boards.top.keys[place] = boards.top.values[place] = 0
            for item in range(len(boards.heat)):
                _place(boards, board, item, boards.heat[item, board])


@inner
def _place(boards: Boards, board: int, item: int, now: float) -> None:
    top, (start, end), bar = boards.top, bounds(boards.top, board), boards.bars[board]
    before, boards.heat[item, board] = boards.heat[item, board], now
    if before and before >= bar:
        old = first_from(top.keys, start, end, -before)
        while old < end and top.keys[old] == -before and top.values[old] != item:
            old += 1
        if old < end and top.values[old] == item:
            replace(top, old, end, 0.0, widened(0))
    if now > bar:
        boards.bars[board] = max(bar, min(now, -top.keys[end - 1]))
        if now > -top.keys[end - 1]:
            replace(top, end - 1, first_from(top.keys, start, end, -now), -now, item)


@kernel
def hottest(
    boards: Boards,
    takers: Lists,
    hashes: Indices,
    horizon: int,
    board: int,
    eligible: Flags,
    count: int,
) -> Indices:
    """The `count` eligible items of most heat, in order. With no flags, all are eligible."""
    start, end = bounds(boards.top, board)
    ranked, bar, tried = boards.top.values[start:end], boards.bars[board], count
    found, heats = np.empty(count + 1, np.uint32), np.empty(count + 1)
    while True:
        size = 0
        for item in ranked:
            ceiling = boards.heat[item, board]
            if not ceiling or (size == count and ceiling < heats[size - 1]):
                break
            if len(eligible) and not eligible[item]:
                continue
            own = heat(takers, hashes, widened(item), horizon, board) if horizon else ceiling
            place = size
            while place and (heats[place - 1], hashes[found[place - 1]]) < (own, hashes[item]):
                found[place], heats[place] = found[place - 1], heats[place - 1]
                place -= 1
            found[place], heats[place], size = item, own, min(size + (own > 0), count)
        if not bar or (size == count and heats[size - 1] > bar):
            return found[:size]
        tried *= 4
        ranked, bar = _beyond_the_board(boards.heat, board, eligible, tried)


@kernel
def _beyond_the_board(
    heat: Floats, board: int, eligible: Flags, count: int
) -> tuple[Indices, float]:
    """Like a board of `count` eligible items, and its bar, from a pass over all items."""
    items, heats, size = np.empty(len(heat), np.uint32), np.empty(len(heat)), 0
    for item in range(len(heat)):
        if (not len(eligible) or eligible[item]) and heat[item, board]:
            items[size], heats[size] = item, heat[item, board]
            size += 1
    places = largest(heats[:size], count)
    ranked = np.empty(len(places), np.uint32)
    for n in range(len(places)):
        ranked[n] = items[places[n]]
    return ranked, heats[places[-1]] if size > count else 0.0


@kernel
def pace_of(
    boards: Boards, takers: Lists, hashes: Indices, horizon: int
) -> tuple[Indices, int, int, int]:
    """The fields of `Pace`."""
    anything, leaders = np.zeros(0, np.bool_), np.zeros(len(BOARDS) * LEADERS, np.uint32)
    newest = most = counted = 0
    for board in range(len(BOARDS)):
        first = hottest(boards, takers, hashes, horizon, board, anything, widened(LEADERS))
        for n in range(len(first)):
            start, end = takers_since(takers, widened(first[n]), horizon)
            leaders[board * LEADERS + n], most = first[n], max(most, end - start)
    middles, fewest = np.empty(PACESETTERS), max(min(most, 2), min(most // 4, PACESETTER_TAKERS))
    for board in range(len(BOARDS)):
        among = PACESETTERS_AMONG if counted < PACESETTERS else 0
        for item in hottest(boards, takers, hashes, horizon, board, anything, max(among, 1)):
            start, end = takers_since(takers, widened(item), horizon)
            if end - start >= fewest and counted < PACESETTERS:
                newest = max(newest, takers.keys[end - min(most, 2)])
                middles[counted] = takers.keys[(start + end - 1) // 2]
                counted += 1
    order = largest(middles[:counted], counted // 2 + 1)
    return leaders, newest, int(middles[order[-1]]) if counted else 0, most
