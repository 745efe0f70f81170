"""A batch of events in the form that `lua/write.lua` merges."""

import json
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from recallstream.events import Erasure, Exposure, Feedback, Item, Rating, Recommendation, Write
from recallstream.store.layout import ROW, TIME, USER_RATING, WITHDRAWN, UserHasher, encode_content

FULL = 1_000
"""One call of this size holds Redis for a few milliseconds."""

_ERASURE_COST = 50


class Changes:
    def __init__(self, hasher: UserHasher) -> None:
        self.hasher = hasher
        self.size = 0
        self._ratings: list[bytes] = []
        self._rated: list[str] = []
        self._history: defaultdict[bytes, list[bytes]] = defaultdict(list)
        self._trials: defaultdict[bytes, list[bytes]] = defaultdict(list)
        self._items: dict[str, bytes] = {}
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
                self.describe(event.item_id, vars(event.item), time, inline=True)
        elif type(event) is Item:
            self.describe(event.item_id, vars(event), time, inline=False)
        elif type(event) is Exposure:
            shown = json.dumps([event.request_id, event.experiment, event.method])
            self.trial(self.hasher(event.user_id), shown, False, time)
        elif type(event) is Feedback:
            self.trial(self.hasher(event.user_id), json.dumps([event.request_id]), True, time)
        elif type(event) is Erasure and event.user_id is not None:
            self.erase_user(self.hasher(event.user_id), time)
        elif type(event) is Erasure and event.item_id is not None:
            self.erase_item(event.item_id, time)
        else:
            raise TypeError(f"{type(event).__name__} is not an event that can be stored")

    def rate(self, user: bytes, item_id: str, rating: float | None, time: int) -> None:
        # Adding zero turns -0.0 into 0.0.
        value = WITHDRAWN if rating is None else rating + 0.0
        self._ratings.append(USER_RATING.pack(user, time, value))
        self._rated.append(item_id)
        self.size += 1

    def recommend(self, user: bytes, item_id: str, taken: bool, time: int) -> None:
        self._history[user].append(ROW.pack(time, taken) + item_id.encode())
        self.size += 1

    def trial(self, user: bytes, facts: str, taken: bool, time: int) -> None:
        """In JSON, an exposure is [request, experiment, method], and its feedback is [request]."""
        self._trials[user].append(ROW.pack(time, taken) + facts.encode())
        self.size += 1

    def describe(self, item_id: str, content: Mapping[str, Any], time: int, inline: bool) -> None:
        self._keep_latest(
            self._inline if inline else self._items, item_id, encode_content(content, time)
        )

    def erase_user(self, user: bytes, time: int) -> None:
        self._keep_latest(self._erased_users, user, TIME.pack(time))
        self.size += _ERASURE_COST

    def erase_item(self, item_id: str, time: int) -> None:
        self._keep_latest(self._erased_items, item_id, TIME.pack(time))

    def _keep_latest(self, values: dict[Any, bytes], name: str | bytes, value: bytes) -> None:
        values[name] = max(value, values.get(name, b""))
        self.size += 1 + len(value) // 1_000

    def sections(self) -> dict[str, Any]:
        def columns(values: Mapping[Any, Any]) -> list[list[Any]]:
            return [list(values), list(values.values())]

        # In order, rows are appended to a list instead of being inserted into it.
        for rows in (*self._history.values(), *self._trials.values()):
            if len(rows) > 1:
                rows.sort(key=lambda row: (row[: TIME.size], row[ROW.size :]))
        return {
            "erased_users": columns(self._erased_users),
            "erased_items": columns(self._erased_items),
            "items": columns(self._items),
            "inline": columns(self._inline),
            "ratings": [self._rated, b"".join(self._ratings)],
            "history": columns(self._history),
            "trials": columns(self._trials),
        }
