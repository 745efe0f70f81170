"""Answer one request."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import repeat
from typing import Any

import numpy as np

from recallmodels.conditions import Where, conditions_of
from recallmodels.ids import Id, Ids, as_id, as_ids, key_of
from recallmodels.packed import PackedIds
from recallmodels.recall.candidates import Filters
from recallmodels.recall.catalogue import Catalogue
from recallmodels.recall.content import Content, as_tags
from recallmodels.recall.crowd import Crowd
from recallmodels.recall.distances import METRICS, NORMALISERS
from recallmodels.recall.explain import causes, explanations
from recallmodels.recall.history import History
from recallmodels.recall.query import AMONG, IN_HISTORY, METHODS, Query, Request, Scored
from recallmodels.recall.weights import DEFAULT_WEIGHTS, Weights
from recallmodels.times import UNTIMED, Time, as_time, datetime_like

USUAL_LIMIT = 10


class NoHistory(LookupError):
    """Nothing has been recommended to the user."""


class UnknownTrigger(LookupError):
    """The method has nothing to go on for the trigger."""


@dataclass(slots=True)
class Recalled:
    """One item of an answer. `DataFrame(answer)` has a column for each field."""

    item_id: str
    score: float  # Higher is better. Under `blend` it lies between 0 and 1.
    distance: float | None  # From the recall vector, if the trigger has content.
    last_recommended: Any  # Like the request's `time`: a datetime in its zone, or µs. Or None.
    explanation: dict[str, Any] | None = None
    because: list[str] | None = None


def recall(
    catalogue: Catalogue,
    history: History | None = None,
    *,
    crowd: Crowd | None = None,
    user: Id | None = None,
    item_id: Id | None = None,
    content: Content | None = None,
    basket: Ids = (),
    among: str = "shown",
    candidates: Ids | None = None,
    time: Time,
    method: str = "blend",
    limit: int | None = None,
    min_score: float | None = None,
    relate: str = "shown",
    metric: str = "cosine",
    normalise: str = "l2",
    delta: float = 0.1,
    max_distance: float | None = None,
    min_age: float | timedelta = 0,
    exclude: Ids = (),
    tags: Ids = (),
    exclude_tags: Ids = (),
    where: Where | None = None,
    weights: Weights = DEFAULT_WEIGHTS,
    explain: bool = False,
) -> list[Recalled]:
    """The items that a trigger, met at `time`, brings to a user's mind; best first.

    The trigger is the catalogue's `item_id` or, failing that, `content`, or the last item of a
    `basket`, which acts as the current visit. With none, `blend` gives what suits the user now.
    `user` keeps the user's own rows in the `crowd` from counting as other people's.

    It ranks the `candidates`, or else the items that are `among` those shown, taken, ignored, new
    or all. `limit` is by default 10, or all the candidates. Before it applies, items are dropped
    that score below `min_score`, lie at `max_distance` or beyond, were recommended within
    `min_age` seconds, are in `exclude`, have none of `tags` or one of `exclude_tags`, or whose
    attributes fail `where`, as in `{"price": {"lte": 20}, "brand": ["a", "b"], "in_stock": True}`.

    `time` is a datetime or microseconds. For the paper's methods, R(u) is the items that `relate`
    names, shown or taken, and `delta` is the weight that `asymptotic` gives to a pair of features.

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
    check_choice("among", among, AMONG)
    check_choice("relate", relate, AMONG[:2])
    check_choice("metric", metric, METRICS)
    check_choice("normalise", normalise, NORMALISERS)
    check_amount("delta", delta)
    seconds = min_age.total_seconds() if isinstance(min_age, timedelta) else min_age
    check_amount("min_age", seconds)
    if max_distance is not None and max_distance != math.inf:
        check_amount("max_distance", max_distance)
    if min_score is not None and math.isnan(min_score):
        raise ValueError("min_score is nan; it must be a number.")
    if limit is not None and limit < 1:
        raise ValueError(f"limit is {limit}; it must be 1 or more.")
    if crowd is not None and crowd.catalogue is not catalogue:
        raise ValueError("The crowd was made with another catalogue. Pass that one.")
    listed = None if candidates is None else list(dict.fromkeys(as_ids(candidates)))
    request = Request(
        time=as_time(time),
        user=None if user is None else key_of(user),
        item_id=None if item_id is None else as_id(item_id),
        content=content,
        basket=as_ids(basket),
        among=among,
        candidates=listed,
        limit=limit or (USUAL_LIMIT if listed is None else len(listed) or 1),
        relate=relate,
        exclude=as_ids(exclude),
        filters=Filters(
            as_tags(tags), as_tags(exclude_tags), conditions_of(where) if where else ()
        ),
        min_age=seconds,
    )
    history = History() if history is None else history
    if among in IN_HISTORY and listed is None and not history.recommendations:
        raise NoHistory("Nothing has been recommended to this user yet.")

    with Query(catalogue, crowd, history, request, method == "blend") as query:
        if not query.has_trigger_for(method):
            raise UnknownTrigger(_why_unknown(request, method))
        scored = query.score(method, weights, metric, normalise, float(delta), max_distance)
        found, rows = _answer(query, scored, -math.inf if min_score is None else min_score)
        if explain and found:
            reasons = explanations(query, scored, rows, method, weights, float(delta))
            sources = causes(query, scored, rows, method)
            for item, reason, because in zip(found, reasons, sources, strict=True):
                item.explanation, item.because = reason, because
        if listed is not None and max_distance is None:
            lowest = min(0.0, found[-1].score) if found else 0.0
            if min_score is None or lowest >= min_score:
                unknown = query.unknown_candidates(method)[: request.limit - len(found)]
                found += [
                    Recalled(name, lowest, None, None, None, [] if explain else None)
                    for name in unknown
                ]
    if isinstance(time, (date, np.datetime64)):
        for item in found:
            if item.last_recommended is not None:
                item.last_recommended = datetime_like(time, item.last_recommended)
    return found


def _answer(query: Query, scored: Scored, min_score: float) -> tuple[list[Recalled], list[int]]:
    """The best items, and their rows."""
    best = query.best(scored)
    rows = [row for _, _, row in best]
    distances = scored.distances.take(rows).tolist() if query.has_content else repeat(None)
    found = []
    for (cost, name, _), distance, shown in zip(
        best, distances, query.user.latest.take(rows).tolist(), strict=False
    ):
        # Log odds become a probability. Beyond e^700 a float would overflow.
        score = -cost if scored.signals is None else 1 / (1 + math.exp(min(cost, 700)))
        if score >= min_score:
            found.append(Recalled(name, score, distance, None if shown == UNTIMED else shown))
    return found, rows[: len(found)]


def _why_unknown(request: Request, method: str) -> str:
    if request.item_id is not None:
        return f"Item {request.item_id!r} is not in the catalogue; send its content."
    if request.basket:
        return "No item of the basket is in the catalogue."
    return f"The method {method!r} needs a trigger with content."


def check_choice(option: str, value: str, known: Collection[str]) -> None:
    if value not in known:
        raise ValueError(f"Unknown {option} {value!r}; choose from {', '.join(known)}.")


def check_amount(option: str, value: float) -> None:
    if not 0 <= value < math.inf:
        raise ValueError(f"{option} is {value}; it must be a finite number, 0 or more.")


def warm_up() -> None:
    """Compile every kernel, or load it from disk, so that no request or write has to."""
    catalogue = Catalogue()
    for _ in range(2):
        catalogue.put(
            "a",
            Content(" ".join(map(str, range(300))), ["tag"], {"size": 1.0}, [1.0], {"new": True}),
        )
    catalogue.items.find(PackedIds.of(["a"]))
    crowd = Crowd(catalogue, size=4)
    for taken in (False, True):
        crowd.add([1, 1, 2, 2, 3, 3], list("ababab"), [0] * 6, [taken] * 6)
    crowd.forget_item("c", 0)
    crowd.add([4], ["a"], [0], [False])
    crowd.add([5], ["a"], [0], [True])
    for method in METHODS:
        options: dict[str, Any] = {
            "item_id": "a",
            "among": "all",
            "method": method,
            "explain": True,
            "tags": "tag",
            "where": {"new": True},
        }
        recall(catalogue, History(["a"], [0]), crowd=crowd, user=1, time=0, **options)
    recall(catalogue, crowd=crowd, candidates=["b"], time=0)
