"""Answer one trigger."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from recallmodels.recall.blend import Weights
from recallmodels.recall.catalogue import Catalogue
from recallmodels.recall.content import Content
from recallmodels.recall.distances import METRICS, NORMALISERS
from recallmodels.recall.explain import explanations
from recallmodels.recall.history import History
from recallmodels.recall.scene import METHODS, Scene

DEFAULT_WEIGHTS = Weights()


class NoHistory(LookupError):
    """Nothing has been recommended to the user."""


class UnknownTrigger(LookupError):
    """The catalogue lacks the trigger, and no content came with it."""


@dataclass(slots=True)
class Recalled:
    item_id: str
    score: float
    distance: float
    last_recommended: int
    explanation: dict[str, Any] | None = None


def recall(
    catalogue: Catalogue,
    history: History,
    *,
    item_id: str | None = None,
    content: Content | None = None,
    time: int,
    method: str = "blend",
    limit: int = 10,
    metric: str = "cosine",
    normalise: str = "l2",
    delta: float = 0.1,
    max_distance: float | None = None,
    min_age: float = 0,
    exclude: Collection[str] = (),
    tags: Collection[str] = (),
    weights: Weights = DEFAULT_WEIGHTS,
    explain: bool = False,
) -> list[Recalled]:
    """The items of `history` that a trigger, met at `time` (µs), brings to mind; best first.

    The trigger is the catalogue's `item_id` or, failing that, `content`. Before `limit`
    applies, items are dropped that lie at `max_distance` or beyond, were recommended within
    `min_age` seconds, are in `exclude`, or have none of `tags`.

    >>> catalogue = Catalogue()
    >>> catalogue.put("pot", Content("green tea pot"))
    >>> catalogue.put("cup", Content("green cup"))
    >>> catalogue.put("map", Content("road map"))
    >>> history = History(["pot", "cup", "map"], [0, 1, 2])
    >>> found = recall(catalogue, history, content=Content("tea"), time=3, method="binary")
    >>> [item.item_id for item in found]
    ['pot', 'cup']
    """
    check_choice("method", method, METHODS)
    check_choice("metric", metric, METRICS)
    check_choice("normalise", normalise, NORMALISERS)
    check_amount("delta", delta)
    check_amount("min_age", min_age)
    if max_distance is not None and max_distance != math.inf:
        check_amount("max_distance", max_distance)
    if limit < 1:
        raise ValueError(f"limit is {limit}; it must be 1 or more.")
    if not len(history):
        raise NoHistory("Nothing has been recommended to this user yet.")
    if content is None and item_id not in catalogue:
        raise UnknownTrigger(f"Item {item_id!r} is not in the catalogue; send its content.")

    scene = Scene(catalogue, history, item_id, content, int(time))
    scored = scene.score(method, weights, metric, normalise, float(delta), max_distance)
    best = scene.best(scored, scene.allowed(exclude, tags, min_age), limit)
    distance, latest = scored.distances.item, scene.timeline.latest.item
    found = [Recalled(name, -cost, distance(row), latest(row)) for cost, name, row in best]
    if explain and found:
        rows = [row for _, _, row in best]
        reasons = explanations(scene, scored, rows, method, weights, float(delta))
        for item, reason in zip(found, reasons, strict=True):
            item.explanation = reason
    return found


def check_choice(option: str, value: str, choices: Collection[str]) -> None:
    if value not in choices:
        raise ValueError(f"Unknown {option} {value!r}; choose from {', '.join(choices)}.")


def check_amount(option: str, value: float) -> None:
    if not 0 <= value < math.inf:
        raise ValueError(f"{option} is {value}; it must be a finite number, 0 or more.")


def warm_up() -> None:
    """Compile every kernel, or load it from disk, so that no request has to."""
    catalogue = Catalogue()
    catalogue.put("a", Content(" ".join(map(str, range(100))), ["tag"], {"size": 1.0}))
    for method in METHODS:
        recall(catalogue, History(["a"], [0]), item_id="a", time=0, method=method, tags=["tag"])
