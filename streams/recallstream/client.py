"""A typed client that publishes events and awaits answers. docs/recipes.md has an example."""

import asyncio
import secrets
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import Any

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.errors import KafkaError

from recallstream.errors import RecallstreamError, Unreachable
from recallstream.events import (
    Erasure,
    Event,
    Prediction,
    PredictionRequest,
    Recall,
    Request,
    Trigger,
    Write,
)
from recallstream.events.fields import from_micros, now
from recallstream.events.kinds import REQUESTS
from recallstream.kafka.connection import client_options, started
from recallstream.kafka.publisher import Outgoing, Publisher, open_publisher, to_message
from recallstream.kafka.topics import ensure_topics
from recallstream.settings import Settings

_CALL_HEADER = "recallstream-call"


class NoAnswer(RecallstreamError):
    """No worker answered in time, or the client has stopped reading answers."""


def _stamped(events: Iterable[Event]) -> Iterator[Event]:
    """Give untimed events increasing times. Kafka's own timestamps tie within a millisecond."""
    for time, event in enumerate(events, now()):
        # A time would stop a user's erasure from covering clocks that run ahead.
        is_kept = event.time or (isinstance(event, Erasure) and event.user_id)
        yield event if is_kept else event.model_copy(update={"time": from_micros(time)})


class Client:
    """Made by `connect`. Many tasks may share one. A Kafka fault raises `Unreachable`."""

    def __init__(
        self, settings: Settings, publisher: Publisher, reply_to: str | None, patience: float
    ) -> None:
        self._settings, self.publisher = settings, publisher
        self._reply_to, self._patience = reply_to, patience
        self._waiting: dict[bytes, asyncio.Future[bytes]] = {}
        self._deaf: str | None = None
        """Why no more answers can come."""

    async def publish(self, *events: Write) -> None:
        """Return once Kafka has the events. Every later request sees them, or is marked stale."""
        await self._deliver([to_message(self._settings, event) for event in _stamped(events)])

    async def recall(self, trigger: Trigger) -> Recall:
        return Recall.model_validate_json(await self._ask(trigger))

    async def predict(self, request: PredictionRequest) -> Prediction:
        return Prediction.model_validate_json(await self._ask(request))

    async def _ask(self, request: Request) -> bytes:
        [addressed] = _stamped([request.model_copy(update={"reply_to": self._reply_to})])
        return await self.ask(to_message(self._settings, addressed))

    async def ask(self, message: Outgoing) -> bytes:
        """Send a request as it is, and return its answer's JSON. Raises `NoAnswer`."""
        if self._deaf:
            raise NoAnswer(self._deaf)
        # Request ids are the caller's and may repeat. Answers echo this header too.
        call = secrets.token_hex(12).encode()
        marked = replace(message, headers=[(_CALL_HEADER, call), *message.headers])
        answer = self._waiting[call] = asyncio.Future()
        try:
            async with asyncio.timeout(self._patience):
                await self._deliver([marked])
                return await answer
        except TimeoutError:
            hint = f", with {self._reply_to} in its reply_topics" if self._reply_to else ""
            raise NoAnswer(
                f"No answer to a request on {message.topic} within {self._patience:g} s. "
                f"Is a worker running{hint}?"
            ) from None
        finally:
            del self._waiting[call]

    async def _deliver(self, messages: list[Outgoing]) -> None:
        try:
            await self.publisher.deliver(messages)
        except KafkaError as error:
            raise Unreachable(
                f"Kafka at {self._settings.kafka} refused or failed: {error}"
            ) from None

    async def _listen(self, consumer: Any, topics: list[str]) -> None:
        while True:
            for records in (await consumer.getmany(timeout_ms=1_000)).values():
                for record in records:
                    answer = self._waiting.get(dict(record.headers).get(_CALL_HEADER, b""))
                    if answer and not answer.done():
                        answer.set_result(record.value)
            # A partition that was added since is read from its start.
            if added := set(await self.publisher.partitions(topics)) - consumer.assignment():
                reached = {each: await consumer.position(each) for each in consumer.assignment()}
                _read_from(consumer, reached | dict.fromkeys(added, 0))

    def _stop_waiting(self, listener: asyncio.Task[None]) -> None:
        """Otherwise every caller would wait out its patience, and then blame the workers."""
        cause = "it was closed" if listener.cancelled() else repr(listener.exception())
        self._deaf = f"This client no longer reads answers: {cause}. Connect again."
        for answer in self._waiting.values():
            if not answer.done():
                answer.set_exception(NoAnswer(self._deaf))


def _read_from(consumer: Any, offsets: dict[TopicPartition, int]) -> None:
    consumer.assign(list(offsets))
    for partition, offset in offsets.items():
        consumer.seek(partition, offset)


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
        _read_from(consumer, {partition: offsets.stop for partition, offsets in held.items()})
        client = Client(settings, publisher, reply_to, patience)
        listening = asyncio.create_task(client._listen(consumer, topics))
        listening.add_done_callback(client._stop_waiting)
        try:
            yield client
        finally:
            listening.cancel()
            await asyncio.wait([listening])
