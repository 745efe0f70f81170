"""The equations of `blend`, one function each. `blend.py` applies them to a request."""

import math

import numpy as np

from recallmodels.jit import inner, vectorised
from recallmodels.rating.arrays import Floats
from recallmodels.rating.store.layout import UNTIMED

ACCLAIM_RIDGE, POPULARITY_RIDGE = 11.0, 38.0
OFFSET_SHRINKAGE = 5.0
TASTE_SHARE = 0.5
AGREEMENT_OFFSET = 75.0
AUDIENCE_HISTORY = 20.0
OVERSHOOT = 3.0
MOOD_SECONDS, MOOD_FLOOR = 20.0, 0.2
# Each is added to the weights of an average, which draws it to zero while evidence is thin.
USERS_DAMPING, AGREEMENT_DAMPING, AUDIENCE_DAMPING, MOOD_DAMPING = 1.5, 0.15, 0.02, 2.0


@inner
def shrunk_mean(total: float, count: float, prior: float, shrinkage: float) -> float:
    """(S + λ · prior) / (n + λ): the prior, giving way to the mean as ratings come."""
    return (total + shrinkage * prior) / (count + shrinkage)


@inner
def popularity(raters: float) -> float:
    return math.log(1.0 + raters)


@vectorised
def take_trend(trait: Floats, residuals: Floats, ridge: float) -> tuple[float, float]:
    """Fit the user's residuals to a trait of their items by ridge regression, and subtract the fit.

    Returns the slope and the trait's mean, at which the trend is zero.
    """
    centre = covariance = spread = 0.0
    for n in range(len(trait)):
        centre += trait[n] / len(trait)
    for n in range(len(trait)):
        covariance += (trait[n] - centre) * residuals[n]
        spread += (trait[n] - centre) ** 2
    slope = covariance / (spread + ridge)
    for n in range(len(trait)):
        residuals[n] -= slope * (trait[n] - centre)
    return slope, centre


@inner
def agreement(product: float, count: float, other_count: float) -> float:
    """How alike two items are rated: the squared, shrunk correlation, with gaps taken as zeros.

    `product` is Σ z·z′ over the users who rated both, and the counts are each item's raters.
    """
    return max(product, 0.0) ** 2 / ((count + AGREEMENT_OFFSET) * (other_count + AGREEMENT_OFFSET))


@inner
def overshoot(agreements: float) -> float:
    """1 + 3c², where c is the evidence's share of `agreements`, a sum that includes the damping.

    Weakly agreeing items understate a taste, so their average has a weight above 1. In dense or
    polarised data they don't, and it is divided by this.
    """
    return 1.0 + OVERSHOOT * (1.0 - AGREEMENT_DAMPING / agreements) ** 2


@inner
def overlap(shared: float, product: float, count: float, other_count: float) -> float:
    """The squared cosine of two sets of ratings; a shared entry counts more if both agree on it."""
    return max(shared + TASTE_SHARE * product, 0.0) ** 2 / ((count + 1.0) * (other_count + 1.0))


@inner
def whole_from_sample(shared: float, sampled_share: float, most: float) -> float:
    """Scale up the raters that two items share among a sample. A single one may be chance."""
    return min(1.0 + (shared - 1.0) / sampled_share, most)


@inner
def mood(recent_residual: float) -> float:
    """A small run of high or low ratings is mostly chance, and a large one mostly real."""
    return recent_residual * (MOOD_FLOOR + abs(recent_residual))


@inner
def closeness(time: int, other_time: int) -> float:
    """1 / (1 + |seconds apart| / 20), or 0 for an untimed rating."""
    seconds = abs(np.float64(time) - np.float64(other_time)) * 1e-6
    return float((other_time != UNTIMED) * MOOD_SECONDS / (MOOD_SECONDS + seconds))
