"""Read a Kafka record from any topic, ours or mapped, as events."""

from collections.abc import Iterable, Iterator
from typing import Any

from recallstream.events.kinds import Kind
from recallstream.events.mapping import Mapping
from recallstream.events.sources import Source
from recallstream.events.wire import PREFIX_BYTES, Schemas, as_json, is_framed


class Router:
    """Finds the events of some kinds in the topics that carry them. For one task."""

    def __init__(
        self, own: dict[str, Kind], rules: Iterable[Source], schemas: Schemas | None = None
    ) -> None:
        self.own, self._schemas = own, schemas
        """Our topics, each with its kind of event."""
        by_topic: dict[str, list[Source]] = {}
        for rule in rules:
            if rule.kind in own.values():
                by_topic.setdefault(rule.topic, []).append(rule)
        self._mappings = {topic: Mapping(each, schemas) for topic, each in by_topic.items()}
        self.topics = [*own, *sorted(by_topic)]

    async def prepare(self, records: Iterable[Any]) -> None:
        """Call it before `messages`. Raises a passing fault if the schema registry is down."""
        if self._schemas:
            await self._schemas.fetch(self._schemas_named(records))

    def messages(self, record: Any) -> list[tuple[Kind, bytes | None]]:
        """Each event's kind and JSON. Raises `BadEvent` if it can't be decoded or mapped."""
        if kind := self.own.get(record.topic):
            value = record.value
            return [(kind, as_json(value, self._schemas) if value and not value[0] else value)]
        return self._mappings[record.topic].apply(record)

    def _schemas_named(self, records: Iterable[Any]) -> Iterator[tuple[str, bytes]]:
        for record in records:
            topic, key, value = record.topic, record.key, record.value
            if value and is_framed(value):
                yield f"{topic}-value", value[:PREFIX_BYTES]
            mapping = self._mappings.get(topic) if key and not key[0] else None
            if mapping and mapping.needs_key(record) and is_framed(key):
                yield f"{topic}-key", key[:PREFIX_BYTES]
