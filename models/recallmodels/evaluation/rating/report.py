"""Evaluating methods on a log."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from recallmodels.arrays import Ints
from recallmodels.evaluation.measures import CurvePoint, rows_of
from recallmodels.evaluation.progress import Progress, counter
from recallmodels.evaluation.rating.log import RatingLog, as_log
from recallmodels.evaluation.rating.metrics import RatingQuality, quality, rmse_curve
from recallmodels.evaluation.rating.protocols import (
    FOLDS,
    Backtest,
    folds,
    stream_cases,
    thinned,
)
from recallmodels.frames import Frame, as_list
from recallmodels.rating import Weights
from recallmodels.rating.prediction import DEFAULT_WEIGHTS

PROTOCOLS = ("folds", "stream")
_DATA_SHARES = (1 / 16, 1 / 8, 1 / 4, 1 / 2, 1)
type Curves = dict[str, list[CurvePoint]]


@dataclass(frozen=True)
class RatingReport:
    protocol: str
    cases: int
    users: int
    methods: dict[str, RatingQuality]
    # Empty unless asked for: by how many ratings the user had given, and how many were known.
    by_history: Curves = field(repr=False)
    by_data: Curves = field(repr=False)

    def rows(self) -> list[dict[str, Any]]:
        """A row for each method, for `DataFrame(report.rows())`."""
        return rows_of(self.methods)


def evaluate_ratings(
    log: RatingLog | Frame,
    *,
    protocol: str = "folds",
    methods: Sequence[str] = ("blend",),
    weights: Weights = DEFAULT_WEIGHTS,
    shuffle: bool = True,
    seed: int = 0,
    max_cases: int | None = None,
    curves: bool = False,
    progress: Progress | None = None,
    **columns: Any,
) -> RatingReport:
    """Predict held-out ratings with the code that answers live requests.

    `log` may be a frame; `columns` are then the arguments of `Ratings.from_frame`, `scale` too.

    `folds` holds out each fifth of the current ratings in turn; `stream` walks the log in time,
    predicting each rating and then learning it. `max_cases` scores an even sample, but all ratings
    are still learnt. Raises ValueError for a log that is too short, or an unknown name.
    """
    log, methods = as_log(log, columns), as_list(methods)
    backtest = Backtest(log, methods, weights)
    if protocol == "folds":
        limit = max_cases and max(max_cases // FOLDS, 1)
        splits = folds(log, seed if shuffle else None)
        by_data = _run_folds(
            backtest, [(a, thinned(b, limit)) for a, b in splits], curves, progress
        )
    elif protocol == "stream":
        order = log.rows_in_time()
        cases = stream_cases(log, order, max_cases)
        backtest.advance = counter(progress, len(cases))
        backtest.stream(order, cases)
        by_data = _curves(backtest, backtest.known) if curves else {}
    else:
        raise ValueError(f"unknown protocol {protocol!r}; choose from {', '.join(PROTOCOLS)}")
    rows = backtest.asked()
    return RatingReport(
        protocol,
        cases=len(rows),
        users=len(np.unique(log.users[rows])),
        methods={method: quality(backtest, method, rows) for method in methods},
        by_history=_curves(backtest, backtest.history) if curves else {},
        by_data=by_data,
    )


def _run_folds(
    backtest: Backtest, splits: list[tuple[Ints, Ints]], curves: bool, progress: Progress | None
) -> Curves:
    """Run the folds. For the curve by amount of data, repeat the first with less to learn."""
    shares = _DATA_SHARES if curves else ()
    train, test = splits[0]
    total = sum(len(rows) for _, rows in splits) + len(shares) * len(test)
    backtest.advance = counter(progress, total)
    for split in splits:
        backtest.hold_out(*split)
    by_data: Curves = {}
    shuffled = np.random.default_rng(0).permutation(train)
    for share in shares:
        smaller = replace(backtest)
        smaller.hold_out(shuffled[: math.ceil(share * len(train))], test)
        for method, points in _curves(smaller, smaller.known).items():
            by_data.setdefault(method, []).extend(points)
    return by_data


def _curves(backtest: Backtest, sizes: Ints) -> Curves:
    rows = backtest.asked()
    return {method: rmse_curve(backtest, method, rows, sizes[rows]) for method in backtest.methods}
