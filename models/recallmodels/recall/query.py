"""One request set against a user's history and the crowd: what every method starts from."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from recallmodels.arrays import Flags, Floats, Indices, Ints
from recallmodels.jit import kernel
from recallmodels.numbering import UNKNOWN
from recallmodels.recall import candidates as sources
from recallmodels.recall.blend import blend
from recallmodels.recall.catalogue import Catalogue
from recallmodels.recall.content import Content
from recallmodels.recall.crowd import Crowd
from recallmodels.recall.crowd.reading import NO_PAIRS, TAKERS, Reading
from recallmodels.recall.distances import cosines, distances, normalise_in_place
from recallmodels.recall.embeddings import Probe, quantised
from recallmodels.recall.history import BASKET, RATED, SHOWN, TAKEN, History, Rows
from recallmodels.recall.profile import Anchors, Profile, distinct_items, newest_takes, with_items
from recallmodels.recall.relations import RELATIONS, Relation, tempered
from recallmodels.recall.selection import top_k
from recallmodels.recall.vectors import entries_of, item_vectors
from recallmodels.recall.visits import in_order, split_visits
from recallmodels.recall.weights import Weights
from recallmodels.times import UNTIMED

BASELINES = ("recency", "frequency", "popular", "trending")
METHODS = ("blend", *RELATIONS, *BASELINES)
AMONG = ("shown", "taken", "ignored", "new", "all")
IN_HISTORY = AMONG[:3]
# The other methods rank every item of a catalogue up to this size, and else a wide shortlist.
RANKED_WHOLE = 10_000
WIDE_SHORTLIST = 2000

# The bits of which one of the user's items needs one, and those that it must lack.
_KINDS_AMONG = {"shown": (SHOWN, 0), "taken": (TAKEN, 0), "ignored": (SHOWN, TAKEN | RATED)}
_LAST_MOMENT = 2**63 - 1
_NO_FILTERS = sources.Filters()
_NO_ANCHORS = Anchors(np.empty(0, np.int64), np.empty(0, np.uint32), np.empty(0))


@dataclass(slots=True)
class Request:
    """What is asked, as `recall` describes it. `time` is in µs, and `user` is a user's key."""

    time: int
    user: int | None = None
    item_id: str | None = None
    content: Content | None = None
    basket: Sequence[str] = ()
    among: str = "shown"
    candidates: Sequence[str] | None = None
    limit: int = 10
    relate: str = "shown"
    exclude: Sequence[str] = ()
    filters: sources.Filters = _NO_FILTERS
    min_age: float = 0


class Scored(NamedTuple):
    """One method's view of every row. Only `allowed` rows nearer than `bound` may be recalled."""

    scores: Floats  # Under `blend`, log odds.
    distances: Floats
    allowed: Flags
    bound: float
    signals: Floats | None = None  # Per row and signal.


def relation_of(method: str) -> Relation:
    """The recall vector that a method's distances are measured from."""
    return tempered if method == "blend" else RELATIONS.get(method, RELATIONS["similarity"])


class Query:
    """A row for the trigger, for each of the user's items and for each other candidate.

    Use it in a `with` block, which holds the catalogue's lock and lends numbers to unknown ids.
    One built `for_blend` serves that method, and otherwise it serves all the others.
    """

    def __init__(
        self,
        catalogue: Catalogue,
        crowd: Crowd | None,
        history: History,
        request: Request,
        for_blend: bool,
    ) -> None:
        self.catalogue, self.crowd, self.request = catalogue, crowd, request
        self._history, self._for_blend = history, for_blend
        self._lent: list[int] = []
        # The kinds of event that are takes, and those that make up R(u) and the visits.
        self._met = (TAKEN if history.takes else SHOWN) | RATED | BASKET
        self._counted = self._met if for_blend else TAKEN if request.relate == "taken" else SHOWN

    def __enter__(self) -> Query:
        self.catalogue.lock.acquire()
        try:
            self._build()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self.catalogue.release(self._lent)
        finally:
            self.catalogue.lock.release()

    def _build(self) -> None:
        catalogue, request = self.catalogue, self.request
        rows, basket = self._rows()
        trigger = UNKNOWN
        if request.item_id is not None:
            known = catalogue.items.numbers.get(request.item_id)
            trigger = known or self._numbers([request.item_id]).item()
        self.reading = Reading(self.crowd, request.user, request.time)
        if request.item_id is None and request.content is None and len(basket):
            usable = catalogue.has_content[basket]
            if self._for_blend or not usable.any():
                usable |= self.reading.knows(basket)
            trigger = basket[usable].item(-1) if usable.any() else UNKNOWN
        self.inline = inline = None if catalogue.has_content[trigger] else request.content
        self.has_content = inline is not None or bool(catalogue.has_content[trigger])
        self._entries = entries_of(catalogue, trigger, inline)

        user = Profile(*distinct_items(*rows, trigger, self._counted, catalogue.scratch))
        is_in_history = request.among in IN_HISTORY and request.candidates is None
        # The items to rank, if the crowd need find none.
        self.ranked = user.items if is_in_history else NO_PAIRS.items
        self.anchors, self._pairs = _NO_ANCHORS, NO_PAIRS
        self._probes: list[Probe] = []
        if self._for_blend:
            self.anchors = Anchors(*newest_takes(user, request.time, catalogue.hashes))
            self._pairs = self.reading.pairs(trigger, *self.anchors[1:], self.ranked)
            embedding = catalogue.embeddings.get(trigger)
            if embedding is None and request.content is not None:
                embedding = quantised(request.content.embedding)
            self._probes = catalogue.embeddings.probes(embedding, *self.anchors[1:])
        self.eligible = sources.eligible_items(catalogue, request.filters, request.exclude)
        self.eligible[trigger] = self.eligible[UNKNOWN] = False
        if len(basket):
            self.eligible[basket] = False
        if self.crowd is None:
            self.eligible &= catalogue.has_content
        self.user, self.allowed = self._with_candidates(user)
        self.vectors = item_vectors(
            catalogue, self.user.items, self.user.related, self._entries, self._for_blend
        )
        self.trigger = self.vectors.directions[: self.vectors.starts[1]]

    def _numbers(self, item_ids: Sequence[str]) -> Indices:
        items, lent = self.catalogue.numbers(item_ids)
        self._lent += lent
        return items

    def _rows(self) -> tuple[Rows, Indices]:
        """The user's events in time order, with the basket's; and the basket's items."""
        history, basket = self._history, NO_PAIRS.items
        rows = history.rows(self.catalogue)
        if np.count_nonzero(rows.items) < len(rows.items):
            rows = rows._replace(items=self._numbers(history.item_ids))
        void = None if self.crowd is None else self.crowd.void_rows(history.item_ids, rows.times)
        if void is not None:
            rows = rows._replace(items=rows.items * ~void)
        if size := len(self.request.basket):
            basket = self._numbers(self.request.basket)
            times, kinds = (
                self.request.time + np.arange(1 - size, 1),
                np.full(size, BASKET, np.uint32),
            )
            added = Rows(basket, times, kinds, np.zeros(size))
            both: Any = zip(rows, added, strict=True)
            rows = Rows(*map(np.concatenate, both))
        if not in_order(rows.times):
            order = np.argsort(rows.times, kind="stable")
            rows = Rows(
                rows.items[order], rows.times[order], rows.kinds[order], rows.opinions[order]
            )
        return rows, basket

    def _with_candidates(self, user: Profile) -> tuple[Profile, Flags]:
        """Add rows for candidates that the user hasn't met, and say which may be recalled."""
        request, eligible, others = self.request, self.eligible, None
        cutoff = _LAST_MOMENT
        if request.min_age:
            age = round(min(request.min_age * 1e6, _LAST_MOMENT))
            cutoff = max(request.time - age, UNTIMED)
        among = "all" if request.candidates is not None else request.among
        kinds = _KINDS_AMONG.get(among) or (SHOWN | RATED, self._met if among == "new" else 0)
        _strike_out(user.items, user.kinds, user.latest, *kinds, cutoff, eligible)
        if request.candidates is not None:
            listed = self.catalogue.items.find(request.candidates)
            others = listed[self.catalogue.has_content[listed] | self.reading.knows(listed)]
        elif among not in IN_HISTORY:
            others = self._shortlist()
        if others is not None:
            user = Profile(*with_items(user, others, self.catalogue.scratch), user.rows, user.times)
        allowed = eligible.take(user.items)
        if request.candidates is not None:
            allowed &= np.isin(user.items, listed, kind="table")
        return user, allowed

    def _shortlist(self) -> Indices:
        catalogue, eligible, limit = self.catalogue, self.eligible, self.request.limit
        from_content = max(limit, sources.FROM_CONTENT if self._for_blend else WIDE_SHORTLIST)
        found = [
            sources.best_paired(self._pairs, eligible, max(limit, sources.FROM_PAIRS)),
            sources.most_alike(catalogue, self._entries, self.anchors, eligible, from_content),
            sources.nearest_in_features(catalogue, self._entries, eligible, from_content),
            *self.reading.leaders(eligible, max(limit, sources.FROM_EACH_BOARD)),
        ]
        for probe in self._probes:
            found.append(
                catalogue.embeddings.nearest(probe, eligible, catalogue.hashes, from_content)
            )
        if not self._for_blend and len(catalogue) <= RANKED_WHOLE:
            found.append(sources.any_with_content(catalogue, eligible, RANKED_WHOLE))
        elif max(map(len, found[1:])) < limit:
            found.append(sources.any_with_content(catalogue, eligible, from_content))
        return np.concatenate(found)

    def has_trigger_for(self, method: str) -> bool:
        """The paper's methods need content. The others need something to go on, or no trigger."""
        if self.has_content or method in RELATIONS:
            return self.has_content
        trigger = self.user.items[:1]
        if self.request.item_id is None:
            return not self.request.basket or trigger.item() != UNKNOWN
        is_own = self.crowd is not None and trigger.item() in self.user.items[1:]
        return is_own or bool(self.reading.knows(trigger).item())

    def unknown_candidates(self, method: str) -> list[str]:
        """The candidates that `method` can't score and no filter drops, in the order given."""
        request, catalogue = self.request, self.catalogue
        names = request.candidates or ()
        items = catalogue.items.find(names)
        is_scored = catalogue.has_content[items]
        if self.crowd is not None:
            has_row = np.isin(items, self.user.items[1:], kind="table")
            is_scored |= has_row & ~(self.eligible[items] & (method in RELATIONS))
        if not is_scored.all():
            is_scored |= ~sources.eligible_items(catalogue, request.filters)[items]
        dropped = {request.item_id, *request.basket, *request.exclude}
        unknown = [names[n] for n in np.flatnonzero(~is_scored).tolist()]
        if self.crowd is not None:
            dropped.update(compress(unknown, self.crowd.erased.get(unknown) != UNTIMED))
        return [name for name in unknown if name not in dropped]

    def score(
        self,
        method: str,
        weights: Weights,
        metric: str = "cosine",
        normalise: str = "l2",
        delta: float = 0.1,
        max_distance: float | None = None,
    ) -> Scored:
        """Every row's score and distance by `method`; the options are those of `recall`."""
        x, allowed, signals = self.vectors, self.allowed, None
        r, gain = self.relation(method)(x, self.trigger, delta)
        length = normalise_in_place(r, gain, normalise == "sigmoid")
        if method == "blend":
            scores, signals, cosine = self._blend(r, weights)
        else:
            cosine = cosines(x, r)
        distance = distances(cosine, x.lengths, length, metric == "euclidean")
        if method in RELATIONS:
            scores = 1.0 - distance if metric == "cosine" else -distance
            allowed = allowed & self.catalogue.has_content[self.user.items]
            if max_distance is None and self.request.candidates is None:
                max_distance = 1.0 if metric == "cosine" else math.inf
        elif method in BASELINES:
            scores = self._baseline(method)
        # A zero recall vector is near nothing.
        bound = math.inf if max_distance is None else float(max_distance) if length else 0.0
        return Scored(scores, distance, allowed, bound, signals)

    def relation(self, method: str) -> Relation:
        """The method's recall vector. For a user who has taken nothing, `blend` has the trigger."""
        is_unrelated = method == "blend" and not len(self.user.rows)
        return relation_of("similarity" if is_unrelated else method)

    def _blend(self, r: Floats, weights: Weights) -> tuple[Floats, Floats, Floats]:
        request, reading = self.request, self.reading
        crowd = reading.signals(self.user.items, self._pairs, self.catalogue.scratch)
        among_shown = request.among == "shown" and request.candidates is None
        embedded = self.catalogue.embeddings.signals(self._probes, self.user.items)
        state = self.vectors, r, self.user, self.anchors, embedded, crowd, reading.turnover
        return blend(*state, request.time, self._met, among_shown, weights.vector)

    def _baseline(self, method: str) -> Floats:
        user = self.user
        if method == "recency":
            newest = user.times[-1] if len(user.times) else self.request.time
            return np.asarray((np.maximum(user.latest, UNTIMED // 2) - newest) / 1e6)
        if method == "frequency":
            members = split_visits(user.rows, user.times, len(user.items), self.request.time)[1]
            return np.bincount(members, minlength=len(user.items)).astype(np.float64)
        if method == "popular":
            return self.reading.signals(user.items, NO_PAIRS, self.catalogue.scratch)[TAKERS, :-1]
        return self.reading.trending(user.items)

    def best(self, scored: Scored) -> list[tuple[float, str, int]]:
        """Minus the score, the item id and the row of the best items; ties go by item id."""
        limit = min(self.request.limit, len(scored.allowed))
        rows, costs = top_k(scored.scores, scored.distances, scored.allowed, scored.bound, limit)
        names = self.catalogue.items.names
        item_ids = [names[item] for item in self.user.items.take(rows).tolist()]
        return sorted(zip(costs.tolist(), item_ids, rows.tolist(), strict=True))[:limit]


@kernel
def _strike_out(
    items: Indices,
    kinds: Indices,
    latest: Ints,
    needed: int,
    barred: int,
    cutoff: int,
    eligible: Flags,
) -> None:
    """Rule out the user's items that are of the wrong kind, or were recommended after `cutoff`."""
    for row in range(1, len(items)):
        if not kinds[row] & needed or kinds[row] & barred or latest[row] > cutoff:
            eligible[items[row]] = False
