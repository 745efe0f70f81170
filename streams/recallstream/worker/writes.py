"""Decode a batch of write events into the changes that Redis merges."""

from collections.abc import AsyncIterator
from typing import Any

from recallstream.answering.context import Context
from recallstream.errors import BadEvent
from recallstream.events.kinds import WRITES
from recallstream.events.reader import EventReader
from recallstream.events.timestamps import first_time
from recallstream.kafka.reader import Slice, records_in
from recallstream.registry.schemas import decoding_router
from recallstream.store.changes import Changes
from recallstream.store.store import Span
from recallstream.worker.refusals import Refusals

_RECORDS_A_TURN = 100
"""After this many, requests get the event loop."""


class WriteDecoder:
    def __init__(self, context: Context) -> None:
        self._context, self._store = context, context.store
        self._router = decoding_router(context.settings, *WRITES)
        self._reader = EventReader(context.settings.scale)

    async def decode(
        self, slices: list[Slice], refusals: Refusals
    ) -> AsyncIterator[tuple[Changes, list[Span]]]:
        """The records as writes of a bounded size, each with the offsets that it covers."""
        await self._router.prepare(records_in(slices))
        changes, batch_size = self._store.changes(), self._store.batch_size
        spans: list[Span] = []
        for piece in slices:
            name, start = piece.name, piece.start
            for count, record in enumerate(piece.records, 1):
                if changes.size >= batch_size:
                    yield changes, [*spans, (name, start, record.offset)]
                    changes, spans, start = self._store.changes(), [], record.offset
                self._add(record, changes, refusals)
                if not count % _RECORDS_A_TURN:
                    await self._context.priority.give_way()
            spans.append((name, start, piece.end))
        yield changes, spans

    def _add(self, record: Any, changes: Changes, refusals: Refusals) -> None:
        try:
            messages = self._router.messages(record)
        except BadEvent as error:
            refusals.add(record, error)
            return
        for kind, data in messages:
            try:
                changes.add(*self._reader.read(kind, data, first_time(record)))
            except BadEvent as error:
                refusals.add(record, error)
