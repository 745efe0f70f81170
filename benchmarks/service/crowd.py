"""Recall with the crowd: its cost to a shop, and `among: new` on ten million takes.

RECALLSTREAM_BASELINE may name another build's `recallstream` program, to be measured beside this.
"""

import asyncio
import os
import random
import time

import aiohttp
import numpy as np

from benchmarks.generate import long_tailed
from benchmarks.report import Row
from benchmarks.service.answers import http_load, kafka_rate
from benchmarks.service.asking import triggers
from benchmarks.service.ingest import backlog_rate, worker_rate
from benchmarks.service.rig import as_events, data_folder, encode, new_rig, resident_bytes, seconds
from recallstream.store.changes import FULL
from recallstream.store.store import open_store
from tests.servers.stack import COMMAND

ITEMS = 100_000
PACED_RATE = 1_000


def shop_rates(kafka, command, count):
    """Recalls a second through Kafka and through HTTP, on Online Retail."""
    folder = data_folder() / "online-retail"
    with new_rig(kafka) as rig:
        worker = rig.start_worker(command=command)
        rig.run("import", "items", folder / "items.csv", command=command, check=True)
        rig.run("import", "recommendations", folder / "events.csv.gz", command=command, check=True)
        through_kafka = kafka_rate(rig, worker.process, "recalls", triggers(count))
        through_http, _ = asyncio.run(
            http_load(worker.url + "/v1/recall", triggers(count // 2), 64)
        )
    return through_kafka, through_http


def ingest_rate(kafka, command, count, taken_share):
    users, items, _, times = (column.tolist() for column in long_tailed(count, seed=11))
    taken = (np.random.default_rng(0).random(count) < taken_share).tolist()
    events = [
        encode({"user_id": str(user), "item_id": str(item), "time": at // 1000, "taken": flag})
        for user, item, at, flag in zip(users, items, times, taken, strict=True)
    ]
    with new_rig(kafka) as rig:

        def until_recallable(stored):
            rig.until_stored(stored)
            while rig.recall("0", "1")["stale"]:
                pass

        process = rig.start_worker(command=command).process
        return backlog_rate(rig, process, "recommendations", events, until_recallable)


async def store_takes(settings, count):
    """Straight into Redis, which is quicker than through Kafka. Gives the users and the items."""
    users, items, _, times = long_tailed(count, seed=13)
    items = items % (ITEMS * count // 10_000_000)
    # Each user's takes of a fortnight become one visit.
    fortnight = 14 * 86_400_000_000
    times = times - times % fortnight + users * 7_919_000_000 % fortnight + times % 1_200_000_000
    words = random.Random(0)
    async with open_store(settings) as store:
        await store.open(create=True)

        async def parts():
            for start in range(0, items.max() + 1, FULL):
                changes = store.changes()
                for item in range(start, start + FULL):
                    title = " ".join(f"w{int(words.paretovariate(0.3)) % 20_000}" for _ in range(6))
                    changes.describe(str(item), {"text": title}, 1)
                yield changes, []
            for rows in np.array_split(np.lexsort((times, users)), count // (10 * FULL)):
                changes = store.changes()
                for user, item, at in zip(
                    *(c[rows].tolist() for c in (users, items, times)), strict=True
                ):
                    changes.recommend(store.hasher(str(user)), str(item), True, at)
                yield changes, []

        await store.write_all(parts())
    return np.unique(users), items, int(times.max())


async def paced_latency(url, requests):
    """Each answer's milliseconds from when it was due, at `PACED_RATE` requests a second."""
    took = []

    async def call(session, request, due):
        async with session.post(url, json=request, raise_for_status=True) as response:
            await response.read()
        took.append(1000 * (time.perf_counter() - due))

    async with aiohttp.ClientSession() as session, asyncio.TaskGroup() as calls:
        started = time.perf_counter()
        for n, request in enumerate(requests):
            due = started + n / PACED_RATE
            if (early := due - time.perf_counter()) > 0:
                await asyncio.sleep(early)
            calls.create_task(call(session, request, due))
    return took


def new_item_rows(kafka, takes, count):
    with new_rig(kafka) as rig:
        empty = resident_bytes((worker := rig.start_worker()).process)
        worker.stop()
        users, items, latest = asyncio.run(store_takes(rig.settings, takes))
        worker = rig.start_worker(wait=False)
        at = f"among: new, {takes:,} takes"
        yield Row(f"Start, {takes:,} takes", seconds(worker.wait_until_ready), None, "s")
        chance = np.random.default_rng(1)
        asked = zip(
            chance.choice(users, count).tolist(), chance.choice(items, count).tolist(), strict=True
        )
        requests = [
            {"request_id": str(n), "user_id": str(user), "among": "new", "time": latest // 1000}
            | ({"item_id": str(item)} if n % 2 else {})
            for n, (user, item) in enumerate(asked)
        ]
        yield Row(
            f"Kafka, {at}", kafka_rate(rig, worker.process, "recalls", requests), None, "answers/s"
        )
        url = worker.url + "/v1/recall"
        rate, _ = asyncio.run(http_load(url, requests, 64))
        yield Row(f"HTTP, {at}, 64 callers", rate, None, "answers/s", "1,000")
        p90 = np.percentile(asyncio.run(paced_latency(url, requests[: 5 * PACED_RATE])), 90)
        yield Row(f"HTTP, {at}, p90 at {PACED_RATE:,} a second", p90, None, "ms", "7")
        each = (resident_bytes(worker.process) - empty) / takes
        yield Row(
            f"Worker's memory with the catalogue, {takes:,} takes", each, None, "bytes a take", "32"
        )


def in_turns(rates, rounds):
    """The medians of `rates(command)` for this build and for the baseline, if there is one."""
    baseline = os.environ.get("RECALLSTREAM_BASELINE")
    commands = [COMMAND, [baseline]] if baseline else [COMMAND]
    runs = [[rates(command) for command in commands] for _ in range(rounds)]
    ours, *theirs = np.median(runs, axis=0).tolist()
    return zip(ours, theirs[0] if theirs else [None] * len(ours), strict=True)


def baseline_rows(kafka, count, rounds):
    # The broker's own code is slow until the JVM has compiled it.
    shop_rates(kafka, COMMAND, count // 2)
    ratings = list(as_events(long_tailed(30 * count, seed=11)))

    def rates(command):
        return [
            *shop_rates(kafka, command, count),
            *(ingest_rate(kafka, command, 40 * count, share) for share in (1, 0.1)),
            worker_rate(kafka, "ratings", ratings, command=command),
        ]

    rows = [
        ("Kafka, recall on Online Retail", "answers/s", "0.6"),
        ("HTTP, recall on Online Retail", "answers/s", "0.6"),
        ("Ingest recommendations, all taken", "events/s", "0.7"),
        ("Ingest recommendations, one in ten taken", "events/s", "0.7"),
        ("Ingest ratings", "events/s", ""),
    ]
    for (work, unit, goal), figures in zip(rows, in_turns(rates, rounds), strict=True):
        yield Row(work, *figures, unit, goal, "baseline")


def measure(kafka, quick):
    count = 4_000 if quick else 10_000
    yield from baseline_rows(kafka, count, rounds=1 if quick else 3)
    for takes in (1_000_000,) if quick else (1_000_000, 10_000_000):
        yield from new_item_rows(kafka, takes, count)
