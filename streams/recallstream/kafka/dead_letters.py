"""A dead letter is the original message, with where it came from and why in its headers."""

from dataclasses import dataclass
from typing import Any, Self

from recallstream.errors import BadEvent
from recallstream.events.kinds import DEAD_LETTERS
from recallstream.events.timestamps import first_time, own_headers
from recallstream.kafka.publisher import Headers, Outgoing
from recallstream.settings import Settings

HEADER_PREFIX = "recallstream-dead-"
_KEPT_BYTES = 10_000


def dead_letter(settings: Settings, record: Any, problem: BadEvent) -> Outgoing:
    facts = {
        "topic": record.topic,
        "partition": record.partition,
        "offset": record.offset,
        "timestamp": first_time(record) // 1_000,
        "kind": problem.kind,
        "reason": problem,
    }
    ours = [(HEADER_PREFIX + name, str(fact).encode()) for name, fact in facts.items()]
    topic = settings.topic(DEAD_LETTERS)

    def truncated() -> Outgoing:
        marked = [*ours, (HEADER_PREFIX + "truncated", b"true")]
        return Outgoing(topic, (record.value or b"")[:_KEPT_BYTES], headers=marked)

    headers = [*own_headers(record), *ours]
    return Outgoing(topic, record.value, record.key, headers, if_too_large=truncated)


@dataclass(frozen=True)
class Letter:
    """A dead letter, read back."""

    topic: str
    partition: int
    offset: int
    timestamp: int
    kind: str
    reason: str
    is_truncated: bool
    key: bytes | None
    value: bytes | None
    headers: Headers

    @classmethod
    def of(cls, record: Any) -> Self | None:
        """None if something other than a worker wrote the record."""
        names = [name for name, _ in record.headers]
        try:
            # Ours come last. The message may have had headers of the same names.
            first = len(names) - 1 - names[::-1].index(HEADER_PREFIX + "topic")
            facts = {
                name.removeprefix(HEADER_PREFIX): (value or b"").decode(errors="replace")
                for name, value in record.headers[first:]
            }
            return cls(
                topic=facts["topic"],
                partition=int(facts["partition"]),
                offset=int(facts["offset"]),
                timestamp=int(facts["timestamp"]),
                kind=facts["kind"],
                reason=facts["reason"],
                is_truncated="truncated" in facts,
                key=record.key,
                value=record.value,
                headers=record.headers[:first],
            )
        except KeyError, ValueError:
            return None
