"""Delete, in bounded steps, what erasures and retention have made void."""

import asyncio
import time

from recallstream.store.shard import Shard

_PAGE = 500


async def sweep(shard: Shard, *, expired: bool) -> None:
    """Finish the pending erasures and, if `expired`, drop all that is past retention."""
    redis, keys = shard.redis, shard.keys
    users = await redis.hgetall(keys.unswept_users)
    items = await redis.hgetall(keys.unswept_items)
    if not (expired or users or items):
        return
    async with shard.undisturbed("a sweep"):
        if expired or items:
            async for page in shard.scan(keys.base + b"[RKHT]" if expired else keys.ratings, _PAGE):
                await clean(shard, page)
        else:
            await clean(shard, [keys.ratings + user for user in users])
    marks = [(keys.unswept_users, *mark) for mark in users.items()]
    marks += [(keys.unswept_items, *mark) for mark in items.items()]
    for start in range(0, len(marks), _PAGE):
        await shard.call("sweep", jobs=[], swept=marks[start : start + _PAGE])


async def clean(shard: Shard, keys: list[bytes], share: float = 1 / 3) -> None:
    """Take only this share of Redis' time, and leave the rest to live traffic."""
    jobs = [[key, b"0"] for key in keys]
    while jobs:
        started = time.monotonic()
        jobs = await shard.call("sweep", jobs=jobs[:_PAGE], swept=[]) + jobs[_PAGE:]
        await asyncio.sleep((1 / share - 1) * (time.monotonic() - started))
