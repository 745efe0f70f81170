"""These fail when a new aiokafka moves a private name that we use.

test_publisher.py guards `limit_requests`, and test_secure_connections.py the refusal of a token.
"""

import asyncio

import pytest
from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.consumer import fetcher
from aiokafka.errors import GroupLoadInProgressError
from aiokafka.protocol import offset
from confluent_kafka import Producer
from confluent_kafka.admin import NewTopic

from recallstream.kafka import aiokafka_internals
from recallstream.kafka.aiokafka_internals import check_alive, tolerate_bad_header_keys
from recallstream.kafka.connection import started
from recallstream.kafka.inspector import open_inspector
from recallstream.kafka.topics import ensure_topics
from tests.faults.test_topics import send_with_a_bad_header_key
from tests.servers.theirs import admin_of


@pytest.mark.parametrize("part", ["fetcher", "coordinator"])
async def test_a_consumer_whose_own_task_has_ended_is_called_dead(stack, monkeypatch, part):
    consumer = AIOKafkaConsumer(bootstrap_servers=stack.given["kafka"], group_id=stack.prefix)
    async with started(consumer, stack.settings):
        check_alive(consumer, "test")
        (ended := asyncio.Future()).set_result(None)
        task = "_fetch_task" if part == "fetcher" else "_coordination_task"
        with monkeypatch.context() as patch:
            patch.setattr(getattr(consumer, f"_{part}"), task, ended)

            with pytest.raises(RuntimeError, match="test consumer has died"):
                check_alive(consumer, "test")


async def test_a_header_key_that_is_not_utf_8_can_be_read(has_apache_kafka, stack, monkeypatch):
    monkeypatch.setattr(fetcher, "MemoryRecords", fetcher.MemoryRecords)  # To have it put back.
    await ensure_topics(stack.settings, [topic := stack.prefix + "items"])
    await send_with_a_bad_header_key(stack, "items", [1, 2, 3], compression=0)
    tolerate_bad_header_keys()

    consumer = AIOKafkaConsumer(bootstrap_servers=stack.given["kafka"])
    async with started(consumer, stack.settings):
        consumer.assign([partition := TopicPartition(topic, 0)])
        consumer.seek(partition, 0)
        records = [await consumer.getone() for _ in range(3)]

    assert [record.value for record in records] == [b"1", b"2", b"3"]
    assert any("\ufffd" in key for record in records for key, _ in record.headers)


@pytest.mark.slow
async def test_a_control_batch_that_the_cleaner_emptied_is_passed(
    has_apache_kafka, stack, monkeypatch
):
    admin, topic = admin_of(stack), stack.prefix + "products"
    eager = {"segment.ms": 1, "delete.retention.ms": 0, "min.cleanable.dirty.ratio": 0}
    compacted = NewTopic(topic, 1, config=eager | {"cleanup.policy": "compact"})
    admin.create_topics([compacted])[topic].result(60)
    options = {"bootstrap.servers": stack.given["kafka"], "transactional.id": topic, "log_level": 0}
    producer, successor = Producer(options), Producer(options)
    producer.init_transactions(60)
    producer.begin_transaction()
    producer.produce(topic, b"first", b"mug")
    producer.flush(60)
    # Its abort is the producer's last word, which the cleaner empties instead of removing.
    successor.init_transactions(60)
    found_empty = []

    def spied(batch, default):
        found_empty.append((marker := next(batch, default)) is None)
        return marker

    monkeypatch.setattr(aiokafka_internals, "next", spied, raising=False)
    async with open_inspector(stack.settings) as inspector, asyncio.timeout(40):
        while not any(found_empty):
            stack.send_raw("products", b"later", key=b"mug")
            stack.flush()
            await asyncio.sleep(0.2)
            batches = inspector.read(await inspector.retained(topic))
            values = {record.value async for batch in batches for record in batch}

    assert values == {b"later"}


def test_list_offsets_is_packed_as_aiokafka_would():
    aiokafka_internals.mend()
    rows = [(0, 0, -1, 2**40), (7, 6, -1, -1)]
    reply = offset.OffsetResponse_v3(0, [("ratings", rows), ("none", [])])
    unpatched = offset.OffsetResponse_v1(reply.topics).encode()
    asked = [("ratings", [(0, -1), (7, -2)])]

    assert reply.encode() == bytes(4) + unpatched
    assert offset.OffsetResponse_v3.decode(bytes(4) + unpatched) == reply
    assert (
        offset.OffsetRequest_v3(-1, 1, asked).encode()[5:]
        == (offset.OffsetRequest_v1(-1, asked).encode()[4:])
    )
    with pytest.raises(ValueError, match="underrun"):
        offset.OffsetResponse_v3.decode(bytes(4) + unpatched[:39])


@pytest.mark.parametrize(("error", "logged"), [(GroupLoadInProgressError, 0), (KeyError, 1)])
async def test_only_kafkas_refusal_of_what_was_given_up_goes_unlogged(caplog, error, logged):
    aiokafka_internals.mend()
    asyncio.shield(commit := asyncio.Future()).cancel()
    await asyncio.sleep(0)

    commit.set_exception(error())
    await asyncio.sleep(0.01)

    assert len(caplog.records) == logged
