"""Choose dead letters, and send them again."""

import asyncio
import hashlib
from collections import Counter
from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from aiokafka.errors import MessageSizeTooLargeError

from recallstream.errors import BadEvent, RecallstreamError
from recallstream.events.fields import to_micros
from recallstream.events.kinds import DEAD_LETTERS, KINDS
from recallstream.events.reader import Incomplete
from recallstream.events.timestamps import record_time, resent_headers
from recallstream.kafka.dead_letters import Letter
from recallstream.kafka.inspector import Inspector
from recallstream.kafka.publisher import Outgoing, Publisher
from recallstream.registry.schemas import decoding_router
from recallstream.settings import Settings

type Found = tuple[Any, Letter | None]
"""A record of the dead-letter topic, and the letter in it."""


@dataclass(frozen=True)
class Selection:
    """Offsets and times are the letter's own: when it was refused, not when it was first sent."""

    kinds: Sequence[str] = ()
    topics: Sequence[str] = ()
    from_offset: int = 0
    to_offset: int | None = None
    since: datetime | None = None
    until: datetime | None = None

    def within(self, held: range) -> range:
        stop = held.stop if self.to_offset is None else min(held.stop, self.to_offset + 1)
        return range(max(held.start, self.from_offset), stop)

    def wants(self, record: Any, letter: Letter | None, prefix: str) -> bool:
        time = record_time(record)
        if self.since and time < to_micros(self.since):
            return False
        if self.until and time >= to_micros(self.until):
            return False
        if letter is None:
            return not (self.kinds or self.topics)
        names = {letter.topic, letter.topic.removeprefix(prefix)}
        return (not self.kinds or letter.kind in self.kinds) and (
            not self.topics or not names.isdisjoint(self.topics)
        )


async def read_letters(
    settings: Settings, inspector: Inspector, selection: Selection
) -> AsyncIterator[list[Found]]:
    """Batches of the letters that exist now. One that is resent and fails again isn't met."""
    if (topic := settings.topic(DEAD_LETTERS)) not in inspector.topics:
        raise RecallstreamError(
            f"Kafka at {settings.kafka} has no topic {topic}. Check --prefix, or start a worker."
        )
    held = await inspector.retained(topic)
    async for records in inspector.read({p: selection.within(span) for p, span in held.items()}):
        found = ((record, Letter.of(record)) for record in records)
        yield [each for each in found if selection.wants(*each, settings.prefix)]


class Resender:
    """Writes only to our own topics of events, whatever a letter's headers say.

    Without a publisher it is a dry run. `tell` gets each letter's record, its outcome and a detail.
    """

    def __init__(
        self, settings: Settings, publisher: Publisher | None, tell: Callable[[Any, str, str], None]
    ) -> None:
        self._settings, self._publisher, self._tell = settings, publisher, tell
        self._router = decoding_router(settings, *KINDS.values())
        self._seen: set[bytes] = set()
        self.outcomes = Counter(resent=0, skipped=0, refused=0)

    async def resend(self, batch: Sequence[Found]) -> None:
        await self._router.prepare(it for _, it in batch if it and not it.is_truncated)
        results = await asyncio.gather(*(self._resend(letter) for _, letter in batch))
        for (record, _), (outcome, detail) in zip(batch, results, strict=True):
            self.outcomes[outcome] += 1
            self._tell(record, outcome, detail)

    async def _resend(self, letter: Letter | None) -> tuple[str, str]:
        if letter is None:
            return "refused", "it lacks the headers of a dead letter"
        if letter.is_truncated:
            origin = f"{letter.topic}:{letter.partition} at offset {letter.offset}"
            return "refused", f"it is truncated. The whole message is in {origin}"
        if letter.topic not in self._router.topics:
            return "refused", f"no rule maps {letter.topic}. Pass the workers' --config"
        if self._is_repeat(letter):
            return "skipped", "it repeats an earlier letter"
        try:
            events = self._router.messages(letter)
        except BadEvent as error:
            return "refused", f"it still fails: {error}"
        if not events:
            return "skipped", "no rule wants it now"
        messages = [
            Outgoing(self._settings.topic(kind.topic), data, letter.key, resent_headers(letter))
            for kind, data in events
            if type(data) is not Incomplete
        ]
        try:
            if self._publisher:
                await self._publisher.deliver(messages)
        except MessageSizeTooLargeError as error:
            return "refused", f"Kafka would not take it ({type(error).__name__})"
        counts = Counter(message.topic for message in messages)
        sent = ", ".join(f"{count:,} to {topic}" for topic, count in counts.items())
        if reasons := [data.reason for _, data in events if type(data) is Incomplete]:
            return "refused", f"it still fails: {reasons[0]}" + (sent and f". The rest: {sent}")
        return "resent", sent

    def _is_repeat(self, letter: Letter) -> bool:
        """A letter that failed again is there twice, and each resend would double it."""
        content = (letter.topic, letter.timestamp, letter.key, letter.value, list(letter.headers))
        digest = hashlib.blake2b(repr(content).encode(), digest_size=16).digest()
        is_repeat = digest in self._seen
        self._seen.add(digest)
        return is_repeat
