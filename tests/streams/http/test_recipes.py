"""docs/recipes.md, run from the page against `dev --sample`."""

import json
import re
import subprocess
import sys
from collections import defaultdict

import pytest

from recallstream.dev import sample
from recallstream.dev.processes import free_port
from recallstream.events import Rating
from tests.end_to_end.test_manual import ROOT, shell
from tests.servers.stack import item_ids

pytestmark = pytest.mark.slow

INTRODUCTION, *PARTS = (ROOT / "docs/recipes.md").read_text().split("\n## ")
RECIPES = dict(part.split("\n", 1) for part in PARTS)
USUAL_URL = "http://127.0.0.1:8080"


def code_of(text):
    [code] = re.findall(r"^```\w+\n(.*?)^```", text, re.M | re.S)
    return code


@pytest.fixture
def post(dev, tmp_path):
    """Run commands after the page's own `post`, and give the last one's answer."""
    env = dev.env | dev.variables | {"no_proxy": "127.0.0.1"}

    def run(script):
        start = code_of(INTRODUCTION).replace(USUAL_URL, dev.url)
        printed = shell(start + script, env, tmp_path)
        return json.loads(printed[printed.rindex('{"type":') :])

    return run


def test_the_eight_uses(post):
    bodies = re.findall(r"^\|.*\| `(\{.*\})` \|$", RECIPES["Eight uses"], re.M)
    earlier, ignored, again, basket, because, picks, alike, ranked = (
        item_ids(post(f"post recall '{body}'")) for body in bodies
    )

    bought, rated = defaultdict(set), defaultdict(set)
    for event in sample.events():
        if isinstance(event, Rating) or getattr(event, "taken", False):
            (rated if isinstance(event, Rating) else bought)[event.user_id].add(event.item_id)
    taken = {user: bought[user] | rated[user] for user in sample.HOBBIES}
    assert "coffee" in sample.TITLES[earlier[0]]
    assert set(ignored) == sample.SHELVES["camping"].keys() - taken["ana"] - {"tent"}
    assert set(again) <= taken["ben"]
    assert again[0] in bought["ben"]
    assert set(basket[:3]) <= sample.SHELVES["baking"].keys() - {"cake-tin", "piping-set"}
    assert "lantern" in because[:3]
    assert "plant-pots" in picks[:3]
    assert taken["cleo"].isdisjoint(picks)
    assert alike[0] == "bird-feeder"
    assert ranked == ["plant-pots", "lantern"]
    [stars] = re.findall(r"`(post predictions .*)`", RECIPES["Eight uses"])
    assert post(stars)["predictions"][0]["rating"] > 4


def test_views_clicks_and_purchases(post):
    assert item_ids(post(code_of(RECIPES["Views, clicks and purchases"]))) == ["flask"]


def test_stock_and_prices(post):
    found = item_ids(post(code_of(RECIPES["Stock and prices"])))

    assert "camp-stove" in found
    assert not {"lantern", "kettle", "sleeping-bag"}.intersection(found)


def test_your_own_orders(post, tmp_path):
    (tmp_path / "items.csv").write_text("StockCode,Description\n22752,Nesting boxes\n")
    (tmp_path / "orders.csv").write_text("CustomerID,StockCode,Date\n17850,22752,2010-12-01\n")

    assert item_ids(post(code_of(RECIPES["Your own orders"]))) == ["22752"]


def test_a_nightly_batch(dev):
    program = [sys.executable, "-c", code_of(RECIPES["A nightly batch through Kafka"])]

    printed = subprocess.check_output(program, env=dev.env | dev.variables, text=True)

    lines = [line.split() for line in printed.splitlines()]
    assert [(*line[:2], len(line[2:])) for line in lines] == [(u, "ok", 3) for u in sample.HOBBIES]


def test_a_web_app_reranks_or_else_keeps_its_order(dev, monkeypatch):
    def reranked(url):
        # A busy test machine may need longer than a page should wait.
        code = code_of(RECIPES["A synchronous web app"]).replace("timeout=0.5", "timeout=60")
        exec(code.replace(USUAL_URL, url), names := {})
        return names["reranked"]("cleo", ["tent", "plant-pots"])

    monkeypatch.setenv("no_proxy", "127.0.0.1")

    assert reranked(dev.url) == ["plant-pots", "tent"]
    assert reranked(f"http://127.0.0.1:{free_port()}") == ["tent", "plant-pots"]


def test_a_notebook():
    exec(code_of(RECIPES["A notebook"]), names := {})

    assert names["picks"]["item_id"].tolist() == ["beans"]
    assert names["stars"]["rating"].between(4, 5).all()
    assert names["stars"]["unknown_item"].tolist() == [False, True]
