"""Costa and Roda's Table 3 (rounded RMSE on MovieLens 100k, u1–u5), under two protocols.

uv run python -m benchmarks.table3

"Training query" is what the paper describes, and what the service does. "Test query" builds the
query from the user's test ratings, the one to predict included, so no service could run it. It
also drops raters whose weight for the target is 0, and predicts 0 for an item with no raters. It
matches the published `community` column in every fold, and is the only reading found that comes
near the other two, though not LSPR's lead. That does not establish how those figures were made.
"""

from statistics import fmean

import numpy as np

from benchmarks import rating_logs
from recallmodels.arrays import NONE, Floats, Ints
from recallmodels.evaluation.rating import RatingLog
from recallmodels.evaluation.rating.protocols import Backtest
from recallmodels.rating import METHODS
from recallmodels.rating.collection import Collection, shared_ranks
from recallmodels.rating.rankers import RANKERS
from recallmodels.rating.retrieval import query_weights, rank_weighted_mean

PUBLISHED = {
    "community": [1.073, 1.067, 1.060, 1.056, 1.065],
    "vsm": [0.989, 0.984, 0.980, 0.979, 0.984],
    "lspr": [0.985, 0.974, 0.971, 0.967, 0.975],
}
IN_THE_PAPER = ("community", "dot", "vsm", "lspr")


def query_from_training(log: RatingLog, train: Ints, test: Ints) -> dict[str, Floats]:
    backtest = Backtest(log, METHODS)
    backtest.hold_out(train, test)
    return {method: answers.rounded[test] for method, answers in backtest.answers.items()}


def query_from_test(log: RatingLog, train: Ints, test: Ints) -> dict[str, Floats]:
    """Raters whose weight for the target is 0 are dropped, and no raters predicts 0."""
    _, users = np.unique(log.users, return_inverse=True)
    known = np.full((users.max() + 1, len(log.item_ids)), np.nan)
    known[users[train], log.items[train]] = log.values[train]
    raters = np.count_nonzero(~np.isnan(known), axis=0)
    predicted = {method: np.zeros(len(log)) for method in IN_THE_PAPER}
    for user in np.unique(users[test]):
        rows = sorted(test[users[test] == user], key=lambda row: log.item_ids[log.items[row]])
        terms = log.items[rows]
        weights = np.nan_to_num(1 - np.abs(known[:, terms] - log.values[rows]) / log.scale.span)
        query, shares = query_weights(len(known), raters[terms]), raters[terms] / len(known)
        for n, (row, item) in enumerate(zip(rows, terms, strict=True)):
            if raters[item]:
                predicted["community"][row] = np.nanmean(known[:, item])
            kept = np.flatnonzero(weights[:, n])
            if len(kept):
                document, term = np.nonzero(weights[kept])
                starts = np.searchsorted(document, np.arange(len(kept) + 1)).astype(np.uint32)
                collection = Collection(
                    query,
                    shares,
                    own_term=np.array([NONE]),  # The target stays in the query.
                    first=np.array([0, len(kept)]),
                    size=len(kept),
                    span=np.column_stack([starts[:-1], starts[1:]]),
                    left_out=np.full(len(kept), NONE),
                    term=term.astype(np.uint32),
                    weight=weights[kept[document], term],
                )
                for method in IN_THE_PAPER[1:]:
                    ranks = shared_ranks(RANKERS[method](collection), collection.first)
                    predicted[method][row] = rank_weighted_mean(ranks, known[kept, item])
    return {method: np.floor(p[test] + 0.5 + 1e-9) for method, p in predicted.items()}


def show(title: str, errors: dict[str, list[float]]) -> None:
    print(
        f"\n{title:16}" + "".join(f"{name:>7}" for name in ("u1", "u2", "u3", "u4", "u5", "mean"))
    )
    for method, by_fold in errors.items():
        print(f"  {method:14}" + "".join(f"{error:7.3f}" for error in [*by_fold, fmean(by_fold)]))


def main() -> None:
    log = rating_logs.read("ml-100k", timed=False)
    show("Published", PUBLISHED)
    for title, protocol in [
        ("Training query", query_from_training),
        ("Test query", query_from_test),
    ]:
        errors: dict[str, list[float]] = {}
        for train, test in rating_logs.splits("ml-100k", log):
            for method, predicted in protocol(log, train, test).items():
                error = np.sqrt(np.mean((predicted - log.values[test]) ** 2))
                errors.setdefault(method, []).append(float(error))
        show(title, errors)


if __name__ == "__main__":
    main()
