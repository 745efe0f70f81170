"""One user's history, from what Redis holds of it: their takes, untaken rows and ratings."""

import numpy as np

from recallmodels.arrays import NONE, BrokenInvariant, Bytes, Floats, Indices, Ints
from recallmodels.jit import inner, kernel
from recallmodels.packed import PackedIds
from recallmodels.recall import History
from recallmodels.recall.history import RATED, SHOWN, TAKEN, opinion_of
from recallmodels.scale import Scale
from recallstream.answering.columns import ID_END, ID_START, MICROS, NOT_OURS, VALUE, split
from recallstream.store.histories import StoredHistory

# Of each reply in turn.
_HAS_RATINGS, _KINDS = np.array([False, False, True]), (SHOWN | TAKEN, SHOWN, RATED)


def history_of(stored: StoredHistory, cap: int, scale: Scale) -> History:
    """The newest `cap` rows and, besides, every take and rating, but for those that are void."""
    wire = np.frombuffer(stored.replies, np.uint8)
    rows, sizes, fields = split(wire, _HAS_RATINGS)
    if rows == NONE:
        raise BrokenInvariant(NOT_OURS)
    starts, ends, times, kinds, values, shown, takes = _merge(
        wire, sizes, fields, _KINDS, cap, stored.void_until
    )
    if shown < len(values):
        values[shown:] = opinion_of(values[shown:], scale)
    return History.unchecked(PackedIds(wire, starts, ends), times, kinds, values, shown, takes)


def warm_up() -> None:
    history_of(StoredHistory(), 1, Scale())


@kernel
def _merge(
    wire: Bytes, sizes: Ints, fields: Ints, kind_of: tuple[int, ...], cap: int, void_until: int
) -> tuple[Ints, Ints, Ints, Indices, Floats, int, int]:
    """The columns, with rows in time order before ratings; and how many are rows, and takes."""
    takes, listed, size = sizes[0], sizes[0] + sizes[1], sizes[0] + sizes[1] + sizes[2]
    kept, ratings = np.empty(size, np.int64), fields[VALUE].view(np.float64)
    first, end = _merge_lists(wire, fields, takes, listed, cap, void_until, kept), listed
    for row in range(listed, size):
        if fields[MICROS, row] > void_until and ratings[row] == ratings[row]:
            kept[end] = row
            end += 1
    starts, ends = np.empty(end - first, np.int64), np.empty(end - first, np.int64)
    times, kinds = np.empty(end - first, np.int64), np.empty(end - first, np.uint32)
    values, taken = np.empty(end - first), 0
    for n in range(end - first):
        row = kept[first + n]
        starts[n], ends[n] = fields[ID_START, row], fields[ID_END, row]
        times[n], kinds[n] = fields[MICROS, row], kind_of[(row >= takes) + (row >= listed)]
        taken += row < takes
        values[n] = ratings[row] if row >= listed else 0.0
    return starts, ends, times, kinds, values, listed - first, taken


@inner
def _merge_lists(
    wire: Bytes, fields: Ints, takes: int, listed: int, cap: int, void_until: int, kept: Ints
) -> int:
    """Fill `kept` back from `listed`, and return where it starts. A row in both lists is a take."""
    take, untaken, first = takes - 1, listed - 1, listed
    while True:
        has_untaken = untaken >= takes and listed - first < cap
        if take < 0 and not has_untaken:
            return first
        lead = -1 if take < 0 else _lead(wire, fields, take, untaken) if has_untaken else 1
        row = take if lead >= 0 else untaken
        if fields[MICROS, row] <= void_until:
            return first
        take, untaken, first = take - (lead >= 0), untaken - (lead <= 0), first - 1
        kept[first] = row


@inner
def _lead(wire: Bytes, fields: Ints, a: int, b: int) -> int:
    """Positive if row a follows row b in the store's `row_order`, and 0 if they are the same."""
    if fields[MICROS, a] != fields[MICROS, b]:
        return 1 if fields[MICROS, a] > fields[MICROS, b] else -1
    of_a = wire[fields[ID_START, a] : fields[ID_END, a]]
    of_b = wire[fields[ID_START, b] : fields[ID_END, b]]
    for n in range(min(len(of_a), len(of_b))):
        if of_a[n] != of_b[n]:
            return 1 if of_a[n] > of_b[n] else -1
    return len(of_a) - len(of_b)
