"""What must hold once a workload has been sent and the faults are over."""

import asyncio
import json
import math
import random
import re
import signal
import time

from confluent_kafka import TopicPartition
from confluent_kafka.admin import AdminClient, OffsetSpec
from redis import RedisCluster

from recallstream.dev.embedded import redis_server
from recallstream.events.kinds import KINDS, WRITES
from recallstream.events.positions import lowest
from recallstream.events.reader import EventReader
from recallstream.settings import load_settings
from recallstream.store.changes import FULL
from recallstream.store.layout import Keys, decode_positions
from recallstream.store.slots import hash_tag, places_of
from recallstream.store.store import open_store
from recallstream.store.sweep import sweep
from tests.faults.workload import HISTORY_CAP
from tests.servers.redis import client_of, url_of
from tests.servers.stack import TOPICS, eventually

SETTINGS = {"history_cap": HISTORY_CAP, "hash_key": "fault run"}
_PROBES = 100


def role_of(kind):
    return getattr(kind, "role", "ingest")


def end_of(stack, topic):
    """The sum of a topic's end offsets."""
    admin = AdminClient({"bootstrap.servers": stack.given["kafka"], "log_level": 0})
    name = stack.prefix + topic
    numbers = admin.list_topics(name, 60).topics[name].partitions
    ends = admin.list_offsets({TopicPartition(name, n): OffsetSpec.latest() for n in numbers})
    return sum(end.result().offset for end in ends.values())


def keys_of_shards(client, prefix):
    is_cluster = isinstance(client, RedisCluster)
    first = Keys(prefix, hash_tag(0, is_cluster=is_cluster))
    places = places_of(int(client.hget(first.meta, "shards") or 1))
    return [Keys(prefix, hash_tag(place, is_cluster=is_cluster)) for place in places]


def stored_offsets(client, prefix):
    """The sum of the positions that every shard has reached."""
    of_shards = (client.hgetall(keys.positions) for keys in keys_of_shards(client, prefix))
    return sum(lowest([decode_positions(stored) for stored in of_shards]).values())


def dump(client, prefix):
    """Every stored byte but the feed, the positions, the workers and the store's description.

    Keys are named as in a store of one shard, and shards' parts of one hash are put together.
    """
    keys = Keys(prefix)
    names = {
        name: re.sub(rb"^([^:]*:)\{\d+\}", rb"\1", name)
        for name in client.scan_iter(keys.base + b"*", count=10_000)
    }
    bookkeeping = {keys.meta, keys.feed, keys.positions, keys.workers}
    names = {name: plain for name, plain in names.items() if plain not in bookkeeping}
    pipeline = client.pipeline(transaction=False)
    for name, plain in names.items():
        if plain.startswith((keys.takes, keys.untaken, keys.trials, keys.scratch)):
            pipeline.lrange(name, 0, -1)
        elif plain == keys.trial_users:
            pipeline.zrange(name, 0, -1)
        else:
            pipeline.hgetall(name)
    found = {}
    for plain, value in zip(names.values(), pipeline.execute(), strict=True):
        if plain not in found:
            found[plain] = value
        elif plain == keys.trial_users:
            found[plain] = sorted(found[plain] + value)
        elif plain == keys.erased_items:
            assert found[plain] == value, "every shard is told of an item's erasure"
        else:
            assert plain in (keys.erased_users, keys.inline, keys.unswept_users, keys.unswept_items)
            found[plain] |= value
    return found


def clean_state(messages, stack):
    """What the writes leave in an undisturbed Redis, each applied in the order it was sent."""

    async def write_all(settings):
        reader, kinds = EventReader(settings.scale), {kind.topic: kind for kind in WRITES}
        async with open_store(settings) as store:
            await store.open(create=True)
            changes = store.changes()
            for message in messages:
                if message.topic in kinds and not message.is_bad:
                    changes.add(*reader.read(kinds[message.topic], message.value, 0))
                if changes.size >= FULL:
                    await store.write(changes)
                    changes = store.changes()
            await store.write(changes)
            await sweep(store.first, expired=False)

    (folder := stack.folder / "clean").mkdir()
    with redis_server(folder) as server, client_of(server) as client:
        asyncio.run(write_all(load_settings(redis=url_of(server), prefix=stack.prefix, **SETTINGS)))
        return dump(client, stack.prefix)


def until_drained(stack, client, patience=120):
    """Wait for every message to be committed and every erasure swept, while that progresses."""
    roles = {kind.topic: role_of(kind) for kind in KINDS.values()}
    ends = {topic: end_of(stack, topic) for topic in roles}

    def remaining():
        for topic in list(roles):
            if stack.committed(roles[topic], topic) == ends[topic]:
                del roles[topic]
        unstored = sum(ends[kind.topic] for kind in WRITES)
        unstored -= stored_offsets(client, stack.prefix)
        shards = keys_of_shards(client, stack.prefix)
        unswept = sum(client.exists(keys.unswept_users, keys.unswept_items) for keys in shards)
        return len(roles) + unstored + unswept

    last, moved = None, time.monotonic()
    while left := remaining():
        if left != last:
            last, moved = left, time.monotonic()
        assert time.monotonic() - moved < patience, f"the workers are stuck with {left} to go"
        time.sleep(0.2)


def losses(messages, stack, client):
    """How much of each kind is missing or wrong. All are zero after a faultless run."""
    stored, clean = dump(client, stack.prefix), clean_state(messages, stack)
    owed = [message for message in messages if message.is_bad or message.request_id]
    asked = {message.request_id for message in owed if message.request_id}
    bad = {message.value for message in owed if message.is_bad}

    def unanswered():
        answers = stack.answers("recalls") | stack.answers("predictions")
        return asked - {name for name, answer in answers.items() if "error" not in answer}

    def mismatched_letters():
        return bad ^ {letter.value() for letter in stack.records("dead-letters")}

    return {
        "keys that differ": sum(stored.get(key) != clean.get(key) for key in stored | clean),
        "requests unanswered": _once_steady(unanswered),
        "dead letters missing or extra": _once_steady(mismatched_letters),
    }


def _once_steady(missing, seconds=5):
    """Kafka has it all by now, but our own consumer may still be fetching."""
    count, moved = math.inf, time.monotonic()
    while count and time.monotonic() - moved < seconds:
        if (now := len(missing())) != count:
            count, moved = now, time.monotonic()
    return count


def disagreements(workload, stack, survivors):
    """Count the survivors' answers that differ from those of a worker started afterwards."""
    chance = random.Random(0)
    probes = [workload.request(chance, None) for _ in range(_PROBES)]

    def shares(worker):
        return [worker.metric("answers_total", f'type="{t}"') for t in ("recall", "prediction")]

    def each_survivor_answers():
        before = [count for worker in survivors for count in shares(worker)]
        answers = _ask_everywhere(stack, probes, stack.given["partitions"])
        after = [count for worker in survivors for count in shares(worker)]
        has_all = all(now - was >= _PROBES / 4 for was, now in zip(before, after, strict=True))
        return has_all and not any(answer["stale"] for answer in answers) and answers

    theirs = eventually(each_survivor_answers, 240)
    for worker in survivors:
        worker.stop(signal.SIGTERM)
    stack.start_worker()
    fresh = _ask_everywhere(stack, probes, 1)
    assert sum(answer["status"] == "ok" for answer in fresh) > _PROBES / 3
    return sum(not _agree(answer, fresh[n % _PROBES]) for n, answer in enumerate(theirs))


def _ask_everywhere(stack, probes, partitions):
    """Each worker owns some partition, and so is asked every probe."""
    names = []
    for partition in range(partitions):
        for probe in probes:
            names.append(f"probe-{time.monotonic_ns()}-{len(names)}")
            value = json.dumps(probe | {"request_id": names[-1]})
            stack.send_raw(TOPICS[probe["type"]], value, partition=partition)
    stack.flush()

    def all_answered():
        answers = stack.answers("recalls") | stack.answers("predictions")
        return all(name in answers for name in names) and answers

    answers = eventually(all_answered, 240)
    return [answers[name] | {"request_id": None} for name in names]


def _agree(one, other):
    if isinstance(one, dict):
        return one.keys() == other.keys() and all(_agree(one[key], other[key]) for key in one)
    if isinstance(one, list):
        return len(one) == len(other) and all(map(_agree, one, other, strict=True))
    return math.isclose(one, other, abs_tol=1e-6) if isinstance(one, float) else one == other
