"""The arrays stay consistent under hostile writes, and damage to them raises."""

import numpy as np
import pytest

from recallmodels.arrays import BrokenInvariant
from recallmodels.rating import Ratings, predict
from recallmodels.rating.collection import shared_ranks
from recallmodels.rating.store.layout import COUNT, HELD, MIN_HELD, RUN, SUM
from recallmodels.rating.store.lists import SIZE_CLASSES
from recallmodels.times import UNTIMED, Micros
from tests.models.rating.tables import forget_in_both, update_both


def assert_consistent(ratings, table):
    """`table` is (user, item) -> (value, time)."""
    arrays, by_item, by_user = ratings.arrays, {}, {}
    for (user, item), (value, time) in table.items():
        by_item.setdefault(item, []).append((time, user, round((value - 1) * 1e8)))
        by_user.setdefault(user, {})[item] = value, None if time == UNTIMED else time
    assert (len(ratings), ratings.user_count) == (len(table), len(by_user))
    assert ratings.items.numbers.keys() == by_item.keys()
    assert all(ratings.of_user(user) == by_user.get(user, {}) for user in range(4))
    for item, rows in by_item.items():
        slot = ratings.items.numbers[item]
        start, length = arrays.by_item.spans[slot].tolist()
        cells = arrays.by_item.cells[0, start : start + length]
        assert min(len(rows), MIN_HELD) <= length <= HELD
        assert arrays.users.keys[cells >> 32].tolist() == [row[1] for row in sorted(rows)[-length:]]
        assert arrays.item_sums[slot, COUNT] == len(rows)
        assert arrays.item_sums[slot, SUM] == sum(row[2] for row in rows)
    assert not ratings.marks().any()


def churn(seed, steps):
    """Giant users and items, with sizes at the lists' thresholds and times in every order."""
    random, ratings, table = np.random.default_rng(seed), Ratings(), {}
    for step in range(steps):
        size = random.choice([1, 17, RUN - 1, RUN, RUN + 1, MIN_HELD, HELD, HELD + 1, 3 * HELD])
        many = random.choice(
            [np.arange(size), np.arange(size)[::-1], random.integers(4000, size=size)]
        )
        few = random.integers(random.integers(1, 4), size=size)
        users, items = (few, many) if random.random() < 0.35 else (many, few)
        values = np.where(random.random(size) < random.choice([0, 0, 0.5, 1]), np.nan, few + 2.0)
        tied, spread = np.full(size, step), random.integers(-5, 5000, size)
        times = random.choice([tied, -tied, spread, many + step, np.full(size, UNTIMED)])
        update_both(ratings, table, users, items, values, times)
        kind, until = random.integers(8), Micros(random.choice([-1, step, 2500, 10**6]))
        if kind == 0:
            forget_in_both(ratings, table, 0, None, until)
        elif kind == 1:
            forget_in_both(ratings, table, None, "0", until)
        elif kind == 2:
            forget_in_both(ratings, table, None, None, until)
        assert_consistent(ratings, table)
        for method in ("blend", "vsm") if table else ():
            found = predict(ratings, step % 5, [0, 1, 1, 600, "new"], method=method, time=step)
            assert np.isfinite(found.rating).all()


@pytest.mark.parametrize("seed", range(2))
def test_hostile_writes_keep_every_list_and_sum_right(seed):
    churn(seed, steps=25)


def lose_a_rater(arrays, item):
    arrays.by_item.spans[item, 1] -= 1


def list_a_stranger(arrays, item):
    arrays.by_item.cells[0, arrays.by_item.spans[item, 0]] = 10**6 << 32


def free_a_block_that_is_not_there(arrays, item):
    arrays.by_item.vacant[:SIZE_CLASSES] = 10**9


def overstate_the_used_cells(arrays, item):
    arrays.by_item.spans[item, 1] = 10**6
    arrays.by_item.vacant[SIZE_CLASSES] = 10**9


@pytest.mark.parametrize(
    "damage",
    [lose_a_rater, list_a_stranger, free_a_block_that_is_not_there, overstate_the_used_cells],
)
def test_damaged_arrays_raise_before_any_access_out_of_bounds(damage):
    ratings = Ratings()
    for user in (1, 2, 3):
        ratings.rate(user, "pot", 4, time=user)
    damage(ratings.arrays, ratings.items.numbers["pot"])
    with pytest.raises(BrokenInvariant):
        ratings.rate(3, "pot", None)


def test_no_scores_have_no_ranks():
    assert not len(shared_ranks(np.zeros(0), np.zeros(2, np.int64)))
