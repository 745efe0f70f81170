"""Unrounded RMSE of `blend` beside Surprise, myFM and River, on the same splits.

uv run --with-requirements benchmarks/requirements.txt python -m benchmarks.peers [DATA SET…]
"""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from benchmarks import rating_logs
from recallmodels.arrays import Floats, Ints
from recallmodels.evaluation.rating import RatingLog
from recallmodels.evaluation.rating.protocols import Backtest, stream_cases
from recallmodels.rating import Caps

Predictor = Callable[[RatingLog, Ints, Ints], Floats]
TUNED_SVD = {"n_factors": 150, "n_epochs": 35, "lr_all": 0.01, "reg_all": 0.1, "random_state": 0}


def blend(log: RatingLog, train: Ints, test: Ints, caps: Caps | None = None) -> Floats:
    backtest = Backtest(log, caps=caps or Caps())
    backtest.hold_out(train, test)
    return backtest.answers["blend"].rating[test]


def triples(log: RatingLog, rows: Ints) -> list[tuple[int, int, float]]:
    columns = log.users[rows].tolist(), log.items[rows].tolist(), log.values[rows].tolist()
    return list(zip(*columns, strict=True))


def fit_surprise(name: str, log: RatingLog, train: Ints) -> Any:
    import surprise

    similarity = {"name": "pearson_baseline", "user_based": False}
    model = {
        "KNNBaseline": surprise.KNNBaseline(sim_options=similarity, verbose=False),
        "SlopeOne": surprise.SlopeOne(),
        "SVD": surprise.SVD(**TUNED_SVD),
        "BaselineOnly": surprise.BaselineOnly(verbose=False),
    }[name]
    data = surprise.Dataset(surprise.Reader(rating_scale=(log.scale.low, log.scale.high)))
    return model.fit(data.construct_trainset([(*row, None) for row in triples(log, train)]))


def by_surprise(name: str, log: RatingLog, train: Ints, test: Ints) -> Floats:
    model = fit_surprise(name, log, train)
    return np.array([model.predict(user, item).est for user, item, _ in triples(log, test)])


def by_myfm(log: RatingLog, train: Ints, test: Ints) -> Floats:
    """Bayesian factorisation of rank 10 over the two ids, from 200 Gibbs samples."""
    import myfm

    codes = np.unique(log.users, return_inverse=True)[1], log.items
    sides = [sparse.csr_matrix((np.ones(len(log)), (np.arange(len(log)), c))) for c in codes]
    design = sparse.hstack(sides, format="csr")
    model = myfm.MyFMRegressor(rank=10, random_seed=0)
    shapes = [side.shape[1] for side in sides]
    model.fit(design[train], log.values[train], n_iter=200, n_kept_samples=195, group_shapes=shapes)
    return model.predict(design[test])


def river_stream(log: RatingLog, order: Ints) -> Floats:
    """`BiasedMF` with 10 factors, which predicts each rating and then learns it."""
    from river import optim, reco

    model = reco.BiasedMF(
        n_factors=10,
        bias_optimizer=optim.SGD(0.025),
        latent_optimizer=optim.SGD(0.05),
        latent_initializer=optim.initializers.Normal(mu=0.0, sigma=0.1, seed=0),
    )
    predicted = []
    for user, item, value in triples(log, order):
        predicted.append(model.predict_one(user, item))
        model.learn_one(user, item, value)
    return np.array(predicted)


def rmse(log: RatingLog, rows: Ints, predicted: Floats) -> float:
    errors = np.clip(predicted, log.scale.low, log.scale.high) - log.values[rows]
    return float(np.sqrt(np.mean(errors**2)))


def held_out_rmse(predictor: Predictor, log: RatingLog, splits: list[tuple[Ints, Ints]]) -> float:
    predicted = np.concatenate([predictor(log, train, test) for train, test in splits])
    return rmse(log, np.concatenate([test for _, test in splits]), predicted)


def compare(name: str) -> Iterator[tuple[str, float]]:
    untimed, timed = rating_logs.read(name, timed=False), rating_logs.read(name)
    splits = rating_logs.splits(name, untimed)
    yield "held out: blend, no times", held_out_rmse(blend, untimed, splits)
    yield "held out: blend, with times", held_out_rmse(blend, timed, splits)
    for model in ("BaselineOnly", "KNNBaseline", "SlopeOne", "SVD"):
        predictor = partial(by_surprise, model)
        yield f"held out: Surprise {model}", held_out_rmse(predictor, untimed, splits)
    yield "held out: myFM", held_out_rmse(by_myfm, untimed, splits)

    order, backtest = timed.rows_in_time(), Backtest(timed)
    cases = stream_cases(timed, order, None)
    backtest.stream(order, cases)
    yield "stream: blend", rmse(timed, order[cases], backtest.answers["blend"].rating[order[cases]])
    yield "stream: River BiasedMF", rmse(timed, order[cases], river_stream(timed, order)[cases])


if __name__ == "__main__":
    for name in sys.argv[1:] or rating_logs.NAMES:
        for label, error in compare(name):
            print(f"{name:16} {label:34} {error:.4f}", flush=True)
