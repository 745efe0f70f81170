"""Recall with the crowd: its cost to a shop, and `among: new` on ten million takes.

RECALLSTREAM_BASELINE may name another build's `recallstream` program, to be measured beside this.
"""

import asyncio
import csv
import gc
import gzip
import os
import random
import time
from contextlib import ExitStack, contextmanager

import aiohttp
import numpy as np

from benchmarks.generate import long_tailed
from benchmarks.report import Row
from benchmarks.service.answers import http_load, kafka_rate
from benchmarks.service.asking import triggers
from benchmarks.service.memory import empty_bytes, settled_bytes
from benchmarks.service.rig import as_events, data_folder, encode, new_rig, paused, seconds
from recallstream.store.changes import FULL
from recallstream.store.store import open_store
from tests.servers.stack import COMMAND

ITEMS = 100_000


def in_slates(orders, table):
    """Write every eighth customer's orders, each after ten ignored rows. Gives those customers."""
    with gzip.open(orders, "rt") as file:
        rows = [row[:3] for row in csv.reader(file)][1:]
    users, chance = set(sorted({user for user, _, _ in rows})[::8]), random.Random(0)
    with table.open("w") as file:
        file.write("user_id,item_id,time,taken\n")
        for user, item, at in (row for row in rows if row[0] in users):
            file.writelines(f"{user},{other[1]},{at},0\n" for other in chance.sample(rows, 10))
            file.write(f"{user},{item},{at},1\n")
    return users


@contextmanager
def shop(kafka, command, count, has_slates):
    """A worker on Online Retail. Gives a function for its recalls a second by Kafka and HTTP."""
    folder = data_folder() / "online-retail"
    with new_rig(kafka) as rig:
        worker, log = rig.start_worker(command=command), folder / "events.csv.gz"
        requests = triggers(count)
        if has_slates:
            users = in_slates(log, slates := rig.folder / "slates.csv")
            log, requests = slates, [t for t in triggers(3 * count) if t["user_id"] in users]
        rig.run("import", "items", folder / "items.csv", command=command, check=True)
        rig.run("import", "recommendations", log, command=command, check=True)
        yield lambda: [
            kafka_rate(rig, worker.process, "recalls", requests),
            asyncio.run(http_load(worker.url + "/v1/recall", requests[::2], 64))[0],
        ]


def recommendations(log, taken_share):
    users, items, _, times = (column.tolist() for column in log)
    taken = (np.random.default_rng(0).random(len(users)) < taken_share).tolist()
    return [
        encode({"user_id": str(user), "item_id": str(item), "time": at // 1000, "taken": flag})
        for user, item, at, flag in zip(users, items, times, taken, strict=True)
    ]


@contextmanager
def ingesting(kafka, command, topic, events, size):
    """A worker. Gives a function for its rate through the next `size` events, as a backlog."""
    with new_rig(kafka) as rig:
        process = rig.start_worker(command=command).process
        starts = iter(range(0, len(events), size))
        ask = rig.predict if topic == "ratings" else rig.recall

        def until_in_answers(stored):
            rig.until_stored(stored)
            while ask("0", "1")["stale"]:
                pass

        def rate():
            start = next(starts)
            rig.publish(topic, events[start : start + size])
            between_turns.close()
            took = seconds(until_in_answers, start + size)
            between_turns.enter_context(paused(process))
            return [size / took]

        # Or its polling would take a share of the two cores from the other build.
        with ExitStack() as between_turns:
            between_turns.enter_context(paused(process))
            yield rate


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


async def paced_latency(url, requests, rate):
    """Each answer's milliseconds from when it was due, at `rate` requests a second."""
    took = []

    async def call(session, request, due):
        async with session.post(url, json=request, raise_for_status=True) as response:
            await response.read()
        took.append(1000 * (time.perf_counter() - due))

    async with aiohttp.ClientSession() as session, asyncio.TaskGroup() as calls:
        started = time.perf_counter()
        for n, request in enumerate(requests):
            due = started + n / rate
            if (early := due - time.perf_counter()) > 0:
                await asyncio.sleep(early)
            calls.create_task(call(session, request, due))
    return took


def new_item_rows(kafka, takes, count):
    with new_rig(kafka) as rig:
        empty = empty_bytes(rig)
        users, items, latest = asyncio.run(store_takes(rig.settings, takes))
        worker = rig.start_worker(wait=False)
        at = f"among: new, {takes:,} takes"
        yield Row(f"Start, {takes:,} takes", seconds(worker.wait_until_ready), None, "s")

        def memory(when):
            # The history cap keeps out some of the heaviest users' takes.
            each = (settled_bytes(worker) - empty) / worker.metric("held", "crowd")
            work = f"Worker's memory with the catalogue, {takes:,} takes, {when}"
            return Row(work, each, None, "bytes a take", "32")

        yield memory("once loaded")
        chance = np.random.default_rng(1)

        def new_requests():
            asked = (chance.choice(ids, count).tolist() for ids in (users, items))
            return [
                {"request_id": str(n), "user_id": str(user), "among": "new", "time": latest // 1000}
                | ({"item_id": str(item)} if n % 2 else {})
                for n, (user, item) in enumerate(zip(*asked, strict=True))
            ]

        rate = kafka_rate(rig, worker.process, "recalls", new_requests())
        yield Row(f"Kafka, {at}", rate, None, "answers/s")
        url = worker.url + "/v1/recall"
        rate, _ = asyncio.run(http_load(url, new_requests(), 64))
        yield Row(f"HTTP, {at}, 64 callers", rate, None, "answers/s", "1,000")
        for pace, goal in ((500, ""), (1_000, "7")):
            gc.disable()  # Or the load itself would stop for a walk through this process' data.
            p90 = np.percentile(asyncio.run(paced_latency(url, new_requests(), pace)), 90)
            gc.enable()
            yield Row(f"HTTP, {at}, p90 at {pace:,} a second", p90, None, "ms", goal)
        yield memory("after these loads")


def in_turns(works, builds, rounds, unit):
    """A row for each (work, goal). The builds take short turns, as a machine's speed varies."""
    with ExitStack() as stack:
        measures = list(map(stack.enter_context, builds))
        # The first round is left out: the broker's code is slow until the JVM has compiled it.
        runs = [[rates() for rates in measures] for _ in range(1 + rounds)][1:]
    ours, *theirs = np.median(runs, axis=0).tolist()
    for n, (work, goal) in enumerate(works):
        yield Row(work, ours[n], theirs[0][n] if theirs else None, unit, goal, "baseline")


def recall_rows(kafka, commands, count, rounds):
    for has_slates, goal in ((False, "0.6"), (True, "")):
        what = "recall on Online Retail" + " in slates" * has_slates
        works = [(f"{way}, {what}", goal) for way in ("Kafka", "HTTP")]
        shops = [shop(kafka, command, count, has_slates) for command in commands]
        yield from in_turns(works, shops, rounds, "answers/s")


def ingest_rows(kafka, commands, size, rounds):
    log = long_tailed(size * (1 + rounds), seed=11)
    for what, goal, topic, events in (
        (", all taken", "0.7", "recommendations", recommendations(log, 1)),
        (", one in ten taken", "0.7", "recommendations", recommendations(log, 0.1)),
        ("", "", "ratings", list(as_events(log))),
    ):
        builds = [ingesting(kafka, command, topic, events, size) for command in commands]
        yield from in_turns([(f"Ingest {topic}{what}", goal)], builds, rounds, "events/s")


def measure(kafka, quick):
    count = 4_000 if quick else 10_000
    baseline = os.environ.get("RECALLSTREAM_BASELINE")
    commands = [COMMAND, [baseline]] if baseline else [COMMAND]
    rounds = 1 if quick else 11
    yield from recall_rows(kafka, commands, count // 2, rounds)
    yield from ingest_rows(kafka, commands, 10 * count, rounds)
    for takes in (1_000_000,) if quick else (1_000_000, 10_000_000):
        yield from new_item_rows(kafka, takes, count)
