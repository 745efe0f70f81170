"""Uncertainty of a mean when each user contributes many, correlated, observations."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

# Beyond this many users, resampling random groups of them gives the same spread in less time.
MAX_CLUSTERS = 10_000


class Interval(NamedTuple):
    """A 95% confidence interval."""

    low: float
    high: float


def user_bootstrap(
    values: ArrayLike, users: ArrayLike, *, seed: int = 0, resamples: int = 1000
) -> Interval:
    """The percentile interval of the mean of `values`, resampling whole users.

    >>> user_bootstrap([1.0, 1.0, 3.0], ["a", "a", "b"])
    Interval(low=1.0, high=3.0)
    """
    return _percentiles(_resampled_means(values, users, seed, resamples))


def paired_test(
    a: ArrayLike, b: ArrayLike, users: ArrayLike, *, seed: int = 0, resamples: int = 1000
) -> tuple[float, Interval, float]:
    """The mean of a − b, its interval, and the two-sided p-value of there being no difference."""
    differences = np.asarray(a, dtype=np.float64) - np.asarray(b, dtype=np.float64)
    means = _resampled_means(differences, users, seed, resamples)
    rarer_side = min(int(np.sum(means <= 0)), int(np.sum(means >= 0)))
    p_value = min(1.0, 2 * (rarer_side + 1) / (resamples + 1))
    if len(np.unique(users)) < 2:  # One user shows nothing about how users vary.
        p_value = 1.0
    return float(differences.mean()), _percentiles(means), p_value


def _resampled_means(
    values: ArrayLike, users: ArrayLike, seed: int, resamples: int
) -> NDArray[np.float64]:
    distinct, cluster = np.unique(users, return_inverse=True)
    if not len(distinct):
        raise ValueError("an interval needs at least one observation")
    random = np.random.default_rng(seed)
    if len(distinct) > MAX_CLUSTERS:
        cluster = (random.permutation(len(distinct)) % MAX_CLUSTERS)[cluster]
    sums = np.bincount(cluster, weights=np.asarray(values, dtype=np.float64))
    counts = np.bincount(cluster)
    draws = (random.integers(len(sums), size=len(sums)) for _ in range(resamples))
    return np.array([sums[draw].sum() / counts[draw].sum() for draw in draws])


def _percentiles(means: NDArray[np.float64]) -> Interval:
    low, high = np.percentile(means, [2.5, 97.5])
    return Interval(float(low), float(high))
