"""A dead letter is the original message, with where it came from and why in its headers."""

from typing import Any

from recallstream.errors import BadEvent
from recallstream.events.kinds import DEAD_LETTERS
from recallstream.kafka.publisher import Outgoing
from recallstream.settings import Settings

HEADER_PREFIX = "recallstream-dead-"
_KEPT_BYTES = 10_000


def dead_letter(settings: Settings, record: Any, problem: BadEvent) -> Outgoing:
    facts = {
        "topic": record.topic,
        "partition": record.partition,
        "offset": record.offset,
        "timestamp": record.timestamp,
        "kind": problem.kind,
        "reason": problem,
    }
    ours = [(HEADER_PREFIX + name, str(fact).encode()) for name, fact in facts.items()]
    topic = settings.topic(DEAD_LETTERS)

    def truncated() -> Outgoing:
        marked = [*ours, (HEADER_PREFIX + "truncated", b"true")]
        return Outgoing(topic, (record.value or b"")[:_KEPT_BYTES], headers=marked)

    headers = [*record.headers, *ours]
    return Outgoing(topic, record.value, record.key, headers, if_too_large=truncated)
