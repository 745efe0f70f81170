"""Keep a worker's models equal to Redis: load them once, then follow the feeds."""

import asyncio
import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from functools import partial
from typing import Any

from mode import Service

from recallstream.answering.context import Context
from recallstream.answering.loading import load
from recallstream.answering.models import Models
from recallstream.answering.question import Question
from recallstream.answering.scheduler import Scheduler
from recallstream.events.fields import SECOND
from recallstream.events.positions import Positions
from recallstream.store.feed import Entry, Feeds
from recallstream.store.reads import (
    item_pages,
    read_weights,
)
from recallstream.store.shard import StateChanged

log = logging.getLogger("recallstream")


_BYTES_A_STEP = 10_000
"""A few milliseconds of work, which is what a request waits for in a backlog."""


class Mirror(Service):
    def __init__(self, context: Context, questions: Sequence[Question[Any, Any, Any]]) -> None:
        super().__init__()
        self._context, self._store, self._questions = context, context.store, questions
        self._parts = {part for question in questions for part in question.reads}
        self.scheduler = Scheduler(lambda error: self.add_future(self.crash(error)))
        self.models = Models(context.settings, self._store.hasher, self._parts)
        self.positions: Positions = {}
        """The models hold every event before these."""
        self.is_loaded = asyncio.Event()
        self.moved = asyncio.Event()
        """Set, and replaced, whenever the positions change."""
        self._expired = 0
        context.health.expect("models")

    async def compute[T](self, function: Callable[..., T], *arguments: object) -> T:
        """Run off the event loop, while nothing else touches the models."""
        return await self.scheduler.call(function, *arguments)

    async def on_shutdown(self) -> None:
        self.scheduler.close()

    @Service.task
    async def _keep_equal(self) -> None:
        for question in self._questions:
            await self.compute(question.warm_up)
        while not self.should_stop:
            async with self._context.health.attempt("models"):
                await self._store.open(create=True)
                with closing(await Feeds.from_now(self._store)) as feeds:
                    await self._load(feeds)
                    await self._follow(feeds)

    async def _load(self, feeds: Feeds) -> None:
        """Writes go on during the scan. Replaying the feeds from before it makes up for them."""
        store = self._store
        missed: list[Entry] = []
        async with store.undisturbed("the load of the models"):
            await store.open()  # Again, since a restore may have begun just before the watch.
            models = Models(store.settings, store.hasher, self._parts)
            scanned = asyncio.Event()
            keeping_up = asyncio.create_task(_keep_up(feeds, missed, scanned))
            try:
                await load(store, models, feeds.unswept_users, is_reload=self.is_loaded.is_set())
            finally:
                scanned.set()
                await keeping_up
            await self._apply(models, missed)
        self.models = models
        self._advance(feeds.positions)
        self.is_loaded.set()
        self._context.metrics.reloads.inc()
        self._context.health.clear("models")

    async def _follow(self, feeds: Feeds) -> None:
        """Return when the models have to be loaded again."""
        health = self._context.health
        entries: list[Entry] = []
        while not self.should_stop:
            async with health.attempt("models"):
                try:
                    # After a fault, the entries that it interrupted come first.
                    entries = entries or await feeds.read()
                except StateChanged as error:
                    log.warning("%s. Loading the models again", error)
                    return
                if entries:
                    await self._apply(self.models, entries)
                    entries = []
                    self._advance(feeds.positions)
                await self._expire()
                if self.models.crowd.needs_reload:
                    log.info("Removals have made room in the crowd. Loading the models again")
                    return
                health.clear("models")

    async def _apply(self, models: Models, entries: list[Entry]) -> None:
        if any(entry.weighed_blends for entry in entries):
            await self.compute(models.put_weights, await read_weights(self._store))
        described = {item for entry in entries for item in entry.described_items}
        changed = described.union(*(entry.relabelled_items for entry in entries))
        if "items" in self._parts:
            relabelled = changed - described
            async for items in item_pages(self._store, changed):
                await self.compute(models.put_items, items, relabelled)
        if steps := [partial(models.apply, some) for some in _in_steps(entries)]:
            await self.scheduler.call_each(steps)

    async def _expire(self) -> None:
        """Drop what is past retention, within a hundredth of it and within a minute."""
        retention, horizon = self._context.settings.retention, self._store.horizon
        if (
            retention
            and horizon > self._expired + min(retention.total_seconds() / 100, 60) * SECOND
        ):
            await self.compute(self.models.forget_before, horizon)
            self._expired = horizon

    def _advance(self, positions: Positions) -> None:
        self.positions = positions
        self.moved.set()
        self.moved = asyncio.Event()


def _in_steps(entries: list[Entry]) -> Iterator[list[Entry]]:
    step: list[Entry] = []
    size = 0
    for entry in entries:
        if entry.size:
            step.append(entry)
            size += entry.size
        if size > _BYTES_A_STEP:
            yield step
            step, size = [], 0
    if step:
        yield step


async def _keep_up(feeds: Feeds, missed: list[Entry], scanned: asyncio.Event) -> None:
    """Take entries as they come, or a long scan would find them trimmed."""
    while not scanned.is_set():
        missed += await feeds.read(seconds=0.02)
