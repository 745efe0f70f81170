"""Work on records that outlasts their batch, so that the reader can go on to the next."""

import asyncio
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass

from aiokafka import TopicPartition

POLL_SECONDS = 0.005


@dataclass(eq=False, slots=True)
class Hold:
    """Nothing from `start` on is committed until `left` is 0.

    The agent counts its work into `left` before it next awaits, and out again as each is done.
    """

    holds: Holds
    start: int
    left: int = 0


class Holds:
    """All of a reader's, since it last found its place."""

    def __init__(self) -> None:
        self._of: defaultdict[TopicPartition, list[Hold]] = defaultdict(list)
        self.is_dropped = False
        """If so, the work should stop: its records will be read again, here or elsewhere."""
        self.error: Exception | None = None
        self.has_finished_any = False

    def add(self, partition: TopicPartition, start: int) -> Hold:
        self._of[partition].append(hold := Hold(self, start))
        return hold

    def fail(self, error: Exception) -> None:
        """The reader treats it as an error in a batch."""
        self.error, self.is_dropped = self.error or error, True

    def committable(self, partition: TopicPartition, end: int) -> int:
        """How far a partition that was read up to `end` may be committed."""
        return min([end, *(hold.start for hold in self._of[partition] if hold.left)])

    def left(self) -> dict[TopicPartition, int]:
        """The unfinished work of each partition that has any."""
        for holds in self._of.values():
            self.has_finished_any |= not all(hold.left for hold in holds)
            holds[:] = [hold for hold in holds if hold.left]
        return {p: sum(hold.left for hold in holds) for p, holds in self._of.items() if holds}

    def full(self, partitions: Collection[TopicPartition], window: int) -> set[TopicPartition]:
        """Those to read no more of for now. Each may always use its equal part of the window."""
        if sum((left := self.left()).values()) < window:
            return set()
        return {p for p, count in left.items() if count * len(partitions) >= window}

    async def settled(self) -> None:
        while not self.is_dropped and self.left():  # noqa: ASYNC110  Agents only count down.
            await asyncio.sleep(POLL_SECONDS)
