"""Evaluating methods on a log."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from recallmodels.evaluation.rating.log import RatingLog
from recallmodels.evaluation.rating.metrics import CurvePoint, Quality, curve, quality
from recallmodels.evaluation.rating.protocols import (
    FOLDS,
    Progress,
    Trial,
    counter,
    folds,
    stream_cases,
    thinned,
)
from recallmodels.rating import Weights
from recallmodels.rating.arrays import Ints
from recallmodels.rating.prediction import DEFAULT_WEIGHTS

PROTOCOLS = ("folds", "stream")
_DATA_SHARES = (1 / 16, 1 / 8, 1 / 4, 1 / 2, 1)
Curves = dict[str, list[CurvePoint]]


@dataclass(frozen=True)
class RatingReport:
    protocol: str
    cases: int
    users: int
    methods: dict[str, Quality]
    by_history: Curves  # By how many ratings the user had given. Empty unless asked for.
    by_data: Curves  # By how many ratings the store held. Likewise.


def evaluate_ratings(
    log: RatingLog,
    *,
    protocol: str = "folds",
    methods: Sequence[str] = ("blend",),
    weights: Weights = DEFAULT_WEIGHTS,
    shuffle: bool = True,
    seed: int = 0,
    max_cases: int | None = None,
    curves: bool = False,
    progress: Progress | None = None,
) -> RatingReport:
    """Predict held-out ratings with the code that answers live requests.

    `folds` holds out each fifth of the current ratings in turn; `stream` walks the log in time,
    predicting each rating and then learning it. `max_cases` scores an even sample, but all ratings
    are still learnt. Raises ValueError for a log that is too short, or an unknown name.
    """
    trial = Trial(log, methods, weights)
    if protocol == "folds":
        limit = max_cases and max(max_cases // FOLDS, 1)
        splits = folds(log, seed if shuffle else None)
        by_data = _run_folds(trial, [(a, thinned(b, limit)) for a, b in splits], curves, progress)
    elif protocol == "stream":
        order = log.rows_in_time()
        cases = stream_cases(log, order, max_cases)
        trial.advance = counter(progress, len(cases))
        trial.stream(order, cases)
        by_data = _curves(trial, trial.known) if curves else {}
    else:
        raise ValueError(f"unknown protocol {protocol!r}; choose from {', '.join(PROTOCOLS)}")
    rows = trial.asked()
    return RatingReport(
        protocol,
        cases=len(rows),
        users=len(np.unique(log.users[rows])),
        methods={method: quality(trial, method, rows) for method in methods},
        by_history=_curves(trial, trial.history) if curves else {},
        by_data=by_data,
    )


def _run_folds(
    trial: Trial, splits: list[tuple[Ints, Ints]], curves: bool, progress: Progress | None
) -> Curves:
    """Run the folds. For the curve by amount of data, repeat the first with less to learn."""
    shares = _DATA_SHARES if curves else ()
    train, test = splits[0]
    total = sum(len(rows) for _, rows in splits) + len(shares) * len(test)
    trial.advance = counter(progress, total)
    for split in splits:
        trial.hold_out(*split)
    by_data: Curves = {}
    shuffled = np.random.default_rng(0).permutation(train)
    for share in shares:
        smaller = replace(trial)
        smaller.hold_out(shuffled[: math.ceil(share * len(train))], test)
        for method, points in _curves(smaller, smaller.known).items():
            by_data.setdefault(method, []).extend(points)
    return by_data


def _curves(trial: Trial, sizes: Ints) -> Curves:
    rows = trial.asked()
    return {method: curve(trial, method, rows, sizes[rows]) for method in trial.methods}
