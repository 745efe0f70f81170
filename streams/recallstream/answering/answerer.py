"""The steps of answering one kind of request. A `Pipeline` decides when each request takes them."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

from recallstream.answering.context import Context
from recallstream.answering.freshness import Freshness
from recallstream.answering.mirror import Mirror
from recallstream.answering.pending import Pending
from recallstream.answering.question import Question
from recallstream.events import Answer, Request
from recallstream.events.kinds import KINDS
from recallstream.events.positions import Positions, lag
from recallstream.events.reader import EventReader
from recallstream.events.requests import ReturnAddress
from recallstream.kafka.publisher import to_message

log = logging.getLogger("recallstream")

_UNSCORED = ("invalid", "expired", "error")


class Answerer:
    def __init__(self, context: Context, mirror: Mirror, question: Question[Any, Any, Any]) -> None:
        self.context, self.mirror, self.question = context, mirror, question
        topics = context.settings.topics_of(*(KINDS[name] for name in question.depends_on))
        self.freshness = Freshness(context, mirror, topics)
        self._reader = EventReader(context.settings.scale)
        # Prometheus sees no increase in a series that begins at 1.
        context.metrics.answers.labels(question.kind.answer.model_fields["type"].default, "error")

    def read(self, data: bytes | None, default_time: int) -> tuple[Request, int]:
        """A request and its time. Every refusal is made here. Raises `BadEvent`."""
        request, time = self._reader.read(self.question.kind, data, default_time)
        self.question.check(request)
        return request, time

    def score(self, pending: Pending, fetched: Any) -> Iterator[None]:
        """Give the request its answer, in the scheduler. Yields where others may go first."""
        request, question = pending.request, self.question
        try:
            if pending.needs_scoring:
                models = self.mirror.models
                answer = yield from question.score(models, request, pending.time, fetched)
                if pending.watermarks is None:
                    answer.stale = True
                caused = question.writes_caused(answer, pending.time)
                pending.writes = [to_message(self.context.settings, event) for event in caused]
            else:
                status = "invalid" if pending.refusal else "expired"
                answer = self._unscored(request, status=status, error=pending.refusal)
            pending.answer, pending.body = answer, answer.encode()
        except Exception as error:
            # Stopping would have every worker in turn fail on this request, for ever.
            log.exception("Scoring failed")
            reason = f"scoring failed with {type(error).__name__}: see the worker's log"
            answer = self._unscored(request, status="error", error=reason)
            pending.answer, pending.body, pending.writes = answer, answer.encode(), ()

    async def finish(self, requests: Sequence[Pending]) -> None:
        """All that must precede the answers' leaving. Raises a passing fault of Kafka's."""
        for (watermarks, reached), alike in groupby(requests, lambda p: (p.watermarks, p.reached)):
            if watermarks and self._has_fallen_behind(watermarks, reached):
                for pending in alike:
                    pending.answer.stale = pending.answer.status not in _UNSCORED
                    pending.body = pending.answer.encode()
        if writes := [message for pending in requests for message in pending.writes]:
            await self.context.publisher.deliver(writes)
        self._count([pending.answer for pending in requests])

    def _has_fallen_behind(self, watermarks: Positions, reached: Positions | None) -> bool:
        """Redis may have lost events since the wait, and the models been loaded from it again."""
        held = self.mirror.positions
        return bool(lag(watermarks, held) or (reached is not None and lag(watermarks, reached)))

    def _unscored(self, request: Request | ReturnAddress, **facts: Any) -> Answer:
        model = self.question.kind.answer
        return model(request_id=request.request_id, user_id=request.user_id, **facts)

    def _count(self, answers: Sequence[Answer]) -> None:
        metrics = self.context.metrics
        for (name, status), count in Counter((a.type, a.status) for a in answers).items():
            metrics.answers.labels(name, status).inc(count)
        if stale := [answer for answer in answers if answer.stale]:
            metrics.stale.labels(stale[0].type).inc(len(stale))
        self.question.count(metrics, answers)
