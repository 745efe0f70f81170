"""Running sums, and the statistics that follow from them.

All are integers, so taking a rating out undoes putting it in exactly, in any order.
"""

from recallmodels.arrays import Ints
from recallmodels.jit import inner, routine
from recallmodels.rating.store.layout import (
    CELL,
    COUNT,
    ITEM_MEANS,
    SQUARES,
    SUM,
    TIME,
    USER_MEANS,
    RatingArrays,
    slot_in,
    value_in,
)
from recallmodels.rating.store.lists import bounds

# How many ratings it takes for a user's or an item's own mean to count as much as the typical one,
# before the data says otherwise; and how many degrees of freedom that guess is worth.
USER_SHRINKAGE, ITEM_SHRINKAGE, PRIOR_DEGREES = 3.0, 5.0, 50.0

# A side is the users or the items. Its totals add up, over groups of n ratings with the mean m:
# u and u · m, for `typical_mean`; then 1, n · m², w, w · m, w · m² and w / n, for `shrinkage`.
_GROUPS, _BETWEEN, _W, _W_MEAN, _W_SQUARE, _W_OVER_COUNT = range(2, 8)

_FIXED = 2.0**31  # Brings squares and fractions to the magnitude of a value.


@inner
def tally(arrays: RatingArrays, user: int, others: int, item: int, value: int, sign: int) -> None:
    """Count a rating into (+1) or out of (−1) every sum. The user has `others` besides."""
    totals = arrays.totals
    _weigh_value(totals, value, sign)

    had = others + (sign < 0)
    _weigh_mean(totals[USER_MEANS:], had, arrays.user_sums[user], USER_SHRINKAGE, -1)
    arrays.user_sums[user] += sign * value
    _weigh_mean(totals[USER_MEANS:], had + sign, arrays.user_sums[user], USER_SHRINKAGE, 1)

    sums = arrays.item_sums[item]
    _weigh_mean(totals[ITEM_MEANS:], sums[COUNT], sums[SUM], ITEM_SHRINKAGE, -1)
    sums[COUNT] += sign
    sums[SUM] += sign * value
    _weigh_mean(totals[ITEM_MEANS:], sums[COUNT], sums[SUM], ITEM_SHRINKAGE, 1)


@routine
def tally_all(arrays: RatingArrays) -> None:
    """Count the users' lists into sums that are zero, as `tally` would, and set `latest`."""
    totals, cells = arrays.totals, arrays.by_user.cells
    for user in range(len(arrays.user_sums)):
        start, end = bounds(arrays.by_user, user)
        for position in range(start, end):
            item, value = slot_in(cells[CELL, position]), value_in(cells[CELL, position])
            _weigh_value(totals, value, 1)
            arrays.user_sums[user] += value
            arrays.item_sums[item, COUNT] += 1
            arrays.item_sums[item, SUM] += value
            arrays.latest[item] = max(arrays.latest[item], cells[TIME, position])
        _weigh_mean(totals[USER_MEANS:], end - start, arrays.user_sums[user], USER_SHRINKAGE, 1)
    for sums in arrays.item_sums:
        _weigh_mean(totals[ITEM_MEANS:], sums[COUNT], sums[SUM], ITEM_SHRINKAGE, 1)


@inner
def mean_and_variance(totals: Ints) -> tuple[float, float]:
    """Of all ratings. The variance stays above its rounding error, so it is safe to divide by."""
    mean = totals[SUM] / totals[COUNT]
    return mean, max(totals[SQUARES] * _FIXED / totals[COUNT] - mean * mean, 2 * _FIXED)


@inner
def typical_mean(totals: Ints, side: int) -> float:
    """The mean of the users' or the items' means, each weighted by u = n / (n + prior shrinkage).

    Unlike the mean rating, it is not swayed by the most active, and so suits a newcomer.
    """
    return float(totals[side + SUM] * _FIXED / totals[side + COUNT])


@inner
def shrinkage(totals: Ints, side: int, prior: float) -> float:
    """λ = (variance within a group) / (variance between groups): the empirical Bayes shrinkage.

    A group is one user's ratings, or one item's. The variance between groups is that of their
    means, weighted by w = (n − 1) / (n + prior), less the part that is noise. A group of one rating
    can't tell the two apart, so has no weight. Both variances start from those of the `prior` λ.
    """
    sums = totals[side:]
    repeats = totals[COUNT] - sums[_GROUPS]
    if not repeats:
        return prior
    within = max(totals[SQUARES] - sums[_BETWEEN], 0) * _FIXED / repeats
    weight = sums[_W] / _FIXED
    spread = sums[_W_SQUARE] * _FIXED / weight - (sums[_W_MEAN] / weight) ** 2
    between = max(spread - within * sums[_W_OVER_COUNT] / sums[_W], 0.0)
    degrees = min(repeats, sums[_GROUPS] - 1)
    prior_between = PRIOR_DEGREES * mean_and_variance(totals)[1] / (1.0 + prior)
    return float((degrees * within + prior * prior_between) / (degrees * between + prior_between))


@inner
def _weigh_value(totals: Ints, value: int, sign: int) -> None:
    totals[COUNT] += sign
    totals[SUM] += sign * value
    totals[SQUARES] += sign * _rounded(value * value / _FIXED)


@inner
def _weigh_mean(sums: Ints, count: int, total: int, prior: float, sign: int) -> None:
    """Add (`sign` +1) or remove (−1) a group of `count` ratings that sum to `total`."""
    if not count:
        return
    mean, share = total / count, 1.0 / (count + prior)
    weight, square = (count - 1) * share, mean * mean / _FIXED
    sums[COUNT] += sign * _rounded(count * share * _FIXED)
    sums[SUM] += sign * _rounded(total * share)
    sums[_GROUPS] += sign
    sums[_BETWEEN] += sign * _rounded(count * square)
    sums[_W] += sign * _rounded(weight * _FIXED)
    sums[_W_MEAN] += sign * _rounded(weight * mean)
    sums[_W_SQUARE] += sign * _rounded(weight * square)
    sums[_W_OVER_COUNT] += sign * _rounded(weight / count * _FIXED)


@inner
def _rounded(amount: float) -> int:
    return int(amount + 0.5)
