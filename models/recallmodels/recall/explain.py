"""Why an item was recalled."""

from typing import Any

import numpy as np

from recallmodels.recall.arrays import Floats
from recallmodels.recall.blend import SIGNALS, Weights
from recallmodels.recall.distances import normalise_in_place
from recallmodels.recall.scene import BASELINES, Scene, Scored, relation_of

ASSOCIATIONS_SHOWN = 5
# Each costs a pass over the history, so only the heaviest are traced.
TRIGGER_FEATURES_TRACED = 32
DIGITS = 6


def explanations(
    scene: Scene, scored: Scored, rows: list[int], method: str, weights: Weights, delta: float
) -> list[dict[str, Any]]:
    traces = {} if method in BASELINES else _traces(scene, method, delta)
    if scored.signals is None:
        shares = [{method: 1.0} for _ in rows]
    else:
        shares = _shares(scored.signals, weights, rows)
    return [
        {"associations": _associations(scene, traces, row), "signals": share}
        for row, share in zip(rows, shares, strict=True)
    ]


def _traces(scene: Scene, method: str, delta: float) -> dict[str, Floats]:
    """Each trigger feature's part of the unit recall vector, which is their sum."""
    x, t = scene.vectors, scene.trigger
    relation = relation_of(method)
    r, gain = relation(x, t, delta)
    peak = np.abs(r).argmax() if len(r) else None
    if peak is None or not r[peak]:
        return {}
    before = r[peak]
    normalise_in_place(r, gain, False)
    names = scene.catalogue.vocabulary.names
    known = sorted((-abs(t[i]), names[x.terms[i]], i) for i in np.flatnonzero(x.support[: len(t)]))
    traces = {}
    for _, name, i in known[:TRIGGER_FEATURES_TRACED]:
        part, part_gain = relation(x, np.where(np.arange(len(t)) == i, t, 0.0), delta)
        traces[name] = part * (part_gain / gain) / before * r[peak]
    return traces


def _associations(scene: Scene, traces: dict[str, Floats], row: int) -> list[dict[str, Any]]:
    """The largest terms t_i · F_ij · y_j of cos(r, y)."""
    x, names = scene.vectors, scene.catalogue.vocabulary.names
    entries = slice(x.starts[row], x.starts[row + 1])
    columns = x.columns[entries]
    found = []
    for source, trace in traces.items():
        terms = (trace[columns] * x.directions[entries]).round(DIGITS)
        for k in np.argsort(-terms, kind="stable")[:ASSOCIATIONS_SHOWN]:
            if terms[k] > 0:
                found.append((-float(terms[k]), source, names[x.terms[columns[k]]]))
    return [
        {"trigger_feature": source, "recalled_feature": target, "weight": -weight}
        for weight, source, target in sorted(found)[:ASSOCIATIONS_SHOWN]
    ]


def _shares(signals: Floats, weights: Weights, rows: list[int]) -> list[dict[str, float]]:
    """Each signal's share of an item's lead over the history's weakest item on that signal."""
    used = weights.array != 0
    parts = (signals * weights.array[:, None])[used]
    leads = (parts[:, rows] - parts[:, 1:].min(axis=1, keepdims=True)).round(9)
    # An item that leads on nothing owes its place to every signal alike.
    leads[:, leads.sum(axis=0) == 0] = 1.0
    shares = (leads / leads.sum(axis=0)).round(DIGITS)
    names = [name for name, is_used in zip(SIGNALS, used, strict=True) if is_used]
    return [dict(zip(names, share, strict=True)) for share in shares.T.tolist()]
