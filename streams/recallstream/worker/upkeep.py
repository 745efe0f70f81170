"""The work that a worker does on a timer."""

import asyncio
import os
import secrets
import socket
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress

from mode import Service
from redis.exceptions import OutOfMemoryError

from recallstream.answering.context import Context
from recallstream.answering.mirror import Mirror
from recallstream.errors import RecallstreamError
from recallstream.events.positions import lag
from recallstream.runtime.health import LOST_STATE, PASSING
from recallstream.runtime.memory import release_freed_memory
from recallstream.runtime.tasks import together
from recallstream.store import presence
from recallstream.store.connection import check_primaries, fullest
from recallstream.store.feed import trim_old_entries
from recallstream.store.repair import repair
from recallstream.store.sweep import sweep

RELEASE_SECONDS = 5
"""A busy worker touches the released pages again, which would cost 2% if it were every second."""
_PERIOD_SECONDS = 1
_LONGEST_EXPIRY_SECONDS = 3_600


class Upkeep(Service):
    def __init__(
        self, context: Context, mirror: Mirror | None, is_sweeper: Callable[[], bool]
    ) -> None:
        super().__init__()
        self._context, self._mirror, self._is_sweeper = context, mirror, is_sweeper
        self.name = f"{socket.gethostname()}-{os.getpid()}-{secrets.token_hex(2)}"
        self._next_expiry = 0.0
        context.metrics.ready.set_function(lambda: context.health.is_ready)

    async def on_start(self) -> None:
        # A Redis that is out of memory refuses this, and still serves all that answers need.
        with suppress(OutOfMemoryError):
            await self._announce()

    async def on_shutdown(self) -> None:
        with suppress(*PASSING):
            async with asyncio.timeout(1):
                await presence.withdraw(self._context.store, self.name)

    @Service.timer(RELEASE_SECONDS)
    async def _release_memory(self) -> None:
        await asyncio.to_thread(release_freed_memory)

    @Service.timer(_PERIOD_SECONDS, exec_first=True)
    async def _watch(self) -> None:
        """Check both servers, refresh the gauges and show that this worker is alive."""
        health = self._context.health
        async with health.attempt("servers"):
            await self._measure_servers()
            health.clear("servers")
        async with health.attempt("presence"):
            await self._announce()
            health.clear("presence")

    async def _announce(self) -> None:
        context = self._context
        facts: dict[str, object] = {
            "role": context.settings.role,
            "problems": dict(context.health.problems),
            "has_retention": bool(context.settings.retention),
        }
        if self._mirror and self._mirror.is_loaded.is_set():
            facts |= await self._mirror.compute(self._measure_models, self._mirror)
        workers = await presence.announce(context.store, self.name, facts)
        # Only a partition's owner finds a gap in it, but every worker's answers lack the events.
        others = (each["problems"] for name, each in workers.items() if name != self.name)
        if losses := [problems[LOST_STATE] for problems in others if LOST_STATE in problems]:
            context.health.report("another worker", losses[0])
        else:
            context.health.clear("another worker")

    def _measure_models(self, mirror: Mirror) -> dict[str, object]:
        ratings, catalogue, crowd = (
            mirror.models.ratings,
            mirror.models.catalogue,
            mirror.models.crowd,
        )
        sizes = {
            "ratings": len(ratings),
            "raters": ratings.user_count,
            "items": len(catalogue),
            "crowd": len(crowd),
        }
        for what, size in sizes.items():
            self._context.metrics.held.labels(what).set(size)
        self._context.metrics.model_bytes.set(ratings.nbytes + catalogue.nbytes + crowd.nbytes)
        return {**sizes, "embeddings": catalogue.embeddings.counts()}

    async def _measure_servers(self) -> None:
        context, metrics = self._context, self._context.metrics
        info = fullest(await check_primaries(context.store.redis))
        metrics.redis_bytes.labels("used").set(info.get("used_memory", 0))
        metrics.redis_bytes.labels("limit").set(info.get("maxmemory", 0))
        await context.store.check_whole()
        topics = context.settings.write_topics
        try:
            async with asyncio.timeout(5):
                watermarks = await context.publisher.watermarks(topics)
                # Or the first request would wait 0.1 s a topic, while its client finds them.
                await context.publisher.readable(topics)
        except TimeoutError:
            if missing := context.publisher.first_unknown(topics):
                raise RecallstreamError(f"Kafka has no topic {missing}. Create it again.") from None
            raise
        positions = await context.store.positions()
        behind: Counter[str] = Counter()
        for name, end in watermarks.items():
            behind[name.rpartition(":")[0]] += lag({name: end}, positions)
        for topic, count in behind.items():
            metrics.lag.labels(topic).set(count)

    @Service.timer(_PERIOD_SECONDS)
    async def _clean(self) -> None:
        """Finish erasures, apply retention and age the feed."""
        store, health = self._context.store, self._context.health
        retention = store.settings.retention
        async with health.attempt("clean-up"):
            if self._is_sweeper():
                expired = bool(retention) and time.monotonic() >= self._next_expiry
                for shard in store.shards:
                    await trim_old_entries(shard)
                    await sweep(shard, expired=expired)
                if retention and expired:
                    period = min(retention.total_seconds() / 10, _LONGEST_EXPIRY_SECONDS)
                    self._next_expiry = time.monotonic() + period
            health.clear("clean-up")

    @Service.timer(_PERIOD_SECONDS)
    async def _repair(self) -> None:
        """Ingest waits for this, so it doesn't queue behind a sweep."""
        health = self._context.health
        async with health.attempt("repair"):
            if self._is_sweeper():
                await together(map(repair, self._context.store.shards))
            health.clear("repair")
