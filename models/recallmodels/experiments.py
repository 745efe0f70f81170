"""A live test of recall methods: who gets which, and whether their take rates differ."""

import hashlib
import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

CONTROL = "similarity"
_TAIL = 0.025

type Outcomes = Sequence[tuple[int, int]]
"""Each user's (answers shown, answers taken)."""


@dataclass(frozen=True)
class Arm:
    """`low` and `high` bound the take rate with 95% confidence."""

    method: str
    users: int
    shown: int
    taken: int
    take_rate: float
    low: float
    high: float


@dataclass(frozen=True)
class ArmComparison:
    """An arm's take rate less the control's, its 95% interval, and a two-sided p-value."""

    method: str
    control: str
    difference: float
    low: float
    high: float
    p_value: float


@dataclass(frozen=True)
class ExperimentResult:
    arms: tuple[Arm, ...]
    differences: tuple[ArmComparison, ...]


def arm_of(experiment: str, user_id: str, arms: Mapping[str, float]) -> str:
    """The method for this user, chosen in proportion to the shares in `arms`.

    Each arm draws a waiting time from a hash, and the soonest wins (weighted rendezvous hashing).
    So adding an arm, or raising its share, moves users only into that arm.

    >>> arm_of("spring", "ann", {"blend": 1, "similarity": 1})
    'similarity'
    """

    def wait(method: str) -> float:
        digest = hashlib.sha256(json.dumps([experiment, user_id, method]).encode()).digest()
        uniform = (int.from_bytes(digest[:6]) + 0.5) / 2**48
        return -math.log(uniform) / arms[method]

    return min(sorted(arms), key=wait)


def compare_arms(outcomes: Mapping[str, Outcomes]) -> ExperimentResult:
    """Each arm's take rate, and its difference from the control's.

    The control is `similarity` if it is an arm, and otherwise the first by name.

    >>> result = compare_arms({"blend": [(4, 2), (2, 1)] * 50, "similarity": [(3, 1), (1, 0)] * 50})
    >>> [arm.take_rate for arm in result.arms], result.differences[0].p_value < 0.05
    ([0.5, 0.25], True)
    """
    rates = {method: _Rate(outcomes[method]) for method in sorted(outcomes)}
    control = CONTROL if CONTROL in rates else min(rates, default=CONTROL)
    arms = (
        Arm(method, rate.users, rate.shown, rate.taken, rate.value, *rate.interval(_TAIL))
        for method, rate in rates.items()
    )
    differences = (
        ArmComparison(
            method,
            control,
            rate.value - rates[control].value,
            *_difference_interval(rate, rates[control], _TAIL),
            _p_value(rate, rates[control]),
        )
        for method, rate in rates.items()
        if method != control
    )
    return ExperimentResult(tuple(arms), tuple(differences))


class _Rate:
    """Taken over shown, where users are independent but one user's answers are not.

    Leaving out one user at a time (the jackknife) gives the rate's variance, and so the number of
    independent answers that the arm is worth. Wilson's interval for that many stays within [0, 1]
    and keeps its width when nothing was taken.
    """

    def __init__(self, outcomes: Outcomes) -> None:
        shown, taken = np.array(outcomes, dtype=np.float64).reshape(-1, 2).T
        if np.any((taken < 0) | (taken > shown)):
            raise ValueError("a user's answers taken must lie between 0 and their answers shown")
        shown, taken = shown[shown > 0], taken[shown > 0]
        self.users, self.shown, self.taken = len(shown), int(shown.sum()), int(taken.sum())
        self.value = self.taken / self.shown if self.shown else 0.0
        if self.users < 2:
            return
        # A few heavy users count for fewer than their number (Kish's effective size).
        effective_users = self.shown**2 / float(shown @ shown)
        self._freedom = max(effective_users - 1, 1)
        without = (self.taken - taken) / (self.shown - shown)
        variance = (self.users - 1) * float(without.var())
        spread = self.value * (1 - self.value)
        # With every answer taken or none, assume the worst: that each user's all go the same way.
        self._worth = spread / max(variance, spread / self.shown) if spread else effective_users

    def interval(self, tail: float) -> tuple[float, float]:
        if self.users < 2:  # One user shows nothing about how users vary.
            return 0.0, 1.0
        prior = float(special.stdtrit(self._freedom, tail)) ** 2 / self._worth
        centre = (self.value + prior / 2) / (1 + prior)
        reach = math.sqrt(prior * self.value * (1 - self.value) + prior**2 / 4) / (1 + prior)
        return min(max(centre - reach, 0.0), self.value), max(min(centre + reach, 1.0), self.value)


def _difference_interval(a: _Rate, b: _Rate, tail: float) -> tuple[float, float]:
    """Newcombe's interval for a − b, which combines the two rates' own."""
    (a_low, a_high), (b_low, b_high) = a.interval(tail), b.interval(tail)
    difference = a.value - b.value
    return (
        difference - math.hypot(a.value - a_low, b_high - b.value),
        difference + math.hypot(a_high - a.value, b.value - b_low),
    )


def _p_value(a: _Rate, b: _Rate) -> float:
    """The level at which the interval just reaches zero, so that the two never disagree."""
    if min(a.users, b.users) < 2:
        return 1.0
    reaches, excludes = 1e-12, 1.0
    for _ in range(30):
        level = math.sqrt(reaches * excludes)
        low, high = _difference_interval(a, b, level / 2)
        reaches, excludes = (level, excludes) if low <= 0 <= high else (reaches, level)
    return excludes
