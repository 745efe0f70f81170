"""All that is held on one user."""

import json
from collections.abc import Iterable
from typing import Any

from recallstream.events.fields import from_micros
from recallstream.store.layout import RATING, decode_row, row_order, time_of
from recallstream.store.reads import read_items
from recallstream.store.store import Store


def _shown(time: int) -> str:
    return from_micros(time).isoformat().replace("+00:00", "Z")


async def describe_user(store: Store, user_id: str) -> dict[str, Any]:
    """The user's data as JSON values, without what an erasure or retention has made void."""
    shard = store.shard_of_user(user := store.hasher(user_id))
    keys, redis = shard.keys, store.redis
    tombstone = await redis.hget(keys.erased_users, user)
    floor = max(time_of(tombstone) if tombstone else -1, store.horizon)
    ratings = {}
    async for page in shard.scan_hash(keys.ratings + user):
        items = await read_items(store, [name.decode() for name in page])
        for item, (time, value) in zip(items, map(RATING.unpack, page.values()), strict=True):
            if time > floor and (item.erased_until is None or time > item.erased_until):
                ratings[item.item_id] = (time, value if value == value else None)

    def live(rows: Iterable[bytes]) -> list[tuple[int, bool, str]]:
        return [row for row in map(decode_row, sorted(rows, key=row_order)) if row[0] > floor]

    takes, untaken, trials = [
        await redis.lrange(start + user, 0, -1) for start in (keys.takes, keys.untaken, keys.trials)
    ]
    shown = {row_order(row): row for row in untaken + takes}.values()  # One in both is a take.
    return {
        "user_id": user_id,
        "erased_until": _shown(time_of(tombstone)) if tombstone else None,
        "recommendations": [
            {"item_id": item_id, "time": _shown(time), "taken": taken}
            for time, taken, item_id in live(shown)
        ],
        "ratings": [
            {"item_id": item_id, "time": _shown(time), "rating": value}
            for item_id, (time, value) in sorted(ratings.items())
        ],
        "trials": [
            {"type": "feedback" if taken else "exposure", "time": _shown(time)}
            | dict(zip(("request_id", "experiment", "method"), json.loads(text), strict=False))
            for time, taken, text in live(trials)
        ],
    }
