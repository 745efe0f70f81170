"""The batch reader's commit rule, on a real broker and with no worker around it."""

import asyncio
from contextlib import aclosing, asynccontextmanager

import pytest
from aiokafka import TopicPartition
from confluent_kafka import Producer
from redis.exceptions import ConnectionError as RedisIsDown

from recallstream.kafka.connection import started
from recallstream.kafka.reader import BatchReader, Subscription
from recallstream.kafka.topics import ensure_topics
from recallstream.runtime.health import Health


class FromCommitOrStart:
    def __init__(self, topic):
        self._topic = topic

    async def names(self):
        return {TopicPartition(self._topic, 0): "unchanging"}

    async def starts(self, committed):
        return {partition: offset or 0 for partition, offset in committed.items()}

    def owns(self, partitions, unread):
        pass


@asynccontextmanager
async def reading(stack, *values):
    """Publish the values, and give a new reader."""
    await ensure_topics(stack.settings, topics := [stack.prefix + "erasures"])
    for value in values:
        stack.send_raw("erasures", value, partition=0)
    stack.flush()
    subscription = Subscription("test", topics, batch_size=2)
    reader = BatchReader(stack.settings, subscription, FromCommitOrStart(*topics), Health())
    async with started(reader.consumer, stack.settings), asyncio.timeout(60):
        yield reader


async def read(reader, count, fail_at=None, error=None):
    """Go through batches as an agent does, and stop the reader after `count` values."""
    handled, stopping = [], None
    async with aclosing(reader.batches()) as batches:
        async for batch in batches:
            with batch as slices:
                values = [record.value for piece in slices for record in piece.records]
                handled += values
                if fail_at in values and handled.count(fail_at) == 1:
                    raise error
            if len(handled) >= count:
                stopping = stopping or asyncio.create_task(reader.stop())
    await stopping
    return handled


async def test_the_next_reader_starts_after_what_was_finished(stack):
    async with reading(stack, b"a", b"b", b"c") as reader:
        assert await read(reader, 3) == [b"a", b"b", b"c"]
    async with reading(stack, b"d") as reader:
        assert await read(reader, 1) == [b"d"]


async def test_a_passing_fault_is_reported_and_its_batch_is_read_again(stack, caplog):
    async with reading(stack, b"a") as reader:
        assert await read(reader, 2, b"a", RedisIsDown("refused")) == [b"a", b"a"]

    assert "test: Redis: refused" in caplog.text


async def test_any_other_error_goes_up_and_its_batch_is_not_committed(stack):
    with pytest.raises(ZeroDivisionError):
        async with reading(stack, b"a", b"b", b"c") as reader:
            await read(reader, 3, b"a", ZeroDivisionError())

    async with reading(stack) as reader:
        assert await read(reader, 3) == [b"a", b"b", b"c"]


async def test_a_batch_that_the_agent_skips_is_an_error_and_is_not_committed(stack):
    async with reading(stack, b"a") as reader, aclosing(reader.batches()) as batches:
        await anext(batches)
        with pytest.raises(RuntimeError, match="with batch as slices"):
            await anext(batches)

    assert stack.committed("test", "erasures") == 0


async def test_aborted_records_are_left_out_and_markers_are_passed(has_apache_kafka, stack):
    producer = Producer(
        {"bootstrap.servers": stack.given["kafka"], "transactional.id": stack.prefix}
    )
    async with reading(stack) as reader, aclosing(reader.batches()) as batches:
        producer.init_transactions(60)
        for value, end in (
            (b"no", producer.abort_transaction),
            (b"yes", producer.commit_transaction),
        ):
            producer.begin_transaction()
            producer.produce(stack.prefix + "erasures", value)
            producer.flush(60)
            end(60)

        values, reached = [], 0
        while reached < 4:
            with await anext(batches) as slices:
                for piece in slices:
                    assert piece.start == reached
                    values, reached = values + [r.value for r in piece.records], piece.end

    assert values == [b"yes"]


async def test_held_work_that_fails_is_dropped_whole_and_read_again(stack, caplog):
    handled, holds = [], []
    async with (
        reading(stack, b"a", b"b", b"c") as reader,
        aclosing(reader.batches()) as batches,
    ):
        while len(handled) < 6:
            with (batch := await anext(batches)) as slices:
                for piece in (piece for piece in slices if piece.records):
                    handled += [record.value for record in piece.records]
                    holds.append(hold := batch.hold(piece))
                    hold.left += 1
                    if len(handled) == 3:
                        hold.holds.fail(RedisIsDown("refused"))
        assert (holds[0].holds.is_dropped, holds[-1].holds.is_dropped) == (True, False)

    assert handled == [b"a", b"b", b"c"] * 2
    assert "test: Redis: refused" in caplog.text
