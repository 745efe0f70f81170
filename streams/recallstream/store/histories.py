"""Users' recommendations: one user's for a request, and everyone's for the crowd.

Takes and untaken rows are two lists, each cut to `history_cap`, so slates never push takes out.
"""

from collections import ChainMap, defaultdict
from collections.abc import Iterable
from itertools import chain
from operator import itemgetter
from typing import Any, NamedTuple

import msgpack
import numpy as np
from numpy.typing import NDArray

from recallstream.events.positions import Positions, lowest
from recallstream.runtime.tasks import together
from recallstream.store.layout import ROW, decode_positions, time_of
from recallstream.store.repair import WRITE_COUNTS, is_torn
from recallstream.store.shard import Shard, StateChanged
from recallstream.store.store import Store
from recallstream.store.wire import Command, as_dict, length_of, parse, replies_to

_IDENTITY = ("hasher", "shards", "restoring", "created")
_HEAD = np.dtype([("time", ">i8"), ("taken", "?")])
_ITEM_OF_ROW = itemgetter(slice(ROW.size, None))


class StoredHistory(NamedTuple):
    replies: bytes = b"*0\r\n" * 3
    """In Redis' wire format: takes and untaken rows, each in `row_order`, and then ratings."""
    size: int = 0
    """How many of those there are."""
    void_until: int = -1
    """What is at or before this time is erased or past retention, and only awaits the sweep."""


class Rows(NamedTuple):
    """Rows as columns. Times are microseconds."""

    item_ids: list[str]
    times: NDArray[np.int64]
    taken: NDArray[np.bool_]


def unpack_rows(packs: Iterable[bytes]) -> tuple[NDArray[np.uint64], Rows]:
    """Each row's user, and the rows, from what Lua packs: a user, their rows, the next user…"""
    flat: list[Any] = [each for pack in packs for each in msgpack.unpackb(pack, raw=True)]
    users, lists = np.frombuffer(b"".join(flat[::2]), ">u8").astype(np.uint64), flat[1::2]
    counts = np.fromiter(map(len, lists), np.int64, len(lists))
    rows = list(chain.from_iterable(lists))
    heads = np.array(rows, f"S{ROW.size}").view(_HEAD)  # numpy cuts each row to that size.
    item_ids = list(map(bytes.decode, map(_ITEM_OF_ROW, rows)))
    columns = Rows(item_ids, heads["time"].astype(np.int64), heads["taken"].copy())
    return np.repeat(users, counts), columns


async def read_histories(
    store: Store, user_ids: Iterable[str]
) -> tuple[dict[str, StoredHistory], Positions]:
    """Users' histories, and the positions that Redis had reached before them."""
    of_shard: defaultdict[Shard, dict[str, bytes]] = defaultdict(dict)
    for user_id in user_ids:
        user = store.hasher(user_id)
        of_shard[store.shard_of_user(user)][user_id] = user
    reads = [_read_shard(store, *each) for each in of_shard.items() or [(store.first, {})]]
    if len(reads) == 1:
        return await reads[0]
    histories, reached = zip(*await together(reads), strict=True)
    return dict(ChainMap(*histories)), lowest(reached)


async def _read_shard(
    store: Store, shard: Shard, users: dict[str, bytes]
) -> tuple[dict[str, StoredHistory], Positions]:
    keys, cap, expected = shard.keys, store.settings.history_cap, [*store.identity, None]
    reads: list[Command] = [
        ("HMGET", keys.meta, *_IDENTITY),
        ("HGETALL", keys.positions),
        ("HMGET", keys.unswept_users, b"", *users.values()),
    ]
    for user in users.values():
        reads += [
            ("LRANGE", keys.takes + user, -cap, -1),
            ("LRANGE", keys.untaken + user, -cap, -1),
            ("HGETALL", keys.ratings + user),
        ]
    reads.append(("HMGET", keys.meta, *_IDENTITY, *WRITE_COUNTS))
    replies = await replies_to(shard, reads)
    before, positions, (_, *erasures), last = parse(b"".join([*replies[:3], replies[-1]]), 4)
    *after, writes, writes_seen = last
    if before != after or before[:3] != expected:
        raise StateChanged("Redis was flushed or restored")
    histories, horizon = {}, store.horizon
    for n, (user_id, erasure) in enumerate(zip(users, erasures, strict=True), 1):
        takes, untaken, ratings = own = replies[3 * n : 3 * n + 3]
        size = length_of(takes) + length_of(untaken) + length_of(ratings) // 2
        void_until = max(horizon, time_of(erasure)) if erasure else horizon
        histories[user_id] = StoredHistory(b"".join(own), size, void_until)
    # Until a torn shard is repaired, nothing in it is fresh.
    return histories, {} if is_torn(writes, writes_seen) else decode_positions(as_dict(positions))
