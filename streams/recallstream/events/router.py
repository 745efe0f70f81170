"""Read a Kafka record from any topic, ours or mapped, as events."""

from typing import Any

from recallstream.events import sources
from recallstream.events.kinds import Kind
from recallstream.settings import Settings


class Router:
    """Finds the events of some kinds in the topics that carry them."""

    def __init__(self, settings: Settings, *kinds: Kind) -> None:
        self.topics = settings.topics_of(*kinds)
        self.own = {settings.topic(kind.topic): kind for kind in kinds}
        wanted = [source for source in settings.sources if source.kind in kinds]
        self._rules = {t: [source for source in wanted if source.topic == t] for t in self.topics}

    def messages(self, topic: str, value: bytes | None) -> list[tuple[Kind, bytes | None]]:
        """Each event's kind and JSON. Raises `BadEvent` if a mapping can't be applied."""
        if kind := self.own.get(topic):
            return [(kind, value)]
        return list(sources.apply(self._rules[topic], value))


def record_time(record: Any) -> int:
    """The time of an event that names none. Kafka allows -1, for no timestamp."""
    return max(int(record.timestamp), 0) * 1_000
