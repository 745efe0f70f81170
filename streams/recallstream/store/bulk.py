"""Read all that a shard holds, in one scan, and in steps that keep no other client waiting."""

import asyncio
from collections.abc import AsyncIterator
from typing import Any, NamedTuple

import numpy as np

from recallstream.runtime.tasks import abandon
from recallstream.store.layout import USER_BYTES
from recallstream.store.shard import Shard, StateChanged
from recallstream.store.wire import pack_array, pack_string, parse, send_packed

STEP = 20_000
"""Redis takes about 3 ms to send this many ratings or rows."""


class Page(NamedTuple):
    """Some users' ratings or rows, in Redis' wire format: an array of strings for each user."""

    users: bytes
    """Hashes, end to end."""
    replies: bytes
    has_ratings: bool
    """If so, an item and its stored rating take turns in the arrays. If not, each holds rows."""

    def arrays(self) -> list[list[bytes]]:
        """Raises if Redis refused a read."""
        arrays = parse(self.replies, len(self.users) // USER_BYTES)
        for array in arrays:
            if isinstance(array, Exception):
                if str(array).startswith(("MOVED", "ASK")):
                    raise StateChanged("Redis moved a slot while it was being read")
                raise array
        return arrays


async def scan_shard(
    shard: Shard, *, items: bool = False, ratings: bool = False, rows: bool = False
) -> AsyncIterator[Page | list[str]]:
    """Pages of what is asked for, in no order. Anything may come twice.

    - `items`: lists of their ids.
    - `ratings`: with withdrawn ones, and those that the sweep has yet to delete.
    - `rows`: the crowd's, which are every take, and the untaken rows of users who have none.
    """
    keys, newest = shard.keys, b"%d" % -shard.settings.history_cap
    starts = [keys.item] * items + [keys.ratings] * ratings + [keys.takes, keys.untaken] * rows
    pattern = b"%b[%b]" % (keys.base, bytes(start[-1] for start in starts))

    def scan(cursor: bytes) -> asyncio.Task[Any]:
        return asyncio.create_task(shard.call("load", cursor=cursor, start=pattern, step=STEP))

    scanning, cursor = scan(b"0"), None
    try:
        while cursor != b"0":
            cursor, item_ids, of_ratings, of_rows = await scanning
            if cursor != b"0":
                scanning = scan(cursor)  # Redis finds the next keys while we read these.
            if item_ids:
                yield list(map(bytes.decode, item_ids))
            for size, some in of_ratings:
                if size > STEP:
                    async for page in _pages_of_hash(shard, some):
                        yield page
                else:
                    yield Page(*await _read_each(shard, b"HGETALL", some), has_ratings=True)
            for _, some in of_rows:
                found = await _read_each(shard, b"LRANGE", some, newest, b"-1")
                yield Page(*found, has_ratings=False)
    finally:
        abandon(scanning)
    if items:
        # Few at a time, since their content comes too, and each can be a megabyte.
        async for inline in shard.scan_hash(keys.inline, 32):
            yield list(map(bytes.decode, inline))


async def _pages_of_hash(shard: Shard, key: bytes) -> AsyncIterator[Page]:
    async for ratings in shard.scan_hash(key, STEP // 4):
        yield Page(key[-USER_BYTES:], pack_array(ratings), has_ratings=True)


async def _read_each(
    shard: Shard, command: bytes, keys: bytes, *arguments: bytes
) -> tuple[bytes, bytes]:
    """The users of `keys`, which lie end to end, and each one's `command key arguments…`."""
    length = len(shard.keys.ratings) + USER_BYTES
    before = b"*%d\r\n%b$%d\r\n" % (2 + len(arguments), pack_string(command), length)
    after = b"\r\n" + b"".join(map(pack_string, arguments))
    commands = before + (after + before).join(np.frombuffer(keys, f"V{length}").tolist()) + after
    users = np.frombuffer(keys, np.uint8).reshape(-1, length)[:, -USER_BYTES:].tobytes()
    return users, await send_packed(shard, commands)
