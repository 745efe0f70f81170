"""Send messages, and know that Kafka has them."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from aiokafka.errors import MessageSizeTooLargeError, UnknownTopicOrPartitionError

from recallstream.events import Event
from recallstream.events.kinds import KINDS
from recallstream.events.positions import Positions
from recallstream.kafka.aiokafka_internals import limit_requests
from recallstream.kafka.connection import client_options, name_of, started
from recallstream.kafka.naming import Naming
from recallstream.runtime.tasks import abandon
from recallstream.settings import Settings

type Headers = Sequence[tuple[str, bytes | None]]

MAX_REQUEST_BYTES = 1_040_000
"""Event Hubs hangs up on a request over 1,046,528 bytes, where Kafka would refuse a message."""
_EVENT_HUBS = ".servicebus."


@dataclass(slots=True)
class Outgoing:
    topic: str
    value: bytes | None
    key: bytes | None = None
    headers: Headers = ()
    if_too_large: Callable[[], Outgoing] | None = None
    """Makes what to send instead, if the broker refuses this one for its size."""

    @property
    def size(self) -> int:
        """In bytes, with room for the lengths that precede each header's name and value."""
        headers = sum(len(name.encode()) + len(value or b"") + 10 for name, value in self.headers)
        return len(self.key or b"") + len(self.value or b"") + headers


def to_message(settings: Settings, event: Event) -> Outgoing:
    """An event on its topic, keyed by its user or else its item."""
    fields = vars(event)
    key = fields.get("user_id") or fields.get("item_id")
    # A null that was given stays, since it clears a part of an item.
    value = event.__pydantic_serializer__.to_json(event, exclude_unset=True)
    return Outgoing(settings.topic(KINDS[fields["type"]].topic), value, key and key.encode())


class Publisher:
    def __init__(self, producer: Any, observer: Any, committed: Any, largest: int | None) -> None:
        self.producer = producer
        # Offsets are asked for on connections of their own, never behind a fetch or a write.
        self._observer, self._committed = observer, committed
        self.names = Naming(observer).names
        self._largest = largest
        """The size of message past which the broker isn't asked."""

    async def deliver(self, messages: Iterable[Outgoing]) -> dict[TopicPartition, int]:
        """Return, once every replica in sync has them all, the offsets just after them."""
        sent = [(message, await self._send(message)) for message in messages]
        results = await asyncio.gather(*(future for _, future in sent), return_exceptions=True)
        reached: dict[TopicPartition, int] = {}
        for (message, _), result in zip(sent, results, strict=True):
            if isinstance(result, MessageSizeTooLargeError):
                result = await self._deliver_alone(message)
            elif isinstance(result, BaseException):
                raise result
            partition = result.topic_partition
            reached[partition] = max(reached.get(partition, 0), result.offset + 1)
        return reached

    async def as_positions(self, offsets: Mapping[TopicPartition, int]) -> Positions:
        names = await self.names({partition.topic for partition in offsets}) if offsets else {}
        return {names.get(p) or name_of(p): offset for p, offset in offsets.items()}

    async def _deliver_alone(self, message: Outgoing) -> Any:
        """The broker's limit applies to a whole batch, so each of its messages may still fit."""
        try:
            return await (await self._send(message))
        except MessageSizeTooLargeError:
            if message.if_too_large is None:
                raise
            return await self._deliver_alone(message.if_too_large())

    async def _send(self, message: Outgoing) -> Any:
        if self._largest and message.size > self._largest:
            (refused := asyncio.Future[Any]()).set_exception(MessageSizeTooLargeError())
            return refused
        # aiokafka refuses a message with neither key nor value, which a dead letter may be.
        key = b"" if message.key is None and message.value is None else message.key
        headers = list(message.headers)
        return await self.producer.send(message.topic, message.value, key, headers=headers)

    async def partitions(self, topics: Iterable[str]) -> list[TopicPartition]:
        return [
            TopicPartition(topic, number)
            for topic in topics
            for number in sorted(await self.producer.partitions_for(topic))
        ]

    def first_unknown(self, topics: Iterable[str]) -> str | None:
        """A topic that Kafka's last metadata lacks."""
        cluster = self.producer.client.cluster
        return next((topic for topic in topics if not cluster.partitions_for_topic(topic)), None)

    async def watermarks(self, topics: Sequence[str]) -> Positions:
        """The offsets after every event that Kafka has acknowledged so far."""
        return await self._ends(self._observer, topics)

    async def readable(self, topics: Sequence[str]) -> Positions:
        """Like `watermarks`, but short of any open transaction, which no worker can read past."""
        return await self._ends(self._committed, topics)

    async def _ends(self, consumer: Any, topics: Sequence[str]) -> Positions:
        """Asks for the known partitions' ends and, meanwhile, whether those are still the ones."""
        known = await self.partitions(topics)
        asking = asyncio.create_task(consumer.end_offsets(known))
        try:
            names = await self.names(topics)
            if names.keys() != set(known):
                self.producer.client.force_metadata_update()
                if missing := set(topics).difference(partition.topic for partition in names):
                    raise UnknownTopicOrPartitionError(f"no topic {min(missing)}. Create it again.")
                abandon(asking)
                asking = asyncio.create_task(consumer.end_offsets(list(names)))
            return {names[partition]: end for partition, end in (await asking).items()}
        finally:
            abandon(asking)

    async def retained(self, partitions: list[TopicPartition]) -> dict[TopicPartition, range]:
        """The offsets that Kafka still holds."""
        starts = await self._observer.beginning_offsets(partitions)
        ends = await self._observer.end_offsets(partitions)
        return {partition: range(starts[partition], ends[partition]) for partition in partitions}


@asynccontextmanager
async def open_publisher(settings: Settings) -> AsyncIterator[Publisher]:
    options = client_options(settings)
    # Any other broker says itself what is too large.
    largest = MAX_REQUEST_BYTES if _EVENT_HUBS in settings.kafka.lower() else None
    limits = {"max_batch_size": 256_000, "max_request_size": 2**31}
    async with (
        started(AIOKafkaProducer(**options, **limits, acks="all"), settings) as producer,
        started(AIOKafkaConsumer(**options), settings) as observer,
        started(
            AIOKafkaConsumer(**options, isolation_level="read_committed"), settings
        ) as committed,
    ):
        limit_requests(producer, MAX_REQUEST_BYTES)
        yield Publisher(producer, observer, committed, largest)
