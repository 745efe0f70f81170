"""Latency through Kafka at 200 requests a second, timed from when each was due."""

import json
import threading
import time

import numpy as np
from confluent_kafka import Producer

from benchmarks.generate import long_tailed
from benchmarks.report import Row
from benchmarks.service.asking import Answers, prediction_requests
from benchmarks.service.rig import as_events, encode, load_real_data, new_rig

REQUESTS_A_SECOND = 200
WRITES_A_REQUEST = 25


def under_load(rig, duration, writes, is_over=lambda: False):
    """Each answer's milliseconds, and how many were stale."""
    requests = list(map(encode, prediction_requests(duration * REQUESTS_A_SECOND)))
    producer = Producer({"bootstrap.servers": rig.given["kafka"], "linger.ms": 0})
    writer = Producer({"bootstrap.servers": rig.given["kafka"], "linger.ms": 1})
    for client, topic in ((producer, "prediction-requests"), (writer, "ratings")):
        client.list_topics(rig.prefix + topic, 30)
    due, arrivals = [], []

    def send():
        started = time.perf_counter() + 0.2
        for n, request in enumerate(requests):
            if n % 20 == 0 and is_over():
                break
            due.append(started + n / REQUESTS_A_SECOND)
            time.sleep(max(due[-1] - time.perf_counter(), 0))
            producer.produce(
                rig.prefix + "prediction-requests", request, partition=n % rig.partitions
            )
            for _ in range(WRITES_A_REQUEST):
                writer.produce(rig.prefix + "ratings", next(writes), partition=n % rig.partitions)
            producer.poll(0), writer.poll(0)
        producer.flush(60), writer.flush(60)

    with Answers(rig, "predictions") as answers:
        (sender := threading.Thread(target=send)).start()
        deadline = time.monotonic() + duration + 120
        while sender.is_alive() or len(arrivals) < len(due):
            assert time.monotonic() < deadline, "answers have stopped"
            if record := answers.consumer.poll(0.1):
                arrivals.append((time.perf_counter(), record.value()))
    found = [(arrived, json.loads(value)) for arrived, value in arrivals]
    took = [1000 * (arrived - due[int(answer["request_id"])]) for arrived, answer in found]
    return np.array(took), sum(answer.get("stale", False) for _, answer in found)


def during_backlog(rig, writes, size):
    """One transaction holds the writes, so that all become readable in the same instant."""
    options = {"transactional.id": rig.prefix, "queue.buffering.max.messages": size}
    producer = Producer({"bootstrap.servers": rig.given["kafka"]} | options)
    producer.init_transactions(60)
    producer.begin_transaction()
    for n in range(size):
        producer.produce(rig.prefix + "ratings", next(writes), partition=n // 100 % rig.partitions)
    target = rig.stored() + size
    producer.commit_transaction(60)
    return under_load(rig, 120, writes, lambda: rig.stored() >= target)


def measure(kafka, quick):
    duration, backlog = (5, 300_000) if quick else (30, 1_000_000)
    users, items, values, times = long_tailed(2_500_000, seed=12)

    def writes():
        # Others' ratings of other items: the requests cost the same before and after.
        return as_events((users + 10**6, items + 10**6, values, times))

    with new_rig(kafka) as rig, rig.reference("waiting_echo"):
        stream = writes()
        under_load(rig, 1, stream)
        under_load(rig, duration, stream)
        echo, _ = under_load(rig, duration, stream)
    with new_rig(kafka) as rig:
        rig.start_worker()
        load_real_data(rig)
        stream = writes()
        under_load(rig, duration, stream)
        calm, stale = under_load(rig, duration, stream)
        busy, busy_stale = during_backlog(rig, stream, backlog)
    for rank, goal in ((50, "0.5"), (99, "0.33")):
        ours, theirs = np.percentile(calm, rank), np.percentile(echo, rank)
        yield Row(
            f"Latency beside 5,000 writes/s, p{rank}", ours, theirs, "ms", goal, "waiting echo"
        )
    yield Row(f"Stale among those {len(calm):,} answers", stale, None, "answers", "0")
    work = f"Latency in a backlog of {backlog:,}, p99 ({busy_stale:,} of {len(busy):,} stale)"
    yield Row(work, np.percentile(busy, 99), np.percentile(calm, 99), "ms", "0.33", "no backlog")
