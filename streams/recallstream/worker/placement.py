"""Where each agent goes on reading, when it is given a partition or has to repeat a batch."""

import logging
from collections.abc import Mapping

from aiokafka import TopicPartition

from recallstream.answering.context import Context
from recallstream.events.kinds import REQUESTS
from recallstream.kafka.connection import name_of
from recallstream.kafka.reader import Offsets, Subscription
from recallstream.kafka.topics import own_topics
from recallstream.runtime.health import LOST_STATE

log = logging.getLogger("recallstream")


class FromCommit:
    """For an agent whose only memory is its group's committed offsets."""

    def __init__(self, context: Context, subscription: Subscription) -> None:
        self._context = context
        kinds = {kind.role: kind.type for kind in REQUESTS}
        self._label = kinds.get(subscription.group, subscription.group)
        self._addressed = set(own_topics(context.settings))
        """Topics whose new partitions hold nothing from before we came."""

    async def starts(self, committed: Mapping[TopicPartition, int | None]) -> Offsets:
        starts: Offsets = {}
        self._addressed |= {p.topic for p, commit in committed.items() if commit is not None}
        for partition, held in (await self._context.publisher.retained(list(committed))).items():
            commit = committed[partition]
            if commit is None:
                # What a team's own topic held before we came was never addressed to us.
                commit = held.start if partition.topic in self._addressed else held.stop
            if commit < held.start:
                skipped = held.start - commit
                log.error("Kafka deleted %d unanswered requests of %s", skipped, name_of(partition))
                self._context.metrics.skipped.labels(partition.topic).inc(skipped)
            starts[partition] = commit if held.start <= commit <= held.stop else held.start
        self._addressed |= {partition.topic for partition in starts}
        return starts

    def owns(self, partitions: set[TopicPartition], unread: int) -> None:
        self._context.metrics.request_lag.labels(self._label).set(unread)


class FromStore:
    """For `ingest`. Redis' positions are the truth, so what it has lost is read again."""

    def __init__(self, context: Context, subscription: Subscription) -> None:
        self._context, self._store = context, context.store
        self._gaps: dict[TopicPartition, str] = {}

    async def starts(self, committed: Mapping[TopicPartition, int | None]) -> Offsets:
        """Resume from Redis' position, or from the commit if dead letters may be owed."""
        await self._store.open(create=True)
        positions = await self._store.positions()
        starts: Offsets = {}
        for partition, held in (await self._context.publisher.retained(list(committed))).items():
            name, commit = name_of(partition), committed[partition]
            stored = positions.get(name, 0)
            if stored > held.stop:
                log.warning("%s ends before its stored position: reading it from the start", name)
                await self._store.set_position(name, stored := held.start)
            elif stored < held.start:
                is_first_read = name not in positions and commit is None
                if not is_first_read:
                    self._gaps[partition] = _gap(name, stored, held)
                    continue
                await self._store.set_position(name, stored := held.start)
            elif commit and stored < commit:
                log.warning(
                    "Redis lost offsets %d to %d of %s: reading them again",
                    stored,
                    commit - 1,
                    name,
                )
                self._context.metrics.rereads.inc()
            self._gaps.pop(partition, None)
            starts[partition] = max(min(stored, commit or 0), held.start)
        return starts

    def owns(self, partitions: set[TopicPartition], unread: int) -> None:
        self._gaps = {p: gap for p, gap in self._gaps.items() if p in partitions}
        if self._gaps:
            self._context.health.report(
                LOST_STATE,
                f"Redis lacks events that Kafka has deleted ({min(self._gaps.values())}; "
                f"{len(self._gaps)} partition(s) in all). Run `recallstream restore --replace`, "
                "or start a worker with --accept-loss to go on without them.",
            )
        else:
            self._context.health.clear(LOST_STATE)


async def accept_loss(context: Context) -> None:
    """Step over what Kafka has deleted so far. A later loss needs a new start to be accepted."""
    store, publisher = context.store, context.publisher
    partitions = await publisher.partitions(context.settings.write_topics)
    retained, positions = await publisher.retained(partitions), await store.positions()
    for partition, held in retained.items():
        name = name_of(partition)
        if (stored := positions.get(name, 0)) < held.start:
            log.warning("Accepting the loss of %s", _gap(name, stored, held))
            context.metrics.skipped.labels(partition.topic).inc(held.start - stored)
            await store.set_position(name, held.start)


def _gap(name: str, stored: int, held: range) -> str:
    return f"offsets {stored} to {held.start - 1} of {name}"
