"""Read Kafka in batches, and commit only what the agent has finished.

Faust's own consumer spends four asyncio tasks on a message, can commit past one whose agent
raised, and reads aborted transactions. So this reader stands under the agents in its place.
"""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import chain
from typing import Any, Protocol

from aiokafka import AIOKafkaConsumer, ConsumerRebalanceListener, TopicPartition
from aiokafka.errors import (
    InvalidSessionTimeoutError,
    KafkaError,
    NoOffsetForPartitionError,
    OffsetOutOfRangeError,
)

from recallstream.errors import RecallstreamError
from recallstream.kafka.aiokafka_internals import check_alive, tolerate_bad_header_keys
from recallstream.kafka.connection import client_options
from recallstream.kafka.holds import POLL_SECONDS, Hold, Holds
from recallstream.runtime.health import PASSING, Health
from recallstream.settings import Settings

log = logging.getLogger("recallstream")

Offsets = dict[TopicPartition, int]

_TICK_SECONDS = 0.5
_HANDOVER_SECONDS = 3
_BATCHES_HELD = 5
"""Reading goes on until the work that agents hold is as much as this many batches."""


@dataclass(frozen=True, slots=True)
class Slice:
    """Offsets `start` to `end` of a partition. Transaction markers leave gaps among the records."""

    partition: TopicPartition
    start: int
    end: int
    records: list[Any]
    name: str
    """The partition's, among the stored positions."""


def records_in(slices: list[Slice]) -> Iterator[Any]:
    return chain.from_iterable(piece.records for piece in slices)


class Batch:
    """What has arrived. `with batch as slices:` must have every effect of its records, or a `hold`.

    If the block ends, the batch is committed. A passing fault in it is reported, and the records
    are read again. Any other error goes on up, and nothing is committed.
    """

    def __init__(self, slices: list[Slice], holds: Holds) -> None:
        self._slices, self._holds = slices, holds
        self.error: BaseException | None = RuntimeError("An agent must use `with batch as slices:`")

    def hold(self, piece: Slice) -> Hold:
        """Put off the slice's commit, for work that goes on after the block."""
        return self._holds.add(piece.partition, piece.start)

    def __enter__(self) -> list[Slice]:
        return self._slices

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> bool:
        self.error = error
        return isinstance(error, PASSING)


class Placement(Protocol):
    """Decides where a consumer group goes on reading."""

    async def names(self) -> Mapping[TopicPartition, str]:
        """Asked for before `starts`. A partition whose name changes has been made again."""

    async def starts(self, committed: Mapping[TopicPartition, int | None]) -> Offsets:
        """Where to read each partition from. Those left out are asked about again later."""

    def owns(self, partitions: set[TopicPartition], unread: int) -> None:
        """Learn which partitions are this worker's, and how far behind it is on them."""


@dataclass(frozen=True)
class Subscription:
    group: str
    """The consumer group, without the prefix. It also names the reader in logs and in health."""
    topics: Sequence[str]
    batch_size: int


class BatchReader(ConsumerRebalanceListener):  # type: ignore[misc]
    """Start its `consumer`, and then go through `batches()`, from one task."""

    def __init__(
        self, settings: Settings, subscription: Subscription, placement: Placement, health: Health
    ) -> None:
        self._subscription, self._placement, self._health = subscription, placement, health
        self._group = subscription.group
        self.consumer = AIOKafkaConsumer(
            **client_options(settings),
            group_id=settings.prefix + self._group,
            enable_auto_commit=False,
            # Never skip offsets silently: `Placement.starts` decides.
            auto_offset_reset="none",
            isolation_level="read_committed",
            fetch_max_wait_ms=round(settings.fetch_wait * 1000),
            session_timeout_ms=round(settings.session_timeout * 1000),
            # A batch of the largest requests by the slowest method takes many minutes.
            max_poll_interval_ms=3_600_000,
            heartbeat_interval_ms=min(round(settings.session_timeout * 300), 1_000),
        )
        self._finished: Offsets = {}
        """Replaced at each rebalance, so that a batch from before can't move its successor."""
        self._holds = Holds()
        self._has_failed = False
        self._committed: Offsets = {}
        self._names: dict[TopicPartition, str] = {}
        self._is_member = False
        self._in_flight = asyncio.Lock()
        self._next_tick = 0.0
        self._commit_task: asyncio.Task[None] | None = None
        self._is_stopping = False
        health.expect(self._group)

    async def batches(self) -> AsyncIterator[Batch]:
        """Join the group, and yield until `stop`. Passing faults are reported and outlasted."""
        self.consumer.subscribe(self._subscription.topics, listener=self)
        while not self._is_stopping:
            async with self._health.attempt(self._group):
                if is_tick := time.monotonic() >= self._next_tick:
                    self._next_tick = time.monotonic() + _TICK_SECONDS
                    await self._tick()
                fetched = await self._poll()
                async with self._in_flight:
                    if not self._is_member:
                        continue
                    with self._rewinding_on_error() as finished:
                        if self._holds.error:
                            raise self._holds.error
                        if slices := await self._slices(finished, fetched, with_idle=is_tick):
                            yield (batch := Batch(slices, self._holds))
                            if batch.error:
                                raise batch.error
                    finished.update((piece.partition, piece.end) for piece in slices)
                if is_tick and self._next_tick and self._is_working():
                    self._health.clear(self._group)
        await self._holds.settled()

    async def stop(self) -> None:
        """Finish the batch in hand and commit, so that the next owner repeats nothing."""
        self._is_stopping = True
        await self.on_partitions_revoked(set())
        if self._commit_task:
            self._commit_task.cancel()

    async def on_partitions_revoked(self, revoked: set[TopicPartition]) -> None:
        self._is_member = False
        with suppress(TimeoutError):
            async with asyncio.timeout(_HANDOVER_SECONDS), self._in_flight:
                # What has been answered is committed, even if the rest takes too long.
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._holds.settled(), _HANDOVER_SECONDS - 0.5)
                await self._commit()
        self._finished, self._committed = {}, {}
        self._drop_holds()

    async def on_partitions_assigned(self, assigned: set[TopicPartition]) -> None:
        self._is_member, self._next_tick = True, 0.0

    def _drop_holds(self) -> None:
        self._holds.is_dropped, self._holds = True, Holds()

    def _is_working(self) -> bool:
        """After a fault, work that is merely under way again shows nothing."""
        if not self._holds.left() or self._holds.has_finished_any:
            self._has_failed = False
        return not self._has_failed

    @contextmanager
    def _rewinding_on_error(self) -> Iterator[Offsets]:
        finished = self._finished
        try:
            yield finished
        except BaseException:
            # Forgetting a partition's place makes the next tick find it afresh.
            finished.clear()
            self._drop_holds()
            self._next_tick, self._has_failed = 0.0, True
            raise

    async def _poll(self) -> dict[TopicPartition, list[Any]]:
        size = self._subscription.batch_size
        # Not `pause`, which would throw away what aiokafka has fetched.
        full = self._holds.full(self._finished, _BATCHES_HELD * size)
        others = self._finished.keys() - full if full else ()
        if full and not others:
            await asyncio.sleep(POLL_SECONDS)
            return {}
        try:
            fetched: dict[TopicPartition, list[Any]] = await self.consumer.getmany(
                *others, timeout_ms=1000 * POLL_SECONDS if full else 100, max_records=size
            )
        except NoOffsetForPartitionError:
            self._next_tick = 0.0
        except OffsetOutOfRangeError as error:
            for partition in error.args[0]:
                self._finished.pop(partition, None)
            self._next_tick = 0.0
        except InvalidSessionTimeoutError:
            raise RecallstreamError(
                "Kafka refuses this session_timeout. Set --session-timeout to at least the "
                "broker's group.min.session.timeout.ms, which is usually 6 s."
            ) from None
        except UnicodeDecodeError:
            log.warning("%s: a record has a header key that is not UTF-8", self._group)
            tolerate_bad_header_keys()
            self._finished.clear()
            self._next_tick = 0.0
        except BaseException:
            # aiokafka may have moved past records that it never handed over.
            self._finished.clear()
            raise
        else:
            return fetched
        return {}

    async def _slices(
        self, finished: Offsets, fetched: Mapping[TopicPartition, list[Any]], with_idle: bool
    ) -> list[Slice]:
        """Idle partitions are included now and then, so that lost state is noticed at once."""
        slices = []
        for partition, start in list(finished.items()):
            # A transaction's marker moves a partition on, though nothing is fetched from it.
            end = await self.consumer.position(partition)
            if end > start or with_idle:
                records, name = fetched.get(partition, []), self._names[partition]
                slices.append(Slice(partition, start, end, records, name))
        return slices

    async def _tick(self) -> None:
        check_alive(self.consumer, self._group)
        if not self._is_member:
            return
        async with asyncio.timeout(5):
            names = await self._placement.names()
        consumer, finished = self.consumer, self._finished
        for partition, _ in names.items() - self._names.items():
            finished.pop(partition, None)
        self._names |= names
        if not self._is_member:
            return
        assigned = consumer.assignment()
        if unplaced := list(assigned - finished.keys()):
            for partition in unplaced:
                consumer.seek(partition, 0)
            consumer.pause(*unplaced)
        if unplaced := [partition for partition in unplaced if partition in names]:
            async with asyncio.timeout(15):
                offsets = await asyncio.gather(*map(consumer.committed, unplaced))
            starts = await self._placement.starts(dict(zip(unplaced, offsets, strict=True)))
            if finished is not self._finished or not self._is_member:
                return
            for partition, start in starts.items():
                consumer.seek(partition, start)
                consumer.resume(partition)
            finished.update(starts)
        # After the placing, so that a start at a topic's end is kept even if the first batch fails.
        if self._commit_task is None or self._commit_task.done():
            self._commit_task = asyncio.create_task(self._commit())
        unread = (max((consumer.highwater(p) or 0) - end, 0) for p, end in finished.items())
        self._placement.owns(assigned, sum(unread) + sum(self._holds.left().values()))

    async def _commit(self) -> None:
        """A commit that fails loses nothing: the events are read again."""
        committed = self._committed
        ends = {p: self._holds.committable(p, end) for p, end in self._finished.items()}
        if fresh := {p: end for p, end in ends.items() if committed.get(p) != end}:
            try:
                await self.consumer.commit(fresh)
                committed.update(fresh)
            except KafkaError as error:
                log.info("%s: offsets were not committed: %s", self._group, error)
