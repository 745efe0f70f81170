import numpy as np

from recallmodels.rating import Ratings, predict


def test_the_blend_does_not_overshoot_where_tastes_are_strong_and_ratings_dense():
    random = np.random.default_rng(5)
    tastes = 3 + 0.7 * random.normal(size=(800, 2)) @ random.normal(size=(2, 60))
    values = np.clip(np.rint(tastes + random.normal(0, 0.6, tastes.shape)), 1, 5)
    users, items = np.nonzero(random.random(tastes.shape) < 0.7)
    held_out = random.random(len(users)) < 0.02
    ratings, names = Ratings(), list(map(str, range(60)))
    known = users[~held_out], items[~held_out]
    ratings.update(known[0], names, known[1], values[known], np.arange(len(known[0])))

    def error(method):
        asked = zip(users[held_out].tolist(), items[held_out].tolist(), strict=True)
        misses = [
            predict(ratings, u, [names[i]], method=method).rating - values[u, i] for u, i in asked
        ]
        return np.sqrt(np.mean(np.square(misses)))

    assert error("blend") < 0.75 * error("community")
