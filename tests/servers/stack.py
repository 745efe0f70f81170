"""One deployment under test: real worker processes, and a Kafka client that isn't ours."""

import json
import os
import secrets
import signal
import subprocess
import sys
import time
import urllib.error
import urllib.request
from contextlib import suppress

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, Producer, TopicPartition

from recallstream.dev.processes import ChildServer, free_port
from recallstream.settings import load_settings

COMMAND = [sys.executable, "-m", "recallstream"]
TOPICS = {
    "item": "items",
    "recommendation": "recommendations",
    "rating": "ratings",
    "erasure": "erasures",
    "feedback": "feedback",
    "weights": "weights",
    "trigger": "triggers",
    "prediction_request": "prediction-requests",
}


def eventually(check, seconds=60, what=None):
    """Poll until `check` gives something true, and return that."""
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, f"still waiting for {what or check.__name__}"
        time.sleep(0.05)
    return result


def clean_environment():
    return {k: v for k, v in os.environ.items() if not k.startswith("RECALLSTREAM_")}


def run(*arguments, env=None, check=False, command=COMMAND, **options):
    """Run the command as a user would."""
    done = subprocess.run(
        [*command, *map(str, arguments)],
        env=env or clean_environment(),
        capture_output=True,
        text=True,
        timeout=280,
        **options,
    )
    assert not check or done.returncode == 0, done.stderr
    return done


class WorkerProcess(ChildServer):
    def __init__(self, flags, log, env, command=COMMAND):
        port = free_port()
        env = env | {"RECALLSTREAM_HTTP": f"127.0.0.1:{port}"}
        super().__init__([*command, "worker", *flags], port, log, env)
        self.url = f"http://127.0.0.1:{port}"

    def get(self, path):
        """The status and the body, or (None, "") if nothing answers."""
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            with opener.open(self.url + path, timeout=10) as response:
                return response.status, response.read().decode()
        except urllib.error.HTTPError as error:
            return error.code, error.read().decode()
        except OSError:
            return None, ""

    def metric(self, name, label=""):
        """The sum of the metric's series, or of those that have the label."""
        status, body = self.get("/metrics")
        assert status == 200
        series = (line for line in body.splitlines() if line.startswith(f"recallstream_{name}"))
        return sum(float(line.split()[-1]) for line in series if label in line)

    def wait_until_ready(self, seconds=240):
        def ready():
            assert self.is_running, self.log.read_text()
            return self.get("/readyz")[0] == 200

        eventually(ready, seconds)
        return self


class Stack:
    """Its own prefix keeps it apart from other tests on the same servers."""

    def __init__(self, kafka_address, redis_url, folder, **settings):
        self.folder, self.prefix = folder, f"t{secrets.token_hex(4)}."
        self.given = {"kafka": kafka_address, "redis": redis_url, "prefix": self.prefix} | settings
        self.workers = []
        self._client = {"bootstrap.servers": kafka_address, "log_level": 0}
        self.producer = Producer(self._client | {"linger.ms": 1, "message.max.bytes": 10**8})
        self._readers = {}

    @property
    def settings(self):
        return load_settings(**self.given)

    @property
    def env(self):
        ours = {f"RECALLSTREAM_{name.upper()}": str(value) for name, value in self.given.items()}
        return clean_environment() | ours

    def run(self, *arguments, **options):
        return run(*arguments, env=self.env, **options)

    def inspect(self, user_id):
        return json.loads(self.run("inspect", "--", user_id, check=True).stdout)

    def start_worker(self, *flags, wait=True, command=COMMAND):
        log = self.folder / f"{self.prefix}worker-{len(self.workers)}.log"
        worker = WorkerProcess(list(map(str, flags)), log, self.env, command)
        self.workers.append(worker)
        worker.launch()
        return worker.wait_until_ready() if wait else worker

    def send_raw(self, topic, value, **options):
        """Queue bytes on one of our topics. `flush` waits for Kafka to acknowledge them."""
        self.producer.produce(self.prefix + topic, value, **options)

    def flush(self):
        assert self.producer.flush(60) == 0

    def send(self, *events, **options):
        for event in events:
            key = event.get("user_id", event.get("item_id"))
            self.send_raw(TOPICS[event["type"]], json.dumps(event), key=str(key), **options)
        self.flush()

    def records(self, topic):
        """All that has arrived on one of our topics so far."""
        name = self.prefix + topic
        unread = set()
        if name not in self._readers:
            options = {"group.id": "unused", "enable.auto.commit": False, "fetch.wait.max.ms": 50}
            consumer = Consumer(self._client | options | {"enable.partition.eof": True})
            partitions = consumer.list_topics(name, 30).topics[name].partitions
            consumer.assign([TopicPartition(name, n, OFFSET_BEGINNING) for n in partitions])
            self._readers[name], unread = (consumer, []), set(partitions)
        consumer, records = self._readers[name]
        # A new consumer is silent at first, so it reads until each partition says that it ends.
        while (fresh := consumer.consume(100_000, 0.02)) or unread:
            records += [record for record in fresh if not record.error()]
            errors = (record for record in fresh if record.error())
            unread -= {r.partition() for r in errors if r.error() == KafkaError._PARTITION_EOF}
        return records

    def answers(self, topic):
        return {a["request_id"]: a for a in (json.loads(r.value()) for r in self.records(topic))}

    def ask(self, request, **options):
        """Send a request and return its answer."""
        request = {"request_id": secrets.token_hex(6)} | request
        self.send(request, **options)
        topic = "recalls" if request["type"] == "trigger" else "predictions"
        return eventually(lambda: self.answers(topic).get(request["request_id"]), what="an answer")

    def recall(self, user_id, item_id, **fields):
        return self.ask({"type": "trigger", "user_id": user_id, "item_id": item_id} | fields)

    def predict(self, user_id, *item_ids, **fields):
        request = {"type": "prediction_request", "user_id": user_id, "item_ids": item_ids}
        return self.ask(request | fields)

    def committed(self, role, topic):
        """The sum of a consumer group's committed offsets on one of our topics."""
        name = self.prefix + topic
        consumer = Consumer(self._client | {"group.id": self.prefix + role})
        try:
            partitions = consumer.list_topics(name, 30).topics[name].partitions
            found = consumer.committed([TopicPartition(name, n) for n in partitions], 30)
            return sum(max(partition.offset, 0) for partition in found)
        finally:
            consumer.close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for worker in self.workers:
            worker.stop(signal.SIGKILL)
        for consumer, _ in self._readers.values():
            with suppress(RuntimeError):
                consumer.close()
        self.producer.purge()
        del self.producer


def item(item_id, text=None, **fields):
    return {"type": "item", "item_id": item_id, "text": text} | fields


def recommendation(user_id, item_id, **fields):
    return {"type": "recommendation", "user_id": user_id, "item_id": item_id} | fields


def rating(user_id, item_id, value, **fields):
    return {"type": "rating", "user_id": user_id, "item_id": item_id, "rating": value} | fields


def erasure(**fields):
    return {"type": "erasure"} | fields


def item_ids(answer):
    return [each["item_id"] for each in answer["items"]]
