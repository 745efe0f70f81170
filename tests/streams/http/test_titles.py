import re

import pytest

from recallmodels.recall import METHODS, Catalogue, Content
from recallmodels.recall.weights import SIGNALS
from recallstream.http.console import FILES
from recallstream.http.titles import FOUND, find_items, title_of

TEXTS = {
    "lamp": "Rechargeable tent lantern",
    "tent": "Lightweight trail tent, with pegs, poles and a bag",
    "can": "Copper watering can",
    "crème": "Crème brûlée dishes",
    "who": "The Who",
    "tokyo": "東京の地図",
    "sku-7": "",
}


@pytest.fixture(scope="module")
def catalogue():
    made = Catalogue()
    for item_id, text in TEXTS.items():
        made.put(item_id, Content(text), hidden=item_id == "can")
    for n in range(3_000):
        made.put(f"mug-{n}", Content(f"Blue mug number x{n}"))
    made.put("mug", Content("Blue mug"))
    return made


@pytest.mark.parametrize(
    ("typed", "first"),
    [
        ("LANTERNS", "lamp"),
        ("lant", "lamp"),
        ("rechargea", "lamp"),
        ("tent lan", "lamp"),
        ("tent", "tent"),
        ("watering can", "can"),
        ("creme brulee", "crème"),
        ("the who", "who"),
        ("東京", "tokyo"),
        ("sku-7", "sku-7"),
        ("blue", "mug"),
        ("blue mug x2999", "mug-2999"),
    ],
)
def test_items_are_found_by_their_words_or_their_id(catalogue, typed, first):
    found = find_items(catalogue, typed)

    assert found[0] == first
    assert len(set(found)) == len(found) <= FOUND


@pytest.mark.parametrize("typed", ["zebra", " ", "!", "tag"])
def test_other_words_find_nothing(catalogue, typed):
    assert find_items(catalogue, typed) == find_items(Catalogue(), typed) == []


def test_a_title_is_cut_after_a_whole_word_and_says_so():
    assert title_of("word " * 20_000) == "word " * 19 + "word…"
    assert title_of(" \n\t") == ""


def test_the_console_has_words_for_every_method_and_signal():
    explained = set(re.findall(r"^  (\w+):\s", FILES["/static/words.js"].read_text(), re.M))

    assert {*METHODS, *(name.removeprefix("new_") for name in SIGNALS)} <= explained
