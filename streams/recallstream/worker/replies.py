"""Send answers to their topics."""

from dataclasses import dataclass
from typing import Any

from recallstream.answering.context import Context
from recallstream.answering.pending import Pending
from recallstream.events.fields import SECOND, now
from recallstream.events.kinds import RequestKind
from recallstream.events.timestamps import own_headers, record_time
from recallstream.kafka.holds import Hold
from recallstream.kafka.publisher import Outgoing

_TOO_LARGE = "the answer, with the request's headers, is larger than its topic allows. Ask for less"


@dataclass(eq=False)
class Message(Pending):
    """A request that came through Kafka."""

    record: Any
    hold: Hold

    @property
    def is_wanted(self) -> bool:
        return not self.hold.holds.is_dropped

    def fail(self, error: Exception) -> None:
        self.hold.holds.fail(error)


class Replies:
    def __init__(self, context: Context, kind: RequestKind) -> None:
        self._context, self._kind = context, kind

    async def deliver(self, messages: list[Message]) -> None:
        """Return once Kafka has their answers, and so they may be committed."""
        latency = self._context.metrics.latency.labels(messages[0].answer.type, "kafka")
        ready = now()
        for message in messages:
            latency.observe(max(ready - record_time(message.record), 0) / SECOND)
        await self._context.publisher.deliver(map(self._reply, messages))
        for message in messages:
            message.hold.left -= 1

    def _reply(self, message: Message) -> Outgoing:
        answer, reply_to = message.answer, message.request.reply_to
        settings, headers = self._context.settings, own_headers(message.record)
        is_allowed = reply_to is not None and reply_to in settings.reply_topics
        topic = str(reply_to) if is_allowed else settings.topic(self._kind.answer_topic)
        key = answer.user_id.encode() if answer.user_id else None

        def too_large() -> Outgoing:
            ids = {"request_id": answer.request_id, "user_id": answer.user_id}
            short = self._kind.answer.model_validate(
                ids | {"status": "invalid", "error": _TOO_LARGE}
            )
            small = [(k, v) for k, v in headers[:100] if len(k) + len(v or b"") < 1_000]
            return Outgoing(topic, short.encode(), key, small)

        return Outgoing(topic, message.body, key, headers, if_too_large=too_large)
