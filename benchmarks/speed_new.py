"""The crowd in process: `among: new` against implicit's ALS, and what a row costs to hold and add.

uv run --with-requirements benchmarks/requirements.txt python -m benchmarks.speed_new [--quick]
"""

import sys
import time
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_matrix

from benchmarks.report import Row
from benchmarks.speed_recall import microseconds
from recallmodels.recall import Catalogue, Content, Crowd, History, recall, warm_up
from recallmodels.times import Micros, as_datetimes

SECOND = 1_000_000
START, YEAR = 1_700_000_000, 365 * 86_400
TAKES_A_VISIT, VISITS_A_USER, ITEMS_A_TOPIC = 10, 5, 200
CALLS, BATCH = 500, 1000


class Shop(NamedTuple):
    """Takes in time order. Half of a visit keeps to a topic; popularity follows Zipf's law."""

    catalogue: Catalogue
    item_ids: list[str]
    users: np.ndarray
    items: np.ndarray
    times: np.ndarray


def generate(items: int, takes: int) -> Shop:
    random, visits = np.random.default_rng(0), takes // TAKES_A_VISIT
    catalogue, item_ids = Catalogue(), [f"i{item}" for item in range(items)]
    words = (20_000 ** random.random((items, 5))).astype(int).tolist()
    for item, (name, own) in enumerate(zip(item_ids, words, strict=True)):
        tags = [f"topic{item // ITEMS_A_TOPIC}", *(["rare"] if item % 100 == 0 else [])]
        catalogue.put(name, Content(" ".join(f"w{word}" for word in own), tags))
    topics = random.integers(items // ITEMS_A_TOPIC, size=visits).repeat(TAKES_A_VISIT)
    in_topic = topics * ITEMS_A_TOPIC + (ITEMS_A_TOPIC ** random.random(takes)).astype(int) - 1
    popular = random.permutation(items)[(items ** random.random(takes)).astype(int) - 1]
    seconds = np.sort(random.integers(START, START + YEAR, visits)).repeat(TAKES_A_VISIT)
    times = (seconds + np.arange(takes) % TAKES_A_VISIT * 20) * SECOND
    users = random.integers(visits // VISITS_A_USER, size=visits).repeat(TAKES_A_VISIT)
    return Shop(
        catalogue, item_ids, users, np.where(random.random(takes) < 0.5, in_topic, popular), times
    )


def add(crowd: Crowd, shop: Shop, rows: slice) -> float:
    """Add some takes, by code if they outnumber the items. Returns the CPU time."""
    users, items, times = shop.users[rows], shop.items[rows], as_datetimes(shop.times[rows])
    by_code = len(items) > len(shop.item_ids)
    names = shop.item_ids if by_code else [shop.item_ids[item] for item in items.tolist()]
    start = time.process_time()
    crowd.add(users, names, times, np.ones(len(users), bool), items if by_code else None)
    return time.process_time() - start


def implicit_time(shop: Shop, askers: np.ndarray) -> float:
    """The factors are random: training them would change nothing of this cost."""
    from implicit.cpu.als import AlternatingLeastSquares
    from threadpoolctl import threadpool_limits

    shape = shop.users.max() + 1, len(shop.item_ids)
    matrix = csr_matrix((np.ones(len(shop.users), np.float32), (shop.users, shop.items)), shape)
    own, random = [matrix[[user]] for user in askers], np.random.default_rng(0)
    with threadpool_limits(1, "blas"):  # As implicit advises. Spare threads add to its CPU time.
        model = AlternatingLeastSquares(factors=64, num_threads=1)
        model.item_factors = random.random((shape[1], 64), np.float32)
        model.user_factors = random.random((1, 64), np.float32)
        return microseconds(lambda n: model.recommend(0, own[n], recalculate_user=True), CALLS)


def our_time(shop: Shop, crowd: Crowd, askers: np.ndarray, triggered: bool, **options) -> float:
    """As the service does it: a fresh history for each request."""
    asked = np.flatnonzero(np.isin(shop.users, askers))
    rows = [asked[shop.users[asked] == user] for user in askers]
    events = [
        ([shop.item_ids[i] for i in shop.items[own]], as_datetimes(shop.times[own])) for own in rows
    ]

    def ask(call: int) -> None:
        item_ids, times = events[call]
        history = History(item_ids, times, np.ones(len(times), bool))
        request = {"user": int(askers[call]), "item_id": item_ids[-1] if triggered else None}
        now = Micros(shop.times[-1])
        found = recall(
            shop.catalogue, history, crowd=crowd, among="new", time=now, **request, **options
        )
        assert len(found) == 10

    return microseconds(ask, CALLS)


def measure(quick: bool) -> Iterator[Row]:
    warm_up()
    tenth = None
    for items, takes in (
        ((2000, 200_000), (20_000, 2_000_000)) if quick else ((10_000, 10**6), (100_000, 10**7))
    ):
        shop, size = generate(items, takes), f"{items:,} items and {takes:,} takes"
        crowd, loaded = Crowd(shop.catalogue), takes * 95 // 100
        yield Row(f"Load {size}", loaded / add(crowd, shop, slice(loaded)), None, "rows/s")
        spent = sum(add(crowd, shop, slice(k, k + BATCH)) for k in range(loaded, takes, BATCH))
        yield Row(f"Add takes in batches of {BATCH:,}", (takes - loaded) / spent, None, "rows/s")
        held = (crowd.nbytes + shop.catalogue.items.nbytes) / len(crowd)
        yield Row("Memory for a take, with the items' ids", held, None, "bytes", "32")

        askers = np.random.default_rng(1).choice(shop.users, CALLS)
        theirs = implicit_time(shop, askers)
        ours = our_time(shop, crowd, askers, triggered=True)
        yield Row(
            f"`among: new` with a trigger, {size}", ours, theirs, "µs", "2×", "implicit's ALS"
        )
        plain = our_time(shop, crowd, askers, triggered=False)
        yield Row("The same with no trigger", plain, theirs, "µs", "2×", "implicit's ALS")
        filtered = our_time(shop, crowd, askers, triggered=True, tags="rare")
        yield Row("With a tag that 1% of items have", filtered, ours, "µs", "0.5×", "no filter")
        if tenth:
            yield Row(f"`among: new` with {size}", ours, tenth, "µs", "0.5×", "a tenth of the data")
        tenth = ours


if __name__ == "__main__":
    for row in measure("--quick" in sys.argv):
        print(row, flush=True)
