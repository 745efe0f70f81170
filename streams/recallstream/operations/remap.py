"""Apply today's rules to the messages that a mapped topic still holds.

The events are published to our own topics, so the workers keep their place in that one.
"""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Any

from recallstream.errors import BadEvent, RecallstreamError
from recallstream.events.fields import from_micros
from recallstream.events.kinds import WRITES, Kind
from recallstream.events.reader import EventReader
from recallstream.events.timestamps import first_time
from recallstream.kafka.connection import name_of
from recallstream.kafka.inspector import open_inspector
from recallstream.kafka.publisher import Outgoing, open_publisher, to_message
from recallstream.kafka.topics import ensure_topics
from recallstream.operations.backfill import Backfill
from recallstream.registry.schemas import decoding_router
from recallstream.settings import Settings
from recallstream.store.store import open_store

_EVENTS_AT_ONCE = 5_000


@dataclass
class Remapped:
    messages: int = 0
    events: Counter[str] = field(default_factory=Counter)
    """By type."""
    refused: int = 0
    first_refusal: str = ""
    is_stored: bool = False


async def remap(settings: Settings, topic: str, types: Collection[str] = ()) -> Remapped:
    """Use the topic's rules for writes of these types, or of all. Requests are never repeated."""
    wanted = {rule.kind for rule in settings.sources if rule.topic == topic} & set(WRITES)
    if not (kinds := [kind for kind in wanted if not types or kind.type in types]):
        raise RecallstreamError(f"No rule maps {topic} to such writes. Pass the workers' --config.")
    mapper = _Mapper(settings, kinds)
    await ensure_topics(settings, [topic, *mapper.router.own])
    async with (
        open_store(settings) as store,
        open_inspector(settings) as inspector,
        open_publisher(settings) as publisher,
    ):
        store.check_scale(settings.scale)
        backfill, outgoing = Backfill(publisher, store), list[Outgoing]()
        async for records in inspector.read(await inspector.retained(topic)):
            await mapper.router.prepare(records)
            for record in records:
                outgoing += mapper.events(record)
                if len(outgoing) >= _EVENTS_AT_ONCE:
                    await backfill.until_stored(await publisher.deliver(outgoing))
                    outgoing = []
        await backfill.until_stored(await publisher.deliver(outgoing))
    mapper.outcome.is_stored = backfill.is_waiting
    return mapper.outcome


class _Mapper:
    def __init__(self, settings: Settings, kinds: list[Kind]) -> None:
        self._settings, self._reader = settings, EventReader(settings.scale)
        self.router, self.outcome = decoding_router(settings, *kinds), Remapped()

    def events(self, record: Any) -> Iterator[Outgoing]:
        self.outcome.messages += 1
        problems = []
        try:
            found = self.router.messages(record)
        except BadEvent as error:
            found, problems = [], [error]
        for kind, data in found:
            try:
                yield self._dated(kind, data, record)
            except BadEvent as error:
                problems.append(error)
        if problems:
            self.outcome.refused += 1
            reason = f"{name_of(record)} at offset {record.offset}: {problems[0]}"
            self.outcome.first_refusal = self.outcome.first_refusal or reason

    def _dated(self, kind: Kind, data: bytes | None, record: Any) -> Outgoing:
        event, time = self._reader.read(kind, data, first_time(record))
        self.outcome.events[kind.type] += 1
        # Not as the record's timestamp, by which Kafka might delete it at once.
        event.time = from_micros(time)
        return to_message(self._settings, event)
