"""Where ingest goes on reading, and what it calls a loss, on real servers and with no worker."""

import pytest
from aiokafka import TopicPartition
from confluent_kafka import OFFSET_END
from confluent_kafka import TopicPartition as Offset

from recallstream.answering.context import Context
from recallstream.kafka import naming
from recallstream.kafka.publisher import open_publisher
from recallstream.kafka.reader import Subscription
from recallstream.runtime.health import LOST_STATE
from recallstream.store.store import open_store
from recallstream.worker.placement import FromStore, accept_loss
from tests.faults.test_topics import create_again
from tests.servers.stack import eventually
from tests.servers.theirs import admin_of, create_topics, publish


class Rig:
    """One topic of one partition. `erasures` is ours, and any other name is the team's."""

    def __init__(self, stack, context, name):
        self.stack, self.context, self.store, self._name = stack, context, context.store, name
        self.admin, self.topic = admin_of(stack), stack.prefix + name
        self.partition, self.plain = TopicPartition(self.topic, 0), f"{self.topic}:0"

    def send(self, count):
        publish(self.stack, self._name, *[b"{}"] * count, partition=0)

    def expire(self):
        [deleting] = self.admin.delete_records([Offset(self.topic, 0, OFFSET_END)]).values()
        deleting.result()

    async def set_in_one_shard(self, name, offset):
        """What a crash leaves of a batch, or of a `set_position`."""
        await self.store.redis.hset(self.store.first.keys.positions, name, offset)

    def create_again(self):
        create_again(self.admin, self.topic, 1)
        self.stack.producer.list_topics(self.topic, 30)

    async def name(self):
        return (await self.context.publisher.names([self.topic]))[self.partition]

    async def start(self, commit=None):
        """As a new worker would. Gives the offset and the position there, or else the loss."""
        placement = FromStore(self.context, Subscription("ingest", [self.topic], 1))
        await placement.names()
        starts = await placement.starts({self.partition: commit})
        placement.owns({self.partition}, 0)
        if not starts:
            return self.context.health.problems[LOST_STATE]
        return starts[self.partition], (await self.store.positions()).get(await self.name(), 0)


def hide_ids(monkeypatch):
    """As if the broker were older than Kafka 2.8."""
    monkeypatch.setattr(naming._Describe, "_CLASSES", naming._Describe._CLASSES[:-1])


@pytest.fixture
async def rig(has_apache_kafka, stack, request):
    create_topics(stack, name := getattr(request, "param", "erasures"))
    eventually(lambda: admin_of(stack).list_topics(timeout=30).topics.get(stack.prefix + name))
    stack.given["shards"] = 2
    async with open_store(stack.settings) as store, open_publisher(stack.settings) as publisher:
        await store.open(create=True)
        yield Rig(stack, Context(stack.settings, store, publisher), name)


@pytest.mark.parametrize("rig", ["erasures", "shop"], indirect=True)
async def test_what_kafka_deleted_unread_is_a_loss_though_the_commits_have_expired(rig):
    assert await rig.start() == (0, 0)
    rig.send(1)
    rig.expire()

    assert f"offsets 0 to 0 of {rig.plain}" in await rig.start(commit=None)


@pytest.mark.parametrize("rig", ["shop"], indirect=True)
async def test_a_first_start_on_a_teams_old_topic_is_no_loss_even_after_a_crash(rig):
    rig.send(3)
    rig.expire()
    await rig.set_in_one_shard(await rig.name(), 3)

    assert await rig.start() == (3, 3)
    assert await rig.start() == (3, 3)

    await rig.store.redis.delete(rig.store.first.keys.positions)
    assert "offsets 0 to 2" in await rig.start()


async def test_a_position_with_no_id_passes_to_the_topic_that_is_there_and_to_no_later_one(rig):
    rig.send(3)
    rig.expire()
    await rig.store.set_position(rig.plain, 3)
    await rig.set_in_one_shard(await rig.name(), 3)
    await accept_loss(rig.context)

    assert await rig.start(commit=3) == (3, 3)

    rig.create_again()
    rig.send(5)
    assert await rig.start(commit=3) == (0, 0)


@pytest.mark.parametrize("has_ids", [True, False])
async def test_a_position_with_no_id_and_no_commit_may_be_another_topics(rig, has_ids, monkeypatch):
    if not has_ids:
        hide_ids(monkeypatch)
    rig.send(5)
    await rig.store.set_position(rig.plain, 3)

    assert (await rig.name() != rig.plain) == has_ids
    assert await rig.start(commit=None) == (0, 0)
    assert await rig.start(commit=1) == (0, 0)


async def test_a_batch_that_reached_one_shard_is_read_again_or_else_is_a_loss(rig):
    rig.send(5)
    await rig.store.set_position(name := await rig.name(), 2)
    await rig.set_in_one_shard(name, 5)
    assert await rig.start(commit=2) == (2, 2)

    rig.expire()
    assert "offsets 2 to 4" in await rig.start(commit=2)

    rig.create_again()
    assert "offsets 2 to 4" in await rig.start()

    await accept_loss(rig.context)
    assert await rig.start() == (0, 0)


@pytest.mark.parametrize("old_position", [3, 9])
async def test_a_rewind_that_reached_one_shard_is_finished(rig, old_position, monkeypatch):
    hide_ids(monkeypatch)
    rig.send(5)
    await rig.store.set_position(rig.plain, old_position)
    await rig.set_in_one_shard(rig.plain, 0)

    assert await rig.start() == (0, 0)
    assert await rig.store.positions_of_shards() == [{rig.plain: 0}] * 2


async def test_what_a_new_topic_with_no_id_has_deleted_is_a_loss(rig, monkeypatch):
    hide_ids(monkeypatch)
    await rig.store.set_position(rig.plain, 9)
    rig.send(2)
    rig.expire()

    assert "offsets 0 to 1" in await rig.start()
