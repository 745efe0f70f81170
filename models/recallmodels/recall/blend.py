"""The default method: a weighted sum of what content and the user's own visits suggest."""

import math
from dataclasses import dataclass, fields

import numpy as np

from recallmodels.jit import kernel
from recallmodels.recall.arrays import Floats, Ints
from recallmodels.recall.vectors import Vectors
from recallmodels.recall.visits import VISIT_GAP, Timeline, own_visit

HOUR = 3_600_000_000
EARLIER, LATER, OWN_VISIT = 0, 1, 2


@dataclass(frozen=True)
class Weights:
    """How much each signal counts."""

    similarity: float = 4.0
    relation: float = 1.0
    recency: float = 0.4
    frequency: float = 0.6
    co_visit: float = 2.0

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if not abs(value) <= 1e6:
                raise ValueError(f"The weight {name} is {value}; it must lie within ±1,000,000.")

    def as_array(self) -> Floats:
        return np.array(list(vars(self).values()), np.float64)


SIGNALS = tuple(field.name for field in fields(Weights))


@kernel
def signals(
    x: Vectors, timeline: Timeline, now: int, similarity: Floats, relation: Floats
) -> tuple[Floats, Ints]:
    size = len(similarity)
    rows, times = timeline.rows, timeline.times
    start, end = own_visit(times, now)
    found, tier = np.zeros((5, size)), np.zeros(size, np.int64)
    seen_in, last = np.zeros(size, np.int64), np.zeros(size, np.int64)
    first = visit = 0
    for k in range(start):
        if k + 1 == start or times[k + 1] - times[k] > VISIT_GAP:
            visit += 1
            held = 0
            for m in range(first, k + 1):
                held |= rows[m] == 0
            for m in range(first, k + 1):
                row = rows[m]
                if row >= 0:
                    last[row] = times[m]
                    if seen_in[row] != visit:
                        seen_in[row] = visit
                        found[3, row] += 1
                        found[4, row] += held
            first = k + 1
    held_trigger = found[3, 0]
    for row in range(size):
        found[0, row], found[1, row] = similarity[row], relation[row]
        if seen_in[row]:
            found[2, row] = -math.log1p((now - last[row]) / HOUR)
            found[3, row] = math.log(found[3, row])
            found[4, row] /= 1 + held_trigger
        else:
            tier[row] = LATER
    for k in range(start, end):
        if rows[k] >= 0:
            tier[rows[k]] = OWN_VISIT
    return found, tier


@kernel
def blended(signal: Floats, weights: Floats, tier: Ints) -> Floats:
    """The weighted sum, lowered for each tier by more than the sums differ."""
    scores = np.zeros(len(tier))
    for k in range(len(weights)):
        for row in range(len(scores)):
            scores[row] += weights[k] * signal[k, row]
    low = high = 0.0
    for row in range(1, len(scores)):
        low, high = min(low, scores[row]), max(high, scores[row])
    for row in range(len(scores)):
        scores[row] -= tier[row] * (high - low + 1.0)
    return scores
