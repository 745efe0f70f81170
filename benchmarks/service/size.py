"""Start-up, memory and prediction time as the store grows."""

import random

from benchmarks.generate import long_tailed
from benchmarks.report import Row
from benchmarks.service.answers import kafka_rate
from benchmarks.service.memory import empty_bytes, peak_rows, settled_bytes
from benchmarks.service.rig import as_events, new_rig, seconds

PREDICTING = "--role=predict"


def redis_bytes(rig):
    return rig.redis.info("memory")["used_memory"]


def start_and_reload(rig, flags, at, ingesting, empty, size):
    """The worker is left running. Only a large store has goals: Python's own start is fixed."""
    goals = size >= 10_000_000
    starting = seconds(rig.start_worker, *flags)
    yield Row(f"Start until ready, {at}", starting, ingesting, "s", "15" * goals, "ingesting them")
    steady = settled_bytes(worker := rig.workers[-1])
    each = (steady - empty) / size
    yield Row(f"Worker's memory after a start, {at}", each, None, "bytes a rating")
    yield from peak_rows(rig, worker, at, steady, "1.5" * goals, "2" * goals)


def at_size(kafka, size):
    """A worker with the default roles, and so the crowd, ingests. Then each kind starts."""
    log, at = long_tailed(size, seed=13), f"{size:,} ratings"
    with new_rig(kafka) as rig:
        empty, empty_predicting = empty_bytes(rig), empty_bytes(rig, PREDICTING)
        empty_redis = redis_bytes(rig)
        rig.publish("ratings", as_events(log))
        ingesting = seconds(lambda: (rig.start_worker(), rig.until_visible(size)))
        each = (settled_bytes(rig.workers[-1]) - empty) / size
        yield Row(f"Worker's memory after ingest, {at}", each, None, "bytes a rating")
        each = (redis_bytes(rig) - empty_redis) / size
        yield Row(f"Redis' memory, {at}", each, None, "bytes a rating", "100" * (size >= 10**7))
        rig.workers[-1].stop()
        yield from start_and_reload(rig, [], at, ingesting, empty, size)
        rig.workers[-1].stop()
        only = f"only predicting, {at}"
        yield from start_and_reload(rig, [PREDICTING], only, ingesting, empty_predicting, size)

        chance = random.Random(1)
        users, items = (chance.choices(column[:200_000].tolist(), k=30_000) for column in log[:2])
        requests = [
            {"request_id": n, "user_id": users[n], "item_ids": items[10 * n : 10 * n + 10]}
            for n in range(3_000)
        ]
        rate = kafka_rate(rig, rig.workers[-1].process, "predictions", requests)
    yield Row(f"Time for 10 predictions through Kafka, {at}", 1000 / rate, None, "ms")


def history_memory(kafka, size):
    with new_rig(kafka) as rig:
        rig.publish("recommendations", as_events(long_tailed(size, seed=13), "recommendations"))
        empty = redis_bytes(rig)
        rig.start_worker("--role=ingest")
        rig.until_stored(size)
        each = (redis_bytes(rig) - empty) / size
    return Row(f"Redis' memory, {size:,} recommendations", each, None, "bytes an event", "100")


def measure(kafka, quick):
    sizes = (100_000, 1_000_000) if quick else (100_000, 1_000_000, 10_000_000)
    with new_rig(kafka) as rig:
        rig.start_worker()  # The first may compile, which takes memory of its own.
    for size in sizes:
        yield from at_size(kafka, size)
    yield history_memory(kafka, sizes[-2])
