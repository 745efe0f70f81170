"""The default method: a weighted sum of what content and the user's own visits suggest."""

from dataclasses import astuple, dataclass, fields
from functools import cached_property

import numpy as np

from recallmodels.jit import kernel
from recallmodels.recall.arrays import Floats
from recallmodels.recall.signals import co_visit, content, habit, like_visits, recency
from recallmodels.recall.vectors import Vectors, log_of_count
from recallmodels.recall.visits import Visits

HEAVIEST = 1e6


@dataclass(frozen=True)
class Weights:
    """How much each signal counts, in log odds that the user returns to an item."""

    similarity: float = 2.0
    relation: float = 3.5
    context: float = 2.0
    rarity: float = 0.25
    recency: float = 0.15
    habit: float = 3.5
    frequency: float = 0.4
    co_visit: float = 1.6
    like_visits: float = 0.7

    def __post_init__(self) -> None:
        for name, value in zip(SIGNALS, astuple(self), strict=True):
            if not abs(value) <= HEAVIEST:
                raise ValueError(f"The weight {name} is {value}; keep it within ±{HEAVIEST:,.0f}.")

    @cached_property
    def array(self) -> Floats:
        return np.array(astuple(self), np.float64)


SIGNALS = tuple(field.name for field in fields(Weights))
RELATION = SIGNALS.index("relation")
RECENCY, HABIT, FREQUENCY, CO_VISIT, LIKE_VISITS = range(SIGNALS.index("recency"), len(SIGNALS))


@kernel
def blend(
    x: Vectors, visits: Visits, now: int, r: Floats, weights: Floats
) -> tuple[Floats, Floats]:
    """Each row's score, and signals in the order of `Weights`, given the unit recall vector."""
    size = len(x.lengths)
    held, company = np.zeros(size), np.zeros(size)
    for entry in range(visits.starts[visits.own]):
        held[visits.members[entry]] += 1
    for entry in range(visits.starts[visits.own], visits.starts[visits.own + 1]):
        company[visits.members[entry]] = 1
    company[0] = 0

    signals = np.zeros((len(weights), size))
    content(x, r, company, signals)
    recency(visits, now, signals[RECENCY])
    co_visit(visits, held, signals[CO_VISIT])
    like_visits(visits, company, signals[LIKE_VISITS])
    lean = habit(visits, size)
    for row in range(size):
        signals[HABIT, row] = lean * signals[RECENCY, row]
        signals[FREQUENCY, row] = log_of_count(int(held[row]))

    scores = np.zeros(size)
    for k in range(len(weights)):
        for row in range(size):
            scores[row] += weights[k] * signals[k, row]
    _put_the_present_last(scores, held, company)
    return scores, signals


@kernel
def _put_the_present_last(scores: Floats, held: Floats, company: Floats) -> None:
    """Items of earlier visits come first, and those that the user is still looking at last.

    Between them go items recommended only after the trigger's visit.
    """
    low = high = scores[-1]
    for row in range(1, len(scores)):
        low, high = min(low, scores[row]), max(high, scores[row])
    for row in range(len(scores)):
        steps = 2 if company[row] else 0 if held[row] else 1
        scores[row] -= steps * (high - low + 1.0)
