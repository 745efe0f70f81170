"""The weights under which the blend best picks each case's target from its candidates."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from recallmodels.arrays import Floats
from recallmodels.evaluation.recall.cases import Case
from recallmodels.recall import Weights
from recallmodels.recall.weights import AT, SIGNALS

# To bound memory, a target is set against its hardest negatives, and a sample of the rest.
HARDEST, SAMPLED = 70, 30
# Holds the weights near where they start until enough cases say otherwise.
PRIOR_STRENGTH = 5.0
# What a miss costs beside the cross-entropy, and how sharply a lead in log odds decides a place.
MISS_COST, SHARPNESS = 12.0, 5.0
PLACES = 10


class ChoiceSet(NamedTuple):
    """A case's candidates, the target first."""

    signals: NDArray[np.float32]  # A row for each.
    sample_weights: Floats  # How many candidates each row stands for.


def choice_set(case: Case, weights: Weights) -> ChoiceSet | None:
    """None if the target is no candidate. A revisit is set only against other takes."""
    with case.query() as query:
        scored = query.score("blend", weights)
        is_target = query.user.items == query.catalogue.items.find([case.target])
    assert scored.signals is not None
    allowed = scored.allowed
    if case.request.among == "shown":
        allowed = allowed & (scored.signals[:, AT.taken] > 0)
    if not (is_target := is_target & allowed).any():
        return None
    negatives = np.flatnonzero(allowed & ~is_target)
    negatives = negatives[np.argsort(-scored.scores[negatives], kind="stable")]
    best, rest = negatives[:HARDEST], negatives[HARDEST:]
    step = len(rest) // SAMPLED + 1
    sample = rest[step // 2 :: step]
    rows = np.concatenate(([is_target.argmax()], best, sample))
    sample_weights = np.repeat([1.0, step], [1 + len(best), len(sample)])
    return ChoiceSet(scored.signals[rows].astype(np.float32), sample_weights)


class Choices:
    """Many choice sets, end to end."""

    def __init__(self, sets: Sequence[ChoiceSet]) -> None:
        self.signals = np.concatenate([one.signals for one in sets])
        self.sample_weights = np.concatenate([one.sample_weights for one in sets])
        self.sizes = np.array([len(one.signals) for one in sets])
        self.targets = np.cumsum(self.sizes) - self.sizes

    def usual_odds(self, weights: Weights) -> float:
        """The median log odds of the items that would be answered: each case's best ten."""
        cases = np.split(self.signals @ weights.vector.astype(np.float32), self.targets[1:])
        return float(np.median(np.concatenate([np.sort(scores)[-PLACES:] for scores in cases])))

    def _log_totals(self, scores: Floats) -> Floats:
        """Per case, ln Σ exp(score) over its candidates."""
        top = np.maximum.reduceat(scores, self.targets)
        odds = self.sample_weights * np.exp(scores - self._each(top))
        return np.asarray(top + np.log(np.add.reduceat(odds, self.targets)))

    def loss(self, scores: Floats) -> tuple[float, Floats]:
        """The loss, and its slope by each score.

        The cross-entropy of a softmax keeps scores on the scale of log odds. The rest is a smooth
        count of misses, p² / (p² + 10²) for a target with p rivals ahead, since hits are the aim.
        """
        totals = self._log_totals(scores)
        slope = self.sample_weights * np.exp(scores - self._each(totals))
        ahead = (1 + np.tanh(SHARPNESS / 2 * (scores - self._each(scores[self.targets])))) / 2
        ahead[self.targets] = 0
        places = np.add.reduceat(self.sample_weights * ahead, self.targets)
        by_place = MISS_COST * 2 * places * PLACES**2 / (places**2 + PLACES**2) ** 2
        pushes = self._each(by_place) * self.sample_weights * SHARPNESS * ahead * (1 - ahead)
        slope += pushes
        slope[self.targets] -= 1 + np.add.reduceat(pushes, self.targets)
        misses = places**2 / (places**2 + PLACES**2)
        return float(np.sum(totals - scores[self.targets] + MISS_COST * misses)), slope

    def _each(self, per_case: Floats) -> Floats:
        return np.repeat(per_case, self.sizes)


def fit_weights(choices: Choices, prior: Weights, names: Sequence[str]) -> Weights:
    """`prior` with the named weights fitted. It starts from there, so there is no seed."""
    from scipy.optimize import minimize

    free = [SIGNALS.index(name) for name in names]
    base = choices.signals @ prior.vector.astype(np.float32)
    signals = choices.signals[:, free]
    signals -= np.repeat(signals[choices.targets], choices.sizes, axis=0)
    # In these units the loss is about as steep in each weight, so the search is short.
    units = np.sqrt(len(choices.sizes) * np.mean(signals**2, axis=0) + PRIOR_STRENGTH)

    def loss_and_slope(steps: Floats) -> tuple[float, Floats]:
        change = steps / units
        loss, slope = choices.loss((base + signals @ change.astype(np.float32)).astype(np.float64))
        slopes = slope.astype(np.float32) @ signals + PRIOR_STRENGTH * change
        return loss + PRIOR_STRENGTH * float(change @ change) / 2, slopes / units

    found = minimize(loss_and_slope, np.zeros(len(free)), jac=True, method="L-BFGS-B", tol=1e-6)
    fitted = prior.vector.copy()
    fitted[free] = np.round(fitted[free] + found.x / units, 3)
    return Weights(*fitted.tolist())
