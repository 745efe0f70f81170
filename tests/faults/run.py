"""A seeded run of overlapping faults, under steady writes and requests."""

import itertools
import random
import signal
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress

from confluent_kafka import Consumer
from redis import RedisError

from recallstream.events.kinds import KINDS
from recallstream.store.layout import Keys
from tests.faults import checks
from tests.faults.servers import Relay, ReplicatedRedis
from tests.faults.workload import Workload
from tests.servers.kafka import Kafka
from tests.servers.stack import Stack, eventually

SESSION_TIMEOUT = 3
WORKERS = ("a", "b")
_LOOKAHEAD = 12

# Each fault's weight, and what it needs to itself. "worker" stands for either of the two.
FAULTS = {
    "kill_worker": (6, ["worker"]),
    "terminate_worker": (4, ["worker"]),
    "pause_worker": (10, ["worker"]),
    "rebalance": (10, ["stranger"]),
    "restart_kafka": (1, ["kafka"]),
    "kill_kafka": (2, ["kafka"]),
    "cut_kafka_connections": (8, ["kafka"]),
    "restart_redis": (6, ["redis"]),
    "lose_redis_tail": (8, ["redis"]),
    "fail_over_redis": (6, ["redis"]),
    "fill_redis": (8, ["redis"]),
    "cut_redis_connections": (8, ["redis"]),
    "trim_feed": (6, ["redis", "worker"]),
}


class Run:
    def __init__(self, stack, kafka, relay, redis):
        self.stack, self.kafka, self.relay, self.redis = stack, kafka, relay, redis
        self.workers, self.sent, self.tally = {}, 0, Counter()
        self.failures = Counter({"workers that exited by themselves": 0, "unclean stops": 0})
        self._launching = threading.Lock()

    def start(self, name):
        """As a supervisor would: a worker refuses to start while a server is down."""

        def is_serving():
            with self._launching:
                worker = self.workers[name] = self.stack.start_worker(wait=False)
            eventually(lambda: worker.get("/healthz")[0] or not worker.is_running, 240, "a start")
            self.tally["starts refused during an outage"] += not worker.is_running
            return worker.is_running

        eventually(is_serving, 600)

    def stop(self, name, number):
        worker = self.workers.pop(name)
        if not worker.is_running:
            self.failures["workers that exited by themselves"] += 1
            self.tally[f"{worker.log.name} ended with status {worker.process.returncode}"] += 1
        elif worker.stop(number) != 0 and number == signal.SIGTERM:
            self.failures["unclean stops"] += 1

    def kill_worker(self, chance, name):
        self.stop(name, signal.SIGKILL)
        self.start(name)

    def terminate_worker(self, chance, name):
        self.stop(name, signal.SIGTERM)
        self.start(name)

    def pause_worker(self, chance, name):
        with self._paused(name):
            time.sleep(SESSION_TIMEOUT + chance.uniform(1, 4))

    def rebalance(self, chance, _):
        """A stranger joins a group, holds some partitions, commits nothing, and leaves."""
        role, prefix = chance.choice(["ingest", "ingest", "recall", "predict"]), self.stack.prefix
        options = {"group.id": prefix + role, "bootstrap.servers": self.relay.address}
        options |= {"partition.assignment.strategy": "roundrobin", "enable.auto.commit": False}
        options |= {"session.timeout.ms": 4_000, "max.poll.interval.ms": 5_000, "log_level": 0}
        stranger = Consumer(options | {"heartbeat.interval.ms": 500})
        kinds = [kind for kind in KINDS.values() if checks.role_of(kind) == role]
        stranger.subscribe([prefix + kind.topic for kind in kinds])
        eventually(lambda: (stranger.poll(0.1), stranger.assignment())[1], 600, "a rebalance")
        time.sleep(chance.uniform(0, 2))
        stranger.close()

    def restart_kafka(self, chance, _):
        self.kafka.stop(signal.SIGTERM)
        self.kafka.start()

    def kill_kafka(self, chance, _):
        self.kafka.stop(signal.SIGKILL)
        self.kafka.start()

    def cut_kafka_connections(self, chance, _):
        for _ in _moments(chance):
            self.relay.cut()

    def restart_redis(self, chance, _):
        self.redis.restart(chance.choice([signal.SIGTERM, signal.SIGKILL]))

    def lose_redis_tail(self, chance, _):
        self.redis.restart(signal.SIGKILL, lose_bytes=chance.randrange(10_000, 300_000))

    def fail_over_redis(self, chance, _):
        self.redis.fail_over(while_lagging=lambda: time.sleep(chance.uniform(0.5, 2)))

    def fill_redis(self, chance, _):
        self.redis.client.config_set("maxmemory", 1)
        time.sleep(chance.uniform(1, 4))
        self.redis.client.config_set("maxmemory", 0)

    def cut_redis_connections(self, chance, _):
        for _ in _moments(chance):
            self.redis.client.client_kill_filter(_type="normal", skipme=True)

    def trim_feed(self, chance, name):
        with self._paused(name):
            time.sleep(chance.uniform(0.5, 1.5))
            self.redis.client.xtrim(Keys(self.stack.prefix).feed, 0, approximate=False)

    @contextmanager
    def _paused(self, name):
        self.workers[name].send(signal.SIGSTOP)
        try:
            yield
        finally:
            self.workers[name].send(signal.SIGCONT)

    def _is_storing_soon(self, seconds=10):
        deadline, seen = time.monotonic() + seconds, set()
        while len(seen) < 2 and time.monotonic() < deadline:
            with suppress(RedisError):
                seen.add(sum(map(int, self.redis.client.hvals(Keys(self.stack.prefix).positions))))
            time.sleep(0.02)
        return len(seen) == 2

    def inflict(self, faults, chance, gap, log):
        """Start the next fault whose needs are free, so that those of unlike needs overlap."""
        kinds = chance.choices(list(FAULTS), [weight for weight, _ in FAULTS.values()], k=faults)
        kinds = [*FAULTS, *kinds][:faults]
        chance.shuffle(kinds)
        pending = [(kind, chance.choice(WORKERS), random.Random(chance.random())) for kind in kinds]
        running = {}

        def needs(kind, name, _):
            return {name if need == "worker" else need for need in FAULTS[kind][1]}

        def next_free():
            for fault in [fault for fault in running if fault.done()]:
                fault.result()
                del running[fault]
            busy = set().union(*running.values())
            return next((each for each in pending[:_LOOKAHEAD] if not needs(*each) & busy), None)

        with ThreadPoolExecutor(8) as threads:
            while pending:
                time.sleep(chance.uniform(0, 2 * gap))
                pending.remove(chosen := eventually(next_free, 900))
                # Most faults wait for work to hit. The rest come on top of another's recovery.
                if chance.random() < 0.7 and self._is_storing_soon():
                    self.tally["faults begun just after a write"] += 1
                kind, name, own_chance = chosen
                log(f"{faults - len(pending)}/{faults} {kind}, {self.sent:,} messages sent")
                running[threads.submit(getattr(self, kind), own_chance, name)] = needs(*chosen)
                self.tally[kind] += 1
            for fault in running:
                fault.result()

    def send(self, messages, faults, is_over):
        """Pace the messages so that they last as long as the faults do."""
        unsent, total = iter(messages), len(messages)
        began = before = time.monotonic()
        while True:
            is_last = is_over.wait(0.05)
            now, done = time.monotonic(), sum(self.tally[kind] for kind in FAULTS)
            seconds_left = (faults - done + 1) * (now - began + 10) / (done + 3)
            rate = (total - self.sent) / seconds_left
            count = None if is_last else int(rate * (now - before)) + 1
            self.sent += send(self.stack, itertools.islice(unsent, count))
            before = now
            if is_last:
                return


def send(stack, messages):
    """Queue the messages, and return how many there were."""
    count = 0
    for message in messages:
        while len(stack.producer) > 90_000:
            stack.producer.poll(0.1)
        stack.send_raw(message.topic, message.value, key=message.partition_key)
        count += 1
    stack.producer.poll(0)
    return count


def _moments(chance):
    for _ in range(chance.randint(1, 5)):
        yield time.sleep(chance.uniform(0, 0.4))


@contextmanager
def _deployment(folder):
    with ExitStack() as servers:
        relay = servers.enter_context(Relay())
        advertised = {"advertised.listeners": f"PLAINTEXT://{relay.address}"}
        kafka = Kafka(folder / "kafka", properties=advertised)
        relay.target = kafka.port
        servers.enter_context(kafka)
        redis = servers.enter_context(ReplicatedRedis(folder))
        redis.start()
        settings = {"partitions": 4, "session_timeout": SESSION_TIMEOUT} | checks.SETTINGS
        stack = Stack(relay.address, redis.url, folder, redis_sentinels=redis.sentinels, **settings)
        yield Run(servers.enter_context(stack), kafka, relay, redis)


def fault_run(folder, *, faults, events, seed, gap=0.5, log=print):
    """Return what was done, and how often each promise was broken."""
    workload, is_over = Workload(events, seed), threading.Event()
    messages = list(workload)
    with _deployment(folder) as run, ThreadPoolExecutor(len(WORKERS)) as threads:
        stack = run.stack
        list(threads.map(run.start, WORKERS))
        for worker in run.workers.values():
            worker.wait_until_ready()
        sending = threads.submit(run.send, messages, faults, is_over)
        try:
            run.inflict(faults, random.Random(seed), gap, log)
        finally:
            is_over.set()
        sending.result()
        assert stack.producer.flush(240) == 0
        log("Waiting for the workers to catch up")
        for name in WORKERS:
            if not run.workers[name].is_running:
                run.kill_worker(None, name)
        checks.until_drained(stack, run.redis.client)
        survivors = [worker.wait_until_ready() for worker in run.workers.values()]
        log("Comparing with a clean run, and with a fresh worker")
        failures = dict(run.failures) | checks.losses(messages, stack, run.redis.client)
        answers = sum(len(stack.records(topic)) for topic in ("recalls", "predictions"))
        failures["answers unlike a fresh worker's"] = checks.disagreements(
            workload, stack, survivors
        )
        logs = "".join(worker.log.read_text() for worker in stack.workers)
        failures["tracebacks in the workers' logs"] = logs.count("Traceback")
        bad = sum(message.is_bad for message in messages)
        done = dict(sorted(run.tally.items())) | {
            "writes": events,
            "bad messages": bad,
            "requests": run.sent - events - bad,
            "answers, with repeats": answers,
            "partitions read again after a loss": logs.count("reading them again"),
            "reloads of the models": logs.count("Loading the models again"),
        }
        return done, failures
