"""Read your writes: wait until the models hold all that Kafka acknowledged before a request.

That is all that a `read_committed` consumer could have read, so an open transaction delays nothing.
"""

import asyncio
from contextlib import suppress

from aiokafka.errors import KafkaError

from recallstream.answering.context import Context
from recallstream.answering.mirror import Mirror
from recallstream.events.positions import Positions, lag

_HOPELESS_PER_SECOND = 80_000
"""More events than ingest can be counted on to store in a second."""


class Freshness:
    def __init__(self, context: Context, mirror: Mirror, topics: list[str]) -> None:
        self._context, self._mirror, self._topics = context, mirror, topics
        self._given_up: Positions = {}
        """Until the models reach these, ingest is plainly behind, and nobody waits for it."""

    async def wait(self) -> Positions | None:
        """Return the watermarks once they are reached, or None if they aren't in time."""
        try:
            async with asyncio.timeout(max(self._context.settings.max_wait, 1)):
                ends = await self._context.publisher.readable(self._topics)
        except TimeoutError, KafkaError:
            return None
        # An empty partition has no position, and would keep `lag` from its quick comparison.
        watermarks = {name: end for name, end in ends.items() if end}
        if lag(watermarks, self._mirror.positions) and not await self._catch_up(watermarks):
            return None
        self._given_up = {}
        return watermarks

    async def _catch_up(self, watermarks: Positions) -> bool:
        mirror, max_wait = self._mirror, self._context.settings.max_wait
        # A topic that has been deleted since will never be caught up with.
        awaited = {name: end for name, end in self._given_up.items() if name in watermarks}
        if lag(awaited, mirror.positions):
            return False
        if lag(watermarks, mirror.positions) <= max_wait * _HOPELESS_PER_SECOND:
            with suppress(TimeoutError), self._context.priority.waiting_for_ingest():
                async with asyncio.timeout(max_wait):
                    while lag(watermarks, mirror.positions):
                        await mirror.moved.wait()
        if is_behind := lag(watermarks, mirror.positions):
            self._given_up = watermarks
        return not is_behind
