"""Decode a batch's requests, and submit them to be answered."""

import asyncio
from typing import Any

from recallstream.answering.answerer import Answerer
from recallstream.answering.pipeline import Pipeline, Policy
from recallstream.errors import BadEvent
from recallstream.events.requests import ReturnAddress
from recallstream.events.timestamps import first_time
from recallstream.kafka.holds import Hold
from recallstream.kafka.reader import Batch, Slice, records_in
from recallstream.registry.schemas import decoding_router
from recallstream.worker.refusals import Refusals
from recallstream.worker.replies import Message, Replies

# A delivery and the fetch that follows it cost as much as a few answers. Only a backlog lingers.
_KAFKA = Policy(in_order=True, linger=0.03)


class Requests:
    def __init__(self, answerer: Answerer) -> None:
        self._answerer, context, kind = answerer, answerer.context, answerer.question.kind
        self._router = decoding_router(context.settings, kind)
        self._reply_topics = (None, *context.settings.reply_topics)
        self._pipeline = Pipeline(answerer, _KAFKA, Replies(context, kind).deliver)

    async def take(self, batch: Batch, slices: list[Slice], refusals: Refusals) -> None:
        """Returns before they are answered. Each holds back its slice's commit until it is."""
        await self._router.prepare(records_in(slices))
        for piece in (piece for piece in slices if piece.records):
            hold = batch.hold(piece)
            for record in piece.records:
                try:
                    for _, data in self._router.messages(record):
                        self._add(record, data, hold, refusals)
                except BadEvent as error:
                    refusals.add(record, error)
        # In a backlog, nothing else in the agent's loop would let others run.
        await asyncio.sleep(0)

    def close(self) -> None:
        self._pipeline.close()

    def _add(self, record: Any, data: bytes | None, hold: Hold, refusals: Refusals) -> None:
        try:
            request, time = self._answerer.read(data, first_time(record))
            if request.reply_to not in self._reply_topics:
                reason = f"reply_to: {request.reply_to!r} is not in the `reply_topics` setting"
                raise BadEvent("invalid_field", reason)
            message = Message(request, time, record, hold)
        except BadEvent as error:
            refusals.add(record, error)
            if (sender := ReturnAddress.of(data)) is None:
                return
            message = Message(sender, 0, record, hold, refusal=str(error))
        hold.left += 1
        self._pipeline.submit(message)
