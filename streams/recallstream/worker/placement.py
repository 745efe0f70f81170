"""Where each agent goes on reading, when it is given a partition or has to repeat a batch."""

import logging
from collections.abc import Mapping

from aiokafka import TopicPartition

from recallstream.answering.context import Context
from recallstream.events.kinds import REQUESTS
from recallstream.events.positions import (
    Positions,
    former_names,
    highest,
    lowest,
    position_of,
    stored_under,
)
from recallstream.kafka.connection import name_of
from recallstream.kafka.naming import Names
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
        self._topics, self._names = subscription.topics, Names()
        self._recreated: set[TopicPartition] = set()
        """Until they are placed. A commit may have reached them that was meant for the old ones."""

    async def names(self) -> Names:
        names = await self._context.publisher.names(self._topics)
        self._recreated |= {p for p, name in names.items() if self._names.get(p, name) != name}
        self._names |= names
        return names

    async def starts(self, committed: Mapping[TopicPartition, int | None]) -> Offsets:
        starts: Offsets = {}
        self._addressed |= {p.topic for p, commit in committed.items() if commit is not None}
        for partition, held in (await self._context.publisher.retained(list(committed))).items():
            commit = None if partition in self._recreated else committed[partition]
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
        self._recreated.clear()
        self._context.metrics.request_lag.labels(self._label).set(unread)


class FromStore:
    """For `ingest`. Redis' positions are the truth, so what it has lost is read again."""

    def __init__(self, context: Context, subscription: Subscription) -> None:
        self._context, self._store = context, context.store
        self._topics, self._names = subscription.topics, Names()
        self._gaps: dict[TopicPartition, str] = {}

    async def names(self) -> Names:
        self._names = await self._context.publisher.names(self._topics)
        return self._names

    async def starts(self, committed: Mapping[TopicPartition, int | None]) -> Offsets:
        """Resume from Redis' position, or from the commit if dead letters may be owed."""
        await self._store.open(create=True)
        for topic in {p.topic for p in committed}.difference(own_topics(self._context.settings)):
            is_new = all(commit is None for p, commit in committed.items() if p.topic == topic)
            await self._begin(topic, is_new)
        of_shards, starts = await self._store.positions_of_shards(), Offsets()
        for partition, held in (await self._context.publisher.retained(list(committed))).items():
            commit, name = committed[partition], self._names[partition]
            stored = await self._position(partition, held, commit, of_shards)
            if gaps := _gaps(name, stored, held, of_shards):
                self._gaps[partition] = _describe(partition, next(iter(gaps.values())))
                continue
            if commit and stored < commit <= held.stop:
                log.warning(
                    "Redis lost offsets %d to %d of %s: reading them again",
                    stored,
                    commit - 1,
                    name_of(partition),
                )
                self._context.metrics.rereads.inc()
            self._gaps.pop(partition, None)
            starts[partition] = max(min(stored, commit or 0), held.start)
        return starts

    async def _begin(self, topic: str, is_new: bool) -> None:
        """What a team's own topic lost before we came was never ours. From now on, all of it is."""
        if _begun(topic) in (positions := await self._store.positions()):
            return
        if is_new:
            partitions = [partition for partition in self._names if partition.topic == topic]
            for partition, held in (await self._context.publisher.retained(partitions)).items():
                if held.start and not position_of(name := self._names[partition], positions):
                    await self._store.set_position(name, held.start)
        # Last, so that a start that reached only some of the shards is made again.
        await self._store.set_position(_begun(topic), 0)

    async def _position(
        self, partition: TopicPartition, held: range, commit: int | None, of_shards: list[Positions]
    ) -> int:
        """The stored position, which this moves to the partition's present name."""
        name, plain, positions = self._names[partition], name_of(partition), lowest(of_shards)
        source = stored_under(name, positions)
        # A shard skips all before its own position, so the highest must be true too.
        stored, ahead = positions.get(source, 0), highest(of_shards, source)
        # Where no id vouches for the topic, a commit must: Kafka deletes those with their topic.
        if ahead > held.stop or (source == plain and commit is None and ahead > held.start):
            log.warning("%s may have been made again: reading it from the start", plain)
            stored = 0 if source == plain and ahead > held.stop else min(stored, held.start)
            await self._store.set_position(source, stored)
        if source != name:
            await self._store.set_position(name, stored)
        return stored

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
    names = await publisher.names(context.settings.write_topics)
    retained, of_shards = await publisher.retained(list(names)), await store.positions_of_shards()
    for partition, held in retained.items():
        stored = position_of(names[partition], lowest(of_shards))
        for name, gap in _gaps(names[partition], stored, held, of_shards).items():
            log.warning("Accepting the loss of %s", _describe(partition, gap))
            context.metrics.skipped.labels(partition.topic).inc(len(gap))
            await store.set_position(name, gap.stop)


def _begun(topic: str) -> str:
    """Its presence among the positions says that workers have read this topic of the team's."""
    return f"{topic}:begun"


def _gaps(name: str, stored: int, held: range, of_shards: list[Positions]) -> dict[str, range]:
    """What a shard lacks and Kafka has deleted, in this topic or with a former one of its name."""
    positions = lowest(of_shards)
    gaps = {n: range(positions[n], highest(of_shards, n)) for n in former_names(name, positions)}
    return {n: gap for n, gap in (gaps | {name: range(stored, held.start)}).items() if gap}


def _describe(partition: TopicPartition, gap: range) -> str:
    return f"offsets {gap.start} to {gap.stop - 1} of {name_of(partition)}"
