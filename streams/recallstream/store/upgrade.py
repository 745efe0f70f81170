"""Bring a store of format 1, which release 0.1 wrote, to format 2.

Format 1 has each item as one value in the hash `items`, and a user's takes among their other rows.
It has no index of trials, and is always one shard, on a single Redis.
"""

import json
import logging
from typing import Any

from recallstream.store.layout import FORMAT_VERSION, TIME, time_of
from recallstream.store.parts import CONTENT, encode_item
from recallstream.store.shard import Shard

log = logging.getLogger("recallstream")

OLD, BETWEEN = "1", "1 to 2"


async def upgrade(shard: Shard) -> None:
    """Each step is atomic and can be repeated, so a worker that is killed half way does no harm."""
    log.warning("Upgrading the store from format %s to %s", OLD, FORMAT_VERSION)
    whole_items = shard.keys.base + b"items"
    fixed = {
        "from": OLD,
        "between": BETWEEN,
        "whole_items": whole_items,
        "items": {},
        "lists": [],
    }

    async def step(**work: Any) -> int:
        return int(await shard.call("upgrade", **fixed | work))

    async with shard.undisturbed("the upgrade") as server:
        await step()
        async for page in shard.scan_hash(whole_items, count=100):
            await step(items={item_id: _as_parts(value) for item_id, value in page.items()})
        # A large store may take longer than a supervisor waits, so the scan goes on where it was.
        reached = await shard.redis.hget(shard.keys.meta, "upgrade_reached") or b""
        on_server, _, at = reached.decode().rpartition(" ")
        cursor = int(at) if on_server == server else None
        while cursor != 0:
            cursor, lists = await shard.redis.scan(cursor or 0, shard.keys.base + b"[HT]*", 1_000)
            while lists:
                done = await step(lists=lists, reached=f"{server} {cursor}")
                lists = lists[done:]
    await step(to=FORMAT_VERSION)


def _as_parts(value: bytes) -> dict[str, bytes]:
    """The event replaced the whole item, so it named every part that there was."""
    named = dict.fromkeys([*CONTENT, "hidden"]) | json.loads(value[TIME.size :])
    return dict(encode_item(named, time_of(value)))
