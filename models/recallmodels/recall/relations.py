"""Step one: the recall vector Fᵀt, computed from the factors of F.

Hara and Kamada (2013), "A two-step model and the algorithm for recalling in recommender
systems", eq. 3 and 4. F_ij is the mean of c_ij(x) over C_i, the user's items with x_i ≠ 0.
Each c_ij splits into a part in i and a part in j, so Fᵀt is a weighted sum of the items.

Every kernel takes the trigger's direction `t` (one value for each of the first columns; 0
leaves a feature out) and returns a vector and a gain, whose product is Fᵀt. They stay apart
because that product can overflow.
"""

import math
from collections.abc import Callable

import numpy as np

from recallmodels.arrays import Floats
from recallmodels.jit import kernel
from recallmodels.recall.vectors import LONGEST, Vectors

type Relation = Callable[[Vectors, Floats, float], tuple[Floats, float]]

RIDGE = 0.1
# What is left of a sum after its terms cancel to this share is rounding error.
NOISE = 1e-13


@kernel
def similarity(x: Vectors, t: Floats, delta: float) -> tuple[Floats, float]:
    """r = t: no matrix. The control of the paper's §3.2."""
    r = np.zeros(len(x.terms))
    for i in range(len(t)):
        r[i] = t[i]
    return r, x.lengths[0]


def binary(x: Vectors, t: Floats, delta: float) -> tuple[Floats, float]:
    """c_ij(x) = 1 where x_j ≠ 0."""
    return asymptotic(x, t, 1.0)


@kernel
def asymptotic(x: Vectors, t: Floats, delta: float) -> tuple[Floats, float]:
    """c_ii(x) = 1, and c_ij(x) = δ where x_j ≠ 0."""
    gain = max(1.0, delta)
    own, other = 1.0 / gain, delta / gain
    q, r, mass = _shared_out(x, t), np.zeros(len(x.terms)), 0.0
    for row in range(1, len(x.lengths)):
        if not x.related[row]:
            continue
        pull = size = 0.0
        for entry in range(x.starts[row], x.starts[row + 1]):
            pull += q[x.columns[entry]]
            size += abs(q[x.columns[entry]])
        if size:
            mass += own * size + other * (size - abs(pull))
            for entry in range(x.starts[row], x.starts[row + 1]):
                j = x.columns[entry]
                r[j] += own * q[j] + other * (pull - q[j])
    return _unless_cancelled(r, mass), min(gain * x.lengths[0], LONGEST)


@kernel
def proportional(x: Vectors, t: Floats, delta: float) -> tuple[Floats, float]:
    """c_ij(x) = x_j / x_i."""
    q, r, mass = _shared_out(x, t), np.zeros(len(x.terms)), 0.0
    for row in range(1, len(x.lengths)):
        if not x.related[row]:
            continue
        pull = 0.0
        for entry in range(x.starts[row], x.starts[row + 1]):
            part = q[x.columns[entry]] / x.directions[entry]
            pull += part
            mass += abs(part)
        if pull:
            for entry in range(x.starts[row], x.starts[row + 1]):
                r[x.columns[entry]] += pull * x.directions[entry]
    return _unless_cancelled(r, mass), x.lengths[0]


def tempered(x: Vectors, t: Floats, delta: float) -> tuple[Floats, float]:
    """The blend's: `proportional` for a word or tag i, and c_ij(x) = [i = j] + x_i · x_j otherwise.

    x has unit length. A ratio would be vast where a price is low or a signed number is near 0.
    """
    if (words := x.splits.item(0)) == len(t):
        return proportional(x, t, delta)
    r, gain = proportional(x, t[:words], delta)
    _add_features(x, t, r)
    return r, gain


@kernel
def _add_features(x: Vectors, t: Floats, r: Floats) -> None:
    q = _shared_out(x, t)
    for i in range(x.splits[0], len(t)):
        r[i] += t[i]
    for row in range(1, len(x.lengths)):
        pull = 0.0
        for entry in range(x.splits[row], x.starts[row + 1]):
            pull += q[x.columns[entry]] * x.directions[entry]
        if pull and x.related[row]:
            for entry in range(x.starts[row], x.starts[row + 1]):
                r[x.columns[entry]] += pull * x.directions[entry]


@kernel
def regression(x: Vectors, t: Floats, delta: float) -> tuple[Floats, float]:
    """The fitted x_j = F_ij(x_i) of the paper's §3.1, with straight lines.

    r = Σ_x x · Σ_i [1/|C_i| + (x_i − m_i)(t_i − m_i) / (S_i + λ)], over the features i that x
    and t share.
    """
    unit, mean, spread, gain = _moments(x, t)
    r, mass = np.zeros(len(x.terms)), 0.0
    for row in range(1, len(x.lengths)):
        if not x.related[row]:
            continue
        pull = 0.0
        for entry in range(x.starts[row], x.starts[row + 1]):
            i = x.columns[entry]
            if i < len(t) and t[i]:
                x_i = x.directions[entry] * x.lengths[row] / unit[i]
                t_i = t[i] * x.lengths[0] / unit[i]
                part = 1.0 / x.support[i] + (x_i - mean[i]) * (t_i - mean[i]) / spread[i]
                pull += part * (x.lengths[row] / gain)
                mass += abs(part) * (x.lengths[row] / gain)
        if pull:
            for entry in range(x.starts[row], x.starts[row + 1]):
                r[x.columns[entry]] += pull * x.directions[entry]
    return _unless_cancelled(r, mass), gain


@kernel
def _shared_out(x: Vectors, t: Floats) -> Floats:
    """t_i / |C_i| for every column: what each item of C_i gets of the trigger."""
    q = np.zeros(len(x.terms))
    for i in range(len(t)):
        q[i] = t[i] / max(x.support[i], 1)
    return q


@kernel
def _moments(x: Vectors, t: Floats) -> tuple[Floats, Floats, Floats, float]:
    """Per trigger feature: a unit that keeps squares finite, then m_i and S_i + λ in that unit.

    Last comes the length of the longest item that shares a feature with the trigger.
    """
    unit, mean, spread = np.zeros(len(t)), np.zeros(len(t)), np.zeros(len(t))
    rows, entries = np.empty(len(x.columns), np.uint32), np.empty(len(x.columns), np.uint32)
    shared, longest = 0, 0.0
    for i in range(len(t)):
        unit[i] = max(math.sqrt(RIDGE), abs(t[i]) * x.lengths[0])
    for row in range(1, len(x.lengths)):
        if not x.related[row]:
            continue
        for entry in range(x.starts[row], x.starts[row + 1]):
            i = x.columns[entry]
            if i < len(t) and t[i]:
                unit[i] = max(unit[i], abs(x.directions[entry]) * x.lengths[row])
                longest = max(longest, x.lengths[row])
                rows[shared], entries[shared] = row, entry
                shared += 1
    for k in range(shared):
        i = x.columns[entries[k]]
        mean[i] += x.directions[entries[k]] * x.lengths[rows[k]] / unit[i] / x.support[i]
    for k in range(shared):
        i = x.columns[entries[k]]
        spread[i] += (x.directions[entries[k]] * x.lengths[rows[k]] / unit[i] - mean[i]) ** 2
    for i in range(len(t)):
        spread[i] = max(spread[i] + RIDGE / unit[i] / unit[i], NOISE)
    return unit, mean, spread, longest


@kernel
def _unless_cancelled(r: Floats, mass: float) -> Floats:
    """Zero a vector that is only rounding error, which normalising would blow up."""
    for value in r:
        if abs(value) > NOISE * mass:
            return r
    return np.zeros(len(r))


RELATIONS: dict[str, Relation] = {
    "binary": binary,
    "proportional": proportional,
    "asymptotic": asymptotic,
    "similarity": similarity,
    "regression": regression,
}
