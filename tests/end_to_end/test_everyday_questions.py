"""Each use of a trigger, through Kafka, HTTP and the client."""

import time

import pytest

from recallstream.client import connect
from recallstream.events import Recall, Trigger
from tests.servers.redis import url_of
from tests.servers.stack import Stack, item, item_ids, rating, recommendation
from tests.streams.http.calls import call

DAY = 86_400
NOW = round(time.time())
THINGS = {
    "tent": "ridge shelter",
    "pegs": "steel spikes",
    "mallet": "rubber hammer",
    "stove": "gas burner",
    "cake": "lemon sponge",
    "tin": "baking mould",
}


def visit(user_id, *names, days_ago=3, taken=True):
    at = NOW - days_ago * DAY
    return [recommendation(user_id, name, taken=taken, time=at + n) for n, name in enumerate(names)]


@pytest.fixture(scope="module")
def shop(kafka_address, shared_redis, tmp_path_factory):
    """Its own crowd, since every user's takes shape every answer."""
    folder = tmp_path_factory.mktemp("shop")
    with Stack(kafka_address, url_of(shared_redis), folder, max_wait=20, partitions=2) as made:
        made.start_worker()
        made.send(*(item(name, text, time=NOW - 30 * DAY) for name, text in THINGS.items()))
        for n in range(6):
            made.send(*visit(f"camper-{n}", "tent", "pegs", "mallet", "groundsheet"))
            made.send(*visit(f"baker-{n}", "cake", "tin"))
        made.send(*visit("ana", "tent", days_ago=2), *visit("ana", "stove", "pegs", taken=False))
        yield made


USES = {
    "you saw this earlier": ({"user_id": "ana", "item_id": "mallet"}, {"tent", "stove", "pegs"}),
    "still interested": (
        {"user_id": "ana", "item_id": "tent", "among": "ignored", "limit": 1},
        {"pegs"},
    ),
    "buy it again": ({"user_id": "ana", "among": "taken"}, {"tent"}),
    "complete the basket": (
        {"user_id": "ana", "basket": ["cake"], "among": "all", "limit": 1},
        {"tin"},
    ),
    "because you watched": (
        {"user_id": "ana", "item_id": "tent", "among": "new", "limit": 3},
        {"pegs", "mallet", "groundsheet"},
    ),
    "top picks": (
        {"user_id": "ana", "among": "new", "limit": 3},
        {"pegs", "mallet", "groundsheet"},
    ),
    "more like this": ({"item_id": "cake", "among": "new", "limit": 1}, {"tin"}),
    "a re-rank": (
        {"user_id": "ana", "candidates": ["nothing", "tin", "mallet"], "limit": 1},
        {"mallet"},
    ),
}


@pytest.mark.parametrize("use", USES)
def test_kafka_and_http_give_the_same_right_answer(shop, use):
    fields, expected = USES[use]
    request = fields | {"request_id": use, "time": NOW, "explain": True}

    answer = shop.ask({"type": "trigger"} | request)

    assert (answer["status"], set(item_ids(answer))) == ("ok", expected)
    assert all(0 <= each["score"] <= 1 for each in answer["items"])
    assert call(shop.workers[0], "/v1/recall", request).json == answer


async def test_the_client_asks_without_a_user_and_reads_absent_fields(shop):
    trigger = Trigger(request_id="r", basket=["tent"], among="new", explain=True, time=NOW)
    async with connect(shop.settings) as client:
        answer = await client.recall(trigger)

    first = answer.items[0]
    assert (type(answer), answer.user_id) == (Recall, None)
    assert (first.because, first.last_recommended) == (["tent"], None)


def test_candidates_all_come_back_with_the_unknown_last_unless_min_score_cuts_them(shop):
    request = {
        "type": "trigger",
        "item_id": "tent",
        "candidates": ["nothing", "tin", "pegs"],
        "time": NOW,
    }

    ranked = shop.ask(request)
    cut = shop.ask(
        request | {"min_score": (ranked["items"][0]["score"] + ranked["items"][1]["score"]) / 2}
    )

    assert (item_ids(ranked), item_ids(cut)) == (["pegs", "tin", "nothing"], ["pegs"])


def test_history_needs_a_user_and_a_new_user_gets_what_is_trending(shop):
    assert "user_id: is required" in shop.ask({"type": "trigger", "item_id": "tent"})["error"]
    assert shop.recall("newcomer", "tent")["status"] == "no_history"
    assert item_ids(shop.ask({"type": "trigger", "user_id": "newcomer", "among": "new"}))


def test_a_fan_and_a_hater_of_one_item_get_different_picks(shop):
    shop.send(rating("fan", "cake", 5, time=NOW - DAY), rating("hater", "cake", 1, time=NOW - DAY))

    fan, hater = (
        item_ids(shop.ask({"type": "trigger", "user_id": user, "among": "new", "time": NOW}))
        for user in ("fan", "hater")
    )

    assert (fan[0], "cake" in fan + hater) == ("tin", False)
    assert hater[0] != "tin"


def test_a_second_persons_take_counts_in_the_next_answer_and_one_account_never_does(shop):
    def linked(**user):
        request = {"type": "trigger", "item_id": "stove", "among": "new", "explain": True} | user
        return [each["item_id"] for each in shop.ask(request)["items"] if each.get("because")]

    shop.send(
        *(row for day in range(4, 200) for row in visit("bot", "stove", "secret", days_ago=day))
    )
    assert "secret" not in linked(user_id="newcomer")
    shop.send(*visit("someone-else", "stove", "secret"))
    assert "secret" in linked(user_id="newcomer")
    assert "secret" not in linked(), "the anonymous visitor may be one of the two"
    shop.send(*visit("a-third", "stove", "secret"))
    assert "secret" in linked()


def test_published_weights_apply_at_once_and_can_be_withdrawn(shop):
    def answer():
        return shop.recall("ana", "mallet", time=NOW)["items"]

    before = answer()
    shop.send({"type": "weights", "recall": {"recency": 5}, "time": NOW})
    assert answer() != before
    shop.run("tune", "--undo", check=True)
    assert answer() == before
