"""Read items, weights and all users' data from the store.

Nothing here uses MULTI: a Redis that is out of memory refuses even the reads inside one.
"""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from typing import Any

import msgpack

from recallstream.store.layout import RATING, USER_BYTES, time_of
from recallstream.store.parts import decode_item, decode_part
from recallstream.store.shard import Shard
from recallstream.store.store import Store


@dataclass(frozen=True)
class StoredItem:
    item_id: str
    content: dict[str, Any] | None
    """The fields of an `item` event, as they now stand. An embedding is a float32 array."""
    erased_until: int | None


async def read_items(store: Store, item_ids: Sequence[str]) -> list[StoredItem]:
    if not item_ids:
        return []
    of_shard: defaultdict[Shard, list[str]] = defaultdict(list)
    for item_id in item_ids:
        of_shard[store.shard_of_item(item_id)].append(item_id)
    pipeline = store.redis.pipeline(transaction=False)
    for shard, some in of_shard.items():
        pipeline.hmget(shard.keys.inline, some).hmget(shard.keys.erased_items, some)
        for item_id in some:
            pipeline.hgetall(shard.keys.item + item_id.encode())
    replies, found = iter(await pipeline.execute()), {}
    for some in of_shard.values():
        inlines, tombstones = next(replies), next(replies)
        for item_id, inline, tombstone, own in zip(
            some, inlines, tombstones, replies, strict=False
        ):
            content = decode_item({name.decode(): value for name, value in own.items()}, inline)
            found[item_id] = StoredItem(item_id, content, time_of(tombstone) if tombstone else None)
    return [found[item_id] for item_id in item_ids]


async def scan_items(store: Store) -> AsyncIterator[list[StoredItem]]:
    """Pages of every item. One may come twice."""
    for shard in store.shards:
        start = shard.keys.item
        async for keys in shard.scan(start):
            yield await read_items(store, [key.removeprefix(start).decode() for key in keys])
        async for page in shard.scan_hash(shard.keys.inline):
            yield await read_items(store, [name.decode() for name in page])


async def read_weights(store: Store) -> dict[str, dict[str, float]]:
    """The weights that events have set and not withdrawn, by blend: `recall` or `prediction`."""
    stored = await store.redis.hgetall(store.first.keys.weights)
    decoded = {blend.decode(): decode_part(value) for blend, value in stored.items()}
    return {blend: weights for blend, weights in decoded.items() if weights is not None}


async def read_tombstones(shard: Shard, key: bytes) -> dict[bytes, int]:
    return {
        name: time_of(tombstone)
        async for page in shard.scan_hash(key)
        for name, tombstone in page.items()
    }


async def read_erased_items(store: Store) -> dict[str, int]:
    """Every shard is told of each, so one's tombstones will do."""
    tombstones = await read_tombstones(store.first, store.first.keys.erased_items)
    return {item_id.decode(): time for item_id, time in tombstones.items()}


async def scan_lists(shard: Shard, start: bytes) -> AsyncIterator[tuple[bytes, list[bytes]]]:
    """Every user's takes, untaken rows or trials, as (hashed user, rows). A user may come twice."""
    async for page in shard.scan(start, count=100):
        pipeline = shard.redis.pipeline(transaction=False)
        for key in page:
            pipeline.lrange(key, 0, -1)
        for key, rows in zip(page, await pipeline.execute(), strict=True):
            yield key[len(start) :], rows


@dataclass(frozen=True)
class RatingPage:
    users: bytes
    """Hashes, end to end."""
    items: list[list[str]]
    """Those that each user rated."""
    values: bytes
    """16 bytes for each item, in the same order: time, value."""


async def scan_ratings(shard: Shard) -> AsyncIterator[RatingPage]:
    """Every stored rating, with withdrawn ones and those that the sweep has yet to delete."""
    step = asyncio.ensure_future(shard.call("load", cursor=b"0"))
    cursor = None
    try:
        while cursor != b"0":
            cursor, users, items, values, large = await step
            if cursor != b"0":
                # Redis packs the next page while we unpack this one, once the call is on its way.
                step = asyncio.ensure_future(shard.call("load", cursor=cursor))
                await asyncio.sleep(0.001)
            yield RatingPage(users, msgpack.unpackb(items), values)
            for user in large:
                async for page in shard.scan_hash(shard.keys.ratings + user):
                    yield RatingPage(user, [[i.decode() for i in page]], b"".join(page.values()))
    finally:
        step.cancel()


async def scan_live_ratings(
    shard: Shard, erased_users: dict[bytes, int], erased_items: dict[str, int]
) -> AsyncIterator[tuple[bytes, list[tuple[int, float | None, str]]]]:
    """Users, each with (time, value or None if withdrawn, item), less what these erasures cover."""
    async for page in scan_ratings(shard):
        values = RATING.iter_unpack(page.values)
        for n, rated in enumerate(page.items):
            user = page.users[n * USER_BYTES : (n + 1) * USER_BYTES]
            floor = erased_users.get(user, -1)
            if kept := [
                (time, value if value == value else None, item_id)
                for item_id, (time, value) in zip(rated, values, strict=False)
                if time > floor and time > erased_items.get(item_id, -1)
            ]:
                yield user, kept
