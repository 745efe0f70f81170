"""What a ranker reads: raters as documents, and the asker's items as terms.

All the targets of a request are ranked in one call. A rater of several is a document of each, and
those documents share their entries.
"""

import math
from typing import NamedTuple

import numpy as np

from recallmodels.arrays import Floats, Indices, Ints
from recallmodels.jit import inner, kernel

TIE = 1e-9


class Collection(NamedTuple):
    """A ranker in numpy calls `total`. A compiled one loops over `entries`, and reads `weight`."""

    query: Floats  # [term] -> q_i, with the terms in the order of their ids
    mean_frequency: Floats  # [term] -> its other raters, as a share of all users
    own_term: Ints  # [target] -> its term, which its query lacks, or NONE if the asker has no such
    first: Ints  # [target] -> where its documents begin; and lastly where all end
    size: int  # The number of documents.
    span: Indices  # [document] -> where its entries begin, and where they end
    left_out: Ints  # [document] -> its target's `own_term`
    term: Indices  # [entry]
    weight: Floats  # [entry] -> w_ij, from 0 (opposite ratings) to 1 (the same)

    def total(self, per_entry: Floats) -> Floats:
        """Sum a quantity over each document's entries."""
        return _total(self, np.ascontiguousarray(per_entry, np.float64))


@inner
def documents(c: Collection, target: int) -> range:
    return range(c.first[target], c.first[target + 1])


@inner
def entries(c: Collection, document: int) -> range:
    # Unsigned, so that numba leaves out its check for negative indices.
    return range(np.uint64(c.span[document, 0]), np.uint64(c.span[document, 1]))


@inner
def weight(c: Collection, document: int, entry: int) -> float:
    """w_ij. It is 0 for the target itself, whose rating by the asker must not be used."""
    return float(c.weight[entry] * (c.term[entry] != c.left_out[document]))


@kernel
def _total(c: Collection, per_entry: Floats) -> Floats:
    if len(per_entry) != len(c.term):
        raise ValueError("`total` needs one number for each entry")
    totals = np.empty(c.size, np.float64)
    for j in range(c.size):
        total = 0.0
        for n in entries(c, j):
            total += per_entry[n] if c.term[n] != c.left_out[j] else 0.0
        totals[j] = total
    return totals


@kernel
def relative_lengths(c: Collection) -> Floats:
    """Each document's length Σ_i w_ij, over the mean length of its target's documents."""
    lengths = _total(c, c.weight)
    for target in range(len(c.own_term)):
        mean = 0.0
        for j in documents(c, target):
            mean += lengths[j] / (c.first[target + 1] - c.first[target])
        for j in documents(c, target):
            lengths[j] /= mean or 1.0
    return lengths


def shared_ranks(scores: Floats, first: Ints) -> Floats:
    """Each document's rank from 0 among its target's, best first. `first` is a `Collection`'s.

    Scores that agree to 1e-9 of the target's largest share their mean rank.

    >>> shared_ranks(np.array([1.0, 3.0, 1.0, 7.0]), np.array([0, 3, 4]))
    array([1.5, 0. , 1.5, 0. ])
    """
    # One sort in numpy is faster than one for each target in numba.
    return _ranks(np.asarray(scores, np.float64), scores.argsort(), first)


@kernel
def _ranks(scores: Floats, ascending: Ints, first: Ints) -> Floats:
    if len(scores) != first[-1]:
        raise ValueError("A ranker must give one score for each document")
    target_of, order = np.empty(len(scores), np.int64), np.empty(len(scores), np.int64)
    free, ranks = np.empty(len(first) - 1, np.int64), np.empty(len(scores), np.float64)
    for target in range(len(free)):
        free[target] = first[target + 1]
        for j in range(first[target], first[target + 1]):
            target_of[j] = target
    for j in ascending:
        free[target_of[j]] -= 1
        order[free[target_of[j]]] = j
    for target in range(len(free)):
        if first[target] < first[target + 1]:
            _share(scores, order[first[target] : first[target + 1]], ranks)
    return ranks


@inner
def _share(scores: Floats, order: Ints, ranks: Floats) -> None:
    tolerance = TIE * max(math.fabs(scores[order[0]]), math.fabs(scores[order[-1]]))
    first = 0
    for end in range(1, len(order) + 1):
        if end == len(order) or scores[order[end - 1]] - scores[order[end]] > tolerance:
            for n in range(first, end):
                ranks[order[n]] = (first + end - 1) / 2
            first = end
