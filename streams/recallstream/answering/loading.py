"""Fill new models with all that Redis holds, a few pages at a time, so that nothing is held twice.

These models are not in use yet, so they are built on threads of their own, while the event loop
reads the next pages.
"""

import asyncio
from collections.abc import Callable, Iterator
from itertools import chain

import numpy as np

from recallmodels.times import as_datetimes
from recallstream.answering.columns import Parser
from recallstream.answering.models import Models
from recallstream.runtime.memory import release_freed_memory
from recallstream.runtime.tasks import together
from recallstream.store.bulk import Page, scan_shard
from recallstream.store.reads import item_pages, read_weights, scan_erased_items
from recallstream.store.shard import Shard
from recallstream.store.store import Store

_BYTES_A_BATCH = 16_000_000  # Each batch looks up the ids of its items once.
_SHARDS_AT_ONCE = 32  # Each holds a page and two connections, and far fewer keep a worker busy.


async def load(
    store: Store, models: Models, unswept_users: dict[bytes, bytes], *, is_reload: bool
) -> None:
    """`unswept_users` are the erasures whose ratings the scan may still find."""
    models.put_weights(await read_weights(store))
    if "crowd" in models.parts:  # First, so that erased rows never take up the crowd's room.
        await _forget_erased_items(store, models)
    await _Loader(store, models).read()
    steps = models.crowd.prepare, models.ratings.settle
    if is_reload:  # The old models are still held, and answer meanwhile. So memory comes first.
        for step in steps:
            await asyncio.to_thread(release_freed_memory)
            await asyncio.to_thread(step)
    else:
        await together(map(asyncio.to_thread, steps))
    await asyncio.to_thread(models.forget, b"".join(chain(*unswept_users.items())), ())
    if "ratings" in models.parts:
        await _forget_erased_items(store, models)
    await asyncio.to_thread(models.forget_before, store.horizon)


async def _forget_erased_items(store: Store, models: Models) -> None:
    async for erasures in scan_erased_items(store):
        await asyncio.to_thread(models.forget, b"", erasures.items())


class _Loader:
    """Scans the shards at once. One step of building runs at a time, and holds the scans back."""

    def __init__(self, store: Store, models: Models) -> None:
        self._store, self._models, self._parser = store, models, Parser()
        self._batch: list[Page] = []
        self._batch_bytes = 0
        self._turn = asyncio.Lock()
        self._building: asyncio.Future[None] | None = None

    async def read(self) -> None:
        waiting = iter(self._store.shards)
        scans = [asyncio.create_task(self._scan(waiting)) for _ in range(_SHARDS_AT_ONCE)]
        try:
            await asyncio.gather(*scans)
            await self._build(self._add, self._batch)
            if self._building:
                await self._building
        finally:
            for step in filter(None, (*scans, self._building)):
                step.cancel()

    async def _scan(self, shards: Iterator[Shard]) -> None:
        items, rows = "items" in self._models.parts, "crowd" in self._models.parts
        for shard in shards:
            async for page in scan_shard(shard, items=items, ratings=True, rows=rows):
                async with self._turn:
                    await self._take(page)

    async def _take(self, page: Page | list[str]) -> None:
        if isinstance(page, Page):
            self._batch.append(page)
            self._batch_bytes += len(page.replies)
            if self._batch_bytes >= _BYTES_A_BATCH:
                await self._build(self._add, self._batch)
                self._batch, self._batch_bytes = [], 0
        else:
            async for items in item_pages(self._store, page):
                await self._build(self._models.put_items, items)

    async def _build(self, step: Callable[..., None], argument: object) -> None:
        """Start `step`, once the one before it has ended."""
        if self._building:
            await self._building
        self._building = asyncio.get_running_loop().run_in_executor(None, step, argument)

    def _add(self, batch: list[Page]) -> None:
        if pages := [page for page in batch if page.has_ratings]:
            users, item_ids, codes, times, values = self._parser.columns(pages)
            self._models.rate(users, item_ids, codes, values.view(np.float64), times, more=True)
        if pages := [page for page in batch if not page.has_ratings]:
            users, item_ids, codes, times, taken = self._parser.columns(pages)
            self._models.crowd.add(users, item_ids, as_datetimes(times), taken != 0, codes)
