import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numba.core import event

from recallmodels.rating import METHODS, Ratings, Weights, predict, warm_up
from recallmodels.rating.store import bulk
from recallmodels.rating.store.layout import HELD, RUN
from recallmodels.scale import Scale
from recallmodels.times import as_datetimes
from tests.models.rating import tables
from tests.models.rating.tables import (
    assert_holds,
    assert_same_answers,
    forget_in_both,
    seeded,
    store_of,
    update_both,
)

until = st.integers(0, 10**8)
rate = st.tuples(tables.users, tables.items, st.none() | tables.values, tables.times)
forget = st.tuples(tables.users, st.none(), until) | st.tuples(
    st.none(), st.none() | tables.items, until
)


def loaded_at_once(table):
    ratings = Ratings()
    (users, items), (values, times) = zip(*table, strict=True), zip(*table.values(), strict=True)
    ratings.update(users, items, np.arange(len(items)), values, as_datetimes(times))
    return ratings


@seeded
@given(
    st.lists(st.tuples(st.lists(rate, min_size=3, max_size=15), forget), max_size=4), st.lists(rate)
)
def test_answers_depend_only_on_the_current_ratings(rounds, last):
    ratings, table = Ratings(), {}
    for writes, erasure in [*rounds, (last, None)]:
        for user, item, value, time in writes:
            ratings.rate(user, item, value, time)
            table[user, item] = value, time
            if value is None:
                del table[user, item]
        if erasure:
            forget_in_both(ratings, table, *erasure)
        assert_holds(ratings, table)
    if table:
        fresh = store_of({(99 - user, item): table[user, item] for user, item in sorted(table)})
        assert_same_answers(ratings, fresh, [0, 1], tables.ITEMS, rename=lambda user: 99 - user)


@pytest.mark.parametrize("moments", [3, 10**9], ids=["tied times", "distinct times"])
@pytest.mark.parametrize("first_batch", [10, 9000], ids=["row by row", "bulk load"])
def test_giant_users_and_items_survive_churn(moments, first_batch):
    random, ratings, table = np.random.default_rng(1), Ratings(), {}
    for size, withdrawn in [(first_batch, 0.2), (20_000, 0.1), (6000, 1), (5000, 0.5), (9000, 0)]:
        of_giant_user = random.random(size) < 0.5
        users = np.where(
            of_giant_user, random.integers(2, size=size), random.integers(3 * HELD, size=size)
        )
        items = np.where(
            of_giant_user, random.integers(5 * RUN, size=size), random.integers(2, size=size)
        )
        values = np.where(random.random(size) < withdrawn, np.nan, random.integers(1, 6, size))
        update_both(ratings, table, users, items, values, random.integers(moments, size=size))
        assert_holds(ratings, table)
        assert_same_answers(ratings, loaded_at_once(table), [0, 7], ["0", "1", "9"])
    for erasure in [(1, None, moments // 2), (None, "1", moments // 3), (None, None, moments // 2)]:
        forget_in_both(ratings, table, *erasure)
        assert_holds(ratings, table)
        assert_same_answers(ratings, loaded_at_once(table), [0, 7], ["0", "1", "9"])


@pytest.mark.parametrize("last", ["settle", "write", "erase"])
def test_a_load_in_pages_equals_the_same_rows_one_by_one(last, monkeypatch):
    monkeypatch.setattr(bulk, "_FEWEST_A_PASS", 100)
    random, paged, plain = np.random.default_rng(2), Ratings(), Ratings()
    ids = [str(item) for item in range(2 * RUN)]
    for size in (0, 700, 1, 4000, 3000):
        users = random.integers(3 * HELD, size=size) * random.integers(2, size=size)
        items = np.where(users, random.integers(3, size=size), random.integers(len(ids), size=size))
        values = np.where(random.random(size) < 0.1, np.nan, random.integers(1, 6, size))
        times = random.integers(50, size=size)
        paged.update(users, ids, items, values, times, more=True)
        for user, item, value, time in np.rec.fromarrays([users, items, values, times]).tolist():
            plain.rate(user, ids[item], value, time)
    for ratings in (paged, plain):
        if last == "settle":
            ratings.settle()
        elif last == "write":
            ratings.rate(0, "1", 2, 3)
        else:
            ratings.forget_user(0, 20)
    assert paged.arrays.totals.tolist() == plain.arrays.totals.tolist()
    assert (paged.of_user(0), paged.item_count) == (plain.of_user(0), plain.item_count)
    assert_same_answers(paged, plain, [0, 7], ["0", "1", "9"])


def test_withdrawing_an_items_newest_raters_brings_older_ones_back():
    ratings, table, users = Ratings(), {}, np.arange(3 * HELD)
    for item in (0, 1):
        update_both(ratings, table, users, users * 0 + item, users % (5 - item) + 1.0, users)
    for user in users[HELD:][::-1].tolist():
        forget_in_both(ratings, {}, user, None, 10**10)
    kept = {pair: rating for pair, rating in table.items() if pair[0] < HELD}
    assert_same_answers(ratings, loaded_at_once(kept), [0], ["0", "1"])


def test_the_forgotten_leave_no_trace():
    key, table = 0x1234_5678_9ABC_DEF0, tables.random_table(0)
    ratings = store_of(table | {(key, "i1"): (5, 3), (1, "secret"): (2, 4)})
    ratings.forget_user(key, 3)
    ratings.forget_item("secret", 4)

    assert key not in ratings.arrays.users.keys
    assert "secret" not in repr(vars(ratings))
    assert np.count_nonzero(ratings.arrays.item_keys) == ratings.item_count
    assert ratings.arrays.totals.tolist() == store_of(table).arrays.totals.tolist()


def test_memory_is_bounded_while_users_and_items_come_and_go():
    ratings, sizes, rows = Ratings(), [], np.arange(10_000)
    for day in range(20):
        ids = [f"{day}-{item}" for item in range(100)]
        ratings.update(rows + day * 10_000, ids, rows % 100, rows % 5 + 1, rows * 0 + day)
        ratings.forget_before(day - 2)
        sizes.append(ratings.nbytes)
    assert (ratings.user_count, ratings.item_count) == (20_000, 200)
    assert sizes[-1] <= 1.2 * sizes[4]


@pytest.mark.parametrize(
    ("scale", "value"),
    [
        ("0,1,0.1", 0.123456),
        ("0.5,5,0.5", 3.7),
        ("-10,10", -9.95),
        ("0,10", 0),
        ("0,1e6", 123456.5),
    ],
)
def test_values_and_times_are_kept_as_given(scale, value):
    ratings = Ratings(Scale.parse(scale))
    ratings.rate("u", "i", value, 2**62 + 1)
    assert ratings.of_user("u") == {"i": (value, 2**62 + 1)}


def test_ids_are_opaque_and_keys_use_all_64_bits():
    ratings = store_of({("7", "7"): (1, None), ("007", "007"): (2, None), ("", ""): (3, None)})
    ratings.update(np.array([2**64 - 1, 2**64 - 2], np.uint64), ["😀"], [0, 0], [4, 5])
    assert (ratings.user_count, ratings.item_count) == (5, 4)
    assert ratings.of_user(2**64 - 1) == {"😀": (4, None)}
    assert ratings.of_user("") == {"": (3, None)}


@pytest.mark.parametrize(
    ("codes", "values", "message"),
    [
        ([0, 1], [3, 6], "rating 6 is outside the scale 1,5,1"),
        ([0, 1], [3, np.inf], "outside the scale"),
        ([0, 1], [3], "one length"),
        ([0, 2], [3, 3], "item_codes"),
        ([0, -1], [3, 3], "item_codes"),
    ],
)
def test_a_bad_batch_changes_nothing(codes, values, message):
    ratings = Ratings()
    with pytest.raises(ValueError, match=message):
        ratings.update([1, 2], ["a", "b"], codes, values)
    assert_holds(ratings, {})


def test_no_kind_of_input_compiles_anything_after_warm_up():
    warm_up()
    fields = [("flag", "u1"), ("user", "u8"), ("item", "i4"), ("value", "f8"), ("time", "i8")]
    rows = np.frombuffer(np.ones(1, fields).tobytes(), fields)  # Read-only and unaligned.
    with event.install_recorder("numba:compile") as compiled:
        ratings = store_of(tables.random_table(0), Scale(0, 5, 1))
        ratings.update(rows["user"], ["a", "b"], rows["item"], rows["value"], rows["time"])
        for method in METHODS:
            predict(ratings, np.uint64(2**64 - 1), [], method=method)
            predict(ratings, 1, ["b", "i1"], method=method, time=1, weights=Weights(mood=1))
        ratings.forget_item("b", 5)
        ratings.forget_user("nobody", 5)
    assert not compiled.buffer


def test_a_first_load_of_withdrawals_leaves_an_empty_store_that_works():
    ratings, table, rows = Ratings(), {}, np.arange(2 * RUN)
    update_both(ratings, table, rows, rows % 7, rows * np.nan, rows)
    assert_holds(ratings, {})
    update_both(ratings, table, rows, rows % 7, rows % 5 + 1.0, rows)
    assert_holds(ratings, table)
