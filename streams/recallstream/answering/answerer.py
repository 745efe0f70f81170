"""Answer requests of one kind: wait for earlier writes, fetch, score in turns, and count."""

import asyncio
import logging
import time as clock
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from recallstream.answering.context import Context
from recallstream.answering.freshness import Freshness
from recallstream.answering.mirror import Mirror
from recallstream.answering.question import Question
from recallstream.errors import BadEvent
from recallstream.events import Answer, Request
from recallstream.events.fields import now, to_micros
from recallstream.events.kinds import KINDS
from recallstream.events.positions import lag
from recallstream.events.reader import EventReader
from recallstream.events.requests import ReturnAddress
from recallstream.kafka.publisher import to_message

log = logging.getLogger("recallstream")

Timed = tuple[Any, int]
"""A request and its time, as `EventReader.read` returns them."""

_TURN_SECONDS = 0.02


class Answerer:
    def __init__(self, context: Context, mirror: Mirror, question: Question[Any, Any, Any]) -> None:
        self._context, self.mirror, self.question = context, mirror, question
        topics = context.settings.topics_of(*(KINDS[name] for name in question.depends_on))
        self._freshness = Freshness(context, mirror, topics)
        self._reader = EventReader(context.settings.scale)
        # Prometheus sees no increase in a series that begins at 1.
        context.metrics.answers.labels(question.kind.answer.model_fields["type"].default, "error")

    def read(self, data: bytes | None, default_time: int) -> Timed:
        """Every refusal is made here, before scoring. Raises `BadEvent`."""
        request, time = self._reader.read(self.question.kind, data, default_time)
        self.question.check(request)
        return request, time

    async def answer(self, requests: Sequence[Timed]) -> list[Answer]:
        """One answer a request, in order, from a loaded mirror. Raises a server's passing fault."""
        if all(_is_expired(request) for request, _ in requests):
            answers = [self._unscored(request, status="expired") for request, _ in requests]
        else:
            with self._context.priority.answering():
                answers = await self._score(requests)
                await self._publish_writes(requests, answers)
        self._count(answers)
        return answers

    def refuse(self, sender: ReturnAddress, error: BadEvent) -> Answer:
        """The answer to a request that could not be read in full."""
        answer = self._unscored(sender, status="invalid", error=str(error))
        self._count([answer])
        return answer

    async def _score(self, requests: Sequence[Timed]) -> list[Answer]:
        answers: list[Answer] = []
        watermarks, step = await self._freshness.wait(), self.question.fetched_at_once
        scoring: asyncio.Task[None] | None = None
        try:
            # Redis is asked for one part while the part before is scored.
            for start in range(0, len(requests), step):
                some = requests[start : start + step]
                asked = [request for request, _ in some]
                fetched, reached = await self.question.fetch(self._context.store, asked)
                is_stale = watermarks is None or (
                    reached is not None and lag(watermarks, reached) > 0
                )
                if scoring:
                    await scoring
                steps = self._score_each(some, fetched, is_stale, answers)
                scoring = asyncio.create_task(self._take_turns(steps))
            if scoring:
                await scoring
        finally:
            if scoring:
                scoring.cancel()
        if watermarks and lag(watermarks, self.mirror.positions):
            # Since the wait, the models were loaded again from a Redis that had lost events.
            for answer in answers:
                answer.stale = True
        return answers

    async def _take_turns(self, steps: Iterator[None]) -> None:
        while await self.mirror.compute(_for_one_turn, steps):
            pass

    def _score_each(
        self, requests: Sequence[Timed], fetched: Any, is_stale: bool, answers: list[Answer]
    ) -> Iterator[None]:
        """Append to `answers`, yielding wherever others may be given the models' thread."""
        for request, time in requests:
            if _is_expired(request):
                answers.append(self._unscored(request, status="expired"))
                continue
            try:
                answer = yield from self.question.score(self.mirror.models, request, time, fetched)
                answer.stale = is_stale
            except Exception as error:
                # Stopping would have every worker in turn fail on this request, for ever.
                log.exception("Scoring failed")
                reason = f"scoring failed with {type(error).__name__}: see the worker's log"
                answer = self._unscored(request, status="error", error=reason)
            answers.append(answer)
            yield

    def _unscored(self, request: Request | ReturnAddress, **facts: Any) -> Answer:
        model = self.question.kind.answer
        return model(request_id=request.request_id, user_id=request.user_id, **facts)

    async def _publish_writes(self, requests: Sequence[Timed], answers: list[Answer]) -> None:
        if messages := [
            to_message(self._context.settings, event)
            for (_, time), answer in zip(requests, answers, strict=True)
            for event in self.question.writes_caused(answer, time)
        ]:
            await self._context.publisher.deliver(messages)

    def _count(self, answers: Sequence[Answer]) -> None:
        metrics = self._context.metrics
        for (name, status), count in Counter((a.type, a.status) for a in answers).items():
            metrics.answers.labels(name, status).inc(count)
        if stale := [answer for answer in answers if answer.stale]:
            metrics.stale.labels(stale[0].type).inc(len(stale))
        self.question.count(metrics, answers)


def _for_one_turn(steps: Iterator[None]) -> bool:
    """Take steps until the turn is over. Returns whether any may be left."""
    deadline = clock.monotonic() + _TURN_SECONDS
    return any(clock.monotonic() > deadline for _ in steps)


def _is_expired(request: Request) -> bool:
    return request.expires is not None and to_micros(request.expires) < now()
