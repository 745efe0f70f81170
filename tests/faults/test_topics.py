"""Topics change under a worker, and producers use all that Kafka's protocol allows."""

import asyncio
import json

import pytest
from aiokafka import AIOKafkaProducer
from aiokafka.consumer import fetcher
from aiokafka.record.default_records import _DefaultRecordBatchBuilderPy
from aiokafka.record.memory_records import MemoryRecords
from confluent_kafka import Producer
from confluent_kafka.admin import NewPartitions, NewTopic

from recallstream.kafka.publisher import Outgoing, open_publisher
from tests.faults.threaded import complaint, support, worker_thread
from tests.servers.stack import eventually, rating

pytestmark = pytest.mark.slow


def publish(stack, users, item_id, partition=0, **options):
    """With a new producer, which knows the topic as it is now."""
    producer = Producer({"bootstrap.servers": stack.given["kafka"], "linger.ms": 200} | options)
    for user in users:
        value = json.dumps(rating(f"user-{user}", item_id, 4))
        producer.produce(stack.prefix + "ratings", value, partition=partition)
    assert producer.flush(60) == 0


def until_partitions(admin, topic, count):
    eventually(lambda: len(admin.list_topics(topic, 30).topics[topic].partitions) == count)


def create_again(admin, topic, partitions):
    admin.delete_topics([topic])[topic].result()
    # Only the controller knows so far, and the old topic could pass for the new one.
    eventually(lambda: topic not in admin.list_topics(timeout=30).topics)
    admin.create_topics([NewTopic(topic, partitions)])[topic].result()
    until_partitions(admin, topic, partitions)


def test_a_topic_may_grow_and_be_deleted_and_created_again(stack, admin):
    topic, stack.given["max_wait"] = stack.prefix + "ratings", 0.1

    def stale_until(count):
        """No answer on the way may claim to be fresh."""
        assert eventually(lambda: not (found := support(stack, "tea"))[1] and found)[0] == count

    with worker_thread(stack, role="ingest,predict") as health:
        publish(stack, range(10), "tea")
        stale_until(10)

        create_again(admin, topic, 2)
        publish(stack, range(10, 25), "tea")
        stale_until(25)

        admin.create_partitions([NewPartitions(topic, 3)])[topic].result()
        until_partitions(admin, topic, 3)
        publish(stack, range(25, 28), "tea", partition=2)
        stale_until(28)

        admin.delete_topics([topic])[topic].result()
        complaint(health, f"no topic {topic}")
        assert support(stack, "tea") == (28, True)
        admin.create_topics([NewTopic(topic, 2)])[topic].result()
        until_partitions(admin, topic, 2)
        publish(stack, range(28, 30), "tea")
        stale_until(30)
        eventually(lambda: health.is_ready)

    create_again(admin, topic, 2)
    publish(stack, range(30, 50), "tea")
    with worker_thread(stack, role="ingest,predict"):
        stale_until(50)


def test_requests_are_not_skipped_when_their_topic_is_created_again(stack, admin):
    def ask(*names):
        producer = Producer({"bootstrap.servers": stack.given["kafka"]})
        for name in names:
            request = {"request_id": name, "user_id": "u", "item_ids": ["tea"]}
            producer.produce(topic, json.dumps(request), partition=0)
        assert producer.flush(60) == 0
        eventually(lambda: stack.answers("predictions").keys() >= set(names))

    topic = stack.prefix + "prediction-requests"
    with worker_thread(stack, role="predict"):
        ask(*"ab")
        create_again(admin, topic, 2)
        ask(*"cdef")


def test_every_compression_is_read(has_apache_kafka, service):
    for codec in ("gzip", "snappy", "lz4", "zstd"):
        publish(service, range(200), f"packed-by-{codec}", **{"compression.type": codec})

        assert support(service, f"packed-by-{codec}") == (200, False)


class _NotText:
    def encode(self, _):
        return b"\xff\xfe"


async def send_with_a_bad_header_key(stack, topic, values, compression):
    """One batch, whose middle record has the bad key."""
    async with AIOKafkaProducer(bootstrap_servers=stack.given["kafka"]) as producer:
        batch = producer.create_batch()
        batch._builder = _DefaultRecordBatchBuilderPy(2, compression, 0, -1, -1, 0, 100_000)
        for n, value in enumerate(values):
            headers = [(_NotText(), b"x")] if n == 1 else []
            batch.append(
                timestamp=None, key=None, value=json.dumps(value).encode(), headers=headers
            )
        await (await producer.send_batch(batch, stack.prefix + topic, partition=0))


def test_a_header_key_that_is_not_utf8_stops_nothing(has_apache_kafka, stack, monkeypatch, caplog):
    # The worker replaces this for its whole process, as other tests may have done.
    monkeypatch.setattr(fetcher, "MemoryRecords", MemoryRecords)
    with worker_thread(stack):
        for compression in (0, 1):
            ratings = [rating(f"user-{compression}-{n}", "tea", 4) for n in range(3)]
            asyncio.run(send_with_a_bad_header_key(stack, "ratings", ratings, compression))
        asks = [{"request_id": name, "user_id": "u", "item_ids": ["tea"]} for name in "abc"]
        asyncio.run(send_with_a_bad_header_key(stack, "prediction-requests", asks, 0))

        assert support(stack, "tea") == (6, False)
        eventually(lambda: stack.answers("predictions").keys() >= set("abc"))
    assert "header key that is not UTF-8" in caplog.text


async def test_messages_that_fit_alone_are_delivered_though_their_batch_is_too_large(stack, admin):
    topic = stack.prefix + "narrow"
    admin.create_topics([NewTopic(topic, 1, config={"max.message.bytes": 2_000})])[topic].result()
    values = [b"a" * 1_500, b"b" * 1_500, b"c" * 3_000]

    async with open_publisher(stack.settings) as publisher:
        shorter = Outgoing(topic, b"short")
        await publisher.deliver(Outgoing(topic, v, if_too_large=lambda: shorter) for v in values)

    eventually(lambda: len(stack.records("narrow")) == 3)
    assert [record.value() for record in stack.records("narrow")] == [*values[:2], b"short"]


def test_answers_are_fresh_while_a_transaction_is_always_open(has_apache_kafka, stack):
    """As Flink's sink, which opens the next before it commits the last."""
    client = {"bootstrap.servers": stack.given["kafka"]}
    sinks = [Producer(client | {"transactional.id": stack.prefix + name}) for name in "ab"]

    def begin(number):
        (sink := sinks[number % 2]).begin_transaction()
        value = json.dumps(rating(f"user-{number}", "tea", 4))
        sink.produce(stack.prefix + "ratings", value, partition=0)
        sink.flush(60)

    with worker_thread(stack, max_wait=5, role="ingest,predict"):
        for sink in sinks:
            sink.init_transactions(60)
        begin(0)
        for number in (1, 2, 3):
            assert support(stack, "tea") == (number - 1, False)
            begin(number)
            sinks[(number - 1) % 2].commit_transaction(60)
            # The broker writes a commit's marker just after it confirms the commit.
            eventually(lambda count=number: support(stack, "tea") == (count, False))
        sinks[1].abort_transaction(60)
