"""Read items, weights and all users' data from the store.

Nothing here uses MULTI: a Redis that is out of memory refuses even the reads inside one.
"""

from collections import defaultdict
from collections.abc import AsyncIterator, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, cast

from recallstream.store.bulk import Page, scan_shard
from recallstream.store.layout import RATING, USER_BYTES, time_of
from recallstream.store.parts import decode_item, decode_part
from recallstream.store.shard import Shard
from recallstream.store.store import Store

_MOST_ITEMS_A_PAGE = 500


@dataclass(frozen=True)
class StoredItem:
    item_id: str
    content: dict[str, Any] | None
    """The fields of an `item` event, as they now stand. An embedding is a float32 array."""
    erased_until: int | None


async def read_items(store: Store, item_ids: Sequence[str]) -> list[StoredItem]:
    found = {item.item_id: item async for page in item_pages(store, item_ids) for item in page}
    return [found[item_id] for item_id in item_ids]


async def item_pages(store: Store, item_ids: Iterable[str]) -> AsyncIterator[list[StoredItem]]:
    """The items in no order, about a megabyte at a time."""
    of_shard: defaultdict[Shard, list[str]] = defaultdict(list)
    for item_id in item_ids:
        of_shard[store.shard_of_item(item_id)].append(item_id)
    for shard, wanted in of_shard.items():
        done = 0
        while some := wanted[done : done + _MOST_ITEMS_A_PAGE]:
            replies = await shard.call("load_items", items=some)
            done += len(replies)
            yield [_stored_item(name, *reply) for name, reply in zip(some, replies, strict=False)]


async def scan_items(store: Store) -> AsyncIterator[list[StoredItem]]:
    """Pages of every item. One may come twice."""
    for shard in store.shards:
        async for item_ids in scan_shard(shard, items=True):
            async for page in item_pages(store, cast(list[str], item_ids)):
                yield page


def _stored_item(
    item_id: str, inline: bytes | None, tombstone: bytes | None, parts: list[bytes]
) -> StoredItem:
    own = dict(zip(map(bytes.decode, parts[::2]), parts[1::2], strict=True))
    return StoredItem(item_id, decode_item(own, inline), time_of(tombstone) if tombstone else None)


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


async def scan_erased_items(store: Store) -> AsyncIterator[dict[str, int]]:
    """Pages of item → time. Every shard is told of each, so one's tombstones will do."""
    async for page in store.first.scan_hash(store.first.keys.erased_items):
        yield {item_id.decode(): time_of(tombstone) for item_id, tombstone in page.items()}


async def read_erased_items(store: Store) -> dict[str, int]:
    return {name: time async for page in scan_erased_items(store) for name, time in page.items()}


async def scan_lists(shard: Shard, start: bytes) -> AsyncIterator[tuple[bytes, list[bytes]]]:
    """Every user's takes, untaken rows or trials, as (hashed user, rows). A user may come twice."""
    async for page in shard.scan(start, count=100):
        pipeline = shard.redis.pipeline(transaction=False)
        for key in page:
            pipeline.lrange(key, 0, -1)
        for key, rows in zip(page, await pipeline.execute(), strict=True):
            yield key[len(start) :], rows


async def scan_live_ratings(
    shard: Shard, erased_users: dict[bytes, int], erased_items: dict[str, int]
) -> AsyncIterator[tuple[bytes, list[tuple[int, float | None, str]]]]:
    """Users, each with (time, value or None if withdrawn, item), less what these erasures cover."""
    async for found in scan_shard(shard, ratings=True):
        page = cast(Page, found)
        for n, strings in enumerate(page.arrays()):
            user = page.users[n * USER_BYTES : (n + 1) * USER_BYTES]
            item_ids, values = map(bytes.decode, strings[::2]), map(RATING.unpack, strings[1::2])
            floor = erased_users.get(user, -1)
            if kept := [
                (time, value if value == value else None, item_id)
                for item_id, (time, value) in zip(item_ids, values, strict=True)
                if time > floor and time > erased_items.get(item_id, -1)
            ]:
                yield user, kept
