"""One user as a request sees them: their distinct items, and their newest takes."""

from typing import NamedTuple

import numpy as np

from recallmodels.arrays import Flags, Floats, Indices, Ints
from recallmodels.jit import kernel
from recallmodels.numbering import UNKNOWN
from recallmodels.recall.history import RATED, SHOWN
from recallmodels.recall.selection import largest
from recallmodels.recall.visits import NO_ITEM, own_visit
from recallmodels.times import UNTIMED

ANCHORS = 24
EARLIER_VISIT = 0.4  # An anchor from an earlier visit counts this much of one from the current.
# The least that their weights are divided by, so that one old take can't outweigh a trigger.
BESIDE_A_TRIGGER = 0.5


class Profile(NamedTuple):
    """Row 0 is the trigger, or no item; then come the user's items, and any other candidates.

    A trigger that the user has met appears twice, and its events point at row 0.
    """

    items: Indices
    kinds: Indices  # The bits of all of the item's events.
    latest: Ints  # When it was last recommended, or UNTIMED.
    opinions: Floats
    related: Flags  # Whether it is in R(u): it has an event that counts, and isn't disliked.
    # The events that count, in time order.
    rows: Ints
    times: Ints


class Anchors(NamedTuple):
    """The user's newest distinct takes but for the trigger, newest first."""

    rows: Ints
    items: Indices
    weights: Floats  # Negative for a dislike. Their sizes add up to at most 1.


@kernel
def distinct_items(
    items: Indices,
    times: Ints,
    kinds: Indices,
    opinions: Floats,
    trigger: int,
    counted: int,
    row_of: Indices,
) -> tuple[Indices, Indices, Ints, Floats, Flags, Ints, Ints]:
    """The fields of a `Profile`, from events in time order. Those with a bit of `counted` count."""
    size = len(items) + 1
    distinct, bits = np.empty(size, np.uint32), np.zeros(size, np.uint32)
    latest, opinion = np.empty(size, np.int64), np.zeros(size)
    rows, moments = np.empty(size, np.int64), np.empty(size, np.int64)
    distinct[0], latest[0], count, events = trigger, UNTIMED, 1, 0
    for k in range(len(items)):
        item, row = items[k], NO_ITEM
        if item != UNKNOWN:
            if not row_of[item]:
                distinct[count], latest[count], row_of[item] = item, UNTIMED, count
                count += 1
            row = row_of[item]
            bits[row] |= kinds[k]
            if kinds[k] & SHOWN:
                latest[row] = times[k]
            if kinds[k] & RATED:
                opinion[row] = opinions[k]
        if kinds[k] & counted:
            rows[events], moments[events] = 0 if item == trigger != UNKNOWN else row, times[k]
            events += 1
    related = np.empty(count, np.bool_)
    for row in range(count):
        row_of[distinct[row]] = 0
        related[row] = bits[row] & counted != 0 and (opinion[row] >= 0 or counted & RATED == 0)
    per_item = distinct[:count], bits[:count], latest[:count], opinion[:count], related
    return (*per_item, rows[:events], moments[:events])


@kernel
def with_items(
    user: Profile, others: Indices, is_listed: Indices
) -> tuple[Indices, Indices, Ints, Floats, Flags]:
    """The first fields of a `Profile` that also has a row for each of `others`."""
    known, size = len(user.items), len(user.items) + len(others)
    items, kinds = np.empty(size, np.uint32), np.zeros(size, np.uint32)
    latest, opinions, related = np.empty(size, np.int64), np.zeros(size), np.zeros(size, np.bool_)
    for row in range(known):
        items[row], kinds[row], latest[row] = user.items[row], user.kinds[row], user.latest[row]
        opinions[row], related[row] = user.opinions[row], user.related[row]
        is_listed[items[row]] = 1
    count = known
    for item in others:
        if not is_listed[item]:
            items[count], latest[count], is_listed[item] = item, UNTIMED, 1
            count += 1
    for row in range(count):
        is_listed[items[row]] = 0
    return items[:count], kinds[:count], latest[:count], opinions[:count], related[:count]


@kernel
def newest_takes(user: Profile, now: int, hashes: Indices) -> tuple[Ints, Indices, Floats]:
    """The fields of `Anchors`. The nth weighs (n + 1.5)^−1.5; takes of one time share their n."""
    rows, items = np.empty(ANCHORS, np.int64), np.empty(ANCHORS, np.uint32)
    weights, is_seen = np.empty(ANCHORS), np.zeros(len(user.items), np.bool_)
    tied, order = np.empty(len(user.items), np.int64), np.empty(len(user.items))
    visit_start = own_visit(user.times, now)[0]
    event, count, total = len(user.rows) - 1, 0, 0.0
    while event >= 0 and count < ANCHORS:
        time, ties = user.times[event], 0
        nearness = 1.0 if event >= visit_start else EARLIER_VISIT
        while event >= 0 and user.times[event] == time:
            row = user.rows[event]
            if row > 0 and not is_seen[row]:
                is_seen[row], tied[ties], order[ties] = True, row, hashes[user.items[row]]
                ties += 1
            event -= 1
        weight = nearness * (2 + count + ties / 2) ** -1.5
        for tie in largest(order[:ties], ANCHORS - count):
            row = tied[tie]
            opinion = user.opinions[row] if user.kinds[row] & RATED else 1.0
            size = weight * (1 + abs(opinion)) / 2
            rows[count], items[count] = row, user.items[row]
            weights[count] = size if opinion >= 0 else -size
            count, total = count + 1, total + size
    for anchor in range(count):
        weights[anchor] /= max(total, BESIDE_A_TRIGGER if user.items[0] else 0.0)
    return rows[:count], items[:count], weights[:count]
