"""Predicting a user's ratings, by any method."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from recallmodels.arrays import Flags, Floats, Ints
from recallmodels.frames import Column
from recallmodels.ids import Id, Ids, as_ids, key_of
from recallmodels.jit import routine
from recallmodels.rating import blend, retrieval
from recallmodels.rating.estimates import (
    BASES,
    BASIS,
    CAPPED,
    SUPPORT,
    UNKNOWN_ITEM,
    UNKNOWN_USER,
    Estimates,
)
from recallmodels.rating.rankers import RANKERS
from recallmodels.rating.store.layout import RUN, slot_in, value_in
from recallmodels.rating.store.ratings import Ratings
from recallmodels.rating.tunables import PARTS, Caps, Weights
from recallmodels.times import Time, as_time, as_times

METHODS = ("community", *RANKERS, "blend")
DEFAULT_WEIGHTS, DEFAULT_CAPS = Weights(), Caps()
EXPLAINED_ITEMS = 5
_BATCH = 256  # Targets read at once, which bounds a request's memory.
_UNWEIGHTED = np.ones(len(retrieval.PARTS))


class NoData(LookupError):
    """There is not one rating to predict from."""


@dataclass(slots=True)
class Predictions(Sequence[dict[str, Any]]):
    """A column for each field, with an entry for each item asked about, in order.

    It is also a sequence of rows, which is what `DataFrame(predictions)` reads.
    """

    item_id: list[str]
    rating: Floats
    rounded: Floats  # To the scale's step, halves up.
    score: Floats  # `rating` before it is clipped to the scale: sort by this.
    basis: Sequence[str]  # "neighbours", "item", "user" or "global"
    support: Ints  # The other raters of the item that were read.
    capped: Flags  # Whether older ratings of the user or the item were left unread.
    unknown_user: Flags  # The user has no ratings.
    unknown_item: Flags  # The item has none.
    parts: Floats = field(repr=False)  # [item, part] -> the terms of `score`
    explanations: list[dict[str, Any]] | None = field(repr=False)

    def __len__(self) -> int:
        return len(self.item_id)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[n] for n in range(len(self))[index]]
        row = {
            "item_id": self.item_id[index],
            "rating": self.rating.item(index),
            "rounded": self.rounded.item(index),
            "score": self.score.item(index),
            "basis": self.basis[index],
            "support": self.support.item(index),
            "capped": self.capped.item(index),
            "unknown_user": self.unknown_user.item(index),
            "unknown_item": self.unknown_item.item(index),
        }
        return row | {"explanation": self.explanations[index]} if self.explanations else row


def predict(
    ratings: Ratings,
    user: Id,
    item_ids: Ids,
    *,
    method: str = "blend",
    time: Time | Column = None,
    weights: Weights = DEFAULT_WEIGHTS,
    caps: Caps = DEFAULT_CAPS,
    explain: bool = False,
) -> Predictions:
    """Predict what `user` would give each item, or one item.

    `time` is a datetime or microseconds, or a column with one for each item. It lets `blend` use
    the user's mood. `weights` and `caps` adjust `blend`, and `explain` fills `explanations`.

    >>> ratings = Ratings()
    >>> for user, item, value in [("a", "x", 5), ("a", "y", 4), ("b", "x", 1), ("b", "y", 1)]:
    ...     ratings.rate(user, item, value)
    >>> ratings.rate("me", "x", 5)
    >>> predict(ratings, "me", ["y"], method="vsm").rating
    array([3.])
    """
    if method not in ("blend", "community") and method not in RANKERS:
        raise ValueError(f"unknown method {method!r}; choose from {', '.join(METHODS)}")
    key, ids = key_of(user), as_ids(item_ids)
    times = np.empty(len(ids), np.int64)
    is_column = hasattr(time, "__len__")
    times[:] = as_times(time, required=False) if is_column else as_time(time, required=False)
    names, vector = (PARTS, weights.vector) if method == "blend" else (retrieval.PARTS, _UNWEIGHTED)

    batches = []
    with ratings.lock:
        if not len(ratings):
            raise NoData("there are no ratings yet")
        for start in range(0, len(ids) or 1, _BATCH):
            some, when = ids[start : start + _BATCH], times[start : start + _BATCH]
            targets = ratings.slots_of(some)
            if method == "blend":
                estimates = blend.blend(ratings, key, targets, when, weights, caps, explain)
            elif method == "community":
                estimates = retrieval.community(ratings, key, targets)
            else:
                estimates = retrieval.ranked(ratings, key, targets, RANKERS[method], explain)
            batch = _on_scale(ratings, some, estimates, vector)
            if explain:
                batch.explanations = _explain(ratings, estimates, batch, names)
            batches.append(batch)
    return joined(batches)


def warm_up() -> None:
    """Compile every kernel, or load it from disk, so that no later call pauses to."""
    ratings, rows = Ratings(), np.arange(RUN + 1)
    ratings.update(rows // 2, ["a", "b"], rows % 2, rows % 5 + 1, rows)
    ratings.forget_before(0)
    for method in METHODS:
        predict(ratings, 1, ["a"], method=method, explain=True)


def _on_scale(
    ratings: Ratings, item_ids: list[str], estimates: Estimates, weights: Floats
) -> Predictions:
    scale, parts, facts = ratings.scale, estimates.parts, estimates.facts
    rating, rounded, score = np.empty(len(parts)), np.empty(len(parts)), np.empty(len(parts))
    limits = float(scale.low), float(scale.high), float(scale.step)
    _finish(parts, weights, ratings.ticks_per_unit, *limits, rating, rounded, score)
    basis = [BASES[code] for code in facts[BASIS].tolist()]
    flags = facts.astype(np.bool_)
    return Predictions(
        item_ids,
        rating,
        rounded,
        score,
        basis,
        facts[SUPPORT],
        flags[CAPPED],
        flags[UNKNOWN_USER],
        flags[UNKNOWN_ITEM],
        parts,
        None,
    )


@routine
def _finish(
    parts: Floats,
    weights: Floats,
    ticks_per_unit: float,
    low: float,
    high: float,
    step: float,
    rating: Floats,
    rounded: Floats,
    score: Floats,
) -> None:
    """Weigh `parts` and put them in the scale's units, in place; then add, clip and round."""
    last_step = math.floor((high - low) / step + 1e-9)
    for n in range(len(parts)):
        parts[n, 0] += low * ticks_per_unit
        total = 0.0
        for index, weight in enumerate(weights):
            parts[n, index] = parts[n, index] * weight / ticks_per_unit
            total += parts[n, index]
        score[n], rating[n] = total, min(max(total, low), high)
        # The allowance keeps an exact half going up, whatever the order of the sums behind it.
        steps = min(math.floor((rating[n] - low) / step + 0.5 + 1e-9), last_step)
        rounded[n] = np.rint((low + steps * step) * ticks_per_unit) / ticks_per_unit


def _explain(
    ratings: Ratings, estimates: Estimates, batch: Predictions, names: Sequence[str]
) -> list[dict[str, Any]]:
    own = [
        {
            "item_id": ratings.items.names[slot_in(cell)],
            "rating": ratings.from_ticks(value_in(cell)),
        }
        for cell in estimates.own.tolist()
    ]
    # Equal weights go by item id, and rounding keeps the order of sums from deciding instead.
    by_id = np.array(
        sorted(range(len(own)), key=lambda column: str(own[column]["item_id"])), np.int64
    )
    influence = estimates.influence[:, by_id].round(12)
    heaviest = np.argsort(-influence, axis=1, kind="stable")[:, :EXPLAINED_ITEMS]
    explanations = []
    for n, values in enumerate(batch.parts.tolist()):
        parts = dict(zip(names, values, strict=True))
        if abs(clipping := float(batch.rating[n]) - sum(values)) > 1e-9 * ratings.scale.span:
            parts["clipping"] = clipping
        weighed = zip(by_id[heaviest[n]].tolist(), influence[n, heaviest[n]].tolist(), strict=True)
        items = [{**own[column], "weight": weight} for column, weight in weighed if weight > 0]
        explanations.append({"parts": parts, "items": items})
    return explanations


def joined(batches: list[Predictions]) -> Predictions:
    if len(batches) == 1:
        return batches[0]
    return Predictions(
        [item_id for batch in batches for item_id in batch.item_id],
        np.concatenate([batch.rating for batch in batches]),
        np.concatenate([batch.rounded for batch in batches]),
        np.concatenate([batch.score for batch in batches]),
        [basis for batch in batches for basis in batch.basis],
        np.concatenate([batch.support for batch in batches]),
        np.concatenate([batch.capped for batch in batches]),
        np.concatenate([batch.unknown_user for batch in batches]),
        np.concatenate([batch.unknown_item for batch in batches]),
        np.concatenate([batch.parts for batch in batches]),
        [one for batch in batches for one in batch.explanations or ()] or None,
    )
