"""The default method: a baseline, the user's trends, retrieval in both directions, and mood.

Everything is derived from the current ratings when asked, so there is nothing to train. Residuals
are measured in standard deviations of all ratings, so the constants suit any scale.
"""

import math
from typing import NamedTuple

import numpy as np

from recallmodels.jit import inner, kernel
from recallmodels.rating import equations as eq
from recallmodels.rating.arrays import Floats, Ints, Slots
from recallmodels.rating.block import Block, gather
from recallmodels.rating.estimates import BASIS, CAPPED, NEIGHBOURS, SUPPORT, Estimates, fallback
from recallmodels.rating.store.layout import (
    COUNT,
    ITEM_MEANS,
    SUM,
    UNTIMED,
    USER_MEANS,
    Store,
    slot_in,
    value_in,
)
from recallmodels.rating.store.lists import NONE
from recallmodels.rating.store.ratings import Ratings
from recallmodels.rating.store.sums import (
    ITEM_SHRINKAGE,
    USER_SHRINKAGE,
    mean_and_variance,
    typical_mean,
)
from recallmodels.rating.tunables import PARTS, Caps, Weights

(
    MEAN,
    ITEM_BIAS,
    USER_BIAS,
    POPULARITY,
    ACCLAIM,
    SIMILAR_USERS,
    SIMILAR_ITEMS,
    SHARED_AUDIENCE,
    MOOD,
) = range(len(PARTS))


class _Norms(NamedTuple):
    """The statistics of all ratings, in ticks."""

    mean: float
    deviation: float
    typical_user: float
    typical_item: float


class _Columns(NamedTuple):
    """For each of the asker's items."""

    raters: Floats
    bias: Floats
    popularity: Floats
    residual: Floats  # What the baseline and trends leave of the asker's rating.
    shared: Floats  # With the current target: raters in common…
    product: Floats  # …and Σ z·z′ over them.


class _Rows(NamedTuple):
    """For each other rater."""

    bias: Floats
    product: Floats  # Σ z·z′ with the asker.
    residual: Floats  # [cell]


def blend(
    ratings: Ratings,
    key: int,
    targets: Slots,
    times: Ints,
    weights: Weights,
    caps: Caps,
    explain: bool,
) -> Estimates:
    """The unweighted `PARTS` for each target, from the newest `caps` items and raters."""
    store, marks, limits = ratings.store, ratings.marks(), (caps.items, caps.raters)
    return Estimates(*_blend(store, marks, key, targets, times, weights.vector, *limits, explain))


@kernel
def _blend(
    store: Store,
    marks: Slots,
    key: int,
    targets: Slots,
    times: Ints,
    weights: Floats,
    max_items: int,
    max_raters: int,
    explain: bool,
) -> tuple[Floats, Ints, Ints, Floats]:
    block = gather(store, marks, key, targets, max_items, max_raters)
    width, height = len(block.own), len(block.users)
    space = np.empty((6, width), np.float64)
    columns = _Columns(space[0], space[1], space[2], space[3], space[4], space[5])
    rows = _Rows(
        np.empty(height, np.float64),
        np.empty(height, np.float64),
        np.empty(block.cell_starts[height], np.float64),
    )
    parts = np.empty((len(targets), len(PARTS)), np.float64)
    facts = np.empty((3, len(targets)), np.int64)
    influence = np.empty((len(targets) * explain, width), np.float64)
    _fill(store, block, columns, rows, targets, times, weights, parts, facts, influence)
    return parts, facts, block.own, influence


@inner
def _fill(
    store: Store,
    block: Block,
    columns: _Columns,
    rows: _Rows,
    targets: Slots,
    times: Ints,
    weights: Floats,
    parts: Floats,
    facts: Ints,
    influence: Floats,
) -> None:
    mean, variance = mean_and_variance(store.totals)
    typical_user = typical_mean(store.totals, USER_MEANS)
    norms = _Norms(mean, math.sqrt(variance), typical_user, typical_mean(store.totals, ITEM_MEANS))
    user_bias = _fit_asker(store, block, norms, columns)
    by_popularity = eq.take_trend(columns.popularity, columns.residual, eq.POPULARITY_RIDGE)
    by_acclaim = eq.take_trend(columns.bias, columns.residual, eq.ACCLAIM_RIDGE)
    _fit_raters(store, block, norms, columns, rows)

    for n in range(len(targets)):
        raters, bias = _item_bias(store, norms, targets[n] + 0)
        has_rated = block.own_column[n] != NONE
        support = block.rater_starts[n + 1] - block.rater_starts[n]
        part = parts[n]
        part[ITEM_BIAS], part[USER_BIAS] = bias, user_bias
        part[POPULARITY] = by_popularity[0] * (eq.popularity(raters) - by_popularity[1])
        part[ACCLAIM] = by_acclaim[0] * (bias - by_acclaim[1])
        part[SIMILAR_USERS], informed = _user_side(store, block, norms, columns, rows, n, bias)
        if support < raters - has_rated:
            _scale_up(columns, support / (raters - has_rated))
        part[SIMILAR_ITEMS], part[SHARED_AUDIENCE], alike, audience = _item_side(columns, raters)
        part[MOOD] = _mood(block, columns, n, times[n])
        for index in range(len(part)):
            part[index] *= norms.deviation
        part[MEAN] = mean

        facts[BASIS, n] = NEIGHBOURS if informed else fallback(support, block.rated - has_rated)
        facts[SUPPORT, n] = support
        facts[CAPPED, n] = support < raters - has_rated or len(block.own) < block.rated
        if len(influence):
            for column in range(len(block.own)):
                a, b = _item_weights(columns, column, raters)
                a *= weights[SIMILAR_ITEMS] / alike
                influence[n, column] = a + b * weights[SHARED_AUDIENCE] / audience


@inner
def _item_bias(store: Store, norms: _Norms, item: int) -> tuple[int, float]:
    """The item's number of raters, and b_i."""
    count = total = 0
    if item != NONE:
        count, total = store.item_sums[item, COUNT], store.item_sums[item, SUM]
    level = eq.shrunk_mean(total, count, norms.typical_item, ITEM_SHRINKAGE)
    return count, _standard(norms, level)


@inner
def _standard(norms: _Norms, value: float) -> float:
    return (value - norms.mean) * (1.0 / norms.deviation)


@inner
def _fit_asker(store: Store, block: Block, norms: _Norms, columns: _Columns) -> float:
    """Describe the asker's items, and return b_u."""
    total = 0.0
    for column, cell in enumerate(block.own):
        columns.raters[column], columns.bias[column] = _item_bias(store, norms, slot_in(cell))
        columns.popularity[column] = eq.popularity(columns.raters[column])
        columns.residual[column] = _standard(norms, value_in(cell)) - columns.bias[column]
        total += columns.residual[column]
    prior = _standard(norms, norms.typical_user)
    bias = eq.shrunk_mean(total, len(block.own), prior, USER_SHRINKAGE)
    for column in range(len(block.own)):
        columns.residual[column] -= bias
    return bias


@inner
def _fit_raters(store: Store, block: Block, norms: _Norms, columns: _Columns, rows: _Rows) -> None:
    """Each rater's bias and residuals. The bias ignores which items they chose, to stay O(1)."""
    for row, user in enumerate(block.users):
        total, count = store.user_sums[user], store.by_user.spans[user, 1]
        bias = _standard(norms, eq.shrunk_mean(total, count, norms.typical_user, USER_SHRINKAGE))
        product = 0.0
        for at in range(np.uint64(block.cell_starts[row]), np.uint64(block.cell_starts[row + 1])):
            column = np.uint64(slot_in(block.cells[at]))
            residual = _standard(norms, value_in(block.cells[at])) - columns.bias[column] - bias
            rows.residual[at] = residual
            product += residual * columns.residual[column]
        rows.bias[row], rows.product[row] = bias, product


@inner
def _user_side(
    store: Store, block: Block, norms: _Norms, columns: _Columns, rows: _Rows, n: int, bias: float
) -> tuple[float, bool]:
    """What users like the asker made of target n, and whether any shares an item with them.

    The same pass counts what the target shares with each column, for the item side.
    """
    own = block.own_column[n]
    shared, products = columns.shared, columns.product
    for column in range(len(shared)):
        shared[column] = products[column] = 0.0
    total = weights = 0.0
    informed = False
    for rater in block.raters[block.rater_starts[n] : block.rater_starts[n + 1]]:
        row = slot_in(rater)
        residual = _standard(norms, value_in(rater)) - bias - rows.bias[row]
        start, end = block.cell_starts[row], block.cell_starts[row + 1]
        for at in range(np.uint64(start), np.uint64(end)):
            index = np.uint64(slot_in(block.cells[at]))
            shared[index] += 1.0
            products[index] += residual * rows.residual[at]
        common, product = end - start, rows.product[row]
        if own != NONE:
            common, product = common - 1, product - residual * columns.residual[own]
        if common:
            weight = eq.overlap(
                common, product, len(shared), store.by_user.spans[block.users[row], 1]
            )
            total += weight * residual
            weights += weight
            informed = True
    if own != NONE:
        shared[own] = products[own] = 0.0
    return total / (weights + eq.USERS_DAMPING), informed


@inner
def _scale_up(columns: _Columns, sampled_share: float) -> None:
    for column, shared in enumerate(columns.shared):
        if shared > 1.0:
            whole = eq.whole_from_sample(shared, sampled_share, columns.raters[column])
            columns.shared[column] = whole
            columns.product[column] *= whole / shared


@inner
def _item_weights(columns: _Columns, column: int, raters: int) -> tuple[float, float]:
    product, count = columns.product[column], columns.raters[column]
    audience = eq.overlap(columns.shared[column], product, raters, count) ** 2
    return eq.agreement(product, raters, count), audience


@inner
def _item_side(columns: _Columns, raters: int) -> tuple[float, float, float, float]:
    """The asker's residuals averaged by agreement and by audience, then both denominators."""
    by_alike = by_audience = 0.0
    alike, audience = eq.AGREEMENT_DAMPING, eq.AUDIENCE_DAMPING
    for column, residual in enumerate(columns.residual):
        a, b = _item_weights(columns, column, raters)
        by_alike, alike = by_alike + a * residual, alike + a
        by_audience, audience = by_audience + b * residual, audience + b
    return by_alike / alike, by_audience / audience, alike, audience


@inner
def _mood(block: Block, columns: _Columns, n: int, time: int) -> float:
    """The asker's residuals averaged by closeness in time."""
    if time == UNTIMED:
        return 0.0
    total = weights = 0.0
    for column, residual in enumerate(columns.residual):
        weight = eq.closeness(time, block.own_times[column]) * (column != block.own_column[n])
        total, weights = total + weight * residual, weights + weight
    return total / (weights + eq.MOOD_DAMPING)
