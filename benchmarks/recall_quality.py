"""hit@10 of every recall method and of trained peers, and what tuning on other users adds.

    RECALLSTREAM_DATA=FOLDER uv run --with-requirements benchmarks/requirements.txt \\
        python -m benchmarks.recall_quality [revisits] [next] [slates] [baskets] [tuning] [peers]

The defaults were chosen on other cases: see docs/recall.md.
"""

import os
import sys
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path

import numpy as np

from benchmarks import recall_logs, recall_peers
from recallmodels import evaluate_next, evaluate_recall, recall, tune_recall
from recallmodels.evaluation.recall import RecallReport
from recallmodels.evaluation.recall.cases import Takes, every_nth
from recallmodels.evaluation.recall.log import Log, LogOptions
from recallmodels.evaluation.recall.quality import next_cases, reciprocal_ranks
from recallmodels.times import Micros

SHOPS = ("online-retail", "complete-journey")
NEXT = ("online-retail", "ml-100k", "movietweetings")
SHUFFLED = "online-retail, each invoice's lines shuffled"
GENERATED = ("articles", "baskets", "slates", "news")


@cache
def log_of(name: str) -> recall_logs.Log:
    if name == SHUFFLED:
        return log_of(SHOPS[0]).shuffled()
    if name in GENERATED:
        return getattr(recall_logs, name)(seed=0)
    return recall_logs.public(Path(os.environ["RECALLSTREAM_DATA"]), name)


def takes_of(log: recall_logs.Log) -> Takes:
    return Takes(Log(log.arguments()[1], LogOptions(scale=log.scale)))


def blend(evaluate: Callable[..., RecallReport], log: recall_logs.Log, **options) -> float:
    report = evaluate(*log.arguments(), methods="blend", scale=log.scale, **options)
    return report.methods["blend"].hit_at_10.value


def describe(name: str, report: RecallReport) -> Iterator[str]:
    yield f"{name}: {report.cases:,} of {report.cases_in_log:,} cases"
    for method, quality in report.methods.items():
        lead = quality.against_similarity
        versus = f", {lead.lead!r} ahead of similarity" if lead else ""
        yield f"  {method:13} {quality.hit_at_10!r}, MRR@10 {quality.mrr_at_10.value:.3f}{versus}"


def revisits() -> Iterator[str]:
    for name in (*SHOPS, *GENERATED[:3]):
        few = ("blend", "similarity", "proportional", "recency", "frequency", "popular", "trending")
        methods = recall.METHODS if name == SHOPS[0] else few
        yield from describe(name, evaluate_recall(*log_of(name).arguments(), methods=methods))


def next_items() -> Iterator[str]:
    methods = ("blend", "similarity", "proportional", "popular", "trending")
    for name in (*NEXT, SHUFFLED, "articles", "news"):
        log = log_of(name)
        yield from describe(name, evaluate_next(*log.arguments(), methods=methods, scale=log.scale))


def peers() -> Iterator[str]:
    for name in (*NEXT, SHUFFLED):
        takes = takes_of(log_of(name))
        for label, peer in recall_peers.PEERS.items():
            hits = recall_peers.next_item_hits(takes, next_cases(takes)[1], peer)
            yield f"{name}, next new item, {label}: {hits:.3f}"


def slates() -> Iterator[str]:
    """The same cases, with ten ignored rows before each purchase."""
    for name in SHOPS:
        hits = blend(evaluate_recall, recall_logs.buried(log_of(name)))
        yield f"{name}, revisits in slates: {hits:.3f}"
    hits = blend(evaluate_next, recall_logs.buried(log_of(SHOPS[0])))
    yield f"{SHOPS[0]}, next new item in slates: {hits:.3f}"


def tuning() -> Iterator[str]:
    """Tune on one half of the users, and score the other half's cases in the whole log."""
    for name in (*NEXT[1:], *SHOPS, SHUFFLED):
        log = log_of(name)
        tuned = tune_recall(*log.half(1).arguments(), scale=log.scale)
        takes = takes_of(log)
        variants = [("blend", recall.Weights()), ("blend", tuned.weights)]
        for protocol, cases, among, applies in (
            ("revisits", every_nth(takes.revisits, None), "shown", SHOPS),
            ("next new item", next_cases(takes)[1], "new", (*NEXT, SHUFFLED)),
        ):
            if name in applies:
                asked = takes.cases(log.catalogue, cases, [among] * len(cases))
                found = {n: reciprocal_ranks(case, variants) for n, case in asked}
                hits = np.array([found[n] for n in range(len(cases))]) > 0
                others, everyone = hits[takes.users[cases] % 2 == 0].mean(0), hits.mean(0)
                yield (
                    f"{name}, {protocol}: other users {others[0]:.3f}, tuned {others[1]:.3f}; "
                    f"all users {everyone[0]:.3f}, tuned {everyone[1]:.3f}; "
                    f"did better when held out: {tuned.is_better}"
                )


def last_baskets() -> Iterator[str]:
    """recall@10 of each household's last visit, asked with no trigger and `among: all`.

    The peers know all other visits of all households, even later ones. `blend` knows only the past.
    """
    source = log_of("complete-journey")
    takes = takes_of(source)
    log, starts = takes.log, np.unique(takes.visit_start)
    visits: dict[int, list[np.ndarray]] = {}
    for start, items in zip(starts, np.split(log.items[takes.rows], starts[1:]), strict=True):
        visits.setdefault(takes.users[start], []).append(np.unique(items))
    users = [user for user, own in visits.items() if len(own) > 1]
    earlier, last = [visits[user][:-1] for user in users], [visits[user][-1] for user in users]
    cases = takes.visit_start[np.searchsorted(takes.users, users, "right") - 1]

    ours = [np.empty(0)] * len(users)
    for n, case in takes.cases(source.catalogue, cases, ["all"] * len(cases)):
        options = {"user": case.request.user % 2**64, "time": Micros(case.request.time)}
        found = recall(source.catalogue, case.history, crowd=case.crowd, among="all", **options)
        ours[n] = np.searchsorted(log.item_ids, [item.item_id for item in found])
    answers = {
        "blend": ours,
        "most frequent": recall_peers.most_frequent(earlier, len(log.item_ids)),
    }
    for neighbours, share in ((300, 0.7), (900, 0.2), (100, 0.2), (900, 0.7)):
        found = recall_peers.tifu_knn(earlier, len(log.item_ids), neighbours, share)
        answers[f"TIFU-KNN, {neighbours} neighbours, own share {share}"] = found
    for label, found in answers.items():
        shares = [np.isin(basket, ten).mean() for basket, ten in zip(last, found, strict=True)]
        yield f"complete-journey, {len(users):,} last baskets, {label}: {np.mean(shares):.4f}"


PARTS = {
    "revisits": revisits,
    "next": next_items,
    "slates": slates,
    "baskets": last_baskets,
    "tuning": tuning,
    "peers": peers,
}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        for line in PARTS[part]():
            print(line, flush=True)
