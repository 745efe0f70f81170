"""The quality of a set of predictions, with intervals that resample users."""

import math
from dataclasses import dataclass

import numpy as np

from recallmodels.evaluation.intervals import user_bootstrap
from recallmodels.evaluation.rating.protocols import Trial
from recallmodels.rating.arrays import Floats, Ints

NDCG_DEPTH = 10


@dataclass(frozen=True)
class Measure:
    """A value and its 95% confidence interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class CurvePoint:
    size: float  # The mean history length, or number of ratings known, over these cases.
    cases: int
    rmse: Measure


@dataclass(frozen=True)
class Quality:
    rmse: Measure
    rounded_rmse: Measure
    mae: Measure
    ndcg: Measure | None  # None if no user has two held-out ratings to put in order.
    fallbacks: Measure  # The share of answers that the method's own evidence did not reach.
    capped: float  # The share for which older ratings were left unread.


def quality(trial: Trial, method: str, rows: Ints) -> Quality:
    log, answers = trial.log, trial.answers[method]
    users, truth, predicted = log.users[rows], log.values[rows], answers.rating[rows]
    _, groups = np.unique(users, return_inverse=True)
    groups = groups * (trial.round.max() + 1) + trial.round[rows]
    scores, first_rows = ndcg(groups, predicted, truth - log.scale.low)
    return Quality(
        rmse=root_mean_square(predicted - truth, users),
        rounded_rmse=root_mean_square(answers.rounded[rows] - truth, users),
        mae=mean(np.abs(predicted - truth), users),
        ndcg=mean(scores, users[first_rows]) if len(scores) else None,
        fallbacks=mean(answers.fallback[rows].astype(np.float64), users),
        capped=float(answers.capped[rows].mean()),
    )


def curve(trial: Trial, method: str, rows: Ints, sizes: Ints) -> list[CurvePoint]:
    """RMSE by `sizes`, in bands that double: 0, 1, 2–3, 4–7…"""
    errors = trial.answers[method].rating[rows] - trial.log.values[rows]
    users, bands = trial.log.users[rows], np.frexp(sizes)[1]
    members = (np.flatnonzero(bands == band) for band in np.unique(bands))
    return [
        CurvePoint(
            float(sizes[some].mean()), len(some), root_mean_square(errors[some], users[some])
        )
        for some in members
    ]


def mean(values: Floats, users: Ints) -> Measure:
    return Measure(float(values.mean()), *user_bootstrap(values, users))


def root_mean_square(errors: Floats, users: Ints) -> Measure:
    squares = mean(errors**2, users)
    return Measure(math.sqrt(squares.value), math.sqrt(squares.low), math.sqrt(squares.high))


def ndcg(groups: Ints, predicted: Floats, gains: Floats) -> tuple[Floats, Ints]:
    """NDCG@10 of each group with two or more rows and some gain, and one row of each.

    Equal predictions share their gains, so that no order among them is favoured.

    >>> ndcg(np.array([7, 7]), np.array([1.0, 2.0]), np.array([1.0, 0.0]))[0].round(3)
    array([0.631])
    """
    _, first_rows, group, sizes = np.unique(
        groups, return_index=True, return_inverse=True, return_counts=True
    )
    predicted = predicted.round(9)
    order, best = np.lexsort((-predicted, group)), np.lexsort((-gains, group))
    group = group[order]
    rank = np.arange(len(group)) - (np.cumsum(sizes) - sizes)[group]
    discount = (rank < NDCG_DEPTH) / np.log2(rank + 2)
    tie = np.cumsum((rank == 0) | (predicted[order] != np.roll(predicted[order], 1))) - 1
    shared_gains = (np.bincount(tie, gains[order]) / np.bincount(tie))[tie]
    reached, ideal = (np.bincount(group, discount * gain) for gain in (shared_gains, gains[best]))
    counted = (sizes > 1) & (ideal > 0)
    return reached[counted] / ideal[counted], first_rows[counted]
