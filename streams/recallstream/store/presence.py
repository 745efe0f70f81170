"""Workers leave a sign of life in Redis, for `status` and for publishers that wait on them."""

import json
from typing import Any

from recallstream.store.store import Store

_SILENT_SECONDS = 15


async def announce(store: Store, name: str, facts: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """Returns the live workers."""
    seconds = await store.first.seconds()
    await store.redis.hset(store.first.keys.workers, name, json.dumps(facts | {"seen": seconds}))
    workers = await _all(store)
    if silent := [name for name, alive, _ in workers if not alive]:
        await withdraw(store, *silent)
    return {name: facts for name, alive, facts in workers if alive}


async def withdraw(store: Store, *names: str) -> None:
    await store.redis.hdel(store.first.keys.workers, *names)


async def live_workers(store: Store) -> dict[str, dict[str, Any]]:
    """Each worker's name, with its `role`, `problems`, `ratings` and `items`."""
    return {name: facts for name, alive, facts in await _all(store) if alive}


async def _all(store: Store) -> list[tuple[str, bool, dict[str, Any]]]:
    seconds = await store.first.seconds()
    stored = await store.redis.hgetall(store.first.keys.workers)
    workers = ((name.decode(), json.loads(text)) for name, text in sorted(stored.items()))
    return [(name, seconds - facts["seen"] < _SILENT_SECONDS, facts) for name, facts in workers]
