"""Look at Kafka without creating a topic, joining a group or committing an offset."""

import time
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import asynccontextmanager
from typing import Any

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient

from recallstream.errors import Unreachable
from recallstream.kafka.aiokafka_internals import tolerate_bad_header_keys
from recallstream.kafka.connection import client_options, name_of, started
from recallstream.kafka.naming import Naming
from recallstream.settings import Settings

type Spans = dict[TopicPartition, range]

_STALL_SECONDS = 30


class Inspector:
    def __init__(self, admin: Any, consumer: Any, described: list[Any]) -> None:
        self.admin, self._consumer = admin, consumer
        self.names = Naming(consumer).names
        self.topics: dict[str, list[int]] = {
            topic["topic"]: sorted(each["partition"] for each in topic["partitions"])
            for topic in described
        }
        """Each topic that exists, with its partitions. Naming any other could create it."""

    async def retained(self, *topics: str) -> Spans:
        """The offsets that Kafka holds, short of any open transaction."""
        partitions = [TopicPartition(t, n) for t in topics for n in self.topics.get(t, ())]
        if not partitions:
            return {}
        starts = await self._consumer.beginning_offsets(partitions)
        ends = await self._consumer.end_offsets(partitions)
        return {partition: range(starts[partition], ends[partition]) for partition in partitions}

    async def committed(
        self, group: str, partitions: Iterable[TopicPartition]
    ) -> dict[TopicPartition, int]:
        if not (wanted := list(partitions)):
            return {}
        found = await self.admin.list_consumer_group_offsets(group, partitions=wanted)
        return {partition: at.offset for partition, at in found.items() if at.offset >= 0}

    async def read(self, spans: Mapping[TopicPartition, range]) -> AsyncIterator[list[Any]]:
        """Batches of the records at these offsets, and none that arrived later."""
        consumer, left = self._consumer, {p: span for p, span in spans.items() if span}
        if left:
            consumer.assign(list(left))
        for partition, span in left.items():
            consumer.seek(partition, span.start)
        progressed = time.monotonic()
        while left:
            fetched = await consumer.getmany(*left, timeout_ms=200, max_records=1_000)
            yield [r for p, records in fetched.items() for r in records if r.offset in left[p]]
            for partition, span in list(left.items()):
                # The position also passes transaction markers, which are never handed over.
                if (position := await consumer.position(partition)) > span.start:
                    left[partition], progressed = range(position, span.stop), time.monotonic()
                if position >= span.stop:
                    del left[partition]
                    consumer.pause(partition)
            if left and time.monotonic() - progressed > _STALL_SECONDS:
                raise Unreachable(
                    f"Kafka sent nothing of {name_of(min(left))} for {_STALL_SECONDS} s."
                )


@asynccontextmanager
async def open_inspector(settings: Settings) -> AsyncIterator[Inspector]:
    tolerate_bad_header_keys()
    options = client_options(settings)
    reading = {"auto_offset_reset": "earliest", "isolation_level": "read_committed"}
    async with (
        started(AIOKafkaAdminClient(**options), settings) as admin,
        started(AIOKafkaConsumer(**options, **reading, fetch_max_wait_ms=50), settings) as consumer,
    ):
        yield Inspector(admin, consumer, await admin.describe_topics())
