"""Ways to hold ratings back from the model, and ask `predict` for them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby

import numpy as np

from recallmodels.arrays import Flags, Floats, Ints
from recallmodels.evaluation.progress import Advance
from recallmodels.evaluation.rating.log import RatingLog
from recallmodels.frames import Column
from recallmodels.rating import Caps, Predictions, Ratings, Weights, predict
from recallmodels.rating.prediction import joined
from recallmodels.times import as_datetimes

FOLDS = 5
_ROWS_AT_ONCE = 2_000


@dataclass
class Answers:
    """One method's predictions, by row of the log; NaN where it was not asked."""

    rating: Floats
    rounded: Floats
    fallback: Flags
    capped: Flags


@dataclass
class Backtest:
    """Asks for the held-out rows of a log, and keeps the answers."""

    log: RatingLog
    methods: Sequence[str] = ("blend",)
    weights: Weights = field(default_factory=Weights)
    caps: Caps = field(default_factory=Caps)
    keep_parts: bool = False
    advance: Advance = lambda rows: None

    def __post_init__(self) -> None:
        size = len(self.log)
        self.answers = {
            method: Answers(*np.full((2, size), np.nan), *np.zeros((2, size), np.bool_))
            for method in self.methods
        }
        self.known = np.zeros(size, np.int64)  # How many ratings the model held, if asked.
        self.history = np.zeros(size, np.int64)  # How many of them were the user's.
        self.round = np.zeros(size, np.int64)  # Rows of one round are ranked against each other.
        self.parts: list[Floats] = []  # Of `blend`, in the order asked.

    def hold_out(self, train: Ints, test: Ints) -> None:
        """Learn the rows `train`, then predict the rows `test`, each at its own time."""
        ratings = Ratings(self.log.scale)
        self.log.load_into(ratings, train)
        self.round[test] = self.round.max() + 1
        self._ask(ratings, test[np.argsort(self.log.users[test], kind="stable")])

    def stream(self, rows: Ints, cases: Ints) -> None:
        """Learn `rows` in order, first predicting those at the positions `cases`."""
        ratings, learnt = Ratings(self.log.scale), 0
        for case in cases.tolist():
            self.log.load_into(ratings, rows[learnt:case])
            self._ask(ratings, rows[case : case + 1])
            learnt = case

    def asked(self) -> Ints:
        return np.flatnonzero(self.known)

    def _ask(self, ratings: Ratings, rows: Ints) -> None:
        """One request for each run of rows with the same user."""
        if not len(ratings):  # The service would answer that it has no data.
            self.advance(len(rows))
            return
        self.known[rows] = len(ratings)
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            some = rows[start : start + _ROWS_AT_ONCE]
            requests = list(self._requests(some))
            counts = [ratings.count_of(user) for user, _, _ in requests]
            self.history[some] = np.repeat(counts, [len(items) for _, items, _ in requests])
            for method in self.methods:
                ask = partial(predict, ratings, method=method, weights=self.weights, caps=self.caps)
                self._keep(method, some, [ask(u, items, time=t) for u, items, t in requests])
            self.advance(len(some))

    def _requests(self, rows: Ints) -> Iterator[tuple[int, list[str], Column]]:
        log, start = self.log, 0
        items = [log.item_ids[n] for n in log.items[rows].tolist()]
        times = as_datetimes(log.times[rows])
        for user, run in groupby(log.users[rows].tolist()):
            end = start + len(list(run))
            yield user, items[start:end], times[start:end] if log.timed else None
            start = end

    def _keep(self, method: str, rows: Ints, found: list[Predictions]) -> None:
        answers, whole = self.answers[method], joined(found)
        answers.rating[rows], answers.rounded[rows] = whole.rating, whole.rounded
        own_basis = "item" if method == "community" else "neighbours"
        answers.fallback[rows] = [basis != own_basis for basis in whole.basis]
        answers.capped[rows] = whole.capped
        if self.keep_parts and method == "blend":
            self.parts.append(whole.parts)


def folds(log: RatingLog, seed: int | None) -> Iterator[tuple[Ints, Ints]]:
    """Five (train, test) splits of the current ratings: shuffled, or with no seed in file order."""
    rows = log.current_rows()
    if len(rows) < FOLDS:
        raise ValueError(f"{FOLDS} folds need at least {FOLDS} ratings, and there are {len(rows)}")
    if seed is not None:
        rows = np.random.default_rng(seed).permutation(rows)
    blocks = np.array_split(rows, FOLDS)
    for n, test in enumerate(blocks):
        yield np.concatenate(blocks[:n] + blocks[n + 1 :]), test


def stream_cases(log: RatingLog, rows: Ints, limit: int | None) -> Ints:
    """The positions in `rows` that hold a rating, but for the first, thinned evenly to `limit`."""
    cases = np.flatnonzero(~np.isnan(log.values[rows]))[1:]
    if len(cases) < FOLDS - 1:
        raise ValueError(f"a stream needs at least {FOLDS} ratings")
    return thinned(cases, limit)


def thinned(rows: Ints, limit: int | None) -> Ints:
    if limit is None or len(rows) <= limit:
        return rows
    return rows[np.arange(limit) * len(rows) // limit]
