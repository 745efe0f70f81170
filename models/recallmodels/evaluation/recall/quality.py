"""Hit@10 and MRR@10 of the recall methods on revisits, and on the next new item."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from recallmodels.arrays import Floats, Ints
from recallmodels.evaluation.measures import (
    CurvePoint,
    Difference,
    Measure,
    curve,
    difference,
    mean,
    rows_of,
)
from recallmodels.evaluation.progress import Progress, counter
from recallmodels.evaluation.recall.cases import (
    FEWEST_EARLIER_ITEMS,
    LAST_PART,
    USUAL_NEXT_ITEMS,
    Case,
    Takes,
    every_nth,
)
from recallmodels.evaluation.recall.log import Log, LogOptions
from recallmodels.frames import Frame, as_list
from recallmodels.recall import METHODS, Catalogue, Weights
from recallmodels.recall.recalling import check_choice
from recallmodels.recall.relations import RELATIONS
from recallmodels.recall.weights import DEFAULT_WEIGHTS

CONTROL = "similarity"
# Past any cosine distance. By default the paper's methods leave places empty once related
# items run out, which would flatter the methods that always fill them.
NO_BOUND = 3.0
CURVE_POINTS = 6


@dataclass(frozen=True)
class RecallQuality:
    hit_at_10: Measure  # The share of cases whose target is among the first ten recalled.
    mrr_at_10: Measure  # The mean of 1 / the target's place, or 0 past the tenth.
    against_similarity: Difference | None
    # Empty unless asked for: by the distinct items in the user's earlier visits, and by the
    # events in the whole log up to the case.
    by_history_length: list[CurvePoint] = field(repr=False)
    by_amount_of_data: list[CurvePoint] = field(repr=False)


@dataclass(frozen=True)
class RecallReport:
    cases: int
    cases_in_log: int
    users: int
    # Cases whose trigger or target has no content in the catalogue. The paper's methods miss them.
    cases_without_content: int
    methods: dict[str, RecallQuality]

    def rows(self) -> list[dict[str, Any]]:
        """A row for each method, for `DataFrame(report.rows())`."""
        return rows_of(self.methods)


def evaluate_recall(
    catalogue: Catalogue,
    log: Frame,
    *,
    methods: Sequence[str] = METHODS,
    weights: Weights = DEFAULT_WEIGHTS,
    every: int | None = None,
    curves: bool = False,
    progress: Progress | None = None,
    **options: Any,
) -> RecallReport:
    """Score `methods` on every nth revisit of a log; by default, on up to 6,000.

    A take is a revisit if its item is new to the current visit and was taken in an earlier one,
    the current visit already has a take, and earlier visits hold 20 or more distinct items.
    `options` are those of `LogOptions`. Raises ValueError if the log has no revisits.
    """
    takes = Takes(Log(log, LogOptions(**options)))
    if not len(takes.revisits):
        raise ValueError(
            "The log has no revisits to judge recall by. That takes a user who has met "
            f"{FEWEST_EARLIER_ITEMS} items and returns to one of them, as the second or a "
            "later event of a new visit (over 30 minutes later). Check that it has times."
        )
    cases = takes.revisits, every_nth(takes.revisits, every), takes.revisits_among
    return _report(catalogue, takes, *cases, methods, weights, curves, progress)


def evaluate_next(
    catalogue: Catalogue,
    log: Frame,
    *,
    methods: Sequence[str] = METHODS,
    weights: Weights = DEFAULT_WEIGHTS,
    every: int | None = None,
    curves: bool = False,
    progress: Progress | None = None,
    **options: Any,
) -> RecallReport:
    """Score `methods` on every nth next new item of a log; by default, on up to 3,000.

    Those are the takes in its last fifth whose item is new to a user who has earlier takes.
    `options` are those of `LogOptions`. Raises ValueError if the log has none.
    """
    takes = Takes(Log(log, LogOptions(**options)))
    last, chosen = next_cases(takes, every)
    if not len(last):
        raise ValueError(
            "The last fifth of the log has no user who takes a new item after an earlier one, "
            "so there is nothing to foresee."
        )
    return _report(catalogue, takes, last, chosen, "new", methods, weights, curves, progress)


def next_cases(takes: Takes, every: int | None = None) -> tuple[Ints, Ints]:
    """The next new items in the log's last fifth, and those of them that are scored."""
    last = takes.next_items
    last = last[takes.after_share(last, LAST_PART)] if len(last) else last
    evenly = np.linspace(0, len(last) - 1, min(len(last), USUAL_NEXT_ITEMS)).round().astype(int)
    return last, last[evenly] if every is None else every_nth(last, every)


def _report(
    catalogue: Catalogue,
    takes: Takes,
    in_log: Ints,
    chosen: Ints,
    among: str,
    methods: Sequence[str],
    weights: Weights,
    curves: bool,
    progress: Progress | None,
) -> RecallReport:
    methods = as_list(methods)
    for method in methods:
        check_choice("method", method, METHODS)
    names = list(dict.fromkeys([*methods, CONTROL]))
    variants, advance = [(m, weights) for m in names], counter(progress, len(chosen))
    table = np.zeros((len(names), len(chosen)))
    for n, case in takes.cases(catalogue, chosen, [among] * len(chosen)):
        table[:, n] = reciprocal_ranks(case, variants)
        advance(1)
    ranks = dict(zip(names, table, strict=True))
    return RecallReport(
        cases=len(chosen),
        cases_in_log=len(in_log),
        users=len(np.unique(takes.users[chosen])),
        cases_without_content=takes.count_without_content(catalogue, chosen),
        methods={
            m: quality(takes, chosen, ranks[m], None if m == CONTROL else ranks[CONTROL], curves)
            for m in methods
        },
    )


def reciprocal_ranks(case: Case, variants: Sequence[tuple[str, Weights]]) -> list[float]:
    """For each method and weights, 1 / the target's place in the answer, or 0 if it isn't there.

    Ties go by item id, as they do live: the order knows nothing of the target.
    """
    found = [0.0] * len(variants)
    for for_blend in {method == "blend" for method, _ in variants}:
        with case.query(for_blend) as query:
            for k, (method, weights) in enumerate(variants):
                if (method == "blend") == for_blend and query.has_trigger_for(method):
                    bound = NO_BOUND if method in RELATIONS else None
                    scored = query.score(method, weights, max_distance=bound)
                    answer = [item_id for _, item_id, _ in query.best(scored)]
                    if case.target in answer:
                        found[k] = 1 / (1 + answer.index(case.target))
    return found


def quality(
    takes: Takes, cases: Ints, ranks: Floats, control: Floats | None = None, curves: bool = False
) -> RecallQuality:
    """Sum up the reciprocal `ranks` of `cases`, and compare them with the control's."""
    users = takes.users[cases]

    def measures(some: Ints | slice) -> dict[str, Measure]:
        hits, places = mean(ranks[some] > 0, users[some]), mean(ranks[some], users[some])
        return {"hit_at_10": hits, "mrr_at_10": places}

    def curve_by(sizes: Ints) -> list[CurvePoint]:
        edges = np.quantile(sizes, np.linspace(0, 1, CURVE_POINTS + 1)[1:-1])
        return curve(sizes, np.searchsorted(edges, sizes), measures) if curves else []

    events_so_far = np.searchsorted(np.sort(takes.times), takes.times[cases], side="right")
    return RecallQuality(
        **measures(slice(None)),
        against_similarity=None if control is None else lead_in_hits(ranks, control, users),
        by_history_length=curve_by(takes.earlier_items[cases]),
        by_amount_of_data=curve_by(events_so_far),
    )


def lead_in_hits(ranks: Floats, control: Floats, users: Ints) -> Difference:
    return difference("hit_at_10", ranks > 0, control > 0, users)
