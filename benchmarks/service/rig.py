"""Fresh servers for each measurement, and ways to load and watch them."""

import asyncio
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from recallstream.dev.embedded import redis_server
from recallstream.kafka.publisher import open_publisher
from recallstream.kafka.topics import ensure_topics, own_topics
from tests.faults.checks import stored_offsets
from tests.servers.cluster import Cluster
from tests.servers.kafka import Kafka
from tests.servers.redis import client_of, url_of
from tests.servers.stack import Stack, eventually

ROOT = Path(__file__).parents[2]


@contextmanager
def apache_kafka():
    with tempfile.TemporaryDirectory() as folder, Kafka(Path(folder)) as server:
        yield server


class Rig(Stack):
    """A worker's default settings, but for a session that outlasts `paused`."""

    redis = primaries = partitions = None

    def publish(self, topic, values, by_user=True):
        """Keyed by the first field's value, as producers key by user, or else scattered."""
        name, produce = self.prefix + topic, self.producer.produce
        for n, value in enumerate(values):
            if by_user:
                produce(name, value, value[: value.index(",")])
            else:
                produce(name, value, partition=n // 100 % self.partitions)
            if n % 50_000 == 49_999:
                self.flush()
        self.flush()

    def stored(self):
        """How many writes Redis has, from a worker or a reference."""
        progress = int(self.redis.get(self.prefix + "progress") or 0)
        return stored_offsets(self.redis, self.prefix) + progress

    def until_stored(self, count):
        deadline = time.monotonic() + 900
        while self.stored() < count:
            assert time.monotonic() < deadline, "ingest has stalled"
            time.sleep(0.01)

    def until_visible(self, count):
        """Stored, and then shown to be in the worker's arrays by an answer that isn't stale."""
        self.until_stored(count)
        eventually(lambda: not self.predict("0", "1")["stale"], 300, "a fresh answer")

    @contextmanager
    def reference(self, name):
        command = [sys.executable, "-m", "benchmarks.service.references", name]
        env = self.env | {"PYTHONPATH": str(ROOT)}
        with subprocess.Popen(command, env=env, cwd=self.folder) as process:
            try:
                yield process
            finally:
                process.kill()


async def create_topics(settings):
    await ensure_topics(settings)
    async with open_publisher(settings) as publisher:
        await publisher.watermarks(own_topics(settings))  # Waits until each has a leader.


@contextmanager
def _redis(folder, primaries):
    """Its URL, a client, and one for each primary."""
    if primaries == 1:
        with redis_server(folder) as server, client_of(server) as client:
            yield url_of(server), client, [client]
    else:
        with Cluster(folder, primaries, flags=["--appendonly", "no"]) as cluster:
            yield cluster.url, cluster.client, [node.client for node in cluster.primaries]


@contextmanager
def new_rig(kafka, primaries=1):
    with (
        tempfile.TemporaryDirectory() as name,
        _redis(folder := Path(name), primaries) as (url, client, clients),
        Rig(kafka.address, url, folder, session_timeout=120) as rig,
    ):
        rig.redis, rig.primaries = client, clients
        rig.partitions = rig.settings.partitions
        asyncio.run(create_topics(rig.settings))
        yield rig


@contextmanager
def paused(process):
    """Lets a backlog build up, so that the publisher takes no share of the two cores later."""
    process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        process.send_signal(signal.SIGCONT)


def seconds(work, *arguments, **options):
    started = time.perf_counter()
    work(*arguments, **options)
    return time.perf_counter() - started


def cpu_seconds(process):
    user, system = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def resident_bytes(process):
    pages = int(Path(f"/proc/{process.pid}/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE")


def as_events(log, kind="ratings"):
    """A generated log as JSON messages."""
    for start in range(0, len(log[0]), 100_000):
        columns = (column[start : start + 100_000].tolist() for column in log)
        for user, item, value, micros in zip(*columns, strict=True):
            rating = f'"rating":{value},' if kind == "ratings" else ""
            yield f'{{"user_id":"{user}","item_id":"{item}",{rating}"time":{micros // 1000}}}'


def data_folder():
    if "RECALLSTREAM_DATA" not in os.environ:
        sys.exit("Set RECALLSTREAM_DATA to the folder of data sets: see docs/contributing.md.")
    return Path(os.environ["RECALLSTREAM_DATA"])


def load_ratings(rig):
    columns = "--columns=user_id,item_id,rating,time"
    rig.run("import", "ratings", data_folder() / "ml-100k" / "u.data", columns, check=True)


def load_real_data(rig):
    """MovieLens 100k's ratings, and the shop's items and orders."""
    data = data_folder()
    load_ratings(rig)
    rig.run("import", "items", data / "online-retail" / "items.csv", check=True)
    rig.run("import", "recommendations", data / "online-retail" / "events.csv.gz", check=True)


def encode(message):
    return json.dumps(message, separators=(",", ":"))
