"""Fit the blend's weights on the earlier part of a log, and judge them on the later part."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from recallmodels.arrays import Ints
from recallmodels.evaluation.measures import Difference
from recallmodels.evaluation.progress import Advance, Progress, counter
from recallmodels.evaluation.recall.cases import Takes, every_nth
from recallmodels.evaluation.recall.fitting import (
    Choices,
    ChoiceSet,
    choice_set,
    fit_weights,
)
from recallmodels.evaluation.recall.log import Log, LogOptions
from recallmodels.evaluation.recall.quality import (
    RecallQuality,
    lead_in_hits,
    quality,
    reciprocal_ranks,
)
from recallmodels.frames import Frame
from recallmodels.recall import Catalogue, Weights
from recallmodels.recall.weights import AT, DEFAULT_WEIGHTS, SIGNALS

# The log's first part only warms up the crowd, the second is fitted on, and the third judges.
FITTED_FROM, JUDGED_FROM = 0.3, 0.7
# Each protocol fits its own weights. Of the others, some say what a rating or an ignored showing
# means, which a log's takes can't, and some set the scale of `score`.
FITTED_BY = {
    "revisits": (*SIGNALS[: AT.taken], "embedding"),
    "next": SIGNALS[AT.new_similarity : AT.new_ignored],
}
FEWEST_CASES, MOST_CASES = 20, 6000


@dataclass(frozen=True)
class Comparison:
    """The weights that tuning started from and those that it found, on held-out cases."""

    cases: int
    default: RecallQuality
    tuned: RecallQuality
    gain: Difference


@dataclass(frozen=True)
class RecallTuning(Comparison):
    """The comparison is over all held-out cases, and `protocols` splits it up."""

    weights: Weights
    is_better: bool  # They hit more often in all, and less often under neither protocol.
    fitted_cases: int
    split_time: int  # µs; the later part starts here.
    protocols: dict[str, Comparison]


def tune_recall(
    catalogue: Catalogue,
    log: Frame,
    *,
    weights: Weights = DEFAULT_WEIGHTS,
    every: int | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> RecallTuning:
    """Starting from `weights`, fit on a log's earlier takes, and judge on its last 30%.

    `options` are those of `LogOptions`. Raises ValueError if the log has too few cases.
    """
    takes = Takes(Log(log, LogOptions(**options)))
    earlier, later = {}, {}
    for name, found in {"revisits": takes.revisits, "next": takes.next_items}.items():
        if len(found):
            is_later = takes.after_share(found, JUDGED_FROM)
            fitted = found[takes.after_share(found, FITTED_FROM) & ~is_later]
            if len(fitted) >= FEWEST_CASES and is_later.any():
                earlier[name] = every_nth(fitted, every, MOST_CASES)
                later[name] = every_nth(found[is_later], every, MOST_CASES)
    advance = counter(progress, sum(map(len, (*earlier.values(), *later.values()))))
    choices = choices_of(catalogue, takes, earlier, weights, advance) if later else {}
    if not choices:
        raise ValueError(
            "The log has too few revisits and next new items to fit weights on. Use a longer one, "
            "and check that it has times and that its item ids match the catalogue's."
        )

    variants = [weights, *_variants(choices, weights)]
    held_out, names, among = _joined(takes, later)
    ranks = np.zeros((len(variants), len(held_out)))
    for n, case in takes.cases(catalogue, held_out, among):
        ranks[:, n] = reciprocal_ranks(case, [("blend", variant) for variant in variants])
        advance(1)
    gains = np.array([(ranks[:, names == name] > 0).sum(axis=1) for name in later]).T
    gains -= gains[0]
    best = max(range(1, len(variants)), key=lambda k: (gains[k].min() >= 0, gains[k].sum()))

    def compared(some: Any) -> Comparison:
        before, after, cases = ranks[0, some], ranks[best, some], held_out[some]
        qualities = quality(takes, cases, before), quality(takes, cases, after)
        return Comparison(len(cases), *qualities, lead_in_hits(after, before, takes.users[cases]))

    return RecallTuning(
        **vars(compared(slice(None))),
        weights=variants[best],
        is_better=bool(gains[best].min() >= 0 and gains[best].sum() > 0),
        fitted_cases=sum(len(fitted.sizes) for fitted in choices.values()),
        split_time=int(takes.times[held_out].min()),
        protocols={name: compared(names == name) for name in later},
    )


def choices_of(
    catalogue: Catalogue, takes: Takes, cases: dict[str, Ints], weights: Weights, advance: Advance
) -> dict[str, Choices]:
    """The candidates of each protocol's cases, from one pass over the log."""
    positions, names, among = _joined(takes, cases)
    found: dict[str, list[ChoiceSet]] = {}
    for n, case in takes.cases(catalogue, positions, among):
        if (one := choice_set(case, weights)) is not None:
            found.setdefault(str(names[n]), []).append(one)
        advance(1)
    return {name: Choices(sets) for name, sets in found.items()}


def _joined(takes: Takes, cases: dict[str, Ints]) -> tuple[Ints, Any, list[str]]:
    """All cases in one array, with each one's protocol and the set that it asks for."""
    among = {"revisits": takes.revisits_among, "next": "new"}
    names = np.repeat(list(cases), list(map(len, cases.values())))
    return np.concatenate(list(cases.values())), names, [among[name] for name in names]


def _variants(choices: dict[str, Choices], start: Weights) -> list[Weights]:
    """Both protocols' weights fitted, and each one's alone in case the other's do worse."""
    fitted = {
        name: fit_weights(choices[name], start, signals)
        for name, signals in FITTED_BY.items()
        if name in choices
    }
    parts = [fitted, *({name: one} for name, one in fitted.items() if len(fitted) > 1)]
    return [_combined(choices, start, part) for part in parts]


def _combined(choices: dict[str, Choices], start: Weights, fitted: dict[str, Weights]) -> Weights:
    """Each protocol's weights, with its answers' scores kept where they were, for `min_score`.

    `bias` moves every item's log odds, and `taken` only those of the user's takes.
    """
    changes: dict[str, float] = {}
    rise = dict.fromkeys(FITTED_BY, 0.0)
    for name, weights in fitted.items():
        changes |= {signal: getattr(weights, signal) for signal in FITTED_BY[name]}
        rise[name] = choices[name].usual_odds(weights) - choices[name].usual_odds(start)
    bias, taken = start.bias - rise["next"], start.taken + rise["next"] - rise["revisits"]
    return replace(start, **changes, bias=round(bias, 3), taken=round(taken, 3))
