"""A batch of events in the form that `lua/write.lua` merges."""

import json
from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any

from pydantic import BaseModel

from recallstream.events import (
    Erasure,
    Exposure,
    Feedback,
    Item,
    Rating,
    Recommendation,
    Weights,
    Write,
)
from recallstream.store.layout import (
    ROW,
    TIME,
    USER_BYTES,
    USER_RATING,
    WITHDRAWN,
    UserHasher,
    row_order,
)
from recallstream.store.parts import decode_item, encode_inline, encode_item, encode_part
from recallstream.store.slots import shard_of_item, shard_of_user

FULL = 1_000
"""One call of this size holds Redis for a few milliseconds."""

_ERASURE_COST = 50


def named_fields(event: BaseModel) -> dict[str, Any]:
    """The fields that a message gave, nulls included."""
    return {name: getattr(event, name) for name in event.model_fields_set}


class Changes:
    def __init__(self, hasher: UserHasher) -> None:
        self.hasher = hasher
        self.size = 0
        self._ratings: list[bytes] = []
        self._rated: list[str] = []
        self._takes: defaultdict[bytes, list[bytes]] = defaultdict(list)
        self._untaken: defaultdict[bytes, list[bytes]] = defaultdict(list)
        self._trials: defaultdict[bytes, list[bytes]] = defaultdict(list)
        self._items: defaultdict[str, dict[str, bytes]] = defaultdict(dict)
        self._weights: dict[str, bytes] = {}
        self._inline: dict[str, bytes] = {}
        self._erased_users: dict[bytes, bytes] = {}
        self._erased_items: dict[str, bytes] = {}

    def add(self, event: Write, time: int) -> None:
        # `type` is compared because isinstance on a pydantic model is several times slower.
        if type(event) is Rating:
            self.rate(self.hasher(event.user_id), event.item_id, event.rating, time)
        elif type(event) is Recommendation:
            self.recommend(self.hasher(event.user_id), event.item_id, bool(event.taken), time)
            if event.item is not None:
                self.describe_inline(event.item_id, vars(event.item), time)
        elif type(event) is Item:
            self.describe(event.item_id, named_fields(event), time)
        elif type(event) is Exposure:
            shown = json.dumps([event.request_id, event.experiment, event.method])
            self.trial(self.hasher(event.user_id), shown, False, time)
        elif type(event) is Feedback:
            self.trial(self.hasher(event.user_id), json.dumps([event.request_id]), True, time)
        elif type(event) is Erasure and event.user_id is not None:
            self.erase_user(self.hasher(event.user_id), time)
        elif type(event) is Erasure and event.item_id is not None:
            self.erase_item(event.item_id, time)
        elif type(event) is Weights:
            for blend in event.model_fields_set & {"recall", "prediction"}:
                self.weigh(blend, getattr(event, blend), time)
        else:
            raise TypeError(f"{type(event).__name__} is not an event that can be stored")

    def rate(self, user: bytes, item_id: str, rating: float | None, time: int) -> None:
        # Adding zero turns -0.0 into 0.0.
        value = WITHDRAWN if rating is None else rating + 0.0
        self._ratings.append(USER_RATING.pack(user, time, value))
        self._rated.append(item_id)
        self.size += 1

    def recommend(self, user: bytes, item_id: str, taken: bool, time: int) -> None:
        (self._takes if taken else self._untaken)[user].append(
            ROW.pack(time, taken) + item_id.encode()
        )
        self.size += 1

    def trial(self, user: bytes, facts: str, taken: bool, time: int) -> None:
        """In JSON, an exposure is [request, experiment, method], and its feedback is [request]."""
        self._trials[user].append(ROW.pack(time, taken) + facts.encode())
        self.size += 1

    def describe(self, item_id: str, named: Mapping[str, Any], time: int) -> None:
        for part, value in encode_item(named, time):
            self._keep_latest(self._items[item_id], part, value)

    def describe_inline(self, item_id: str, content: Mapping[str, Any], time: int) -> None:
        self._keep_latest(self._inline, item_id, encode_inline(content, time))

    def weigh(self, blend: str, weights: Mapping[str, float] | None, time: int) -> None:
        self._keep_latest(self._weights, blend, encode_part(weights, time))

    def erase_user(self, user: bytes, time: int) -> None:
        self._keep_latest(self._erased_users, user, TIME.pack(time))
        self.size += _ERASURE_COST

    def erase_item(self, item_id: str, time: int) -> None:
        self._keep_latest(self._erased_items, item_id, TIME.pack(time))

    def _keep_latest(self, values: dict[Any, bytes], name: str | bytes, value: bytes) -> None:
        values[name] = max(value, values.get(name, b""))
        self.size += 1 + len(value) // 1_000

    def items(self) -> dict[str, dict[str, Any]]:
        """Each item's fields, as they would stand in a store that held only these changes."""
        return {
            item_id: decode_item(self._items.get(item_id, {}), self._inline.get(item_id)) or {}
            for item_id in self._items | self._inline
        }

    def sections(self, shards: int) -> list[dict[str, Any]]:
        """Each shard's part. An erased item goes to all, since each holds ratings of it."""
        # In order, rows are appended to a list instead of being inserted into it.
        for rows in (*self._takes.values(), *self._untaken.values()):
            rows.sort()
        for rows in self._trials.values():
            rows.sort(key=row_order)
        of_each: dict[str, list[Any]] = {
            "erased_users": _columns(self._erased_users, shard_of_user, shards),
            "erased_items": _columns(self._erased_items, shard_of_item, 1) * shards,
            "items": _columns(self._items, shard_of_item, shards),
            "inline": _columns(self._inline, shard_of_item, shards),
            "ratings": self._rating_columns(shards),
            "takes": _columns(self._takes, shard_of_user, shards),
            "untaken": _columns(self._untaken, shard_of_user, shards),
            "trials": _columns(self._trials, shard_of_user, shards),
            "weights": [self._weights] + [{}] * (shards - 1),
        }
        return [{name: parts[n] for name, parts in of_each.items()} for n in range(shards)]

    def _rating_columns(self, shards: int) -> list[tuple[list[str], bytes]]:
        if shards == 1:
            return [(self._rated, b"".join(self._ratings))]
        parts: list[tuple[list[str], list[bytes]]] = [([], []) for _ in range(shards)]
        for item_id, rating in zip(self._rated, self._ratings, strict=True):
            rated, ratings = parts[shard_of_user(rating[:USER_BYTES], shards)]
            rated.append(item_id)
            ratings.append(rating)
        return [(rated, b"".join(ratings)) for rated, ratings in parts]


def _columns[Name](
    values: Mapping[Name, Any], shard_of: Callable[[Name, int], int], shards: int
) -> list[tuple[list[Name], list[Any]]]:
    """For each shard, its names and their values."""
    if shards == 1:
        return [(list(values), list(values.values()))]
    parts: list[tuple[list[Name], list[Any]]] = [([], []) for _ in range(shards)]
    for name, value in values.items():
        names, of_shard = parts[shard_of(name, shards)]
        names.append(name)
        of_shard.append(value)
    return parts
