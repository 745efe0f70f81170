"""All that is held on one user, and on the users of an experiment."""

import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from recallstream.events.fields import from_micros
from recallstream.store.layout import RATING, decode_row, time_of
from recallstream.store.reads import read_items, scan_hash, scan_lists
from recallstream.store.store import Store


def _shown(time: int) -> str:
    return from_micros(time).isoformat().replace("+00:00", "Z")


async def describe_user(store: Store, user_id: str) -> dict[str, Any]:
    """The user's data as JSON values, without what an erasure or retention has made void."""
    keys, redis, user = store.keys, store.redis, store.hasher(user_id)
    tombstone = await redis.hget(keys.erased_users, user)
    floor = max(time_of(tombstone) if tombstone else -1, store.horizon)
    ratings = {}
    async for page in scan_hash(store, keys.ratings + user):
        items = await read_items(store, [name.decode() for name in page])
        for item, (time, value) in zip(items, map(RATING.unpack, page.values()), strict=True):
            if time > floor and (item.erased_until is None or time > item.erased_until):
                ratings[item.item_id] = (time, value if value == value else None)

    async def rows(start: bytes) -> list[tuple[int, bool, str]]:
        stored = map(decode_row, await redis.lrange(start + user, 0, -1))
        return [row for row in stored if row[0] > floor]

    return {
        "user_id": user_id,
        "erased_until": _shown(time_of(tombstone)) if tombstone else None,
        "recommendations": [
            {"item_id": item_id, "time": _shown(time), "taken": taken}
            for time, taken, item_id in await rows(keys.history)
        ],
        "ratings": [
            {"item_id": item_id, "time": _shown(time), "rating": value}
            for item_id, (time, value) in sorted(ratings.items())
        ],
        "trials": [
            {"type": "feedback" if taken else "exposure", "time": _shown(time)}
            | dict(zip(("request_id", "experiment", "method"), json.loads(text), strict=False))
            for time, taken, text in await rows(keys.trials)
        ],
    }


@dataclass
class Trials:
    outcomes: defaultdict[str, defaultdict[str, list[tuple[int, int]]]] = field(
        default_factory=lambda: defaultdict(lambda: defaultdict(list))
    )
    """Experiment → method → (answers shown, answers taken) for each user."""
    unmatched: int = 0
    """Requests with feedback that no experiment answered."""

    def add_user(self, rows: Iterable[list[str]]) -> None:
        """Sets of request ids count each answer and its feedback once, however often they came."""
        shown: defaultdict[tuple[str, str], set[str]] = defaultdict(set)
        taken = set()
        for request_id, *arm in rows:
            if arm:
                shown[arm[0], arm[1]].add(request_id)
            else:
                taken.add(request_id)
        for (experiment, method), requests in shown.items():
            self.outcomes[experiment][method].append((len(requests), len(requests & taken)))
        self.unmatched += len(taken.difference(*shown.values()))


async def read_trials(store: Store) -> Trials:
    trials, seen, horizon = Trials(), set(), store.horizon
    async for user, rows in scan_lists(store, store.keys.trials):
        if user not in seen:
            seen.add(user)
            decoded = map(decode_row, rows)
            trials.add_user(json.loads(text) for time, _, text in decoded if time > horizon)
    return trials
