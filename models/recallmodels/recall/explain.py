"""Why an item was recalled."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from recallmodels.arrays import Floats, Indices
from recallmodels.numbering import UNKNOWN
from recallmodels.recall.content import terms_of
from recallmodels.recall.crowd.reading import TREND
from recallmodels.recall.distances import cosines
from recallmodels.recall.embeddings import TRIGGER
from recallmodels.recall.query import BASELINES, Query, Scored
from recallmodels.recall.relations import Relation
from recallmodels.recall.signals import saturated
from recallmodels.recall.weights import (
    AT,
    DEFAULT_WEIGHTS,
    FIRST_NEW,
    FIRST_SHARED,
    SIGNALS,
    Weights,
)

ASSOCIATIONS_SHOWN = 5
CAUSES_SHOWN = 3
# Each costs a pass over the history, so only the heaviest are traced.
TRIGGER_FEATURES_TRACED = 32
DIGITS = 6


def explanations(
    query: Query, scored: Scored, rows: list[int], method: str, weights: Weights, delta: float
) -> list[dict[str, Any]]:
    """For each row: the associations that led to it, and each signal's share of its score."""
    if scored.signals is None:
        shares = [{method: 1.0} for _ in rows]
    else:
        shares = _shares(scored.signals, weights, rows)
    links = _associations(query, rows, query.relation(method), delta)
    return [
        {"associations": [] if method in BASELINES else next(links), "signals": share}
        for share in shares
    ]


def _associations(
    query: Query, rows: list[int], relation: Relation, delta: float
) -> Iterator[list[dict[str, Any]]]:
    """For each row y, the largest of the terms t_i · F_ij · y_j that add up to cos(r, y)."""
    x = query.vectors
    entries = [slice(x.starts[row], x.starts[row + 1]) for row in rows]
    columns = np.unique(np.concatenate([x.columns[span] for span in entries]))
    sources, parts = _parts(query, relation, delta, columns)
    for row, span in zip(rows, entries, strict=True):
        own, names = x.columns[span], query.catalogue.spellings(query.user.items.item(row))
        terms = (parts[:, np.searchsorted(columns, own)] * x.directions[span]).round(DIGITS)
        largest = np.argsort(-terms, axis=None, kind="stable")[:ASSOCIATIONS_SHOWN]
        yield [
            {
                "trigger_feature": sources[k // len(own)],
                "recalled_feature": names[k % len(own)],
                "weight": terms.item(k),
            }
            for k in largest.tolist()
            if terms.item(k) > 0
        ]


def _parts(
    query: Query, relation: Relation, delta: float, columns: Indices
) -> tuple[list[str], Floats]:
    """The trigger's features, and in `columns` each one's part of the unit recall vector."""
    x, t, names = query.vectors, query.trigger, _trigger_spellings(query)
    r, gain = relation(x, t, delta)
    length = np.hypot.reduce(r, initial=0.0)
    known = np.flatnonzero(x.support[: len(t)]).tolist() if length else []
    heaviest = sorted((-round(abs(t.item(i)), 9), names[i], i) for i in known)
    traced = heaviest[:TRIGGER_FEATURES_TRACED]
    parts = np.empty((len(traced), len(columns)))
    for k, (_, _, i) in enumerate(traced):
        alone = np.zeros(len(t))
        alone[i] = t[i]
        part, part_gain = relation(x, alone, delta)
        parts[k] = part[columns] * (part_gain / gain) / length
    return [name for _, name, _ in traced], parts


def _trigger_spellings(query: Query) -> list[str]:
    if query.inline is None:
        return query.catalogue.spellings(query.user.items.item(0))
    names, _, spellings = terms_of(query.inline, query.catalogue.analyser)
    return spellings + names[len(spellings) :]


def _shares(signals: Floats, weights: Weights, rows: list[int]) -> list[dict[str, float]]:
    """Each signal's share of an item's lead over the weakest item, taken or not as it is."""
    parts, is_taken = signals * weights.vector, signals[:, AT.taken] > 0
    positions = np.arange(len(SIGNALS))
    found: dict[int, dict[str, float]] = {}
    is_new = (positions >= FIRST_NEW) & (positions < FIRST_SHARED)
    for taken, applies in ((True, ~is_new), (False, positions >= FIRST_NEW)):
        if own := [row for row in rows if is_taken[row] == taken]:
            used = np.flatnonzero(applies & (weights.vector != 0))
            weakest = parts[1:][is_taken[1:] == taken].min(axis=0)
            leads = (parts[own] - weakest)[:, used].round(9)
            # An item that leads on nothing owes its place to every signal alike.
            leads[leads.sum(axis=1) == 0] = 1.0
            shares = (leads / leads.sum(axis=1, keepdims=True)).round(DIGITS).tolist()
            names = [SIGNALS[k] for k in used]
            found |= {
                row: dict(zip(names, s, strict=True)) for row, s in zip(own, shares, strict=True)
            }
    return [found[row] for row in rows]


def causes(query: Query, scored: Scored, rows: list[int], method: str) -> list[list[str]]:
    """For each row, up to three of the trigger and the anchors that did most to bring it up."""
    if method in BASELINES:
        return [[] for _ in rows]
    user, names, hidden = query.user, query.catalogue.items.names, query.catalogue.hidden
    anchors = zip(query.anchors.rows.tolist(), query.anchors.weights.tolist(), strict=True)
    sources = [(0, 1.0), *((row, w) for row, w in anchors if w > 0 and not hidden[user.items[row]])]
    pulls = np.array([_pull(query, source, weight, rows) for source, weight in sources])
    if scored.signals is not None:
        pulls[0] += scored.signals[rows][:, [AT.relation, AT.new_relation, AT.co_visit]].sum(axis=1)
    else:
        pulls[0] = 1.0
    pulls[0] *= user.items[0] != UNKNOWN
    found = []
    for row, own in zip(rows, pulls.round(9).T, strict=True):
        best = [sources[k][0] for k in np.argsort(-own, kind="stable").tolist() if own[k] > 0]
        found.append([names[user.items[source]] for source in best if source != row][:CAUSES_SHOWN])
    return found


def _pull(query: Query, source: int, weight: float, rows: list[int]) -> Floats:
    """About how much one row adds to the log odds of others, by its content and by the crowd."""
    x, items = query.vectors, query.user.items
    direction, own = np.zeros(len(x.terms)), slice(x.starts[source], x.starts[source + 1])
    direction[x.columns[own]] = x.directions[own]
    if source:
        pairs = query.reading.pairs(
            UNKNOWN, items[source : source + 1], np.array([weight]), query.ranked
        )
    else:
        pairs = query.reading.pairs(items.item(0), items[:0], np.empty(0), query.ranked)
    evidence = query.reading.signals(items[rows], pairs, query.catalogue.scratch)[:TREND, :-1]
    from_crowd = [saturated(value) for value in evidence.max(axis=0).tolist()]
    embeddings = query.catalogue.embeddings
    probes = embeddings.probes(embeddings.get(items.item(source)), items[:0], np.empty(0))
    alike: Floats = cosines(x, direction)[rows] + embeddings.signals(probes, items[rows])[TRIGGER]
    return DEFAULT_WEIGHTS.new_taste * weight * alike + np.array(from_crowd, np.float64)
