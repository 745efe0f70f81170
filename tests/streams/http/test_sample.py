"""`dev --sample`: what its console opens onto."""

import json
import re
import signal

import pytest
from playwright.sync_api import expect

from recallstream.dev import sample
from tests.servers.stack import eventually
from tests.streams.http.calls import call
from tests.streams.http.pages import PANELS, all_panels_become, enter, fragment_of, run_copied

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("address", ["console", "url"])
def test_the_sample_opens_with_every_panel_filled_and_nothing_from_outside(page, dev, address):
    fetched = []
    page.on("request", lambda request: fetched.append(request.url))

    page.goto(getattr(dev, address))

    expect(page.locator("#recall h3")).to_contain_text(sample.TITLES[sample.TRIGGER])
    expect(page.locator("#recalled li").first).to_contain_text("coffee →")
    expect(page.locator("#recalled")).to_contain_text("what others take with the trigger")
    expect(page.locator("#recalled")).to_contain_text("the chance that they take it next")
    expect(page.locator("#users button")).to_contain_text(list(sample.HOBBIES))
    expect(page.locator("#recalled .warm").first).to_have_text("not by similarity")
    expect(page.locator("#similar .title")).to_have_text([re.compile("coffee")] * 3)
    expect(page.locator("#relations path").first).to_be_visible()
    expect(page.locator("#predictions .title")).to_have_text(
        [sample.TITLES[each] for each in sample.UNRATED]
    )
    expect(page.locator("#experiments h3")).to_contain_text("made-up")
    expect(page.locator("#experiments .title")).to_have_text(["blend", "similarity"])
    expect(page.locator("#experiments")).to_contain_text("All 300 users are counted")
    assert all(url.startswith(dev.url + "/") and "ana" not in url for url in fetched)


def test_every_panel_follows_a_user_who_was_only_typed(page, dev):
    asked = {"user_id": "ben", "item_ids": ["cake-tin"]}
    [bens] = call(dev, "/v1/predictions", asked).json["predictions"]
    page.goto(dev.console)

    page.get_by_label("User id").fill("ben")
    page.get_by_label("Find an item to rate").fill("cake-tin")
    page.get_by_role("button", name="Add to the ratings").click()

    expect(page.locator("#predictions li").nth(3)).to_contain_text(f"{bens['rating']:.2f}")
    for panel in PANELS[:-1]:
        expect(page.locator(f"#{panel} bdi").get_by_text("ben", exact=True)).to_be_visible()
    page.get_by_role("button", name="Remove lantern").click()
    expect(page.locator("#predictions .id")).to_have_text(["rolling-pin", "plant-pots", "cake-tin"])
    expect(page.get_by_role("button", name="Remove rolling-pin")).to_be_focused()
    page.go_back()
    expect(page.locator("#predictions li")).to_have_count(4)


def test_unknown_ids_are_marked_and_overlong_ones_refused(page, dev):
    page.goto(f"{dev.url}/#user=ana&item=tent&item={'x' * 513}&ranker=magic")
    expect(page.locator("#ignored")).to_contain_text("item: An id has at most 512")

    for item_id in ("no-such-item", "lantern ", "x" * 513):
        enter(page, "Find an item to rate", item_id)
    expect(page.locator("#item-problem")).to_contain_text("512 characters, not 513")
    expect(page.locator("#predictions .id")).to_have_text(["tent", "no-such-item", '"lantern "'])
    expect(page.locator("#predictions").get_by_text("not in the catalogue")).to_have_count(2)
    expect(page.locator("#predictions .bar")).to_have_count(1)

    enter(page, "Find a trigger", "no-such-item")
    expect(page.locator("#recalled")).to_contain_text("knows nothing of the trigger")
    enter(page, "User id", "nobody")
    expect(page.locator("#profile .badge")).to_have_text("unknown user")
    expect(page.locator("#predictions")).to_contain_text("no ratings from this user")


def test_six_presses_of_down_choose_the_sixth_trigger(page, dev):
    page.goto(f"{dev.url}/#user=ana")
    sixth = page.locator("#history option").nth(6).get_attribute("value")
    page.get_by_label("from their history").focus()

    for _ in range(6):
        page.keyboard.press("ArrowDown", delay=30)

    expect(page.locator("#recall h3")).to_contain_text(sample.TITLES[sixth])
    assert fragment_of(page)["trigger"] == [sixth]


def test_a_request_is_built_from_titles_and_filters_and_copied(page, dev, tmp_path):
    page.goto(f"{dev.url}/#user=")
    page.get_by_label("Rank among").select_option("all")
    for words, title in (("trail te", "Lightweight trail tent"), ("stov", "Folding trail stove")):
        page.get_by_label("Find an item for the basket").fill(words)
        expect(page.locator("#basket-found li").first).to_contain_text(title)
        page.keyboard.press("ArrowDown")
        page.keyboard.press("Enter")
    for name, test, value in (("price", "≤", "25"), ("in_stock", "is", "true")):
        page.get_by_label("Attribute").fill(name)
        page.get_by_label("Test").select_option(label=test)
        enter(page, "Value", value)
    page.get_by_label("Test").select_option(label="has tag")
    enter(page, "Value", "camping")

    expect(page.locator("#recall h3")).to_contain_text("anonymous visitor with Lightweight")
    answer = json.loads(run_copied(page, "recall", tmp_path)[1])
    item_ids = [each["item_id"] for each in answer["items"]]
    assert set(item_ids) == {"trail-mug", "flask", "lantern", "head-torch"}
    expect(page.locator("#recalled .id")).to_have_text(item_ids)
    page.get_by_role("button", name="Remove in_stock is true").click()
    expect(page.locator("#recalled")).to_contain_text("kettle")


def test_a_restart_under_an_open_page_is_ready_only_with_the_same_results(page, dev):
    def results():
        all_panels_become(page, "fresh")
        parts = "#profile, #recalled .id, #relations, #predictions .id, #experiments"
        return page.locator(parts).all_inner_texts()

    def is_ready():
        is_ready = call(dev, "/readyz").status == 200
        reply = call(dev, "/console/user", {"user_id": "ana"})
        assert reply.json == whole or (not is_ready and reply.json.get("stale", True))
        return is_ready

    page.goto(dev.console)
    before, whole = results(), call(dev, "/console/user", {"user_id": "ana"}).json
    dev.stop(signal.SIGINT)
    expect(page.locator("#health")).to_have_text("Unreachable")

    dev.log.unlink()
    dev.start()
    eventually(is_ready)

    expect(page.locator("#health")).to_have_text("Ready")
    assert results() == before
    dev.read_addresses()
