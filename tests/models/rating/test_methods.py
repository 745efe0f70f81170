import json
import os
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest
from hypothesis import assume, given

from recallmodels.arrays import NONE
from recallmodels.rating import METHODS, Caps, NoData, Ratings, Weights, predict
from recallmodels.rating.rankers import RANKERS
from recallmodels.rating.retrieval import MAX_TERMS
from recallmodels.rating.spectrum import notched_powers
from recallmodels.rating.store.layout import MAX_RATERS
from recallmodels.scale import Scale
from tests.models.rating import literal, tables
from tests.models.rating.tables import ITEMS, random_table, seeded, store_of

every_method = pytest.mark.parametrize("method", METHODS)
SOME_ITEMS = [f"i{n}" for n in range(12)]


@pytest.mark.parametrize("method", ["community", *RANKERS])
@seeded
@given(table=tables.tables)
def test_the_papers_methods_equal_their_equations(method, table):
    rated = sorted({item for user, item in table if user != 0})
    expected = [literal.paper(table, 4, 0, item, method) for item in rated]
    assert predict(store_of(table), 0, rated, method=method).rating == pytest.approx(expected)


@seeded
@given(tables.tables, tables.times)
def test_blend_equals_its_equations(table, time):
    assume(len({value for value, _ in table.values()}) > 1)
    weights = {"mean": 1} | asdict(Weights())
    found = predict(store_of(table), 0, [*ITEMS, "new"], time=time, explain=True)
    for n, item in enumerate([*ITEMS, "new"]):
        signals = literal.blend_signals(table, 0, item, time)
        parts = {name: weights[name] * value for name, value in signals.items()}
        explained = {name: found.explanations[n]["parts"][name] for name in weights}
        assert explained == pytest.approx(parts, abs=1e-5)
        assert found.score[n] == pytest.approx(sum(parts.values()), abs=1e-5)
        assert found.rating[n] == pytest.approx(np.clip(sum(parts.values()), 1, 5), abs=1e-5)


@pytest.mark.parametrize("terms", [1, 2, 3, 4, 7, 8, 14, 33])
def test_the_closed_form_spectrum_equals_a_fourier_transform(terms):
    query = np.random.default_rng(terms).random(terms)
    for own, table in notched_powers(query, {NONE, 0, terms // 2} if terms > 1 else {NONE}):
        kept = [term for term in range(terms) if term != own]
        magnitudes = literal.spectrum(query[kept])
        for position, term in enumerate(kept):
            for breadth in (0, 1, 12, 24):
                gain = literal.filters(np.eye(len(kept))[position] * breadth / 24, magnitudes)
                removed = pytest.approx(magnitudes @ (1 - gain), abs=1e-10 * magnitudes.max())
                assert table[breadth, term] == removed


def test_a_ranker_may_be_written_in_numpy(monkeypatch):
    monkeypatch.setitem(RANKERS, "mine", lambda c: c.total(c.query[c.term] * c.weight))
    ratings = store_of(random_table(2))
    mine, built_in = (predict(ratings, 0, SOME_ITEMS, method=name) for name in ("mine", "dot"))
    assert mine.rating.tolist() == built_in.rating.tolist()


@pytest.mark.parametrize("method", RANKERS)
def test_the_rater_who_agrees_outweighs_the_one_who_does_not(method):
    rows = {"me": {"x": 5}, "like": {"x": 5, "h": 5}, "unlike": {"x": 2, "h": 2}}
    rows = {user: row | {"y": row["x"] if user == "like" else 5} for user, row in rows.items()}
    table = {(user, item): (v, None) for user, row in rows.items() for item, v in row.items()}
    found = predict(store_of(table), "me", ["h"], method=method)
    assert found.rating[0] == pytest.approx((1 * 5 + 0.5 * 2) / 1.5)
    assert (found.basis[0], found.support[0], found.capped[0]) == ("neighbours", 2, False)


@pytest.mark.skipif("RECALLSTREAM_DATA" not in os.environ, reason="RECALLSTREAM_DATA is not set")
@pytest.mark.parametrize("name", ["papers", "costa-roda-tables-1-2"])
def test_answers_equal_an_independent_implementations(name):
    folder = Path(os.environ["RECALLSTREAM_DATA"]).parent / "examples"
    if not folder.is_dir():
        pytest.skip(f"there are no worked examples in {folder}")
    events, answers = (
        [json.loads(line) for line in (folder / f"{name}{end}").read_text().splitlines()]
        for end in (".jsonl", ".expected.jsonl")
    )
    expected = {one["request_id"]: one["predictions"] for one in answers if "predictions" in one}
    ratings = Ratings()
    for event in events:
        if event["type"] == "rating":
            ratings.rate(event["user_id"], event["item_id"], event["rating"])
        elif event["type"] == "prediction_request":
            found = predict(ratings, event["user_id"], event["item_ids"], method=event["method"])
            for n, answer in enumerate(expected.pop(event["request_id"])):
                field = "rating" if "rating" in answer else "rounded"
                assert getattr(found, field)[n] == pytest.approx(answer[field], abs=1e-5)
    assert not expected


@every_method
def test_newcomers_get_a_finite_fallback_with_its_basis(method):
    ratings = store_of(random_table(0))
    known, new = (predict(ratings, user, ["i1", "new"], method=method) for user in (3, "new"))
    assert (known.basis[1], *new.basis) == ("user", "item", "global")
    assert (known.support[1], new.support[1]) == (0, 0)
    assert all(1 < rating < 5 for rating in [*known.rating, *new.rating])
    flags = [(row["unknown_user"], row["unknown_item"]) for row in [*known, *new]]
    assert flags == [(False, False), (False, True), (True, False), (True, True)]


def test_scores_order_the_items_whose_ratings_tie_at_the_top_of_the_scale():
    table = {(user, f"i{n}"): (1 + n // 3, None) for user in range(20) for n in range(12)}
    table |= {(user, "best"): (5, None) for user in range(20)}
    table |= {("fan", f"i{n}"): (5, None) for n in range(6)}
    found = predict(store_of(table), "fan", ["i11", "best"])
    assert found.rating.tolist() == [5, 5]
    assert 5 < found.score[0] < found.score[1]


@pytest.mark.parametrize(("spread", "trusted"), [(0.1, 0.04), (0.8, 0.64)])
def test_one_rating_is_trusted_as_far_as_users_really_differ(spread, trusted):
    random, ratings = np.random.default_rng(0), Ratings(Scale(-9, 9))
    users = np.arange(12_000) // 2
    values = random.normal(0, spread, 6000)[users] + random.normal(0, 0.6, 12_000)
    ratings.update(users, SOME_ITEMS, np.arange(12_000) % 12, values)
    ratings.rate("me", "i0", 2)
    assert predict(ratings, "me", ["i5"]).score[0] / 2 == pytest.approx(trusted, abs=0.04)


@every_method
def test_an_empty_store_has_no_data(method):
    with pytest.raises(NoData):
        predict(Ratings(), "u", ["i"], method=method)


def test_bad_arguments_are_refused_by_name():
    with pytest.raises(ValueError, match=r"'svd'; choose from community, dot, .*blend"):
        predict(Ratings(), "u", ["i"], method="svd")
    with pytest.raises(ValueError, match="mood must be a finite number"):
        Weights(mood=float("nan"))
    with pytest.raises(ValueError, match="caps"):
        Caps(items=0)


@every_method
@pytest.mark.parametrize("value", [0, 7, 10])
def test_ratings_that_are_all_alike_predict_themselves(method, value):
    ratings = store_of(dict.fromkeys(random_table(0), (value, 1)), Scale(0, 10))
    found = predict(ratings, 0, [*SOME_ITEMS, "new"], method=method, time=1)
    assert found.rating == pytest.approx(value, abs=1e-6)


@every_method
@pytest.mark.parametrize("text", ["0,1,0.25", "0.5,5,0.5", "-10,10,1"])
def test_predictions_follow_the_scale(method, text):
    scale, table = Scale.parse(text), random_table(1)

    def rescale(value):
        return scale.low + (value - 1) / 4 * scale.span

    moved = store_of({pair: (rescale(value), time) for pair, (value, time) in table.items()}, scale)
    expected = rescale(predict(store_of(table), 0, SOME_ITEMS, method=method, time=0).rating)
    found = predict(moved, 0, SOME_ITEMS, method=method, time=0)
    assert found.rating == pytest.approx(expected, abs=1e-5)
    assert not np.any((found.rounded - scale.low) % scale.step)
    assert np.abs(found.rounded - found.rating).max() <= scale.step / 2 + 1e-9


@pytest.mark.parametrize(
    ("scale", "values", "rounded"),
    [
        ("1,5", (2, 3), 3),
        ("-10,10", (-3, -2), -2),
        ("0,1,0.1", (0.2, 0.3), 0.3),
        ("0,5,2", (5, 5), 4),
    ],
)
def test_halves_round_up_to_a_step_of_the_scale(scale, values, rounded):
    ratings = store_of({(n, "i"): (v, None) for n, v in enumerate(values)}, Scale.parse(scale))
    assert predict(ratings, "new", ["i"], method="community").rounded[0] == rounded


@every_method
def test_an_items_answer_does_not_depend_on_the_rest_of_the_request(method):
    ratings, asked = store_of(random_table(2)), [*SOME_ITEMS, "new"]
    together = predict(ratings, 0, asked * 25, method=method, time=0, explain=True)
    alone = [predict(ratings, 0, [item], method=method, time=0, explain=True) for item in asked]
    assert together.rating.tolist() == [one.rating[0] for one in alone] * 25
    assert together.explanations == [one.explanations[0] for one in alone] * 25
    assert len(predict(ratings, 0, [], method=method).rating) == 0


@every_method
def test_explanations_add_up_and_name_only_the_users_other_items(method):
    ratings = store_of(random_table(3))
    found, own = predict(ratings, 0, SOME_ITEMS, method=method, explain=True), ratings.of_user(0)
    explanations = json.loads(json.dumps(found.explanations))
    for item, rating, explanation in zip(SOME_ITEMS, found.rating, explanations, strict=True):
        assert sum(explanation["parts"].values()) == pytest.approx(rating)
        weights = [entry["weight"] for entry in explanation["items"]]
        assert weights == sorted(weights, reverse=True)
        assert bool(weights) == (method != "community")
        for entry in explanation["items"]:
            assert entry["item_id"] != item
            assert entry["rating"] == own[entry["item_id"]][0]


def test_a_rater_with_a_long_history_is_searched_to_the_same_effect():
    table = random_table(4) | {(1, f"other{n}"): (n % 5 + 1, n) for n in range(700)}
    expected = [literal.paper(table, 4, 0, item, "vsm") for item in SOME_ITEMS]
    assert predict(store_of(table), 0, SOME_ITEMS, method="vsm").rating == pytest.approx(expected)


@every_method
def test_a_giant_item_is_read_from_its_newest_raters_and_says_so(method):
    old = {(user, "h"): (1, user) for user in range(500)}
    new = {(user, "h"): (5, user) for user in range(500, 500 + MAX_RATERS)}
    ratings = store_of(new | old | {("me", "x"): (3, 0), (1400, "x"): (3, 0)})
    found = predict(ratings, "me", ["h"], method=method)
    read = 500 + MAX_RATERS if method == "community" else MAX_RATERS
    assert (found.support[0], found.capped[0]) == (read, method != "community")
    assert (found.rating[0] == pytest.approx(5)) == (method in RANKERS)


def test_a_sample_of_raters_stands_for_them_all_in_a_large_catalogue():
    table = {(user, item): (user % 5 + 1, user) for user in range(900) for item in "hx"}
    table |= {("other", str(n)): (3, 0) for n in range(600)} | {
        ("me", "x"): (5, 0),
        ("me", "0"): (1, 0),
    }
    ratings = store_of(table)
    sample, whole = (predict(ratings, "me", ["h"], caps=Caps(raters=n)) for n in (200, 1000))
    assert (sample.support[0], sample.capped[0]) == (200, True)
    assert (whole.support[0], whole.capped[0]) == (900, False)
    assert sample.rating == pytest.approx(whole.rating, abs=0.02)


@pytest.mark.parametrize(("method", "cap"), [("vsm", MAX_TERMS), ("blend", Caps().items)])
def test_a_giant_user_is_read_from_their_newest_ratings_and_says_so(method, cap):
    table = {("me", str(n)): (n % 5 + 1, n) for n in range(cap + 1)} | {(1, "h"): (2, 0)}
    for shared, basis in [("0", "item"), ("1", "neighbours")]:
        found = predict(store_of(table | {(1, shared): (3, 0)}), "me", ["h"], method=method)
        assert (found.basis[0], found.capped[0]) == (basis, True)
