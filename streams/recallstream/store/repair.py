"""Mend a shard that holds half of a script. `lua/counts.lua` says how it can come to."""

import logging
from typing import Any

from recallstream.store.shard import Shard
from recallstream.store.sweep import clean

log = logging.getLogger("recallstream")

WRITE_COUNTS = ("writes", "writes_seen")


def is_torn(writes: bytes | None, writes_seen: bytes | None) -> bool:
    # On Redis 7.2.0 to 7.2.4, release 0.1.0 could store a count as 1e+8.
    return float(writes or 0) != float(writes_seen or 0)


async def repair(shard: Shard) -> None:
    """Nothing, if it is whole. A torn shard takes no writes, so this sees all of it at rest."""
    keys = shard.keys
    writes, writes_seen = await shard.redis.hmget(keys.meta, WRITE_COUNTS)
    if not is_torn(writes, writes_seen):
        return

    async def step(**work: Any) -> int:
        return int(await shard.call("repair", **{"erased_items": {}, "lists": []} | work))

    async def mend(lists: list[bytes]) -> None:
        while lists:
            lists = lists[await step(lists=lists) :]

    log.warning("Shard %s holds half of a write. Repairing it", shard)
    async with shard.undisturbed("a repair"):
        async for page in shard.scan(keys.scratch):
            await shard.redis.unlink(*page)
        async for tombstones in shard.scan_hash(keys.erased_items, count=200):
            await step(erased_items=tombstones)
        async for lists in shard.scan(keys.base + b"[KHT]"):
            await mend(lists)
        # A user may have lost their trials and not yet their place in the index.
        async for users in shard.scan_sorted_set(keys.trial_users):
            await mend([keys.trials + user for user in users])
        async for page in shard.scan(keys.ratings):
            await clean(shard, page, share=1)
    await step(writes=writes)
    log.warning("Shard %s is whole again", shard)
