"""A worker's memory and Redis' longest step, on stores of awkward shapes."""

import asyncio

import numpy as np

from benchmarks.report import Row
from benchmarks.service.crowd import store_takes
from benchmarks.service.memory import (
    empty_bytes,
    longest_holds,
    peak_bytes,
    peak_row,
    peak_rows,
    settled_bytes,
)
from benchmarks.service.rig import encode, new_rig
from recallstream.store.changes import FULL
from recallstream.store.store import open_store
from tests.servers.stack import eventually


def store_each(rig, subjects, add):
    """`add(changes, subject)` for each, straight into Redis: that is quicker than through Kafka."""

    async def write():
        async with open_store(rig.settings) as store:
            await store.open(create=True)
            changes = store.changes()
            for subject in subjects:
                add(changes, subject)
                if changes.size >= FULL:
                    await store.write(changes)
                    changes = store.changes()
            await store.write(changes)

    asyncio.run(write())


def wide_items(kafka, count, width=10_000):
    names, random = [f"f{n}" for n in range(width)], np.random.default_rng(0)

    def describe(changes, item):
        features = dict(zip(names, random.normal(size=width).round(4).tolist(), strict=True))
        changes.describe(str(item), {"features": features}, 1)

    at = f"{count:,} items of {width:,} features"
    with new_rig(kafka) as rig:
        rig.start_worker().stop()  # The first may compile, which takes memory of its own.
        store_each(rig, range(count), describe)
        yield from longest_holds(rig, at)
        worker = rig.workers[-1]
        yield peak_row(worker, f"at a start, {at}", settled_bytes(worker), "1.5")


def users(kafka, count, each):
    def rate(changes, user):
        for item in range(each):
            changes.rate(changes.hasher(str(user)), str(item), 1 + (user + item) % 5, 1)

    def take(changes, user):
        for item in range(each):
            changes.recommend(changes.hasher(str(user)), str(item), True, item)

    for what, add in (("ratings", rate), ("takes", take)):
        with new_rig(kafka) as rig:
            store_each(rig, range(count), add)
            yield from longest_holds(rig, f"{count:,} users with {each:,} {what} each")


def erased_items(kafka, count):
    """Each item has words, attributes, an embedding, a rating and a take of its own."""

    def add(changes, name):
        content = {"text": f"teapot x{name}", "attributes": {"sku": name}, "embedding": [1.0] * 64}
        changes.describe(name, content, 1)
        changes.rate(changes.hasher(name), name, 4, 1)
        changes.recommend(changes.hasher(name), name, True, 1)

    def until_it_holds(count):
        def sizes():
            return {worker.metric("held", what) for what in ("items", "ratings")}

        eventually(lambda: sizes() == {count}, 300, f"{count} items")

    with new_rig(kafka) as rig:
        used = [settled_bytes(worker := rig.start_worker())]
        old, new = ([f"{season}{n}" for n in range(count)] for season in "ab")
        for erased, added in (([], old), (old, new)):
            store_each(rig, erased, lambda changes, name: changes.erase_item(name, 2))
            until_it_holds(0)
            store_each(rig, added, add)
            until_it_holds(count)
            used.append(settled_bytes(worker))
    first, second = np.diff(used) / 1e6
    work = f"More memory for {count:,} items, once as many were erased"
    yield Row(work, second, first, "MB", "", "the first ones")


def embeddings(kafka, size, length=384):
    """A worker's peak, less an empty one's, beside the vectors' size as float32."""
    vectors = list(map(encode, np.random.default_rng(0).normal(size=(999, length)).tolist()))
    events = (
        f'{{"item_id":"{n}","text":"item {n % 1000}","embedding":{vectors[n % 999]}}}'
        for n in range(size)
    )
    with new_rig(kafka) as rig:
        rig.start_worker().stop()  # The first may compile, which would inflate the empty one.
        empty = empty_bytes(rig)
        rig.publish("items", events)
        worker = rig.start_worker()
        rig.until_stored(size)
        eventually(lambda: not rig.recall("0", "1")["stale"], 300, "a fresh answer")
        peaks = {"while ingesting a backlog": peak_bytes(worker.process)}
        worker.stop()
        peaks["at a start"] = peak_bytes(rig.start_worker().process)
    for when, peak in peaks.items():
        work = f"Worker's peak memory {when}, {size:,} embeddings of {length}"
        yield Row(work, (peak - empty) / 1e6, size * length * 4 / 1e6, "MB", "0.77×", "as float32")


def overflowing_crowd(kafka, takes):
    """More takes than the default `crowd_size`, so that a load has to evict some."""
    with new_rig(kafka) as rig:
        asyncio.run(store_takes(rig.settings, takes))
        steady = settled_bytes(worker := rig.start_worker())
        yield from peak_rows(rig, worker, f"{takes:,} takes", steady)


def measure(kafka, quick):
    scale = 5 if quick else 1
    yield from wide_items(kafka, 1_000 // scale)
    yield from users(kafka, 500 // scale, each=3_000)
    yield from users(kafka, 20_000, each=1)  # A call looks at the most keys where they are small.
    yield from erased_items(kafka, 200_000 // scale)
    yield from embeddings(kafka, 100_000 // scale)
    if not quick:
        yield from overflowing_crowd(kafka, 15_000_000)
