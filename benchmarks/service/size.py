"""Start-up, memory and prediction time as the store grows."""

import random

from benchmarks.generate import long_tailed
from benchmarks.report import Row
from benchmarks.service.answers import kafka_rate
from benchmarks.service.memory import longest_command, peak_bytes, reload, settled_bytes
from benchmarks.service.rig import as_events, new_rig, seconds


def redis_bytes(rig):
    return rig.redis.info("memory")["used_memory"]


def at_size(kafka, size):
    log = long_tailed(size, seed=13)
    with new_rig(kafka) as rig:
        worker = rig.start_worker()
        empty_worker, empty_redis = settled_bytes(worker), redis_bytes(rig)
        worker.stop()
        rig.publish("ratings", as_events(log))
        ingesting = seconds(lambda: (rig.start_worker(), rig.until_visible(size)))
        grown = settled_bytes(rig.workers[-1])
        rig.workers[-1].stop()
        starting, longest = longest_command(rig, lambda: seconds(rig.start_worker))
        loaded = settled_bytes(worker := rig.workers[-1])
        peaks = {"start": peak_bytes(worker.process)}
        reload(rig, worker)
        peaks["reload"] = peak_bytes(worker.process)
        in_redis = redis_bytes(rig) - empty_redis

        chance = random.Random(1)
        users, items = (chance.choices(column[:200_000].tolist(), k=30_000) for column in log[:2])
        requests = [
            {"request_id": n, "user_id": users[n], "item_ids": items[10 * n : 10 * n + 10]}
            for n in range(3_000)
        ]
        rate = kafka_rate(rig, worker.process, "predictions", requests)
    goals = size >= 10_000_000
    at = f"{size:,} ratings"
    yield Row(f"Start until ready, {at}", starting, ingesting, "s", "15" * goals, "ingesting them")
    yield Row(f"Redis' longest step in a start, {at}", longest, None, "ms", "20" * goals)
    for when, goal in (("start", "0.67"), ("reload", "0.5")):
        peak, steady = peaks[when] / 1e6, loaded / 1e6
        yield Row(f"Peak memory at a {when}, {at}", peak, steady, "MB", goal * goals, "steady")
    for how, used in (("after a start", loaded), ("after ingest", grown)):
        each = (used - empty_worker) / size
        yield Row(f"Worker's memory {how}, {at}", each, None, "bytes a rating", "32" * goals)
    yield Row(f"Redis' memory, {at}", in_redis / size, None, "bytes a rating", "100" * goals)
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
    for size in sizes:
        yield from at_size(kafka, size)
    yield history_memory(kafka, sizes[-2])
