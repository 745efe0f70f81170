"""Rankers: each scores the raters of an item by their likeness to the asking user.

Costa and Roda (2011), "Recommender Systems by means of Information Retrieval": raters are the
documents, items the terms, and the asker is the query. Higher scores rank first. To add a ranker,
write a function of a `Collection`, in numpy or as a compiled loop. It is then a `method`, and the
shared tests ask for its literal twin in `tests/models/rating/literal.py`:

    @ranker
    def matches(c: Collection) -> Floats:
        return c.total(c.weight == 1)  # Items that the rater rated exactly as the asker did.
"""

import math
from collections.abc import Callable

import numpy as np

from recallmodels.arrays import Floats, Indices
from recallmodels.jit import kernel, routine
from recallmodels.rating.collection import (
    TIE,
    Collection,
    documents,
    entries,
    relative_lengths,
    shared_ranks,
    weight,
)
from recallmodels.rating.spectrum import MAX_BREADTH, notched_powers

BM25_K1, BM25_B = 1.2, 0.75
FUSION_K = 60


type Ranker = Callable[[Collection], Floats]
RANKERS: dict[str, Ranker] = {}


def ranker(function: Ranker) -> Ranker:
    RANKERS[function.__name__] = function
    return function


@ranker
@kernel
def dot(c: Collection) -> Floats:
    """Σ_i q_i · w_ij."""
    scores = np.empty(c.size, np.float64)
    for j in range(c.size):
        product = 0.0
        for n in entries(c, j):
            product += c.query[c.term[n]] * weight(c, j, n)
        scores[j] = product
    return scores


@ranker
@kernel
def vsm(c: Collection) -> Floats:
    """Σ_i q_i · w_ij / √(Σ_i w_ij²): the cosine, but for the query's length, which all share."""
    scores = np.empty(c.size, np.float64)
    for j in range(c.size):
        product = squares = 0.0
        for n in entries(c, j):
            product += c.query[c.term[n]] * weight(c, j, n)
            squares += weight(c, j, n) ** 2
        scores[j] = product / math.sqrt(squares or 1.0)
    return scores


@ranker
def lspr(c: Collection) -> Floats:
    """The power that a document's notch filters take out of the query's spectrum."""
    scores, notches = np.empty(c.size), _notches(c)
    for own, powers in notched_powers(c.query, c.own_term.tolist()):
        _add_powers(c, own, notches, powers.ravel(), scores)
    return scores


@kernel
def _notches(c: Collection) -> Indices:
    """Each entry's place in a table [breadth, term]. Its breadth is round(24 · w_ij), halves up."""
    notches = np.empty(len(c.term), np.uint32)
    for n in range(len(notches)):
        notches[n] = int(MAX_BREADTH * c.weight[n] + (0.5 + TIE)) * len(c.query) + c.term[n]
    return notches


@routine
def _add_powers(c: Collection, own: int, notches: Indices, powers: Floats, scores: Floats) -> None:
    """Score the documents of the targets whose query lacks the term `own`."""
    for target in range(len(c.own_term)):
        if c.own_term[target] == own:
            for j in documents(c, target):
                power = 0.0
                for n in entries(c, j):
                    power += powers[notches[n]]
                scores[j] = power


@ranker
@kernel
def bm25(c: Collection) -> Floats:
    """Okapi BM25: Σ_i q_i · w_ij (k1 + 1) / (w_ij + k1 (1 − b + b · length_j / mean length)).

    w_ij stands for the term frequency and q_i for the idf; k1 = 1.2 and b = 0.75.
    """
    scores, lengths = np.empty(c.size, np.float64), relative_lengths(c)
    for j in range(c.size):
        score, half_saturation = 0.0, BM25_K1 * (1 - BM25_B + BM25_B * lengths[j])
        for n in entries(c, j):
            saturated = weight(c, j, n) * (BM25_K1 + 1) / (weight(c, j, n) + half_saturation)
            score += c.query[c.term[n]] * saturated
        scores[j] = score
    return scores


@ranker
@kernel
def dfr(c: Collection) -> Floats:
    """Divergence from randomness, model GL2 of Amati and van Rijsbergen (2002).

    Σ_i (log2(1 + λ_i) + f · log2(1 + 1/λ_i)) / (f + 1) over the terms with w_ij > 0, where λ_i is
    the term's mean frequency and f = w_ij · log2(1 + mean length / length_j).
    """
    scores, lengths = np.empty(c.size, np.float64), relative_lengths(c)
    base, slope = np.empty(len(c.query), np.float64), np.empty(len(c.query), np.float64)
    for i, mean in enumerate(c.mean_frequency):
        base[i], slope[i] = math.log2(1 + max(mean, TIE)), math.log2(1 + 1 / max(mean, TIE))
    for j in range(c.size):
        score, normaliser = 0.0, math.log2(1 + 1 / max(lengths[j], TIE))
        for n in entries(c, j):
            frequency = weight(c, j, n) * normaliser
            surprise = base[c.term[n]] + frequency * slope[c.term[n]]
            score += (weight(c, j, n) > 0) * surprise / (frequency + 1)
        scores[j] = score
    return scores


@ranker
def fusion(c: Collection) -> Floats:
    """Reciprocal rank fusion of the five above: Σ 1 / (60 + rank), ranks counted from 1."""
    ranks = np.array([shared_ranks(score(c), c.first) for score in (dot, vsm, lspr, bm25, dfr)])
    fused: Floats = (1 / (FUSION_K + 1 + ranks)).sum(axis=0)
    return fused
