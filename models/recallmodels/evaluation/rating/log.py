"""A log of ratings, and what the service would keep of it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from recallmodels.rating import Ratings
from recallmodels.rating.arrays import Floats, Ints
from recallmodels.rating.store.ratings import key_of
from recallmodels.scale import Scale


@dataclass(frozen=True)
class RatingLog:
    """Rows of (user, item, value, time). Build one with `of`."""

    scale: Scale
    users: Ints  # Keys.
    item_ids: list[str]
    items: Ints  # Positions in `item_ids`.
    values: Floats  # NaN withdraws.
    times: Ints  # Microseconds; in an untimed log, the row's number.
    timed: bool

    @classmethod
    def of(
        cls,
        users: ArrayLike,
        items: ArrayLike,
        values: ArrayLike,
        times: ArrayLike | None = None,
        *,
        scale: Scale,
    ) -> "RatingLog":
        """Ids may be text or numbers. Raises ValueError for a rating outside the scale."""
        user_ids, user_codes = _numbered(users)
        item_ids, item_codes = _numbered(items)
        ratings = np.asarray(values, np.float64)
        when = np.arange(len(ratings)) if times is None else np.asarray(times, np.int64)
        if not len(user_codes) == len(item_codes) == len(ratings) == len(when):
            raise ValueError("users, items, values and times must have one length")
        outside = ratings[(ratings < scale.low) | (ratings > scale.high)]
        if len(outside):
            raise ValueError(f"rating {outside[0]:g} is outside the scale {scale}")
        keys = np.array([key_of(user) for user in user_ids], np.int64)
        return cls(scale, keys[user_codes], item_ids, item_codes, ratings, when, times is not None)

    def __len__(self) -> int:
        return len(self.values)

    def teach(self, ratings: Ratings, rows: Ints | slice) -> None:
        """Apply these rows to a store."""
        ratings.update(
            self.users[rows], self.item_ids, self.items[rows], self.values[rows], self.times[rows]
        )

    def current_rows(self) -> Ints:
        """In file order, the row that stands for each (user, item), unless it is a withdrawal."""
        rows = self._winners(self.users, self.items)
        return rows[~np.isnan(self.values[rows])]

    def rows_in_time(self) -> Ints:
        """All rows by time, ties in file order, with one for each (user, item, time)."""
        rows = self._winners(self.users, self.items, self.times)
        return rows[np.argsort(self.times[rows], kind="stable")]

    def _winners(self, *group: Ints) -> Ints:
        """Each group's latest row; at one time, a withdrawal, or else the highest rating."""
        order = np.lexsort((self.values, self.times, *group))
        is_last = np.ones(len(order), np.bool_)
        is_last[:-1] = np.any([column[order[1:]] != column[order[:-1]] for column in group], axis=0)
        return np.sort(order[is_last])


def _numbered(ids: ArrayLike) -> tuple[list[str], Ints]:
    """The distinct ids as text, and each row's position among them."""
    if isinstance(ids, np.ndarray) and ids.dtype.kind in "iu":
        distinct, codes = np.unique(ids, return_inverse=True)
        return [str(one) for one in distinct.tolist()], codes
    seen: dict[str, int] = {}
    rows = [seen.setdefault(str(one), len(seen)) for one in np.asarray(ids, object).tolist()]
    return list(seen), np.array(rows, np.int64)
