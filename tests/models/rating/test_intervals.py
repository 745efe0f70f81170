import numpy as np
import pytest

from recallmodels.evaluation.intervals import MAX_CLUSTERS, paired_test, user_bootstrap


@pytest.mark.parametrize("user_count", [400, 3 * MAX_CLUSTERS])
def test_repeating_each_users_value_does_not_narrow_the_interval(user_count):
    values = np.random.default_rng(0).normal(size=user_count)
    low, high = user_bootstrap(values.repeat(10), np.arange(user_count).repeat(10))
    assert high - low == pytest.approx(2 * 1.96 / np.sqrt(user_count), rel=0.12)
    assert low < values.mean() < high


def test_the_paired_test_finds_a_shift_and_rarely_finds_none():
    random, users = np.random.default_rng(0), np.arange(100).repeat(3)
    noise = random.normal(size=(200, 100)).repeat(3, axis=1)
    alarms = [paired_test(row, 0 * row, users, resamples=200)[2] < 0.05 for row in noise]
    assert 0.01 <= np.mean(alarms) <= 0.1

    difference, interval, p_value = paired_test(noise[0] + 1, noise[1], users)
    assert 0 < interval.low < difference < interval.high
    assert p_value < 0.01


def test_one_user_proves_nothing():
    assert paired_test([2, 2], [1, 1], ["a", "a"])[2] == 1
