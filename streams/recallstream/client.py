"""A typed client that publishes events and awaits answers. docs/asking.md has an example."""

import asyncio
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from aiokafka import AIOKafkaConsumer

from recallstream.errors import RecallstreamError
from recallstream.events import (
    Event,
    Prediction,
    PredictionRequest,
    Recall,
    Request,
    Trigger,
    Write,
)
from recallstream.events.fields import from_micros, now
from recallstream.events.kinds import KINDS, REQUESTS
from recallstream.kafka.connection import client_options, started
from recallstream.kafka.publisher import Outgoing, Publisher, open_publisher
from recallstream.kafka.topics import ensure_topics
from recallstream.settings import Settings

_CALL_HEADER = "recallstream-call"


class NoAnswer(RecallstreamError):
    """No worker answered in time."""


def to_message(settings: Settings, event: Event) -> Outgoing:
    """An event on its topic, keyed by its user or else its item."""
    fields = vars(event)
    key = fields.get("user_id") or fields["item_id"]
    value = event.__pydantic_serializer__.to_json(event, exclude_defaults=True)
    return Outgoing(settings.topic(KINDS[fields["type"]].topic), value, key.encode())


def stamped(event: Event) -> Event:
    """Give an untimed event the time now. Kafka's own timestamps tie within a millisecond."""
    return event if event.time else event.model_copy(update={"time": from_micros(now())})


class Client:
    def __init__(
        self, settings: Settings, publisher: Publisher, reply_to: str | None, patience: float
    ) -> None:
        self._settings, self.publisher = settings, publisher
        self._reply_to, self._patience = reply_to, patience
        self._waiting: dict[bytes, asyncio.Future[bytes]] = {}

    async def publish(self, *events: Write) -> None:
        """Return once Kafka has the events. Every later request sees them, or is marked stale."""
        await self.publisher.deliver(to_message(self._settings, stamped(e)) for e in events)

    async def recall(self, trigger: Trigger) -> Recall:
        return Recall.model_validate_json(await self._ask(trigger))

    async def predict(self, request: PredictionRequest) -> Prediction:
        return Prediction.model_validate_json(await self._ask(request))

    async def _ask(self, request: Request) -> bytes:
        addressed = request.model_copy(update={"reply_to": self._reply_to})
        return await self.ask(to_message(self._settings, addressed))

    async def ask(self, message: Outgoing) -> bytes:
        """Send a request as it is, and return its answer's JSON. Raises `NoAnswer`."""
        # Request ids are the caller's and may repeat. Answers echo this header too.
        call = secrets.token_hex(12).encode()
        message.headers = [(_CALL_HEADER, call)]
        answer = self._waiting[call] = asyncio.Future()
        try:
            async with asyncio.timeout(self._patience):
                await self.publisher.deliver([message])
                return await answer
        except TimeoutError:
            hint = f", with {self._reply_to} in its reply_topics" if self._reply_to else ""
            raise NoAnswer(
                f"No answer to a request on {message.topic} within {self._patience:g} s. "
                f"Is a worker running{hint}?"
            ) from None
        finally:
            del self._waiting[call]

    async def _listen(self, consumer: Any) -> None:
        async for record in consumer:
            answer = self._waiting.get(dict(record.headers).get(_CALL_HEADER, b""))
            if answer and not answer.done():
                answer.set_result(record.value)


@asynccontextmanager
async def connect(
    settings: Settings | None = None, *, reply_to: str | None = None, patience: float = 30
) -> AsyncIterator[Client]:
    """Connect to Kafka. With `reply_to`, answers come on that topic, and no others are read.

    `patience` is how many seconds to wait for each answer.
    """
    settings = settings or Settings()
    topics = [reply_to] if reply_to else [settings.topic(kind.answer_topic) for kind in REQUESTS]
    await ensure_topics(settings, topics)
    options = client_options(settings) | {"fetch_max_wait_ms": round(settings.fetch_wait * 1000)}
    async with (
        open_publisher(settings) as publisher,
        started(AIOKafkaConsumer(**options, auto_offset_reset="earliest"), settings) as consumer,
    ):
        held = await publisher.retained(await publisher.partitions(topics))
        consumer.assign(list(held))
        for partition, offsets in held.items():
            consumer.seek(partition, offsets.stop)
        client = Client(settings, publisher, reply_to, patience)
        listening = asyncio.create_task(client._listen(consumer))
        try:
            yield client
        finally:
            listening.cancel()
