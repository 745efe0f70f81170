"""The times that `import` gives to rows that have none. `lua/untimed.lua` recognises them.

They lie in the 1970s, at a tenth of the clock: before any live event, and after those of any
earlier import. An import has a slot of its own, in which each user's or item's rows count up. They
take the odd microseconds, so that no time in whole seconds or milliseconds passes for one:
1 modulo 4 if the file says what was taken, and else 3.
"""

from collections import defaultdict

from recallstream.errors import RecallstreamError
from recallstream.events.fields import SECOND, now
from recallstream.store.presence import live_workers
from recallstream.store.store import Store

SLOT = 100_000
"""Microseconds. There is a slot for each second of the clock."""


class UntimedClock:
    def __init__(self, first: int) -> None:
        self._next: defaultdict[str, int] = defaultdict(lambda: first)

    def __call__(self, subject: str) -> int:
        """The time of the next row of this user or item."""
        time = self._next[subject]
        self._next[subject] = time + 4
        return time


async def check_kept(store: Store) -> None:
    """Raise if our settings or a running worker's would drop such old rows as they arrive."""
    workers = (await live_workers(store)).values()
    if store.settings.retention or any(worker.get("has_retention") for worker in workers):
        raise RecallstreamError(
            "The file has no times, so its rows count as the oldest, and `retention` would drop "
            "them all. Give it a time column, or unset `retention` on the workers."
        )


async def clock_for_import(
    store: Store, kind: str, digest: str, most_rows: int, *, says_taken: bool
) -> UntimedClock:
    """Later than that of any earlier import, or the same if this one repeats the last.

    Only a repeat needs Redis' note of the last import. A Redis that has restarted or failed over
    may have lost a later note, so it isn't trusted with that.
    """
    redis, key = store.redis, store.first.keys.imports
    identity = f"{digest}:{(await store.first.info()).get('run_id')}"
    last, start, end = (await redis.hget(key, kind) or b"- 0 0").decode().split()
    if last != identity:
        start = max(now() // SECOND * SLOT, int(end))
        # One user's rows may run on into further slots.
        end = start + SLOT * (1 + 4 * most_rows // SLOT)
        await redis.hset(key, kind, f"{identity} {start} {end}")
    return UntimedClock(int(start) + (1 if says_taken else 3))
