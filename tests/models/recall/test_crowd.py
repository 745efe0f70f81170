"""The crowd: what it reads, what it keeps to itself, and that only its rows matter."""

import math
import random
from collections import defaultdict

import numpy as np
import pytest

from recallmodels.ids import key_of
from recallmodels.recall import Catalogue, Crowd, History, recall
from recallmodels.recall.crowd import pairs
from recallmodels.recall.crowd.reading import TAKERS, Reading
from recallmodels.scale import Scale
from recallmodels.times import Micros, as_datetimes
from tests.models.recall import literal_crowd
from tests.models.recall.literal import HOUR, MINUTE
from tests.models.recall.worlds import DAY, catalogue_of, crowd_of, ids, visits

NOW = 30 * DAY
SECOND = 1_000_000


def like(crowd, item_id, user="newcomer", **options):
    options |= {"user": user, "item_id": item_id, "among": "new", "time": NOW}
    return recall(crowd.catalogue, crowd=crowd, **options)


def scores(answer):
    return {item.item_id: item.score for item in answer}


def test_a_pair_needs_two_other_users():
    def answer(together, **options):
        """Three users take "a" and "b". Only so many of them take the one near the other."""
        rows = [(f"u{k}", "a", DAY) for k in range(3)] + [(f"x{k}", "c", DAY) for k in range(3)]
        rows += [(f"{'u' if k < together else 'v'}{k}", "b", DAY) for k in range(3)]
        return like(crowd_of(rows), "a", explain=True, **options)

    assert answer(1) == answer(0)
    assert answer(2, user="u0") == answer(0, user="u0")
    first = answer(2)[0]
    assert (first.item_id, first.because) == ("b", ["a"])
    assert first.score > 2 * scores(answer(0))["b"]


@pytest.mark.parametrize("user", ["spy", None])
def test_one_account_cannot_learn_what_one_other_took_together(user):
    """The spy takes both items, and asks as themselves or with no user."""

    def answer(time_of_b):
        rows = [("spy", "a", DAY), ("spy", "b", DAY), *visits(["c"], users=9, time=2 * DAY)]
        rows += [("victim", "a", 2 * DAY), *visits(["a"], users=3, name="other")]
        rows += [("victim" if time_of_b == 2 * DAY else "someone", "b", time_of_b)]
        return scores(like(crowd_of(rows), "a", user=user))

    assert answer(2 * DAY) == answer(DAY // 2)


def test_a_request_with_no_user_needs_three_accounts():
    for users, because in ((2, []), (3, ["a"])):
        crowd = crowd_of(visits(["a", "b"], users) + visits(["a"], users=3, name="other"))
        assert like(crowd, "a", user=None, explain=True)[0].because == because


def test_two_users_with_different_pairs_reveal_neither():
    def answer(first, second):
        rows = visits([first, "b"], users=1) + visits([second, "b"], users=1, name="other")
        rows += [(f"{item}{k}", item, DAY) for item in "xy" for k in range(2)]
        crowd = crowd_of(
            rows + visits([{"x": "p", "p": "x"}[first], {"y": "q", "q": "y"}[second]], 1, "z")
        )
        return scores(like(crowd, None, basket=["x", "y"]))

    assert answer("x", "y")["b"] == answer("p", "q")["b"]


def test_a_bot_counts_as_one_account_however_much_it_does():
    people = visits(["a", "b"], users=5) + visits(["c"], users=3, name="fan")
    once = [("bot", item, DAY) for item in ("a", "spam")]
    flood = [("bot", item, DAY - k * HOUR // 200) for k in range(3000) for item in ("a", "spam")]
    calm, flooded = crowd_of(people + once), crowd_of(people + flood)
    assert like(flooded, "a") == like(calm, "a")
    assert ids(like(flooded, "a")) == ["b", "c", "spam"]
    assert like(flooded, None, method="trending") == like(calm, None, method="trending")


def test_a_bot_neither_fills_the_crowd_nor_leads_its_trends():
    people = visits(["a", "b"], users=20)
    flood = [("bot", f"spam{k}", 2 * DAY + k * SECOND) for k in range(2000)]
    crowd = crowd_of(people + flood, size=100)
    assert ids(like(crowd, "a"))[0] == "b"
    assert ids(like(crowd, None))[:2] == ["a", "b"]


def test_a_crawler_that_takes_every_item_does_not_set_the_pace():
    """Old favourites, a long tail with one taker each, and then one account that takes it all."""
    dice = random.Random(0)
    people = [
        (f"u{user}", f"hit{k}", DAY + dice.randrange(20 * DAY))
        for k in range(5)
        for user in range(60 - 8 * k)
    ]
    people += [(f"t{k}", f"tail{k}", NOW - HOUR) for k in range(100)]
    crawl = [("crawler", item, NOW - SECOND) for item in {item for _, item, _ in people}]

    calm, crawled = crowd_of(people), crowd_of(people + crawl)

    turnovers = [Reading(crowd, None, NOW).turnover for crowd in (calm, crawled)]
    assert turnovers[1] == pytest.approx(turnovers[0], abs=0.05)
    assert ids(like(crawled, None))[0].startswith("hit")


def test_scores_do_not_show_which_items_one_person_took_at_once():
    lone = [(f"p{user}", f"p{user}-{k}", DAY + user * HOUR) for user in range(4) for k in range(3)]
    crowd = crowd_of(visits(["a", "b"], users=5, time=2 * DAY) + lone)

    answer = like(crowd, None, candidates=[item for _, item, _ in lone])

    assert (len(answer), len(set(scores(answer).values()))) == (12, 1)


def test_two_stray_takes_leave_the_trends_of_a_log_without_flags():
    crowd = crowd_of(visits(["a", "b"], users=50, time=2 * DAY), taken=False)
    crowd.add(["x", "y"], ["old", "older"], as_datetimes([DAY, DAY]), [True, True])

    assert ids(like(crowd, None))[:2] == ["a", "b"]


def test_stand_ins_serve_a_log_without_takes_and_give_way_to_takes():
    ignored = visits(["a", "slate"], users=300, name="idle", time=2 * DAY)
    crowd = crowd_of(ignored, taken=False, size=100)
    assert ids(like(crowd, "a")) == ["slate"]

    takes = visits(["a", "b"], users=2)
    crowd.add(*zip(*takes, strict=True), [True] * 4)
    assert like(crowd, "a") == like(crowd_of(takes), "a")
    assert ids(like(crowd, None)) == ["a", "b"]
    assert ids(like(crowd, "slate"))[0] == "a"


def test_dislikes_raise_no_trend():
    rows = visits(["a", "b"], users=5) + visits(["c"], users=9, name="fan")
    calm, hated = crowd_of(rows), crowd_of(rows)
    hated.rate(*columns((f"critic{k}", "a", 2 * DAY, 1) for k in range(50)))

    for method in ("blend", "trending", "popular"):
        assert like(hated, None, method=method) == like(calm, None, method=method)


def test_one_who_took_an_item_and_disliked_it_is_one_account():
    crowd = crowd_of(visits(["a", "b"], users=1) + visits(["a"], users=3, name="other"))
    crowd.rate(*columns([("user0", "a", DAY + MINUTE, 1)]))

    assert like(crowd, "a", explain=True)[0].because == []


def test_the_columns_of_a_write_are_checked():
    crowd = Crowd(Catalogue(), Scale(1, 5))
    with pytest.raises(ValueError, match=r"one length.*\[2, 1, 1, 1\]"):
        crowd.add(["u", "v"], ["a"], [0], [True])
    with pytest.raises(ValueError, match="7 is outside the scale 1,5,1"):
        crowd.rate(["u"], ["a"], [0], [7])
    with pytest.raises(ValueError, match="another catalogue"):
        recall(Catalogue(), crowd=crowd, among="new", time=0)
    assert (len(crowd), crowd.catalogue.items.numbers) == (0, {})


@pytest.mark.parametrize("seed", range(20))
def test_the_evidence_is_that_of_the_equations(seed):
    dice, items = random.Random(seed), list("abcdefghijkl")
    times = {
        (dice.randrange(30), dice.choice(items)): DAY + dice.randrange(12) * 10 * MINUTE
        for _ in range(120)
    }
    takes = {(*key, time) for key, time in times.items()} | {(*key, 0) for key in list(times)[:15]}
    ratings = {
        (dice.randrange(30, 55), dice.choice(items)): (
            dice.randrange(12) * 10 * MINUTE,
            dice.choice([1, 5]),
        )
        for _ in range(70)
    }
    crowd = crowd_of(dice.sample(sorted(takes), len(takes)))
    crowd.rate(*zip(*((*key, *value) for key, value in ratings.items()), strict=True))
    rows = [(*row, True) for row in takes] + [(*key, t, r > 3) for key, (t, r) in ratings.items()]
    anchors = {"b": 0.5, "c": -0.3, "d": 0.2}

    number, reading = crowd.catalogue.items.find, Reading(crowd, key_of(0), NOW)
    found = reading.pairs(
        number(["a"]).item(), number(list(anchors)), np.array([*anchors.values()])
    )
    signals = reading.signals(number(items), found, crowd.catalogue.scratch)

    expected = literal_crowd.evidence([row for row in rows if row[0] != 0], "a", anchors)
    for column, item in enumerate(items):
        assert signals[: len(pairs.CHANNELS), column] == pytest.approx(expected[item], abs=1e-6)
        assert signals[TAKERS, column] == len({row[0] for row in rows if row[1] == item and row[3]})

    # To rank a few items, it skips the others, but still shows whether they have any evidence.
    ranked, scratch = number(["a", *anchors, items[-1]]), crowd.catalogue.scratch
    asked = ranked.item(0), ranked[1:-1], np.array([*anchors.values()])
    few, found = reading.pairs(*asked, ranked), reading.pairs(*asked, number(items))
    assert (reading.signals(ranked, few, scratch) == reading.signals(ranked, found, scratch)).all()
    assert bool({*few.items} - {*ranked}) == bool({*found.items} - {*ranked})


class Store:
    """The rows that a crowd should have, as plain sets, beside one that follows each change."""

    def __init__(self, size):
        self.size, self.shown, self.ratings, self.erased = size, set(), {}, {}
        self.running = Crowd(self.catalogue(), size=size)

    def catalogue(self):
        return catalogue_of({f"i{k}": f"w{k % 3} w{k % 5}" for k in range(0, 30, 2)})

    def fresh(self, dice):
        crowd = Crowd(self.catalogue(), size=self.size)
        for item, time in self.erased.items():
            crowd.forget_item(item, Micros(time))
        if shown := dice.sample(sorted(self.shown), len(self.shown)):
            crowd.add(*columns(shown))
        if self.ratings:
            crowd.rate(*columns((*key, *value) for key, value in sorted(self.ratings.items())))
        return crowd

    def change(self, dice, clock):
        crowd, what = self.running, dice.random()
        user, item, time = dice.randrange(25), f"i{dice.randrange(30)}", moment(dice, clock)
        takers = {row[0] for row in self.shown if row[3]}
        if what < 0.6:
            taken = user < 3 or (user < 18 and dice.random() < 0.5)
            rows = [
                (user, f"i{dice.randrange(30)}", time, taken)
                for _ in range(dice.choice([1, 3, 70]))
            ]
            if taken or user not in takers:
                self.shown = {row for row in self.shown if row[0] != user or row[3] or not taken}
                self.shown |= set(rows)
                crowd.add(*columns(rows * 2))
        elif what < 0.8:
            user, item = dice.choice([(user, item), *sorted(self.ratings)[:1]])
            value = dice.choice([1, 3, 5, math.nan])
            self.ratings[user, item] = time, value
            crowd.rate(*columns([(user, item, 0, 5), (user, item, time, value)]))
        elif what < 0.9 and self.shown:
            row = dice.choice(sorted(self.shown))
            self.shown.remove(row)
            crowd.remove(*columns([row]))
        elif what < 0.94:
            self.drop(lambda row: row[0] == user and row[2] <= time)
            crowd.forget_users([user], as_datetimes([time]))
        elif what < 0.98:
            self.erased[item] = max(time, self.erased.get(item, 0))
            crowd.forget_item(item, Micros(time))
        else:
            self.drop(lambda row: row[2] <= time // 3)
            crowd.forget_before(Micros(time // 3))
        self.drop(lambda row: row[2] <= self.erased.get(row[1], -1))

    def drop(self, is_gone):
        self.shown = {row for row in self.shown if not is_gone(row)}
        self.ratings = {k: v for k, v in self.ratings.items() if not is_gone((*k, *v))}

    def horizon(self):
        """The second of the `size`th newest take or rating, counting a tenth for an account."""
        seconds = defaultdict(list)
        rated = [(*key, time) for key, (time, value) in self.ratings.items() if value == value]
        for user, _, time, *_ in [*rated, *(row for row in self.shown if row[3])]:
            seconds[user].append(time // SECOND)
        counted = sorted(
            s for own in seconds.values() for s in sorted(own)[-(self.size // 10 + 1) :]
        )
        return counted[-self.size] if len(counted) > self.size else None


def moment(dice, clock):
    return DAY + dice.randrange(clock // 2, clock + 1) * dice.choice([MINUTE, MINUTE + SECOND // 3])


def columns(rows):
    users, items, times, values = zip(*rows, strict=True)
    return list(users), items, as_datetimes(times), list(values)


def answers(crowd):
    history = History(["i1", "i2", "i3"], [0, DAY, DAY])
    asks = [{"item_id": "i4"}, {}, {"basket": ["i5", "i6"]}, {"method": "popular"}]
    options = {"crowd": crowd, "user": 1, "among": "all", "time": NOW, "limit": 30}
    found = [recall(crowd.catalogue, history, **options, **ask) for ask in asks]
    return [[(item.item_id, round(item.score, 12)) for item in answer] for answer in found]


@pytest.mark.parametrize("size", [10**6, 150, 40])
@pytest.mark.parametrize("seed", range(3))
def test_a_running_crowd_equals_a_fresh_one(seed, size):
    dice, store, reloads, bounded = random.Random(seed), Store(size), 0, 0
    for step in range(300):
        store.change(dice, 10 + step)
        if store.running.needs_reload:
            store.running, reloads = store.fresh(dice), reloads + 1
        store.running.prepare()
        if (horizon := store.horizon()) is not None:
            assert store.running.takes.horizon.second == horizon
            bounded += 1
        if step % 6 == 0:
            assert answers(store.running) == answers(store.fresh(dice))
    assert reloads < 30
    assert (bounded > 20) == (size < 1000)

    store.running.forget_before(NOW)
    assert len(store.running) == 0
    assert not store.running.needs_reload
    assert store.running.catalogue.items.numbers.keys() == store.catalogue().items.numbers.keys()


@pytest.mark.parametrize("size", [10**6, 9000])
def test_loading_in_pages_equals_following_each_row(size):
    """Long lists, repeated rows, ratings set twice, and more items than the boards hold."""
    dice, count = np.random.default_rng(0), 24_000
    users, codes = dice.geometric(0.01, count), (3000 * dice.random(count) ** 3).astype(int)
    names, times = list(map(str, range(3000))), DAY + dice.integers(900, size=count) * MINUTE
    values = dice.choice([1, 5, np.nan], count)

    def write(crowd, rows):
        page = users[rows], names, as_datetimes(times[rows])
        crowd.add(*page, np.ones(len(rows), bool), codes[rows])
        crowd.rate(*page, values[rows], codes[rows])

    def found(crowd):
        asks = [(None, "blend"), ("0", "blend"), ("9", "blend"), (None, "popular")]
        return [like(crowd, trigger, method=method, limit=600) for trigger, method in asks]

    loaded, followed, at_once, fresh = (Crowd(Catalogue(), size=size) for _ in range(4))
    for rows in np.array_split(np.arange(count), 5):
        write(loaded, rows)
    for rows in np.array_split(np.arange(count), 30):
        followed.prepare()
        write(followed, rows)
    write(at_once, np.arange(500))
    at_once.prepare()
    write(at_once, np.arange(count))
    assert found(loaded) == found(followed) == found(at_once)

    if size > count:
        for crowd in (loaded, followed):
            crowd.forget_users(np.arange(150), as_datetimes([NOW] * 150))
        write(fresh, np.flatnonzero(users >= 150))
        assert found(loaded) == found(followed) == found(fresh)
        assert loaded.catalogue.items.numbers.keys() == fresh.catalogue.items.numbers.keys()


def test_bounded_reads_do_not_depend_on_the_order_of_arrival():
    """More takers, longer baskets and more equal leaders than a request reads, all at one time."""
    dice = random.Random(0)
    rows = [(u, f"i{int(900 * dice.random() ** 3)}", DAY) for u in range(400) for _ in range(90)]
    first, second = crowd_of(rows), crowd_of(rows[::-1])
    for trigger in ("i0", "i500", None):
        assert like(first, trigger, limit=40) == like(second, trigger, limit=40)


def test_a_take_needs_at_most_32_bytes_and_the_size_holds():
    dice, crowd = np.random.default_rng(0), Crowd(Catalogue(), size=200_000)
    names = [str(k) for k in range(2000)]
    for start in range(0, 300_000, 5000):
        users, times = dice.integers(5000, size=5000), (start + np.arange(5000)) * SECOND
        crowd.add(
            users, names, as_datetimes(times), np.ones(5000, bool), dice.integers(2000, size=5000)
        )
        crowd.prepare()
        assert len(crowd) < 1.15 * 200_000
        assert start < 100_000 or crowd.nbytes <= 32 * len(crowd)
