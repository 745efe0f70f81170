from collections import defaultdict

import numpy as np
import pytest

from benchmarks.recall_logs import Log, articles, buried, news, public, slates
from recallmodels import evaluate_next, evaluate_recall, tune_recall
from recallmodels.evaluation.recall.cases import Takes
from recallmodels.evaluation.recall.log import Log as Rows
from recallmodels.evaluation.recall.log import LogOptions
from recallmodels.evaluation.recall.quality import NO_BOUND
from recallmodels.recall import Catalogue, Content, Crowd, History, UnknownTrigger, Weights, recall
from recallmodels.recall.relations import RELATIONS
from recallmodels.times import Micros
from tests.models.recall.literal import MINUTE
from tests.models.recall.worlds import ids


@pytest.fixture(scope="module")
def reading():
    return articles(seed=1, users=25)


def in_time_order(log):
    taken = log.taken or [False] * len(log.times)
    return sorted(zip(*log[1:4], taken, strict=True), key=lambda row: row[2])


def walk(rows):
    """The protocols as they are worded. A case is the number of rows known, and what is asked."""
    takes = [(n, *row) for n, row in enumerate(rows) if row[3]] or [
        (n, *row) for n, row in enumerate(rows)
    ]
    revisits, next_items = [], []
    state = defaultdict(lambda: (set(), [], None))
    for count, (n, user, item, time, _) in enumerate(takes):
        earlier, visit, last = state[user]
        if visit and time - rows[last][2] > 30 * MINUTE:
            earlier, visit = earlier | set(visit), []
        ask = {"user": user, "time": Micros(rows[last][2] if visit else time), "exclude": visit}
        case = last + 1 if visit else n, ask | {"item_id": visit[-1] if visit else None}, item
        if visit and item not in visit and item in earlier and len(earlier) >= 20:
            revisits.append(case)
        if (earlier or visit) and item not in {*earlier, *visit} and count >= int(0.8 * len(takes)):
            next_items.append(case)
        state[user] = earlier, [*visit, item], n
    return {"shown": sorted(revisits, key=lambda case: case[1]["user"]), "new": next_items}


@pytest.mark.parametrize(
    ("evaluate", "among"), [(evaluate_recall, "shown"), (evaluate_next, "new")]
)
@pytest.mark.parametrize("make", [articles, slates])
def test_evaluation_gives_the_numbers_of_recall(make, evaluate, among):
    log = make(seed=2, users=12)
    rows, methods = in_time_order(log), ("blend", "proportional", "frequency", "trending")
    cases = walk(rows)[among]
    every = len(cases) // 25 + 1
    report = evaluate(*log.arguments(), every=every, methods=methods)
    assert (report.cases_in_log, report.cases) == (len(cases), len(cases[::every]))
    ranks = defaultdict(list)
    for known, ask, target in cases[::every]:
        # A service doesn't know the order of rows that share a time.
        users, *columns = zip(*sorted(rows[:known]), strict=True)
        items, times, taken = map(np.array, columns)
        crowd, own = Crowd(log.catalogue), np.array(users) == ask["user"]
        crowd.add(users, items, times.astype("datetime64[us]"), taken)
        history = History(items[own], times[own].astype("datetime64[us]"), taken[own])
        for method in methods:
            options = {"method": method, "max_distance": NO_BOUND if method in RELATIONS else None}
            try:
                found = ids(
                    recall(log.catalogue, history, crowd=crowd, among=among, **ask, **options)
                )
            except UnknownTrigger:
                found = []
            ranks[method].append(1 / (1 + found.index(target)) if target in found else 0)
    for method in methods:
        assert report.methods[method].mrr_at_10.value == pytest.approx(np.mean(ranks[method]))
    assert report.methods["blend"].hit_at_10.value > 0


@pytest.mark.parametrize(("protocol", "among"), [("revisits", "shown"), ("next_items", "new")])
def test_changing_the_future_changes_no_case(reading, protocol, among):
    def asked(items):
        log = reading._replace(item_ids=items)
        takes = Takes(Rows(log.arguments()[1], LogOptions()))
        cases = getattr(takes, protocol)
        cases = cases[takes.times[cases] <= present]
        found = []
        for _, case in takes.cases(log.catalogue, cases, [among] * len(cases)):
            with case.query() as query:
                answer = [row[:2] for row in query.best(query.score("blend", Weights()))]
            found.append((case.request, case.target, answer))
        return found

    present = np.quantile(reading.times, 0.3)
    future = np.array(reading.times) > present
    before = asked(reading.item_ids)
    assert len(before) > 100
    assert asked(np.where(future, reading.item_ids[0], reading.item_ids)) == before


def test_a_case_never_knows_its_own_target():
    """Each item is taken once, so only a look ahead could find it."""
    users, items = [f"u{k % 5}" for k in range(100)], [f"i{k}" for k in range(100)]
    report = evaluate_next(*Log(Catalogue(), users, items, [0] * 100).arguments())
    assert report.cases == 20
    assert {quality.hit_at_10.value for quality in report.methods.values()} == {0}


@pytest.mark.slow
def test_ignored_slates_change_no_case_and_little_of_the_result(reading):
    clean = evaluate_recall(*reading.arguments(), methods="blend", every=3)
    noisy = evaluate_recall(*buried(reading).arguments(), methods="blend", every=3)
    assert noisy.cases_in_log == clean.cases_in_log
    assert noisy.methods["blend"].hit_at_10.value > 0.95 * clean.methods["blend"].hit_at_10.value


@pytest.mark.slow
def test_the_default_beats_trending_on_news():
    methods = evaluate_next(
        *news(seed=1, users=600).arguments(), methods=["blend", "trending"]
    ).methods
    assert methods["blend"].hit_at_10.value > methods["trending"].hit_at_10.value


def test_a_report_has_intervals_tests_curves_and_progress(reading):
    steps = []
    report = evaluate_recall(
        *reading.arguments(),
        methods=["blend"],
        curves=True,
        progress=lambda *step: steps.append(step),
    )
    (blend,) = report.methods.values()
    assert steps[-1] == (report.cases, report.cases)
    assert blend.hit_at_10.low < blend.hit_at_10.value < blend.hit_at_10.high
    assert blend.against_similarity.lead.low > 0
    for curve in (blend.by_history_length, blend.by_amount_of_data):
        assert sum(p.cases * p.measures["hit_at_10"].value for p in curve) == pytest.approx(
            report.cases * blend.hit_at_10.value
        )
        assert [p.size for p in curve] == sorted({p.size for p in curve})


def test_the_default_beats_recency_on_articles(reading):
    methods = evaluate_recall(*reading.arguments(), methods=["blend", "recency"]).methods
    assert methods["blend"].hit_at_10.value > methods["recency"].hit_at_10.value


def test_a_log_without_content_is_recalled_by_behaviour(reading):
    log = reading._replace(catalogue=Catalogue())
    report = evaluate_recall(*log.arguments(), methods=["blend", "binary"], every=3)
    assert report.cases_without_content == report.cases
    assert report.methods["blend"].hit_at_10.value > 0.3
    assert report.methods["binary"].hit_at_10.value == 0
    assert not log.catalogue.items.numbers


@pytest.mark.parametrize("events", [([], [], []), (["u", "u"], ["a", "a"], [0, 1])])
def test_a_log_without_cases_is_refused(events):
    for use, message in (
        (evaluate_recall, "no revisits"),
        (evaluate_next, "nothing to foresee"),
        (tune_recall, "too few"),
    ):
        with pytest.raises(ValueError, match=message):
            use(*Log(Catalogue(), *events).arguments())


@pytest.mark.slow
def test_tuning_mends_bad_weights_and_never_fits_on_the_later_part(reading):
    bad = Weights(recency=-1.0, habit=0.0, new_similarity=-3.0, new_trend=-1.0)
    result = tune_recall(*reading.arguments(), weights=bad, every=3)
    assert result.is_better
    assert [compared.gain.lead.low > 0 for compared in result.protocols.values()] == [True, True]

    later = np.flatnonzero(np.array(reading.times) > result.split_time)[::4]
    items = np.array(reading.item_ids)
    items[later] = items[later[::-1]]
    changed = tune_recall(*reading._replace(item_ids=items).arguments(), weights=bad, every=3)
    assert changed.tuned != result.tuned
    assert changed.weights == result.weights


def test_tuning_keeps_the_share_of_items_that_a_min_score_lets_through(reading):
    tuned = tune_recall(*reading.arguments(), every=3).weights
    takes = Takes(Rows(reading.arguments()[1], LogOptions()))
    for among, cases in (("shown", takes.revisits), ("new", takes.next_items)):
        later, before, after = cases[takes.after_share(cases, 0.7)][::3], [], []
        for _, case in takes.cases(reading.catalogue, later, [among] * len(later)):
            with case.query() as query:
                before += query.best(query.score("blend", Weights()))
                after += query.best(query.score("blend", tuned))
        assert before != after
        cutoff = np.median([cost for cost, *_ in before])
        assert np.mean([cost <= cutoff for cost, *_ in after]) == pytest.approx(0.5, abs=0.1)


def test_tuning_mends_the_weight_of_embeddings_for_taken_items(reading):
    catalogue, words = Catalogue(), reading.catalogue
    for item_id, item in words.items.numbers.items():
        start, _, end = words.spans[item]
        counts = np.bincount(words.terms[start:end] % 256, minlength=256)
        catalogue.put(item_id, Content(embedding=counts))
    log = reading._replace(catalogue=catalogue)
    result = tune_recall(*log.arguments(), weights=Weights(embedding=-3.0), every=6)
    assert result.weights.embedding > 0
    assert result.protocols["revisits"].gain.lead.low > 0


def test_tuning_says_when_its_weights_do_worse():
    """Users follow an item with an unlike one until the held-out part, and then with a like one."""
    catalogue, rows = Catalogue(), []
    for user in range(400):
        for k in range(8):
            catalogue.put(f"{user}-{k}", Content(f"w{user}"))
        second = f"{user}-1" if user >= 280 else f"hit{user % 15}"
        rows += [(str(user), f"{user}-0", user * 10**10), (str(user), second, user * 10**10 + 1)]
    result = tune_recall(*Log(catalogue, *map(list, zip(*rows, strict=True))).arguments())
    assert result.gain.lead.value < 0
    assert not result.is_better


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "evaluate", "cases", "least"),
    [
        ("online-retail", evaluate_recall, 5755, 0.505),
        ("online-retail", evaluate_next, 3000, 0.245),
        ("ml-100k", evaluate_next, 3000, 0.19),
    ],
)
def test_public_logs(data, name, evaluate, cases, least):
    log = public(data, name)
    report = evaluate(*log.arguments(), methods="blend", scale=log.scale)
    assert report.cases == cases
    assert report.methods["blend"].hit_at_10.value > least
    assert report.methods["blend"].against_similarity.p_value < 0.01
