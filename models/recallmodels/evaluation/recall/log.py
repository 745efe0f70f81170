"""A log of recommendations and ratings, and the state that a service had at each point of it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from recallmodels.arrays import NONE, Flags, Floats, Ints
from recallmodels.frames import Frame, IfPresent, as_floats, column
from recallmodels.ids import keys_of, numbered
from recallmodels.recall import CROWD_SIZE, Catalogue, Crowd, History
from recallmodels.recall.history import as_flags
from recallmodels.scale import Scale
from recallmodels.times import Micros, as_datetimes, as_times

HISTORY_CAP = 10_000


@dataclass(frozen=True)
class LogOptions:
    """The names of a log's columns, and the settings of the service that is being imitated.

    A row with a `rating` is a rating, and any other is a recommendation.
    """

    user: str = "user_id"
    item: str = "item_id"
    time: str = "time"
    taken: str | None = IfPresent("taken")
    rating: str | None = IfPresent("rating")
    scale: Scale | None = None
    history: str = "all"  # Or "taken".
    history_cap: int = HISTORY_CAP
    crowd_size: int = CROWD_SIZE


class Log:
    """Rows in time order; those that share a time keep the order that they came in."""

    def __init__(self, frame: Frame, options: LogOptions) -> None:
        self.options, self.scale = options, options.scale or Scale()
        users, user_ids = numbered(column(frame, options.user, "user"))
        items, item_ids = numbered(column(frame, options.item, "item"))
        times = as_times(column(frame, options.time, "time"))
        flags, values = (
            column(frame, options.taken, "taken"),
            column(frame, options.rating, "rating"),
        )
        taken = np.zeros(len(times), np.bool_) if flags is None else as_flags(flags)
        ratings = np.full(len(times), np.nan) if values is None else as_floats(values, "Ratings")
        if not len(users) == len(items) == len(times) == len(taken) == len(ratings):
            raise ValueError("A log needs a user, an item and a time for each event.")
        order = np.argsort(times, kind="stable")
        self.users: Ints = users[order]
        self.items: Ints = items[order]
        self.times: Ints = times[order]
        self.ratings: Floats = ratings[order]
        self.is_rating: Flags = ~np.isnan(self.ratings)
        self.taken: Flags = taken[order] & ~self.is_rating
        self.user_keys, self.item_ids = keys_of(user_ids), np.array(item_ids, object)
        self._by_user = np.argsort(self.users, kind="stable")
        self._user_starts = np.r_[0, np.cumsum(np.bincount(self.users))]

    def __len__(self) -> int:
        return len(self.times)

    def history(self, user: int, end: int) -> History:
        """What the store held for a user once it had the rows before `end`."""
        rows = self._by_user[self._user_starts[user] : self._user_starts[user + 1]]
        rows = rows[: np.searchsorted(rows, end)]
        shown, cap = rows[~self.is_rating[rows]], self.options.history_cap
        if len(shown) > cap:
            shown = np.union1d(shown[-cap:], shown[self.taken[shown]][-cap:])
        history = History(*self._events(shown), self.taken[shown])
        if len(rated := rows[self.is_rating[rows]][::-1]):
            rated = rated[np.sort(np.unique(self.items[rated], return_index=True)[1])][::-1]
            history.rate(*self._events(rated), self.ratings[rated], self.scale)
        return history

    @contextmanager
    def replay(self, catalogue: Catalogue) -> Iterator[Replay]:
        replay = Replay(self, Crowd(catalogue, self.scale, self.options.crowd_size))
        try:
            yield replay
        finally:  # Or the catalogue would go on numbering items for it.
            replay.crowd.forget_before(Micros(self.times[-1]))

    def pushed_out(self) -> Ints:
        """For each row, the one that it pushes past the history cap, or NONE."""
        pushed, cap = np.full(len(self), NONE), self.options.history_cap
        for counts in (~self.is_rating & ~self.taken, self.taken):
            rows = self._by_user[counts[self._by_user]]
            is_same_user = self.users[rows[cap:]] == self.users[rows[:-cap]]
            pushed[rows[cap:][is_same_user]] = rows[:-cap][is_same_user]
        return pushed

    def _events(self, rows: Ints) -> tuple[list[str], object]:
        return self.item_ids[self.items[rows]].tolist(), as_datetimes(self.times[rows])

    def crowd_rows(self, rows: Ints) -> tuple[object, list[str], object]:
        """The users, items and times of `rows`, as a `Crowd` takes them."""
        return self.user_keys[self.users[rows]].view(np.uint64), *self._events(rows)


class Replay:
    """A crowd that is fed the log a stretch at a time."""

    def __init__(self, log: Log, crowd: Crowd) -> None:
        self._log, self.crowd, self._end, self._pushed = log, crowd, 0, log.pushed_out()

    def advance(self, end: int) -> None:
        """Give the crowd the rows before `end` that it lacks."""
        log, rows = self._log, np.arange(self._end, end)
        if len(shown := rows[~log.is_rating[rows]]):
            self.crowd.add(*log.crowd_rows(shown), log.taken[shown])
        if len(rated := rows[log.is_rating[rows]]):
            self.crowd.rate(*log.crowd_rows(rated), log.ratings[rated])
        if len(trimmed := self._pushed[rows][self._pushed[rows] != NONE]):
            self.crowd.remove(*log.crowd_rows(trimmed), log.taken[trimmed])
        self._end = max(self._end, end)
