"""Fill new models with all that Redis holds."""

import asyncio
from collections import defaultdict
from itertools import chain, count

import numpy as np

from recallstream.answering.models import Models
from recallstream.store.histories import scan_crowd_rows
from recallstream.store.layout import RATING_FIELDS
from recallstream.store.reads import (
    RatingPage,
    read_erased_items,
    read_weights,
    scan_items,
    scan_ratings,
)
from recallstream.store.shard import Shard
from recallstream.store.store import Store

_PACKED_BYTES_AT_ONCE = 8_000_000


async def load(store: Store, models: Models, unswept_users: dict[bytes, bytes]) -> None:
    """These models are not in use yet, so they are built on a thread of their own.

    `unswept_users` are the erasures whose ratings the scan may still find.
    """
    models.put_weights(await read_weights(store))
    if "items" in models.parts:
        async for items in scan_items(store):
            await asyncio.to_thread(models.put_items, items)
    items_until = (await read_erased_items(store)).items()
    # Before the rows, so that erased ones never take up the crowd's room.
    await asyncio.to_thread(models.forget, b"", items_until)
    if "crowd" in models.parts:
        for shard in store.shards:
            await _load_rows(shard, models)
    columns = _RatingColumns()
    for shard in store.shards:
        async for page in scan_ratings(shard):
            columns.add(page)
    await asyncio.to_thread(columns.load_into, models)
    await asyncio.to_thread(models.forget, b"".join(chain(*unswept_users.items())), items_until)
    await asyncio.to_thread(models.forget_before, store.horizon)
    await asyncio.to_thread(models.crowd.prepare)


async def _load_rows(shard: Shard, models: Models) -> None:
    packs, size = [], 0
    async for pack in scan_crowd_rows(shard):
        packs.append(pack)
        if (size := size + len(pack)) > _PACKED_BYTES_AT_ONCE:
            await asyncio.to_thread(models.add_rows, packs)
            packs, size = [], 0
    await asyncio.to_thread(models.add_rows, packs)


class _RatingColumns:
    """Gathers pages of stored ratings, so that the arrays are built once and packed tight."""

    def __init__(self) -> None:
        self._codes: defaultdict[str, int] = defaultdict(count().__next__)
        self._counts: list[int] = []
        self._users, self._items, self._values = bytearray(), bytearray(), bytearray()

    def add(self, page: RatingPage) -> None:
        self._users += page.users
        self._counts += map(len, page.items)
        self._values += page.values
        codes = map(self._codes.__getitem__, chain.from_iterable(page.items))
        self._items += np.fromiter(codes, np.int32).data

    def load_into(self, models: Models) -> None:
        users = np.repeat(np.frombuffer(self._users, ">u8").astype(np.uint64), self._counts)
        rows = np.frombuffer(self._values, RATING_FIELDS)
        values, times = rows["value"].astype(np.float64), rows["time"].astype(np.int64)
        del rows, self._values
        models.rate(users, list(self._codes), np.frombuffer(self._items, np.int32), values, times)
