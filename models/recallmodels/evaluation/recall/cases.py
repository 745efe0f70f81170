"""The protocols: which takes of a log are foreseen, and what a service would have been asked."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from recallmodels.arrays import Flags, Ints
from recallmodels.evaluation.recall.log import Log
from recallmodels.recall import Catalogue, Crowd, History
from recallmodels.recall.query import Query, Request
from recallmodels.recall.visits import VISIT_GAP

FEWEST_EARLIER_ITEMS = 20
USUAL_REVISITS, USUAL_NEXT_ITEMS = 6000, 3000
LAST_PART = 0.8  # Next items are judged from here on.


class Case(NamedTuple):
    """A request, the state that it met, and the item that the user took next."""

    crowd: Crowd
    history: History
    request: Request
    target: str

    def query(self, for_blend: bool = True) -> Query:
        return Query(self.crowd.catalogue, self.crowd, self.history, self.request, for_blend)


class Takes:
    """A log's takes, by user id and then by time. In a log with no flag set, every row is one.

    A protocol is an array of positions among them. Ratings count, whatever their value.
    """

    def __init__(self, log: Log) -> None:
        self.log = log
        rows = np.flatnonzero(log.taken | log.is_rating) if log.taken.any() else np.arange(len(log))
        self.rows: Ints = rows[np.argsort(log.users[rows], kind="stable")]
        self.users, self.times = log.users[self.rows], log.times[self.rows]
        self._items = log.items[self.rows]
        new_user, place = np.diff(self.users, prepend=-1) != 0, np.arange(len(rows))
        user_start = _run_starts(new_user)
        self.visit_start = _run_starts(new_user | (np.diff(self.times, prepend=0) > VISIT_GAP))
        previous = _previous_equal(self.users * len(log.item_ids) + self._items)
        distinct_before: Ints = np.cumsum(previous < 0) - (previous < 0)
        self.earlier_items: Ints = distinct_before[self.visit_start] - distinct_before[user_start]

        in_time_order = np.argsort(self.rows)
        # An item that is new to the current visit, for a user who has earlier takes.
        is_any = (previous < self.visit_start) & ~new_user
        self.next_items: Ints = in_time_order[(is_any & (previous < 0))[in_time_order]]
        self.revisits = np.flatnonzero(
            is_any
            & (previous >= 0)
            & (self.visit_start < place)
            & (self.earlier_items >= FEWEST_EARLIER_ITEMS)
            & ~log.is_rating[self.rows]
        )

    @property
    def revisits_among(self) -> str:
        return "taken" if self.log.options.history == "taken" else "shown"

    def after_share(self, takes: Ints, share: float) -> Flags:
        """Which of `takes` come after the first `share` of all takes."""
        first = int(share * len(self.rows))
        return np.asarray(self.rows[takes] >= np.partition(self.rows, first)[first])

    def cases(
        self, catalogue: Catalogue, takes: Ints, among: list[str]
    ) -> Iterator[tuple[int, Case]]:
        """Each case with its position in `takes`, in time order. It is good until the next one.

        The trigger is the visit's previous take, and the request is made at that take's time: a
        service couldn't know when the next will come. It has the log up to there.
        """
        log, has_trigger = self.log, self.visit_start[takes] < takes
        ends = np.where(has_trigger, self.rows[takes - 1] + 1, self.rows[takes])
        with log.replay(catalogue) as replay:
            for n in np.argsort(ends, kind="stable").tolist():
                take, end = takes.item(n), ends.item(n)
                *visit, target = log.item_ids[
                    self._items[self.visit_start[take] : take + 1]
                ].tolist()
                request = Request(
                    time=self.times.item(take - bool(visit)),
                    user=log.user_keys.item(self.users[take]),
                    item_id=visit[-1] if visit else None,
                    among=among[n],
                    relate=self.revisits_among,
                    exclude=visit,
                )
                replay.advance(end)
                yield n, Case(replay.crowd, log.history(self.users[take], end), request, target)

    def count_without_content(self, catalogue: Catalogue, takes: Ints) -> int:
        """The cases whose target, or trigger if there is one, has no content."""
        lacks = np.array([name not in catalogue for name in self.log.item_ids], np.bool_)
        has_trigger = self.visit_start[takes] < takes
        return int(np.sum(lacks[self._items[takes]] | has_trigger & lacks[self._items[takes - 1]]))


def every_nth(takes: Ints, every: int | None, most: int = USUAL_REVISITS) -> Ints:
    """Every nth of `takes`; by default, as many as fit in `most`."""
    if every is not None and every < 1:
        raise ValueError(f"every is {every}; it must be 1 or more.")
    return takes[:: every or max(1, -(-len(takes) // most))]


def _run_starts(begins: Flags) -> Ints:
    return np.maximum.accumulate(np.where(begins, np.arange(len(begins)), 0))


def _previous_equal(keys: Ints) -> Ints:
    """For each key, where it last appeared, or -1."""
    order = np.argsort(keys, kind="stable")
    repeats = keys[order[1:]] == keys[order[:-1]]
    previous = np.full(len(keys), -1)
    previous[order[1:][repeats]] = order[:-1][repeats]
    return previous
