"""One user's recommendations."""

from collections.abc import Sequence

import numpy as np

from recallmodels.recall.arrays import Indices, Ints
from recallmodels.recall.catalogue import Catalogue


class History:
    """Rows of an item id and a time in microseconds, in any order; an item may repeat.

    With the catalogue, these rows are the factors of the user's feature relation matrix:
    to record a recommendation is to add one.
    """

    __slots__ = ("_edition", "_item_ids", "_items", "_times")

    def __init__(self, item_ids: Sequence[str] = (), times: Sequence[int] | Ints = ()) -> None:
        self._item_ids = list(item_ids)
        self._times = np.array(times, np.int64)
        if self._times.shape != (len(self._item_ids),):
            raise ValueError(
                f"A history needs one time for each item, not {self._times.size} "
                f"for {len(self._item_ids)}."
            )
        # The catalogue's numbers for the first rows, good while its edition stays the same.
        self._items: Indices
        self._edition: object = None

    def __len__(self) -> int:
        return len(self._item_ids)

    def add(self, item_id: str, time: int) -> None:
        size = len(self)
        if size == len(self._times):
            self._times = np.resize(self._times, 2 * size + 1)
        self._times[size] = time
        self._item_ids.append(item_id)

    def rows(self, catalogue: Catalogue) -> tuple[Indices, Ints]:
        """Each row's item, as the catalogue numbers it, and its time."""
        if self._edition is not catalogue.edition:
            self._items, self._edition = catalogue.items.find(self._item_ids), catalogue.edition
        elif added := self._item_ids[len(self._items) :]:
            self._items = np.concatenate((self._items, catalogue.items.find(added)))
        return self._items, self._times[: len(self._item_ids)]

    def rows_naming(self, item_id: str) -> list[int]:
        return [row for row, other in enumerate(self._item_ids) if other == item_id]
