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
from redis.exceptions import RedisClusterException, RedisError

from recallstream.events.kinds import KINDS
from tests.faults import checks
from tests.faults.brokers import Brokers
from tests.faults.sentinel import ReplicatedRedis
from tests.faults.workload import Workload
from tests.servers.cluster import Cluster
from tests.servers.redis import once_it_answers
from tests.servers.stack import Stack, eventually

SESSION_TIMEOUT = 3
PARTITIONS = 4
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
    "fail_over_redis": (6, ["redis"]),
    "fill_redis": (8, ["redis"]),
    "cut_redis_connections": (8, ["redis"]),
    "trim_feed": (6, ["redis", "worker"]),
}
SINGLE_FAULTS = FAULTS | {"lose_redis_tail": (8, ["redis"])}
CLUSTER_FAULTS = FAULTS | {
    "kill_kafka": (5, ["kafka"]),
    "kill_primary": (5, ["redis"]),
    "move_slot": (10, ["redis"]),
    "move_slot_and_lose_part": (5, ["redis"]),
}


class Run:
    def __init__(self, stack, kafka, redis, faults):
        self.stack, self.kafka, self.redis, self.faults = stack, kafka, redis, faults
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
        options = {"group.id": prefix + role, "bootstrap.servers": self.kafka.address}
        options |= {"partition.assignment.strategy": "roundrobin", "enable.auto.commit": False}
        options |= {"session.timeout.ms": 4_000, "max.poll.interval.ms": 5_000, "log_level": 0}
        stranger = Consumer(options | {"heartbeat.interval.ms": 500})
        kinds = [kind for kind in KINDS.values() if checks.role_of(kind) == role]
        stranger.subscribe([prefix + kind.topic for kind in kinds])
        eventually(lambda: (stranger.poll(0.1), stranger.assignment())[1], 600, "a rebalance")
        time.sleep(chance.uniform(0, 2))
        stranger.close()

    def restart_kafka(self, chance, _, number=signal.SIGTERM):
        topic = self.stack.prefix + chance.choice(["ratings", "recommendations"])
        self.kafka.restart_leader(topic, chance.randrange(PARTITIONS), number)

    def kill_kafka(self, chance, name):
        self.restart_kafka(chance, name, signal.SIGKILL)

    def cut_kafka_connections(self, chance, _):
        for _ in _moments(chance):
            self.kafka.cut()

    def restart_redis(self, chance, _):
        self.redis.restart(self._primary(chance), chance.choice([signal.SIGTERM, signal.SIGKILL]))

    def lose_redis_tail(self, chance, _):
        lost = chance.randrange(10_000, 300_000)
        self.redis.restart(self._primary(chance), signal.SIGKILL, lose_bytes=lost)

    def fail_over_redis(self, chance, _):
        lag = chance.uniform(0.5, 2)
        self.redis.fail_over(self._primary(chance), while_lagging=lambda: time.sleep(lag))

    def kill_primary(self, chance, _):
        self.redis.fail_over(self._primary(chance))

    def move_slot(self, chance, _):
        with self.redis.migrating(*self._next_move(chance)) as move:
            for _ in _moments(chance):
                move(chance.randint(1, 2_000))
        self.redis.until_replicated()

    def move_slot_and_lose_part(self, chance, _):
        """The slot's new primary dies when its replica has only some of the keys."""
        key, target = self._next_move(chance)
        with ExitStack() as migration:
            migration.enter_context(self.redis.migrating(key, target))(chance.randint(1, 5_000))
            self.redis.fail_over(target, while_lagging=migration.close)
        self.redis.until_replicated()

    def fill_redis(self, chance, _):
        client = self._primary(chance).client
        client.config_set("maxmemory", 1)
        time.sleep(chance.uniform(1, 4))
        client.config_set("maxmemory", 0)

    def cut_redis_connections(self, chance, _):
        for _ in _moments(chance):
            self._primary(chance).client.client_kill_filter(_type="normal", skipme=True)

    def trim_feed(self, chance, name):
        with self._paused(name):
            time.sleep(chance.uniform(0.5, 1.5))
            self.redis.client.xtrim(self._shard(chance).feed, 0, approximate=False)

    def _primary(self, chance):
        return chance.choice(self.redis.primaries)

    def _shard(self, chance):
        def shards():
            return checks.keys_of_shards(self.redis.client, self.stack.prefix)

        return chance.choice(once_it_answers(shards, "the shards"))

    def _next_move(self, chance):
        key = self._shard(chance).meta
        owner = self.redis.owner(key)
        return key, chance.choice([node for node in self.redis.primaries if node is not owner])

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
            with suppress(RedisError, RedisClusterException):
                seen.add(checks.stored_offsets(self.redis.client, self.stack.prefix))
            time.sleep(0.02)
        return len(seen) == 2

    def inflict(self, faults, chance, gap, log):
        """Start the next fault whose needs are free, so that those of unlike needs overlap."""
        weights = [weight for weight, _ in self.faults.values()]
        kinds = [*self.faults, *chance.choices(list(self.faults), weights, k=faults)][:faults]
        chance.shuffle(kinds)
        pending = [(kind, chance.choice(WORKERS), random.Random(chance.random())) for kind in kinds]
        running = {}

        def needs(kind, name, _):
            return {name if need == "worker" else need for need in self.faults[kind][1]}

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
            now, done = time.monotonic(), sum(self.tally[kind] for kind in self.faults)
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
def _deployment(folder, is_cluster):
    with ExitStack() as servers:
        kafka = servers.enter_context(Brokers(folder, 3 if is_cluster else 1))
        kafka.start()
        settings = {"partitions": PARTITIONS, "session_timeout": SESSION_TIMEOUT} | checks.SETTINGS
        if is_cluster:
            redis = servers.enter_context(Cluster(folder, replicas=True))
        else:
            redis = servers.enter_context(ReplicatedRedis(folder))
            redis.start()
            settings |= redis.settings
        stack = servers.enter_context(Stack(kafka.address, redis.url, folder, **settings))
        yield Run(stack, kafka, redis, CLUSTER_FAULTS if is_cluster else SINGLE_FAULTS)


def fault_run(folder, *, faults, events, seed, cluster=False, gap=0.5, log=print):
    """Return what was done, and how often each promise was broken."""
    workload, is_over = Workload(events, seed), threading.Event()
    messages = list(workload)
    with _deployment(folder, cluster) as run, ThreadPoolExecutor(len(WORKERS)) as threads:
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
            "torn shards repaired": logs.count("is whole again"),
            "reloads of the models": logs.count("Loading the models again"),
        }
        return done, failures
