"""A worker's copy of the store, as the arrays that `recallmodels` computes on."""

from collections.abc import Collection, Container, Iterable, Mapping, Sequence
from itertools import compress
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from recallmodels.rating import Ratings
from recallmodels.recall import Catalogue, Content, Crowd, History
from recallmodels.recall.history import SHOWN, TAKEN
from recallmodels.times import Micros, as_datetimes
from recallstream.answering.history import history_of
from recallstream.answering.weights import Published, weights_in_force
from recallstream.settings import Settings
from recallstream.store.feed import Entry
from recallstream.store.histories import StoredHistory, unpack_rows
from recallstream.store.layout import RATING_FIELDS, UserHasher
from recallstream.store.reads import StoredItem

Part = Literal["items", "crowd", "ratings"]
EVERY_PART: tuple[Part, ...] = ("items", "crowd", "ratings")

_CONTENT = ("text", "tags", "features", "embedding", "attributes")
_ERASURE = np.dtype([("user", ">u8"), ("time", ">i8")])
_USER_RATING = np.dtype([("user", ">u8"), *RATING_FIELDS])


def content_of(fields: Mapping[str, Any]) -> Content:
    """An event's content, as the recall model takes it."""
    return Content(**{name: fields[name] for name in _CONTENT if fields.get(name) is not None})


def put_item(catalogue: Catalogue, item_id: str, fields: Mapping[str, Any]) -> None:
    """An item that only a stock feed has named has no content, so a trigger's own still applies."""
    if fields.keys() <= {"attributes", "hidden"}:
        catalogue.remove(item_id)
        label_item(catalogue, item_id, fields)
    else:
        catalogue.put(item_id, content_of(fields), fields.get("hidden", False))


def label_item(catalogue: Catalogue, item_id: str, fields: Mapping[str, Any]) -> None:
    catalogue.label(item_id, fields.get("attributes"), fields.get("hidden", False))


class Models:
    """Those not in `parts` stay empty. Only the scheduler's steps may touch them."""

    def __init__(
        self, settings: Settings, hasher: UserHasher, parts: Collection[Part] = EVERY_PART
    ) -> None:
        self.settings, self.hasher, self.parts = settings, hasher, parts
        self.ratings = Ratings(settings.scale)
        self.catalogue = Catalogue(settings.languages)
        self.crowd = Crowd(self.catalogue, settings.scale, size=settings.crowd_size)
        self.put_weights({})

    def user_key(self, user_id: str) -> int:
        return int.from_bytes(self.hasher(user_id))

    def put_items(self, items: Iterable[StoredItem], relabelled: Container[str] = ()) -> None:
        """Of those that are `relabelled`, only the attributes or `hidden` have changed."""
        for item in items:
            if item.content is None:
                self.catalogue.remove(item.item_id)
            else:
                put = label_item if item.item_id in relabelled else put_item
                put(self.catalogue, item.item_id, item.content)

    def put_weights(self, published: Published) -> None:
        self.recall_weights = weights_in_force("recall", self.settings, published)
        self.prediction_weights = weights_in_force("prediction", self.settings, published)

    def apply(self, entries: Iterable[Entry]) -> None:
        """The entries' erasures, ratings and rows, in order."""
        # Additions between removals make one update, since each call has to win the GIL back.
        run: list[Entry] = []
        for entry in entries:
            if entry.erased_users or entry.erased_items:
                self._add(run)
                run = []
                self.forget(entry.erased_users, entry.erased_items)
            run.append(entry)
            if entry.removed and "crowd" in self.parts:
                self._add(run)
                run = []
                users, (item_ids, times, taken) = unpack_rows([entry.removed])
                self.crowd.remove(users, item_ids, as_datetimes(times), taken)
        self._add(run)

    def _add(self, entries: list[Entry]) -> None:
        if item_ids := [item_id for entry in entries for item_id in entry.rated_items]:
            rows = np.frombuffer(b"".join([entry.ratings for entry in entries]), _USER_RATING)
            users, times = rows["user"].astype(np.uint64), rows["time"].astype(np.int64)
            self.rate(users, item_ids, np.arange(len(rows)), rows["value"].astype(float), times)
        if "crowd" in self.parts and (packs := [entry.added for entry in entries if entry.added]):
            self.add_rows(packs)

    def rate(
        self,
        users: NDArray[np.uint64],
        item_ids: Sequence[str],
        codes: NDArray[np.integer[Any]],
        values: NDArray[np.float64],
        times: NDArray[np.int64],
        more: bool = False,
    ) -> None:
        """Row n's item is `item_ids[codes[n]]`, and NaN withdraws. A load has `more` to come."""
        if "ratings" in self.parts:
            self.ratings.update(users, item_ids, codes, values, as_datetimes(times), more=more)
        if "crowd" in self.parts:
            self.crowd.rate(users, item_ids, as_datetimes(times), values, codes)

    def add_rows(self, packs: Iterable[bytes]) -> None:
        users, (item_ids, times, taken) = unpack_rows(packs)
        self.crowd.add(users, item_ids, as_datetimes(times), taken)

    def forget(self, users: bytes, items: Iterable[tuple[str, int]]) -> None:
        """Erase each up to its time. `users` is 16 bytes each: user, time."""
        erasures = np.frombuffer(users, _ERASURE)
        for user, time in erasures.tolist():
            self.ratings.forget_user(user, Micros(time))
        if "crowd" in self.parts and len(erasures):
            self.crowd.forget_users(
                erasures["user"].astype(np.uint64), as_datetimes(erasures["time"].astype(np.int64))
            )
        for item_id, time in items:
            self.ratings.forget_item(item_id, Micros(time))
            if "crowd" in self.parts:
                self.crowd.forget_item(item_id, Micros(time))

    def forget_before(self, horizon: int) -> None:
        self.ratings.forget_before(Micros(horizon))
        self.crowd.forget_before(Micros(horizon))

    def history(self, stored: StoredHistory) -> History:
        """The user's rows and ratings that may be used now."""
        return history_of(stored, self.settings.history_cap, self.settings.scale)

    def related(self, stored: StoredHistory) -> History:
        """Only the rows of the user's relation matrix, for showing it."""
        history = self.history(stored)
        _, times, kinds, _ = history.rows(self.catalogue)
        is_kept = kinds & (SHOWN if self.settings.history == "all" else TAKEN) != 0
        if (is_void := self.crowd.void_rows(history.item_ids, times)) is not None:
            is_kept &= ~is_void
        return History(list(compress(history.item_ids, is_kept)), as_datetimes(times[is_kept]))
