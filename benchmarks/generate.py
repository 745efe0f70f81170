"""Seeded rating logs of any size. Each returns (users, items, values, times) in time order.

Pairs are distinct, values are 1 to 5, and times are microseconds. Ratings follow biases and a few
hidden tastes, so that there is something to predict.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

Numbers = NDArray[np.int64]
Generated = tuple[Numbers, NDArray[np.int32], NDArray[np.float64], Numbers]

START, YEAR = 1_650_000_000_000_000, 365 * 86_400_000_000
TASTES = 4


def long_tailed(n: int, seed: int = 0) -> Generated:
    """About n/8 users and n/80 items, both long-tailed.

    User 0 has at least n/100 ratings and item 0 at least n/10 raters: at ten million, a user with
    100,000 ratings and an item with a million raters.
    """
    random = np.random.default_rng(seed)
    users, items = max(n // 8, 50), max(n // 80, 200)
    giant_user = random.choice(items, n // 100, replace=False)
    giant_item = random.choice(users, n // 10, replace=False) << 32
    activity = np.minimum(random.lognormal(0, 1.3, users), 500)
    appeal = 1 / (np.arange(items) + 20.0)

    def draw(count: int) -> Numbers:
        return _sample(random, activity, count) << 32 | _sample(random, appeal, count)

    return _rated(random, _distinct(random, n, draw, np.concatenate([giant_user, giant_item])))


def dense(n: int, seed: int = 0) -> Generated:
    """100 items, 70% of which each user has rated."""
    random = np.random.default_rng(seed)
    cells = random.choice(100 * -(-n // 70), n, replace=False)
    return _rated(random, cells // 100 << 32 | cells % 100)


def sparse(n: int, seed: int = 0) -> Generated:
    """Most users have one rating."""
    random = np.random.default_rng(seed)
    appeal = 1 / (np.arange(max(n // 10, 10)) + 20.0)

    def draw(count: int) -> Numbers:
        return random.integers(2 * n, size=count) << 32 | _sample(random, appeal, count)

    return _rated(random, _distinct(random, n, draw, np.zeros(0, np.int64)))


def _sample(random: np.random.Generator, weights: NDArray[np.float64], count: int) -> Numbers:
    counts = random.multinomial(count, weights / weights.sum())
    return random.permutation(np.repeat(np.arange(len(weights)), counts))


def _distinct(
    random: np.random.Generator, n: int, draw: Callable[[int], Numbers], pairs: Numbers
) -> Numbers:
    """`pairs` (user << 32 | item), made up to n distinct ones by `draw`, and shuffled."""
    while True:
        pairs = np.sort(np.concatenate([pairs, draw(max(n - len(pairs), 0))]))
        pairs = pairs[np.append(True, pairs[1:] != pairs[:-1])]
        if len(pairs) == n:
            return random.permutation(pairs)


def _rated(random: np.random.Generator, pairs: Numbers) -> Generated:
    users, items = pairs >> 32, pairs.astype(np.int32)

    def trait(of: NDArray[np.integer], deviation: float) -> NDArray[np.float64]:
        return random.normal(0, deviation, of.max() + 1)[of]

    values = random.normal(3.5, 0.7, len(pairs)) + trait(users, 0.4) + trait(items, 0.4)
    for _ in range(TASTES):
        values += trait(users, 0.5) * trait(items, 0.5)
    times = START + np.sort(random.integers(YEAR, size=len(pairs)))
    return users, items, np.clip(np.rint(values), 1, 5), times
