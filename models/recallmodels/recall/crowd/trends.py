"""What many accounts have taken lately.

An account counts once for an item, at the second of its newest take or like. A dislike is neither.
"""

import numpy as np

from recallmodels.arrays import Floats, Indices
from recallmodels.jit import inner, kernel, prefetch, widened
from recallmodels.recall.crowd.index import takers_since, witnesses
from recallmodels.recall.lists import Lists, bounds

HOUR, DAY = 3600, 86_400
# For each taker of an item that has too few witnesses: a time would show what else they took then.
LONE_TREND = 1 / 9


@kernel
def raise_to_trends(
    takers: Lists,
    horizon: int,
    asker: int,
    items: Indices,
    leaders: Indices,
    now: int,
    fade: float,
    out: Floats,
) -> None:
    """Raise `out[0]` to each item's `trend`, and `out[1]` to its number of takers.

    After the items' columns comes one for the highest of the `leaders`.
    """
    for item in items:
        newest = bounds(takers, 2 * widened(item))[1] - 1
        prefetch(takers.keys.ctypes.data + np.uint64(4 * newest))
    for n in range(len(items) + len(leaders)):
        item, column = items[n] if n < len(items) else leaders[n - len(items)], min(n, len(items))
        start, end = takers_since(takers, widened(item), horizon)
        if start < end:
            others = end - start
            if others == 2:
                others -= (takers.values[start] == asker) | (takers.values[start + 1] == asker)
            own = LONE_TREND * (end - start)
            if others >= witnesses(asker):
                own = trend(takers.keys, start, end, now, fade)
            out[0, column] = max(out[0, column], own)
            out[1, column] = max(out[1, column], end - start)


@inner
def trend(seconds: Indices, start: int, end: int, now: int, fade: float) -> float:
    """Σ 1 / (1 + age / fade)² over an item's takers, interpolating the 1st, 2nd, 4th… newest."""
    done, k, total, last = 0, 1, 0.0, 0.0
    while done < end - start:
        weight = (fade / (fade + max(now - seconds[end - k], 0))) ** 2
        total += weight + (k - done - 1) * (weight + last) / 2
        done, k, last = k, min(2 * k, end - start), weight
    return total


@kernel
def raise_to_trending(takers: Lists, horizon: int, items: Indices, now: int, out: Floats) -> None:
    """The baseline: takers in the last day, a tenth for those of the week, a thousandth for all."""
    for n in range(len(items)):
        total = 0.0
        for since, weight in ((now - DAY, 1.0), (now - 7 * DAY, 0.1), (horizon, 0.001)):
            start, end = takers_since(takers, widened(items[n]), max(since, horizon))
            total += weight * (end - start)
        out[n] = max(out[n], total)
