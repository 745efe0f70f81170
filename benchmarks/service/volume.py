"""A shop's 30 million events on a Redis Cluster, for the sizing guide. It runs only by name.

A million visitors see pages of 20 of 100,000 items, take one in 20, and rate one in 100.
"""

import time

import numpy as np

from benchmarks.generate import START, YEAR
from benchmarks.report import Row
from benchmarks.service.rig import cpu_seconds, new_rig, paused, resident_bytes, seconds
from benchmarks.service.shards import PRIMARIES, evenness, usage

PAGE, ITEMS, ROUNDS = 20, 100_000, 30


def pages(random, count, visitors, start, span):
    """Recommendations and ratings, as JSON. No visitor is shown an item twice at one time."""
    appeal = 1 / (np.arange(ITEMS) + 20.0)
    shown = random.choice(ITEMS, (count, PAGE), p=appeal / appeal.sum()).tolist()
    users = random.choice(len(visitors), count, p=visitors).tolist()
    chances = random.random((count, PAGE)).tolist()
    recommendations, ratings = [], []
    for n, (user, items, of_items) in enumerate(zip(users, shown, chances, strict=True)):
        moment = start + n * span // count
        for place, (item, chance) in enumerate(zip(items, of_items, strict=True)):
            event = f'{{"user_id":"{user}","item_id":"sku-{item:06}","time":{moment + place},'
            taken = "true" if chance < 0.05 else "false"
            recommendations.append(f'{event}"taken":{taken}}}')
            if chance < 0.01:
                ratings.append(f'{event}"rating":{1 + int(chance * 500)}}}')
    return recommendations, ratings


def stored_rows(rig):
    total = 0
    for client in rig.primaries:
        lengths = client.pipeline(transaction=False)
        for key in set(client.scan_iter(rig.prefix + ":{*}[KH]????????", 10_000, "list")):
            lengths.llen(key)
        total += sum(lengths.execute())
    return total


def measure(kafka, quick):
    total, random = 300_000 if quick else 30_000_000, np.random.default_rng(13)
    activity = np.minimum(random.lognormal(0, 1, total // 30), 100)
    span, sent, shown, took = YEAR // 1_000 // ROUNDS, 0, 0, 0.0
    with new_rig(kafka, PRIMARIES) as rig:
        worker, before = rig.start_worker(), usage(rig)
        empty, idle = resident_bytes(worker.process), cpu_seconds(worker.process)
        for n in range(ROUNDS):
            start, visitors = START // 1_000 + n * span, activity / activity.sum()
            recommendations, ratings = pages(random, total // ROUNDS // PAGE, visitors, start, span)
            with paused(worker.process):
                rig.publish("recommendations", recommendations)
                rig.publish("ratings", ratings)
            shown, sent = shown + len(recommendations), sent + len(recommendations) + len(ratings)
            took += seconds(rig.until_visible, sent)
        after, work = usage(rig), f"{sent:,} events in {PRIMARIES} primaries"
        yield Row(f"{work}: ingest", sent / took, None, "events/s")
        busy = cpu_seconds(worker.process) - idle
        yield Row(f"{work}: the worker's CPU time", 1e6 * busy / sent, None, "µs an event")
        yield from evenness(work, before, after)
        cpu, memory = np.subtract(after, before).sum(axis=0)
        yield Row(f"{work}: Redis' CPU time", 1e6 * cpu / sent, None, "µs an event")
        yield Row(f"{work}: Redis' memory", memory / sent, None, "bytes an event")
        assert stored_rows(rig) == shown
        worker.stop()
        began, worker = time.perf_counter(), rig.start_worker(wait=False)
        worker.wait_until_ready(3_600)
        yield Row(f"{work}: start", time.perf_counter() - began, None, "s")
        yield Row(f"{work}: the worker's CPU time to start", cpu_seconds(worker.process), None, "s")
        held = (resident_bytes(worker.process) - empty) / 1e6
        yield Row(f"{work}: the worker's memory above an empty one's", held, None, "MB")
