"""Send a round's answers to their topics."""

from collections.abc import Sequence
from typing import Any

from recallstream.answering.context import Context
from recallstream.events import Answer
from recallstream.events.fields import SECOND, now
from recallstream.events.kinds import RequestKind
from recallstream.events.router import record_time
from recallstream.kafka.publisher import Outgoing
from recallstream.worker.requests import Round

_TOO_LARGE = "the answer, with the request's headers, is larger than its topic allows. Ask for less"


class Replies:
    def __init__(self, context: Context, kind: RequestKind) -> None:
        self._context, self._kind = context, kind

    async def deliver(self, round_: Round, answers: Sequence[Answer]) -> None:
        """Return once Kafka has them."""
        replies = [self._reply(*each) for each in round_.invalid]
        for record, (request, _), answer in zip(
            round_.records, round_.requests, answers, strict=True
        ):
            replies.append(self._reply(record, answer, request.reply_to))
        if answers:
            latency, ready = self._context.metrics.latency.labels(answers[0].type, "kafka"), now()
            for record in round_.records:
                latency.observe(max(ready - record_time(record), 0) / SECOND)
        if replies:
            with self._context.priority.answering():
                await self._context.publisher.deliver(replies)

    def _reply(self, record: Any, answer: Answer, reply_to: str | None) -> Outgoing:
        settings = self._context.settings
        is_allowed = reply_to is not None and reply_to in settings.reply_topics
        topic = str(reply_to) if is_allowed else settings.topic(self._kind.answer_topic)
        key = answer.user_id.encode() if answer.user_id else None

        def too_large() -> Outgoing:
            ids = {"request_id": answer.request_id, "user_id": answer.user_id}
            short = self._kind.answer.model_validate(
                ids | {"status": "invalid", "error": _TOO_LARGE}
            )
            small = [(k, v) for k, v in record.headers[:100] if len(k) + len(v or b"") < 1_000]
            return Outgoing(topic, short.encode(), key, small)

        return Outgoing(topic, answer.encode(), key, record.headers, if_too_large=too_large)
