"""One user's recommendations and ratings, and every user's."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from recallmodels.arrays import Flags, Floats, Indices, Ints, padded
from recallmodels.frames import Column, Frame, IfPresent, as_floats, column
from recallmodels.ids import Id, Ids, as_id, as_ids, numbered
from recallmodels.recall.catalogue import Catalogue
from recallmodels.scale import Scale
from recallmodels.times import Time, as_datetimes, as_time, as_times

# What a row says about its item, as bits. BASKET marks the rows that a request adds.
SHOWN, TAKEN, RATED, BASKET = 1, 2, 4, 8
_KIND_BY_FLAG = np.array([SHOWN, SHOWN | TAKEN], np.uint32)


class Rows(NamedTuple):
    items: Indices  # As the catalogue numbers them.
    times: Ints  # Microseconds.
    kinds: Indices
    opinions: Floats  # The `opinion_of` a rating. Else 0.


def as_opinions(ratings: Column, scale: Scale) -> Floats:
    """The `opinion_of` each rating that a caller gives. A null stays NaN."""
    values = as_floats(ratings, "Ratings")
    if len(outside := values[(values < scale.low) | (values > scale.high)]):
        raise ValueError(f"The rating {outside[0]:g} is outside the scale {scale}.")
    return opinion_of(values, scale)


def opinion_of(ratings: Floats, scale: Scale) -> Floats:
    """−1 at the bottom of the scale, to 1 at the top."""
    return 2 * (ratings - scale.low) / scale.span - 1


def as_flags(taken: Column) -> Flags:
    """A column of flags, in which a null is false."""
    if isinstance(taken, np.ndarray) and taken.dtype == np.bool_:
        return taken
    return as_floats(taken, "The flags of what was taken") > 0


class History:
    """Rows of an item id and a time (a datetime, or microseconds), in any order; items may repeat.

    With the catalogue, these rows are the factors of the user's feature relation matrix:
    to record a recommendation is to add one. `taken` has a flag for each row. If none is set,
    every row stands in for a take.

    >>> History(["pot", "cup", "pot"], np.array(["2024-05-01"] * 3, "datetime64[D]"))
    <History: 3 rows of 2 items, 2024-05-01T00:00:00 to 2024-05-01T00:00:00 UTC>
    """

    __slots__ = (
        "_item_ids",
        "_items",
        "_kinds",
        "_opinions",
        "_times",
        "_version",
        "recommendations",
        "takes",
    )

    def __init__(self, item_ids: Ids = (), times: Column = (), taken: Column = None) -> None:
        self._item_ids: Sequence[str] = as_ids(item_ids)
        self._times = as_times(times)
        self.recommendations = size = len(self._item_ids)
        flags = np.zeros(size, np.bool_) if taken is None else as_flags(taken)
        _check_lengths(size, time=self._times, flag=flags)
        self.takes = int(np.count_nonzero(flags))
        self._kinds, self._opinions = _KIND_BY_FLAG.take(flags), np.zeros(size)
        # The catalogue's numbers for the first rows, good while its version stays the same.
        self._items: Indices
        self._version: object = None

    @classmethod
    def unchecked(
        cls,
        item_ids: Sequence[str],
        times: Ints,
        kinds: Indices,
        opinions: Floats,
        recommendations: int,
        takes: int,
    ) -> History:
        """For a store, whose columns need no checks and no copies. They are those of `Rows`."""
        own = cls.__new__(cls)
        own._item_ids, own._times, own._kinds, own._opinions = item_ids, times, kinds, opinions
        own.recommendations, own.takes, own._version = recommendations, takes, None
        return own

    @classmethod
    def from_frame(
        cls,
        frame: Frame,
        *,
        item: str = "item_id",
        time: str = "time",
        taken: str | None = IfPresent("taken"),
        user: str | None = IfPresent("user_id"),
    ) -> History:
        """One user's rows. The arguments name columns; `user` only checks that there is one."""
        users = column(frame, user, "user")
        if users is not None and (count := len(numbered(users)[1])) > 1:
            raise ValueError(f"The frame has {count:,} users. Use Histories.from_frame for a log.")
        return cls(
            column(frame, item, "item"), column(frame, time, "time"), column(frame, taken, "taken")
        )

    def __len__(self) -> int:
        return len(self._item_ids)

    def __repr__(self) -> str:
        if not len(self):
            return "<History: empty>"
        times = self._times[: len(self)]
        first, last = as_datetimes([times.min(), times.max()]).astype("datetime64[s]")
        items = len(set(self._item_ids))
        return f"<History: {len(self):,} rows of {items:,} items, {first} to {last} UTC>"

    def add(self, item_id: Id, time: Time, taken: bool = False) -> None:
        """Record that the item was recommended at `time`, and whether the user took it."""
        name, micros, size = as_id(item_id), as_time(time), len(self._item_ids)
        self._extend([name])
        self._times[size], self._kinds[size] = micros, _KIND_BY_FLAG[int(bool(taken))]
        self.recommendations += 1
        self.takes += bool(taken)

    def rate(self, item_ids: Ids, times: Column, ratings: Column, scale: Scale) -> None:
        """Add the user's current ratings, one for an item. Null ones are left out.

        A rating counts as a take, for or against its item, and doesn't make the item shown.
        """
        names, micros, opinions = as_ids(item_ids), as_times(times), as_opinions(ratings, scale)
        _check_lengths(len(names), time=micros, rating=opinions)
        given = np.flatnonzero(opinions == opinions)
        added = slice(len(self), len(self) + len(given))
        self._extend([names[row] for row in given.tolist()])
        self._times[added], self._opinions[added] = micros[given], opinions[given]
        self._kinds[added] = RATED

    @property
    def item_ids(self) -> Sequence[str]:
        return self._item_ids

    def rows(self, catalogue: Catalogue) -> Rows:
        """The rows in the order of their arrival."""
        if self._version is not catalogue.version:
            self._items, self._version = catalogue.items.find(self._item_ids), catalogue.version
        elif added := self._item_ids[len(self._items) :]:
            self._items = np.concatenate((self._items, catalogue.items.find(added)))
        size = len(self._items)
        return Rows(self._items, self._times[:size], self._kinds[:size], self._opinions[:size])

    def _extend(self, item_ids: list[str]) -> None:
        """Add rows, whose other columns the caller fills in."""
        if not isinstance(self._item_ids, list):
            self._item_ids = list(self._item_ids)
        self._item_ids += item_ids
        if len(self) > len(self._times):
            size = 2 * len(self) - len(item_ids)
            self._times, self._kinds = padded(self._times, size), padded(self._kinds, size)
            self._opinions = padded(self._opinions, size)


def _check_lengths(items: int, **columns: Ints | Flags | Floats) -> None:
    for name, values in columns.items():
        if values.shape != (items,):
            raise ValueError(
                f"A history needs one {name} for each item, not {values.size} for {items}."
            )


class Histories(Mapping[Id, History]):
    """Each user's `History`, by user id."""

    def __init__(self, histories: Mapping[str, History]) -> None:
        self._histories = histories

    @classmethod
    def from_frame(
        cls,
        frame: Frame,
        *,
        user: str = "user_id",
        item: str = "item_id",
        time: str = "time",
        taken: str | None = IfPresent("taken"),
    ) -> Histories:
        """Split a log by user. The arguments name its columns."""
        users, user_ids = numbered(column(frame, user, "user"))
        item_ids = np.array(as_ids(column(frame, item, "item")), object)
        times = as_datetimes(as_times(column(frame, time, "time")))
        given = column(frame, taken, "taken")
        flags = np.zeros(len(users), np.bool_) if given is None else as_flags(given)
        if not len(users) == len(item_ids) == len(times) == len(flags):
            raise ValueError("A log needs a user, an item and a time for each event.")
        groups = np.split(np.argsort(users, kind="stable"), np.cumsum(np.bincount(users)))
        pairs = zip(user_ids, groups[:-1], strict=True)
        return cls(
            {user_id: History(item_ids[rows], times[rows], flags[rows]) for user_id, rows in pairs}
        )

    def __getitem__(self, user: Id) -> History:
        return self._histories[as_id(user)]

    def __iter__(self) -> Iterator[str]:
        return iter(self._histories)

    def __len__(self) -> int:
        return len(self._histories)

    def __repr__(self) -> str:
        return f"<Histories: {sum(map(len, self.values())):,} rows of {len(self):,} users>"
