"""Answers a second, through Kafka and HTTP."""

import asyncio
import time
from statistics import median

import aiohttp

from benchmarks.report import Row
from benchmarks.service.asking import Answers, prediction_requests, triggers
from benchmarks.service.rig import encode, load_real_data, new_rig, paused
from recallmodels import rating, recall

TOPICS = {"predictions": "prediction-requests", "recalls": "triggers"}
WARM_UP = 600


def kafka_rate(rig, process, topic, requests, expected=b'"status":"ok"'):
    messages = list(map(encode, requests))
    with Answers(rig, topic) as answers:
        rig.publish(TOPICS[topic], messages[:WARM_UP])
        answers.take(WARM_UP)
        with paused(process):
            rig.publish(TOPICS[topic], messages)
        started = time.perf_counter()
        found = answers.take(len(messages))
        rate = len(messages) / (time.perf_counter() - started)
    assert all(expected in answer.value() for answer in found)
    return rate


async def http_load(url, requests, callers):
    """Requests a second, and the median milliseconds of one."""
    waiting, took = iter(requests), []

    async def call(session):
        for request in waiting:
            started = time.perf_counter()
            async with session.post(url, json=request, raise_for_status=True) as response:
                await response.read()
            took.append(time.perf_counter() - started)

    async with aiohttp.ClientSession() as session:
        started = time.perf_counter()
        await asyncio.gather(*(call(session) for _ in range(callers)))
        return len(requests) / (time.perf_counter() - started), median(took) * 1000


def measure(kafka, quick):
    count = 4_000 if quick else 20_000
    with new_rig(kafka) as rig, rig.reference("echo") as process:
        echo = kafka_rate(rig, process, "predictions", prediction_requests(2 * count), b"item_ids")
    with new_rig(kafka) as rig:
        worker = rig.start_worker()
        load_real_data(rig)
        for topic, make, methods, path in (
            ("predictions", prediction_requests, rating.METHODS, "/v1/predictions"),
            ("recalls", triggers, recall.METHODS, "/v1/recall"),
        ):
            for method in methods:
                is_default = method == "blend"
                requests = make(count if is_default else count // 5, method)
                rate = kafka_rate(rig, worker.process, topic, requests)
                work = f"Kafka {topic}, 10 items each, {method}"
                yield Row(work, rate, echo, "answers/s", "0.5" if is_default else "", "Faust echo")
            rate, _ = asyncio.run(http_load(worker.url + path, make(count // 2), 64))
            yield Row(f"HTTP {topic}, 64 callers", rate, echo, "answers/s", against="Faust echo")
            _, latency = asyncio.run(http_load(worker.url + path, make(count // 20), 1))
            yield Row(f"HTTP {topic}, one caller, median", latency, None, "ms")
        events = [{"type": "rating", "user_id": n, "item_id": 1, "rating": 3} for n in range(500)]
        rate, _ = asyncio.run(http_load(worker.url + "/v1/events", [events] * 100, 4))
        yield Row("HTTP events, 500 a call", rate * len(events), None, "events/s")

        worker.stop()
        worker = rig.start_worker()
        first, *later = (
            asyncio.run(http_load(worker.url + "/v1/predictions", [request], 1))[1]
            for request in prediction_requests(21)
        )
        yield Row("First request after a start", first, median(later), "ms", against="later ones")
