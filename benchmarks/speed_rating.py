"""Speed and memory of rating prediction in process, by CPU time.

uv run --with-requirements benchmarks/requirements.txt python -m benchmarks.speed_rating [--quick]

Without Surprise, the rows that are measured against it have no reference.
"""

import ctypes
import importlib.util
import multiprocessing
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks import generate, peers, rating_logs
from benchmarks.report import Row
from recallmodels.arrays import Ints
from recallmodels.evaluation.rating import RatingLog, evaluate_ratings, tune_ratings
from recallmodels.rating import METHODS, Caps, Ratings, predict, warm_up
from recallmodels.rating.store.layout import MAX_RATERS
from recallmodels.scale import Scale

HAS_SURPRISE = importlib.util.find_spec("surprise") is not None
FEED_BATCH = 500
WIDEST = Caps(items=10**6, raters=MAX_RATERS)


class Request(NamedTuple):
    row: int  # The asker's rating, which is written just before they ask.
    items: Ints


def measure(quick: bool) -> Iterator[Row]:
    """`quick` uses fewer requests, one fold, and a tenth of the generated ratings."""
    warm_up()
    yield from _movielens(quick)
    yield from _at_size(10**6 if quick else 10**7, 100 if quick else 500)
    for shape in (generate.dense, generate.sparse):
        log = _generated(shape, 10**5 if quick else 10**6)
        ratings, asked = _before_requests(log, np.arange(len(log)), 200, 10)
        work = f"Predict 10 items, {len(log):,} {shape.__name__} ratings"
        yield Row(work, _microseconds(log, ratings, asked), None, "µs")
        yield _cost_of_caps(f"{len(log):,} {shape.__name__} ratings", log, _sampled_split(log))


def _movielens(quick: bool) -> Iterator[Row]:
    log = rating_logs.read("ml-100k", timed=False)
    splits = rating_logs.splits("ml-100k", log)[: 1 if quick else None]
    train, count = splits[0][0], 100 if quick else 1000
    knn = peers.fit_surprise("KNNBaseline", log, train) if HAS_SURPRISE else None
    for size, goal in [(100, "10×"), (10, ""), (1, "3×")]:
        ratings, asked = _before_requests(log, train, count, size)
        ours = _microseconds(log, ratings, asked)
        theirs = knn and _seconds(partial(_ask_surprise, knn, log, asked)) * 1e6 / count
        work = f"Predict {size} item(s) just after a write, MovieLens 100k"
        yield Row(work, ours, theirs, "µs", goal, "Surprise KNNBaseline")
    ratings, asked = _before_requests(log, train, count, 10)
    for label, options in [
        *((m, {"method": m}) for m in METHODS),
        ("blend, explained", {"explain": True}),
    ]:
        yield Row(
            f"Predict 10 items by {label}",
            _microseconds(log, ratings, asked, **options),
            None,
            "µs",
        )

    def run(predictor: peers.Predictor) -> tuple[float, float]:
        start = time.process_time()
        error = peers.held_out_rmse(predictor, log, splits)
        return time.process_time() - start, error

    seconds, error = run(peers.blend)
    svd_seconds, svd_error = (
        run(partial(peers.by_surprise, "SVD")) if HAS_SURPRISE else (None, None)
    )
    work = f"MovieLens 100k, {len(splits)} fold(s)"
    yield Row(f"{work}, from rows to predictions", seconds, svd_seconds, "s", "4×", "Surprise SVD")
    yield Row(f"{work}, error", error, svd_error, "RMSE", "lower", "Surprise SVD")
    yield _cost_of_caps("MovieLens 100k", log, splits)
    if not quick:
        timed = rating_logs.read("ml-100k")
        for work, job in [
            ("Evaluate five folds", partial(evaluate_ratings, timed)),
            ("Evaluate a stream", partial(evaluate_ratings, timed, protocol="stream")),
            ("Tune", partial(tune_ratings, timed)),
        ]:
            yield Row(f"{work}, MovieLens 100k", _seconds(job), None, "s")


def _at_size(n: int, count: int) -> Iterator[Row]:
    costs: dict[int, dict[int, float]] = {}
    for size in (n // 10, n):
        log = _generated(generate.long_tailed, size)
        ratings, asked = _before_requests(log, np.arange(size), count, 100)
        costs[size] = {
            items: _microseconds(log, ratings, [Request(row, some[:items]) for row, some in asked])
            for items in (1, 10, 100)
        }
    for items, cost in costs[n].items():
        work = f"Predict {items} item(s), {n:,} ratings"
        yield Row(work, cost, costs[n // 10][items], "µs", "within 2×", f"at {n // 10:,}")
    giant = np.flatnonzero(log.users == 0)[:20].tolist()
    hardest = [Request(row, np.arange(10)) for row in giant]
    for method in ("blend", "fusion"):
        cost = _microseconds(log, ratings, hardest, method=method)
        yield Row(
            f"Predict the 10 largest items for the largest user by {method}", cost, None, "µs"
        )
    del ratings
    yield _cost_of_caps(f"{n:,} long-tailed ratings", log, _sampled_split(log))
    for way, batch in [("loaded at once", n), ("fed live", FEED_BATCH)]:
        # A new process, so that resident memory owes nothing to the work above.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            seconds, resident = pool.submit(_fill, n, batch).result()
        yield Row(f"Store {n:,} ratings, {way}", seconds * 1e6 / n, None, "µs a rating")
        yield Row(
            f"Resident memory, {n:,} ratings {way}",
            resident / n,
            None,
            "bytes a rating",
            "32 at ten million",
        )


def _fill(n: int, batch: int) -> tuple[float, int]:
    """The seconds taken to store n ratings, and the growth of resident memory."""
    warm_up()
    users, items, values, times = generate.long_tailed(n)
    before, ratings, seconds = _resident(), Ratings(), 0.0
    for start in range(0, n, batch):
        rows = slice(start, start + batch)
        used, codes = np.unique(items[rows], return_inverse=True)
        ids = [str(item) for item in used.tolist()]
        seconds += _seconds(
            partial(ratings.update, users[rows], ids, codes, values[rows], times[rows])
        )
    predict(ratings, 1, ids[:100])
    del used, codes, ids
    return seconds, _resident() - before


def _resident() -> int:
    ctypes.CDLL(None).malloc_trim(0)  # Or the generator's freed memory would hide the store's.
    status = Path("/proc/self/status").read_text()
    return 1024 * int(status.split("VmRSS:")[1].split()[0])


def _generated(shape: Callable[[int], generate.Generated], n: int) -> RatingLog:
    users, items, values, times = shape(n)
    ids = [str(item) for item in range(items.max() + 1)]
    return RatingLog(Scale(), users, ids, items.astype(np.int64), values, times, timed=True)


def _before_requests(
    log: RatingLog, rows: Ints, count: int, size: int
) -> tuple[Ratings, list[Request]]:
    """Users and items are drawn by their number of ratings, as traffic is; that is the slow end."""
    random, ratings = np.random.default_rng(0), Ratings(log.scale)
    log.load_into(ratings, rows)
    askers = random.choice(rows, count).tolist()
    return ratings, [Request(row, log.items[random.choice(rows, size)]) for row in askers]


def _microseconds(log: RatingLog, ratings: Ratings, asked: list[Request], **options: Any) -> float:
    """The mean cost of a request, each made just after its user has changed a rating."""
    total = 0.0
    for row, items in asked:
        user, when = int(log.users[row]), int(log.times[row])
        ids = [log.item_ids[item] for item in items.tolist()]
        ratings.rate(user, log.item_ids[log.items[row]], log.values[row] % 5 + 1, when)
        start = time.process_time()
        predict(ratings, user, ids, time=when, **options)
        total += time.process_time() - start
    return total * 1e6 / len(asked)


def _ask_surprise(model: Any, log: RatingLog, asked: list[Request]) -> None:
    for row, items in asked:
        user = int(log.users[row])
        for item in items.tolist():
            model.predict(user, item)


def _sampled_split(log: RatingLog) -> list[tuple[Ints, Ints]]:
    rows = np.random.default_rng(0).permutation(len(log))
    return [(np.sort(rows[10_000:]), rows[:10_000])]


def _cost_of_caps(name: str, log: RatingLog, splits: list[tuple[Ints, Ints]]) -> Row:
    capped = peers.held_out_rmse(peers.blend, log, splits)
    widest = peers.held_out_rmse(partial(peers.blend, caps=WIDEST), log, splits)
    against = f"all the user's items and {MAX_RATERS:,} raters"
    return Row(
        f"Error with the default caps, {name}", capped, widest, "RMSE", "within 0.002", against
    )


def _seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


if __name__ == "__main__":
    for measured in measure(quick="--quick" in sys.argv):
        print(measured, flush=True)
