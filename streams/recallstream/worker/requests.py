"""Decode a batch of requests into rounds of bounded cost."""

from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from typing import Any

from recallstream.answering.answerer import Answerer, Timed
from recallstream.answering.context import Context
from recallstream.errors import BadEvent
from recallstream.events import Answer
from recallstream.events.requests import ReturnAddress
from recallstream.events.router import record_time
from recallstream.kafka.reader import Slice, records_in
from recallstream.registry.schemas import decoding_router
from recallstream.worker.refusals import Refusals

_COST_OF_A_ROUND = 10_000


@dataclass
class Round:
    """As many requests as are answered, and their answers held in memory, at once."""

    refusals: Refusals
    requests: list[Timed] = field(default_factory=list)
    records: list[Any] = field(default_factory=list)
    """The message that each request came in."""
    invalid: list[tuple[Any, Answer, str | None]] = field(default_factory=list)
    """For each bad request that can be answered: its message, that answer, and its `reply_to`."""
    cost: int = 0


class RequestDecoder:
    def __init__(self, context: Context, answerer: Answerer) -> None:
        self._context, self._answerer, self._question = context, answerer, answerer.question
        self._router = decoding_router(context.settings, self._question.kind)

    async def decode(self, slices: list[Slice]) -> AsyncIterator[Round]:
        await self._router.prepare(records_in(slices))
        round_ = Round(Refusals(self._context))
        for record in records_in(slices):
            try:
                messages = self._router.messages(record)
            except BadEvent as error:
                round_.refusals.add(record, error)
                continue
            for _, data in messages:
                self._add(record, data, round_)
                if round_.cost >= _COST_OF_A_ROUND:
                    yield round_
                    round_ = Round(Refusals(self._context))
        yield round_

    def _add(self, record: Any, data: bytes | None, round_: Round) -> None:
        try:
            request, time = self._answerer.read(data, record_time(record))
            if request.reply_to not in (None, *self._context.settings.reply_topics):
                reason = f"reply_to: {request.reply_to!r} is not in the `reply_topics` setting"
                raise BadEvent("invalid_field", reason)
        except BadEvent as error:
            round_.refusals.add(record, error)
            if sender := ReturnAddress.of(data):
                answer = self._answerer.refuse(sender, error)
                round_.invalid.append((record, answer, sender.reply_to))
        else:
            round_.requests.append((request, time))
            round_.records.append(record)
            round_.cost += self._question.cost(request)
