"""The paper's method: rank an item's raters, then average their ratings by rank (eq. 1–4)."""

import numpy as np

from recallmodels.arrays import NONE, Floats, Indices, Ints, Slots
from recallmodels.directory import slot_of
from recallmodels.jit import inner, kernel, routine, widened
from recallmodels.rating.block import Block, gather
from recallmodels.rating.collection import Collection, documents, entries, shared_ranks, weight
from recallmodels.rating.estimates import (
    BASIS,
    CAPPED,
    FACTS,
    NEIGHBOURS,
    SUPPORT,
    UNKNOWN_ITEM,
    UNKNOWN_USER,
    Estimates,
    fallback,
)
from recallmodels.rating.rankers import Ranker
from recallmodels.rating.store.layout import (
    CELL,
    COUNT,
    MAX_RATERS,
    SUM,
    RatingArrays,
    find,
    slot_in,
    value_in,
)
from recallmodels.rating.store.ratings import Ratings

MAX_TERMS = 1000
PARTS = ("mean", "ranking")
MEAN, RANKING = range(2)


def query_weights(users: int, other_raters: Ints) -> Floats:
    """q_i = log2(n / n_i) for n `users` and each item's n_i `other_raters`; 0 where n_i is 0."""
    return np.where(other_raters > 0, np.log2(users / np.maximum(other_raters, 1)), 0.0)


@inner
def document_weight(value: int, own_value: int, span: float) -> float:
    """w_ij = 1 − |D_ij − D_ik| / span, for a rater's and the asker's ratings of one item."""
    return 1 - abs(value - own_value) / span


@routine
def rank_weighted_mean(ranks: Floats, values: Floats) -> float:
    """Σ (1 − r/|R|) · D / ((|R| + 1) / 2), for |R| ratings D whose raters have ranks r from 0.

    >>> rank_weighted_mean(np.array([0.0, 1.0]), np.array([5.0, 2.0]))
    4.0
    """
    total = 0.0
    for j in range(len(ranks)):
        total += (1 - ranks[j] / len(ranks)) * values[j]
    return total / ((len(ranks) + 1) / 2)


def community(ratings: Ratings, key: int, targets: Slots) -> Estimates:
    """The mean of each target's other raters; failing that the asker's mean, or everyone's."""
    parts, facts = np.zeros((len(targets), len(PARTS))), np.zeros((FACTS, len(targets)), np.int64)
    _plain_means(ratings.arrays, key, targets, parts, facts)
    return Estimates(parts, facts, np.zeros(0, np.int64), np.zeros((len(targets), 0)))


def ranked(ratings: Ratings, key: int, targets: Slots, score: Ranker, explain: bool) -> Estimates:
    """`community`, moved by ranking the raters wherever one shares an item with the asker."""
    parts, facts, _, _ = community(ratings, key, targets)
    block = gather(ratings.arrays, ratings.marks(), key, targets, MAX_TERMS, MAX_RATERS)
    items, names = block.own >> 32, ratings.items.names
    ids = [names[item] for item in items.tolist()]
    by_id = np.array(sorted(range(len(ids)), key=ids.__getitem__), np.int64)
    other_raters = ratings.arrays.item_sums[items[by_id], COUNT] - 1
    span = ratings.scale.span * ratings.ticks_per_unit
    own_term, values, of_documents = _index(block, by_id, span)
    query = query_weights(ratings.user_count, other_raters)
    shares = other_raters / ratings.user_count
    c = Collection(query, shares, own_term, block.rater_starts, len(values), *of_documents)
    ranks = shared_ranks(score(c), c.first)
    influence = np.zeros((len(targets) * explain, len(ids)))
    _average(c, ranks, values, block.rated, by_id, parts, facts, influence)
    return Estimates(parts, facts, block.own, influence)


@routine
def _average(
    c: Collection,
    ranks: Floats,
    values: Floats,
    rated: int,
    by_id: Ints,
    parts: Floats,
    facts: Ints,
    influence: Floats,
) -> None:
    """Fill in each target's estimate, for an asker who has `rated` items."""
    for target in range(len(c.own_term)):
        start, end, is_own = c.first[target], c.first[target + 1], c.own_term[target] != NONE
        is_sampled = len(c.query) > is_own and end - start < facts[SUPPORT, target]
        facts[CAPPED, target] = is_sampled or len(c.query) < rated
        shared = 0
        for j in documents(c, target):
            shared += np.int64(c.span[j, 1] - c.span[j, 0]) - is_own
        if shared:
            mean = rank_weighted_mean(ranks[start:end], values[start:end])
            parts[target, RANKING] = mean - parts[target, MEAN]
            facts[BASIS, target], facts[SUPPORT, target] = NEIGHBOURS, end - start
            if len(influence):
                _term_shares(c, target, ranks, by_id, influence[target])


@inner
def _term_shares(c: Collection, target: int, ranks: Floats, by_id: Ints, shares: Floats) -> None:
    """Each column's share of Σ q_i · w_ij, with each rater weighted as their rating is."""
    total, raters = 0.0, c.first[target + 1] - c.first[target]
    for j in documents(c, target):
        for n in entries(c, j):
            match = c.query[c.term[n]] * weight(c, j, n) * (1 - ranks[j] / raters)
            shares[by_id[c.term[n]]] += match
            total += match
    for column in range(len(shares)):
        shares[column] /= total or 1.0


@routine
def _plain_means(
    arrays: RatingArrays, key: int, targets: Slots, parts: Floats, facts: Ints
) -> None:
    user = slot_of(arrays.users, key)
    for n in range(len(targets)):
        item = widened(targets[n])
        raters = item_sum = items = user_sum = 0
        if item != NONE:
            raters, item_sum = arrays.item_sums[item, COUNT], arrays.item_sums[item, SUM]
        if user != NONE:
            items, user_sum = arrays.by_user.spans[user, 1], arrays.user_sums[user]
            position = find(arrays.by_user, user, item)
            if position != NONE:
                own = value_in(arrays.by_user.cells[CELL, position])
                raters, item_sum = raters - 1, item_sum - own
                items, user_sum = items - 1, user_sum - own
        facts[BASIS, n], facts[SUPPORT, n] = fallback(raters, items), raters
        facts[UNKNOWN_USER, n], facts[UNKNOWN_ITEM, n] = user == NONE, item == NONE
        if raters:
            parts[n, MEAN] = item_sum / raters
        elif items:
            parts[n, MEAN] = user_sum / items
        else:
            parts[n, MEAN] = arrays.totals[SUM] / arrays.totals[COUNT]


@kernel
def _index(
    block: Block, by_id: Ints, span: float
) -> tuple[Ints, Floats, tuple[Indices, Ints, Indices, Floats]]:
    """`own_term`, each document's rating of its target, and the last four of a `Collection`."""
    term_of, own_term = np.empty(len(by_id), np.int64), np.empty(len(block.own_column), np.int64)
    for position, column in enumerate(by_id):
        term_of[column] = position
    size, cells = block.rater_starts[-1], block.cell_starts[len(block.users)]
    values, left_out = np.empty(size, np.float64), np.empty(size, np.int64)
    spans = np.empty((size, 2), np.uint32)
    for target, own in enumerate(block.own_column):
        own_term[target] = NONE if own == NONE else term_of[own]
        for j in range(block.rater_starts[target], block.rater_starts[target + 1]):
            row = slot_in(block.raters[j])
            spans[j, 0], spans[j, 1] = block.cell_starts[row], block.cell_starts[row + 1]
            values[j], left_out[j] = value_in(block.raters[j]), own_term[target]
    term, weights = np.empty(cells, np.uint32), np.empty(cells, np.float64)
    for n in range(cells):
        at, value = np.uint64(slot_in(block.cells[n])), value_in(block.cells[n])
        term[n] = term_of[at]
        weights[n] = document_weight(value, value_in(block.own[at]), span)
    return own_term, values, (spans, left_out, term, weights)
