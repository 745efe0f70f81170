"""What Redis holds, as the logs that `tune` fits to."""

import math
from collections.abc import Iterable
from sys import intern
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recallmodels.evaluation.rating import RatingLog
from recallmodels.scale import Scale
from recallmodels.times import as_datetimes
from recallstream.answering.models import Models
from recallstream.offline.recall_log import RecallLog, imitated
from recallstream.store.layout import decode_row
from recallstream.store.reads import (
    read_erased_items,
    read_tombstones,
    scan_items,
    scan_lists,
    scan_live_ratings,
)
from recallstream.store.shard import Shard, horizon
from recallstream.store.store import Store

MAX_ROWS = 5_000_000

_ROW = np.dtype([("user", "u8"), ("item", "O"), ("time", "i8"), ("taken", "?"), ("rating", "f8")])
_ROWS_A_PAGE = 100_000


class UserSample:
    """The rows of all users or, past `limit`, of those whose hash is low: half, a quarter…"""

    def __init__(self, limit: int = MAX_ROWS) -> None:
        self.share, self._limit = 1.0, limit
        self._pages: list[NDArray[Any]] = []
        self._pending: list[tuple[int, str, int, bool, float]] = []

    def add(self, user: bytes, rows: Iterable[tuple[str, int, bool, float]]) -> None:
        """Each row is an item, a time, whether taken, and a rating or NaN."""
        if (key := int.from_bytes(user)) < self.share * 2**64:
            self._pending += [(key, intern(item_id), *rest) for item_id, *rest in rows]  # type: ignore[misc]
        if len(self._pending) >= _ROWS_A_PAGE:
            self._pack()

    def rows(self) -> NDArray[Any]:
        self._pack()
        return np.concatenate(self._pages)

    def _pack(self) -> None:
        self._pages.append(np.array(self._pending, _ROW))
        self._pending = []
        while sum(map(len, self._pages)) > self._limit:
            self.share /= 2
            self._pages = [page[page["user"] < self.share * 2**64] for page in self._pages]


async def _read_sample(store: Store, *, with_recommendations: bool) -> UserSample:
    """Ratings, and recommendations if asked, less what is erased or past retention."""
    sample, erased_items = UserSample(), await read_erased_items(store)
    for shard in store.shards:
        await _add_shard(shard, sample, erased_items, with_recommendations)
    return sample


async def _add_shard(
    shard: Shard, sample: UserSample, erased_items: dict[str, int], with_recommendations: bool
) -> None:
    keys, oldest = shard.keys, horizon(shard.settings)
    async for user, rated in scan_live_ratings(
        shard, await read_tombstones(shard, keys.unswept_users), erased_items
    ):
        live = (row for row in rated if row[0] > oldest)
        sample.add(user, ((i, time, False, value) for time, value, i in live if value is not None))
    for start in (keys.takes, keys.untaken) if with_recommendations else ():
        async for user, rows in scan_lists(shard, start):
            sample.add(
                user,
                (
                    (item_id, time, taken, math.nan)
                    for time, taken, item_id in map(decode_row, rows)
                    if time > oldest and time > erased_items.get(item_id, -1)
                ),
            )


async def read_rating_log(store: Store, scale: Scale) -> tuple[RatingLog, float]:
    """The log, and the share of users that it has."""
    sample = await _read_sample(store, with_recommendations=False)
    rows = sample.rows()
    times = as_datetimes(rows["time"].copy())
    return RatingLog.of(
        rows["user"], rows["item"], rows["rating"], times, scale=scale
    ), sample.share


async def read_recall_log(store: Store, scale: Scale) -> tuple[RecallLog, float]:
    """The log with its catalogue, and the share of users that it has."""
    models = Models(store.settings, store.hasher, ["items"])
    async for items in scan_items(store):
        models.put_items(items)
    sample = await _read_sample(store, with_recommendations=True)
    rows = sample.rows()
    columns = {
        "user_id": rows["user"].copy(),
        "item_id": rows["item"].tolist(),
        "time": as_datetimes(rows["time"].copy()),
        "taken": rows["taken"].copy(),
        "rating": rows["rating"].copy(),
    }
    return RecallLog(models.catalogue, columns, imitated(store.settings, scale)), sample.share
