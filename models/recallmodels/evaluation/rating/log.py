"""A log of ratings, and what the service would keep of it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recallmodels.arrays import Floats, Ints
from recallmodels.frames import Column, Frame, IfPresent, as_floats
from recallmodels.ids import keys_of, numbered
from recallmodels.rating import Ratings
from recallmodels.rating.store.ratings import DEFAULT_SCALE, rating_columns
from recallmodels.scale import Scale
from recallmodels.times import as_datetimes, as_times


@dataclass(frozen=True)
class RatingLog:
    """Rows of (user, item, value, time). Build one with `of` or `from_frame`."""

    scale: Scale
    users: NDArray[np.uint64]  # Keys, which `Ratings` takes as ids.
    item_ids: list[str]
    items: Ints  # Positions in `item_ids`.
    values: Floats  # NaN withdraws.
    times: Ints  # Microseconds; in an untimed log, the row's number.
    timed: bool

    @classmethod
    def of(
        cls, users: Column, items: Column, values: Column, times: Column = None, *, scale: Scale
    ) -> RatingLog:
        """Times are datetimes or microseconds. Raises ValueError for a rating outside the scale."""
        keys, (item_codes, item_ids) = keys_of(users).view(np.uint64), numbered(items)
        ratings = as_floats(values, "Ratings")
        when = np.arange(len(ratings)) if times is None else as_times(times)
        if not len(keys) == len(item_codes) == len(ratings) == len(when):
            raise ValueError("users, items, values and times must have one length")
        outside = ratings[(ratings < scale.low) | (ratings > scale.high)]
        if len(outside):
            raise scale.refusal(outside[0])
        return cls(scale, keys, item_ids, item_codes, ratings, when, times is not None)

    @classmethod
    def from_frame(
        cls,
        frame: Frame,
        *,
        user: str = "user_id",
        item: str = "item_id",
        rating: str = "rating",
        time: str | None = IfPresent("time"),
        scale: Scale = DEFAULT_SCALE,
    ) -> RatingLog:
        """The arguments are those of `Ratings.from_frame`, but no time may be null."""
        return cls.of(*rating_columns(frame, user, item, rating, time), scale=scale)

    def __repr__(self) -> str:
        return f"<RatingLog: {len(self):,} rows of {len(self.item_ids):,} items>"

    def __len__(self) -> int:
        return len(self.values)

    def load_into(self, ratings: Ratings, rows: Ints | slice) -> None:
        """Apply these rows to `ratings`, in order."""
        times = as_datetimes(self.times[rows])
        ratings.update(self.users[rows], self.item_ids, self.items[rows], self.values[rows], times)

    def current_rows(self) -> Ints:
        """In file order, the row that stands for each (user, item), unless it is a withdrawal."""
        rows = self._winners(self.users, self.items)
        return rows[~np.isnan(self.values[rows])]

    def rows_in_time(self) -> Ints:
        """All rows by time, ties in file order, with one for each (user, item, time)."""
        rows = self._winners(self.users, self.items, self.times)
        return rows[np.argsort(self.times[rows], kind="stable")]

    def _winners(self, *group: NDArray[Any]) -> Ints:
        """Each group's latest row; at one time, a withdrawal, or else the highest rating."""
        order = np.lexsort((self.values, self.times, *group))
        is_last = np.ones(len(order), np.bool_)
        is_last[:-1] = np.any([column[order[1:]] != column[order[:-1]] for column in group], axis=0)
        return np.sort(order[is_last])


def as_log(log: RatingLog | Frame, columns: dict[str, Any]) -> RatingLog:
    """A log as it is, or a frame read with the arguments `columns` of `RatingLog.from_frame`."""
    if not isinstance(log, RatingLog):
        return RatingLog.from_frame(log, **columns)
    if columns:
        raise TypeError(f"Unexpected arguments for a RatingLog: {', '.join(columns)}.")
    return log
