"""What a light user waits while others ask for much, beside what they wait on an idle worker."""

import asyncio
import json
import random
import time
from contextlib import AsyncExitStack
from urllib.parse import urlsplit

import aiohttp
import numpy as np

from benchmarks.report import Row
from benchmarks.service.asking import Answers, prediction_requests
from benchmarks.service.rig import data_folder, encode, new_rig
from tests.servers.stack import eventually

HEAVY_ROWS, HEAVY_USERS = 10_000, 20
TEXT_BYTES = 2_000
PROBE_GAP = 0.02
WHEN = 1_700_000_000


def store_users(rig):
    """Heavy users with 10,000 rows of 2 KB texts, a light one with 20, and MovieLens' ratings."""
    chance = random.Random(0)

    def text():
        return " ".join(f"w{chance.randrange(20_000):05}x" for _ in range(TEXT_BYTES // 8))

    rig.publish("items", (encode({"item_id": str(n), "text": text()}) for n in range(HEAVY_ROWS)))
    sizes = {f"heavy{n}": HEAVY_ROWS for n in range(HEAVY_USERS)} | {"light": 20}
    rows = ((user, n) for user, size in sizes.items() for n in range(size))
    rig.publish(
        "recommendations",
        (encode({"user_id": user, "item_id": str(n), "time": WHEN + 60 * n}) for user, n in rows),
    )
    columns = "--columns=user_id,item_id,rating,time"
    rig.run("import", "ratings", data_folder() / "ml-100k" / "u.data", columns, check=True)
    eventually(lambda: not rig.recall("light", "1")["stale"], 300, "a fresh answer")


def trigger(user, name="r"):
    return {"request_id": name, "user_id": user, "item_id": "1"}


async def timed_post(session, url, body):
    """The status, and the milliseconds that it took."""
    started = time.perf_counter()
    async with session.post(url, json=body) as response:
        await response.read()
    return response.status, 1000 * (time.perf_counter() - started)


async def probe(session, url, body, is_over):
    """The milliseconds of one request after another, none of which may be refused."""
    took = []
    while not (took and is_over()):
        status, milliseconds = await timed_post(session, url, body)
        took.append(milliseconds if status == 200 else float("inf"))
        await asyncio.sleep(PROBE_GAP * random.uniform(0.5, 1.5))
    return took


def after(seconds):
    end = time.monotonic() + seconds
    return lambda: time.monotonic() > end


def new_session():
    return aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0))


async def beside_callers(url, bodies, seconds, pause):
    """A caller for each body, who asks again `pause` seconds after a refusal.

    Gives the light user's milliseconds, the callers' answers a second, and each refusal's wait.
    """
    is_over, answered, refused = after(seconds), [], []

    async def call(body):
        while not is_over():
            status, milliseconds = await timed_post(session, url, body)
            if status == 200:
                answered.append(not is_over())
            else:
                refused.append(milliseconds)
                await asyncio.sleep(pause)

    async with new_session() as session, asyncio.TaskGroup() as calls:
        for body in bodies:
            calls.create_task(call(body))
        light = await probe(session, url, trigger("light"), is_over)
    return light, sum(answered) / seconds, refused


async def beside_one(url, large, light):
    """The milliseconds of light requests while a large one is answered, and the large one's."""
    async with new_session() as session:
        asking = asyncio.create_task(timed_post(session, url, large))
        return await probe(session, url, light, asking.done), (await asking)[1]


async def alone(url, body, seconds, stalled=0):
    """The milliseconds of each request, beside some whose bodies never end."""
    address = urlsplit(url)
    head = f"POST {address.path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
    async with new_session() as session, AsyncExitStack() as connections:
        for _ in range(stalled):
            _, writer = await asyncio.open_connection(address.hostname, address.port)
            writer.write(f"{head}Content-Length: 100\r\n\r\n{{".encode())
            connections.callback(writer.close)
        return await probe(session, url, body, after(seconds))


def through_kafka(rig, heavy, seconds):
    """Light triggers, to each partition in turn, after `heavy` others to the first.

    Gives the milliseconds of each light one, and until each heavy one's answer.
    """
    light, arrivals, topic = [], [], rig.prefix + "triggers"
    with Answers(rig, "recalls") as answers:

        def next_answer():
            while not (record := answers.consumer.poll(0.1)):
                assert time.perf_counter() < started + 120, "answers have stopped"
            if (name := json.loads(record.value())["request_id"]) == "heavy":
                arrivals.append(1000 * (time.perf_counter() - started))
            return name

        started = time.perf_counter()
        for _ in range(heavy):
            rig.producer.produce(topic, encode(trigger("heavy0", "heavy")), partition=0)
        while len(arrivals) < heavy or time.perf_counter() < started + seconds:
            sent, n = time.perf_counter(), len(light)
            rig.producer.produce(topic, encode(trigger("light")), partition=n % rig.partitions)
            while next_answer() == "heavy":
                pass
            light.append(1000 * (time.perf_counter() - sent))
            time.sleep(PROBE_GAP * random.uniform(0.5, 1.5))
    return light, arrivals


def p90(milliseconds):
    return float(np.percentile(milliseconds, 90, method="higher"))


def heavy_user_rows(rig, url, seconds):
    idle = p90(asyncio.run(alone(url, trigger("light"), seconds / 3)))
    heavy = p90(asyncio.run(alone(url, trigger("heavy0"), seconds / 3)))
    yield Row("HTTP, a light user on an idle worker, p90", idle, None, "ms")
    yield Row("HTTP, a heavy user on an idle worker, p90", heavy, None, "ms")
    allowed = {"unit": "ms", "goal": "1", "against": "idle and one heavy request"}

    light, peak, _ = asyncio.run(beside_callers(url, [trigger("heavy0")] * 20, seconds, 1))
    yield Row("A light user beside 20 callers about one, p90", p90(light), idle + heavy, **allowed)
    each = [trigger(f"heavy{n}") for n in range(HEAVY_USERS)]
    light, _, _ = asyncio.run(beside_callers(url, each, seconds, 1))
    yield Row("The same, each about another heavy user", p90(light), idle + heavy, **allowed)
    for pause, manner in ((1, "heed Retry-After"), (0, "retry at once")):
        callers = [trigger("heavy0")] * 200
        light, rate, refused = asyncio.run(beside_callers(url, callers, seconds, pause))
        yield Row(f"200 callers who {manner}", rate, peak, "answers/s", "0.8", "20 callers")
        yield Row(f"  their {len(refused):,} refusals, p90", p90(refused or [0]), None, "ms")
        yield Row("  a light user beside them, p90", p90(light), idle + heavy, **allowed)

    idle = p90(through_kafka(rig, 0, seconds / 3)[0])
    light, arrivals = through_kafka(rig, 200, 0)
    yield Row("Kafka, a light user on an idle worker, p90", idle, None, "ms")
    yield Row("A light user beside 200 heavy triggers, p90", p90(light), idle + heavy, **allowed)
    yield Row("The first of those 200 answers", arrivals[0], arrivals[-1], "ms", against="the last")


def large_request_rows(url, seconds):
    [light] = prediction_requests(1)
    took = asyncio.run(alone(url, light, seconds / 3))
    idle = {"reference": p90(took), "unit": "ms", "against": "idle"}
    item_ids = [str(1 + n % 1_682) for n in range(5_000)]
    large = {"user_id": "405", "item_ids": item_ids, "method": "fusion"}
    took, whole = asyncio.run(beside_one(url, large, light))
    yield Row(
        f"A prediction beside `fusion` for 5,000 ids ({whole:,.0f} ms), p90", p90(took), **idle
    )
    yield Row("  the longest", max(took), None, "ms")
    took = asyncio.run(alone(url, light, min(seconds, 4), stalled=600))
    yield Row("A prediction beside 600 stalled bodies, p90", p90(took), **idle)


def measure(kafka, quick):
    seconds = 5 if quick else 15
    with new_rig(kafka) as rig:
        url = rig.start_worker().url
        store_users(rig)
        # The broker's own code is slow until the JVM has compiled it.
        asyncio.run(beside_callers(url + "/v1/recall", [trigger("light")] * 2, seconds, 1))
        yield from heavy_user_rows(rig, url + "/v1/recall", seconds)
        yield from large_request_rows(url + "/v1/predictions", seconds)
