"""The crowd as one request sees it."""

import numpy as np

from recallmodels.arrays import Flags, Floats, Indices
from recallmodels.jit import kernel, routine
from recallmodels.recall.crowd.boards import BOARDS, Pace, hottest
from recallmodels.recall.crowd.crowd import Crowd
from recallmodels.recall.crowd.index import SECOND, listed_since
from recallmodels.recall.crowd.pairs import CHANNELS, Pairs, read_pairs
from recallmodels.recall.crowd.tier import Tier
from recallmodels.recall.crowd.trends import DAY, raise_to_trending, raise_to_trends
from recallmodels.recall.lists import Lists

# A catalogue whose leading items were typically taken this long ago has a turnover of ½.
TURNOVER_AGE = 10 * DAY
SHORTEST_FADE = 900
# After the channels of the pairs, `signals` has these rows.
TREND, TAKERS = len(CHANNELS), len(CHANNELS) + 1

NO_PAIRS = Pairs(np.empty(0, np.uint32), np.empty((0, len(CHANNELS))))
_NO_PACE = Pace(NO_PAIRS.items, 0, 0, 0)


class Reading:
    """Good until the crowd changes. `asker` is a user's key, and `time` is in microseconds.

    Once two accounts have a take, and some item has two takers, the log is known to say what is
    taken, so stand-ins are ignored showings. From then on they count only where the takes have no
    pair at all to offer. Before that, an item has the better of its two kinds of evidence.
    """

    __slots__ = ("_asker", "_crowd", "_fade", "_leaders", "_now", "_tiers", "turnover")

    def __init__(self, crowd: Crowd | None, asker: int | None, time: int) -> None:
        self._crowd, self._asker, pace = crowd, asker, _NO_PACE
        self._tiers: dict[Tier, int] = {}  # With the asker's slot in each.
        if crowd is not None:
            for tier in crowd.tiers():
                if pace.most_takers > 1 and crowd.takes.has_two_takers:
                    break
                self._tiers[tier], own = tier.slot(asker), tier.pace()
                pace = own if own.most_takers > pace.most_takers else pace
        # The clock stops at the newest takes, so that a log that ended long ago still has trends.
        self._now, self._leaders = min(time // SECOND, pace.newest), pace.leaders
        age = max(self._now - pace.middle, 0)
        self._fade = age / 2 + SHORTEST_FADE
        # From 0 where items stay in demand for years, to 1 where they last for hours.
        self.turnover = TURNOVER_AGE / (TURNOVER_AGE + age) if pace.most_takers else 0.0

    def pairs(
        self, trigger: int, anchors: Indices, weights: Floats, ranked: Indices = NO_PAIRS.items
    ) -> Pairs:
        """The evidence for each item that has any, or that of the `ranked`. One may come twice."""
        crowd = self._crowd
        if crowd is None or not (trigger or len(anchors)):
            return NO_PAIRS
        asked = trigger, anchors, weights, ranked, crowd.tallies
        found = [
            Pairs(*read_pairs(tier.index, tier.horizon.second, asker, *asked))
            for tier, asker in self._tiers.items()
        ]
        if len(found) == 2:
            return Pairs(*map(np.concatenate, zip(*found, strict=True)))
        tier = crowd.stand_ins
        if tier not in self._tiers and tier.rows and not _has_others(found[0], trigger, anchors):
            asker = tier.slot(self._asker)
            return Pairs(*read_pairs(tier.index, tier.horizon.second, asker, *asked))
        return found[0] if found else NO_PAIRS

    def signals(self, items: Indices, pairs: Pairs, scratch: Indices) -> Floats:
        """A column for each item, and a last one with the highest trend and number of takers."""
        found = _evidence_of(items, *pairs, scratch)
        for tier, asker in self._tiers.items():
            lists = tier.index.takers, tier.horizon.second, asker
            raise_to_trends(*lists, items, self._leaders, self._now, self._fade, found[TREND:])
        return found

    def trending(self, items: Indices) -> Floats:
        found = np.zeros(len(items))
        for tier in self._tiers:
            raise_to_trending(tier.index.takers, tier.horizon.second, items, self._now, found)
        return found

    def knows(self, items: Indices) -> Flags:
        """Whether anyone within the horizon took or rated each item, or stood in for that."""
        found = np.zeros(len(items), np.bool_)
        for tier in self._crowd.tiers() if self._crowd is not None else ():
            _mark_known(tier.index.takers, tier.horizon.second, items, found)
        return found

    def leaders(self, eligible: Flags, count: int) -> list[Indices]:
        """Some lists of up to `count` eligible items that many accounts have taken."""
        if self._crowd is None:
            return []
        hashes, count = self._crowd.catalogue.hashes, min(count, len(eligible))
        return [
            hottest(
                tier.boards, tier.index.takers, hashes, tier.horizon.second, board, eligible, count
            )
            for tier in self._tiers
            for board in BOARDS
        ]


def _has_others(pairs: Pairs, trigger: int, anchors: Indices) -> bool:
    """Whether there is evidence for an item that was not asked about."""
    return len(pairs.items) > len(anchors) + 1 or bool(
        set(pairs.items.tolist()).difference([trigger], anchors.tolist())
    )


@routine
def _mark_known(takers: Lists, horizon: int, items: Indices, is_known: Flags) -> None:
    for n in range(len(items)):
        for listing in range(2 * items[n], 2 * items[n] + 2):
            start, end = listed_since(takers, listing, horizon)
            is_known[n] |= start < end


@kernel
def _evidence_of(items: Indices, paired: Indices, evidence: Floats, column_of: Indices) -> Floats:
    found = np.zeros((TAKERS + 1, len(items) + 1))
    for n in range(len(items)):
        column_of[items[n]] = n + 1
    for n in range(len(paired)):
        column = column_of[paired[n]]
        if column:
            for channel in range(len(CHANNELS)):
                if abs(evidence[n, channel]) > abs(found[channel, column - 1]):
                    found[channel, column - 1] = evidence[n, channel]
    for item in items:
        column_of[item] = 0
    return found
