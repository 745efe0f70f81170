"""Publish many writes without running far ahead of the workers.

A long backlog would delay live events, and the embedded broker drops all but the last 5 MB of
a partition.
"""

import asyncio
import itertools
import time
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from aiokafka import TopicPartition

from recallstream.errors import RecallstreamError
from recallstream.events.positions import lag
from recallstream.kafka.publisher import Publisher
from recallstream.store.presence import live_workers
from recallstream.store.store import Store

_IN_FLIGHT_BYTES = 3_000_000
_STALL_SECONDS = 120
_SORTED_BYTES = 30_000_000


def by_user(batches: Iterable[list[bytes]]) -> Iterator[list[bytes]]:
    """Bring each user's events together, given JSON in which `user_id` is the first to vary.

    For every write of a user's untimed rows, Redis looks through those of their earlier imports.
    """
    held: list[bytes] = []
    size = 0
    for batch in batches:
        held += batch
        size += sum(map(len, batch))
        if size > _SORTED_BYTES:
            yield sorted(held)
            held, size = [], 0
    yield sorted(held)


class Backfill:
    def __init__(self, publisher: Publisher, store: Store, *, wait: bool = True) -> None:
        self._publisher, self._store = publisher, store
        self.is_waiting = wait
        """Whether workers are storing what we send. Without any, it is left in Kafka for them."""
        self._in_flight: deque[tuple[Any, int, int]] = deque()
        self._turns = itertools.count()

    async def send(self, topic: str, values: Iterable[bytes]) -> None:
        """Spread the values over the topic's partitions. Any worker can store any user's events."""
        producer = self._publisher.producer
        batch = producer.create_batch()
        for value in values:
            while batch.append(key=None, value=value, timestamp=None) is None:
                await self._send_batch(topic, batch)
                batch = producer.create_batch()
        if batch.record_count():
            await self._send_batch(topic, batch)

    async def finish(self) -> None:
        """Return once Kafka has everything and, if workers are running, Redis too."""
        await self._settle(0)

    async def _send_batch(self, topic: str, batch: Any) -> None:
        await self._settle(_IN_FLIGHT_BYTES)
        partitions = await self._publisher.partitions([topic])
        number = partitions[next(self._turns) % len(partitions)].partition
        sent = await self._publisher.producer.send_batch(batch, topic, partition=number)
        self._in_flight.append((sent, batch.record_count(), batch.size()))

    async def _settle(self, allowed_bytes: int) -> None:
        while sum(size for _, _, size in self._in_flight) > allowed_bytes:
            sent, count, _ = self._in_flight.popleft()
            first = await sent
            await self.until_stored({first.topic_partition: first.offset + count})

    async def until_stored(self, offsets: Mapping[TopicPartition, int]) -> None:
        target = await self._publisher.as_positions(offsets) if self.is_waiting else {}
        least, progressed = None, time.monotonic()
        while self.is_waiting and (behind := lag(target, await self._store.positions())):
            workers = (await live_workers(self._store)).values()
            self.is_waiting = any("ingest" in worker["role"] for worker in workers)
            if least is None or behind < least:
                least, progressed = behind, time.monotonic()
            elif time.monotonic() - progressed > _STALL_SECONDS:
                raise RecallstreamError(
                    f"The workers have stored nothing for {_STALL_SECONDS} s: see `status`. "
                    "Running this again duplicates nothing."
                )
            await asyncio.sleep(0.002 if behind < 100 else 0.02)
