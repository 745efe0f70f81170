"""What the worker is measured against: `python -m benchmarks.service.references NAME`.

They read the same `RECALLSTREAM_*` variables and topics as a worker, and run on the same loop.
"""

import asyncio
import sys
from datetime import datetime

import faust
import msgpack
import uvloop
from aiokafka import AIOKafkaConsumer, TopicPartition
from pydantic import BaseModel
from redis.asyncio import Redis

from recallstream.settings import Settings

settings = Settings()
WRITE_TOPICS = [settings.topic("ratings"), settings.topic("recommendations")]
PROGRESS = settings.prefix + "progress"

STORE = """
local rows = cmsgpack.unpack(ARGV[1])
for _, row in ipairs(rows) do redis.call('HSET', ARGV[2] .. row[1], row[2], row[3]) end
redis.call('INCRBY', KEYS[1], #rows)
"""


def redis_client():
    return Redis.from_url(settings.redis.get_secret_value())


def faust_app(**options):
    return faust.App(
        settings.prefix + "reference",
        broker=f"kafka://{settings.kafka}",
        web_enabled=False,
        topic_disable_leader=True,
        topic_allow_declare=False,
        broker_session_timeout=settings.session_timeout,
        broker_request_timeout=settings.session_timeout + 30,
        **options,
    )


async def tutorial():
    """The agent that Faust's documentation leads to: a Record, and one awaited HSET each."""

    class Event(faust.Record):
        user_id: str
        item_id: str
        time: float
        rating: float = 0

    app, redis = faust_app(), redis_client()

    @app.agent(app.topic(*WRITE_TOPICS, value_type=Event, key_type=bytes))
    async def store(events):
        async for count, event in events.enumerate(1):
            await redis.hset(settings.prefix + event.user_id, event.item_id, event.rating)
            if count % 500 == 0:
                await redis.set(PROGRESS, count)

    await app.start()
    await asyncio.Future()


class Row(BaseModel):
    user_id: str
    item_id: str
    time: datetime
    rating: float = 0


async def bare(on_stored=lambda records: None):
    """The limit: aiokafka's batches, validation, and one Lua call that only stores."""
    store = redis_client().register_script(STORE)
    async with AIOKafkaConsumer(
        *WRITE_TOPICS,
        bootstrap_servers=settings.kafka,
        group_id=settings.prefix + "bare",
        auto_offset_reset="earliest",
        session_timeout_ms=int(settings.session_timeout * 1000),
    ) as consumer:
        while True:
            fetched = await consumer.getmany(timeout_ms=100, max_records=1_000)
            events = [Row.model_validate_json(r.value) for part in fetched.values() for r in part]
            if events:
                rows = [(e.user_id, e.item_id, f"{e.rating} {e.time.timestamp()}") for e in events]
                await store([PROGRESS], [msgpack.packb(rows), settings.prefix])
                on_stored(fetched)


async def echo(before_each=None, concurrency=1):
    """A Faust agent that sends each request back as its answer."""
    app = faust_app(value_serializer="raw", key_serializer="raw")
    answers = app.topic(settings.topic("predictions"))

    @app.agent(app.topic(settings.topic("prediction-requests")), concurrency=concurrency)
    async def reply(requests):
        async for request in requests:
            if before_each:
                await before_each()
            await answers.send(value=request)

    await app.start()
    await asyncio.Future()


async def waiting_echo():
    """The echo, once the bare ingest beside it has stored the writes that came before."""
    stored, moved = {}, asyncio.Event()

    def on_stored(fetched):
        nonlocal moved
        stored.update((partition, records[-1].offset + 1) for partition, records in fetched.items())
        moved.set()
        moved = asyncio.Event()

    async with AIOKafkaConsumer(bootstrap_servers=settings.kafka) as observer:
        ratings = [TopicPartition(WRITE_TOPICS[0], n) for n in range(settings.partitions)]

        async def catch_up():
            ends = await observer.end_offsets(ratings)
            while any(stored.get(partition, 0) < end for partition, end in ends.items()):
                await moved.wait()

        await asyncio.gather(bare(on_stored), echo(catch_up, concurrency=16))


if __name__ == "__main__":
    uvloop.run(
        {each.__name__: each for each in (tutorial, bare, echo, waiting_echo)}[sys.argv[1]]()
    )
