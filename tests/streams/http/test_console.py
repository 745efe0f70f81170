"""The console, in Chromium."""

import json
import signal
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from tests.servers.stack import eventually, item, rating, recommendation
from tests.servers.web import PrefixProxy
from tests.streams.http.calls import BEARER, TOKEN, call
from tests.streams.http.pages import all_panels_become, enter, fragment_of, run_copied

pytestmark = pytest.mark.slow

MARKUP = '<img src=x onerror="document.title=1"></bdi><script>document.title=1</script>'
LAST_YEAR = {"time": 1_700_000_000}


def unlock(page, token=TOKEN):
    expect(page.get_by_label("token")).to_be_focused()
    page.keyboard.type(token)
    page.keyboard.press("Enter")


def test_markup_in_ids_titles_and_tags_stays_text(page, service, worker):
    user, old, new = (f"{name}{MARKUP}" for name in ("user", "old", "new"))
    service.send(
        item(old, f"title{MARKUP}", tags=[MARKUP], features={MARKUP: 1}),
        item(new, tags=[MARKUP]),
        recommendation(user, old, **LAST_YEAR),
        rating(user, old, 4),
    )
    service.recall(user, new)

    page.goto(f"{worker.url}/#{urlencode({'user': user, 'trigger': new, 'item': new})}")

    expect(page.locator("#recalled .title")).to_have_text(f"title{MARKUP}")
    expect(page.locator("#recalled .id")).to_have_text(old)
    expect(page.locator("#recalled .tag")).to_have_text(MARKUP)
    expect(page.locator("#recalled .reasons")).to_contain_text(MARKUP)
    expect(page.locator("#recall h3 bdi")).to_have_text([new, user])
    expect(page.locator("#history option").last).to_contain_text(f"title{MARKUP}")
    expect(page.locator("#relations svg")).to_contain_text(MARKUP)
    expect(page.locator("#predictions .title")).to_have_text(new)
    assert page.locator("main img, main script").count() == 0
    assert page.title() == "recallstream console"


def test_awkward_ids_stay_distinct_and_unchanged_in_the_address(page, service, worker):
    users = ["c/d", "c%2Fd", "c:{d}", "c d", " c d ", "c+d", "..", "c&user=d#", "🙂", "__proto__"]
    service.send(
        *(item(f"console-{n}", "zither") for n in range(len(users) + 1)),
        *(recommendation(user, f"console-{n}", **LAST_YEAR) for n, user in enumerate(users, 1)),
    )
    page.goto(f"{worker.url}/#trigger=console-0")

    for n, user in enumerate(users, 1):
        enter(page, "User id", user)
        expect(page.locator("#recalled .id")).to_have_text(f"console-{n}")
        assert fragment_of(page)["user"] == [user]
    for user in reversed(users[:-1]):
        page.go_back()
        expect(page.get_by_label("User id")).to_have_value(user)


def test_ids_stay_text_in_the_copied_command(page, service, worker, tmp_path):
    user = "o'brien'; touch a; echo '$(touch b) `touch c` !! \\' \"\n\x1b[2J\x9b\u202e🙂"
    service.send(rating(user, user, 4))
    page.goto(f"{worker.url}/#{urlencode({'user': user, 'item': user})}")

    for panel in ("recall", "predict"):
        command, printed = run_copied(page, panel, tmp_path)
        assert json.loads(printed)["user_id"] == user
        assert command.replace("\\\n", "").isprintable()
    assert not list(tmp_path.iterdir())


def test_at_320_pixels_words_stay_whole_and_like_titles_differ(page, service, worker):
    long = "Lightweight " * 30
    texts = {"narrow-1": long + "red", "narrow-2": long + "blue", "narrow-3": " \u200b "}
    texts["narrow-" + "4" * 500] = "x" * 300
    for item_id, text in texts.items():
        service.send(item(item_id, text), rating("narrow", item_id, 3))
        service.send(recommendation("narrow", item_id, **LAST_YEAR))
    page.set_viewport_size({"width": 320, "height": 640})
    given = {"user": "narrow", "item": list(texts), "basket": "narrow-" + "5" * 500, "among": "all"}

    page.goto(f"{worker.url}/#{urlencode(given, doseq=True)}")

    cut = ("Lightweight " * 8).strip() + "…"
    expect(page.locator("#predictions .title")).to_contain_text([cut, cut, "narrow-3", "x…"])
    expect(page.locator("#predictions .id")).to_have_text(list(texts))
    all_panels_become(page, "fresh")
    assert len(set(page.locator("#history option").all_inner_texts())) == 1 + len(texts)
    lines_of_each_word = """(title) => [...title.textContent.matchAll(/\\w+/g)].map((word) => {
        const range = new Range();
        range.setStart(title.firstChild, word.index);
        range.setEnd(title.firstChild, word.index + word[0].length);
        return range.getClientRects().length;
    })"""
    assert set(page.locator("#predictions .title").first.evaluate(lines_of_each_word)) == {1}
    assert page.evaluate("document.documentElement.scrollWidth") == 320
    for width in (320, 820):
        page.set_viewport_size({"width": width, "height": 640})
        assert page.get_by_label("Value").bounding_box()["width"] > 150


def test_an_open_page_behind_a_proxy_follows_staleness_a_restart_and_a_pause(
    page, stack, own_redis
):
    def is_dimmed(selector):
        return page.locator(selector).evaluate("(node) => getComputedStyle(node).opacity") != "1"

    health, found = page.locator("#health"), page.locator("#recalled .id")
    worker = stack.start_worker("--role=recall,predict", "--max-wait=0.05")
    stack.send(item("a", "tea"), item("b", "tea"), recommendation("ann", "b", **LAST_YEAR))
    stack.send(rating("ann", "a", 4), {"type": "erasure", "user_id": "someone"})
    with PrefixProxy("/tools/it's") as proxy:
        proxy.port = worker.port
        page.goto(f"{proxy.url}{proxy.prefix}/#user=ann&trigger=a&item=a")
        all_panels_become(page, "stale")  # Nothing ingests yet.
        expect(page.locator("#profile .status")).to_contain_text("Stale")

        worker.stop(signal.SIGKILL)
        expect(health).to_have_text("Unreachable", timeout=5_000)
        expect(page.locator(".tile b")).to_have_text(["–"] * 6)
        expect(page.locator("#recall .status")).to_contain_text("not answering (HTTP 502)")
        assert is_dimmed("#tiles")

        proxy.port = stack.start_worker(wait=False).port
        expect(found).to_have_text("b")
        expect(health).to_have_text("Ready")
        all_panels_become(page, "fresh")
        expect(page.locator("#profile")).to_contain_text("ann: 1 shown, 0 taken, 1 rated")
        assert json.loads(run_copied(page, "recall", stack.folder)[1])["user_id"] == "ann"

        own_redis.send(signal.SIGSTOP)
        page.get_by_label("Rank among").select_option("all")
        expect(health).to_have_text("Not ready", timeout=5_000)
        expect(page.locator("#problems")).to_contain_text("Redis")
        assert is_dimmed("#predictions .body")
        own_redis.send(signal.SIGCONT)
        expect(health).to_have_text("Ready")
        all_panels_become(page, "fresh")
        expect(page.locator(".problem:visible, .status:visible")).to_have_count(0)
        assert not is_dimmed("#tiles")
    assert all(path.startswith(proxy.prefix) for path in proxy.asked)


def test_the_tiles_follow_the_workers_counters(page, worker):
    page.goto(worker.url)
    tile = page.locator(".tile", has=page.get_by_text("Answers", exact=True))
    expect(tile.locator("b")).to_have_text("0/s")

    def shows_a_rate():
        call(worker, "/v1/recall", {"user_id": "u", "item_id": "x"})
        return tile.locator("b").inner_text() != "0/s"

    eventually(shows_a_rate)
    expect(tile).to_contain_text(f"{worker.metric('answers_total'):,.0f} on this")


def test_the_page_asks_for_the_token_and_its_recalls_are_not_exposures(page, locked, tmp_path):
    locked.send(item("a", "tea"), item("b", "tea"), recommendation("ann", "b", **LAST_YEAR))
    counted = call(locked.worker, "/v1/recall", {"user_id": "ann", "item_id": "a"}, BEARER).json
    page.goto(f"{locked.worker.url}/#user=ann&trigger=a&method=")

    unlock(page, "wrong")
    expect(page.locator("#login-problem")).to_have_text("The token was refused.")
    expect(page.locator("main")).to_be_hidden()
    unlock(page)

    expect(page.locator("#recalled .id")).to_have_text("b")
    expect(page.locator("#profile .arm")).to_have_text(f"experiment arm: {counted['method']}")
    expect(page.locator("#experiments h3")).to_have_text("<i>spring</i>")
    expect(page.get_by_label("User id")).to_be_focused()
    command, printed = run_copied(page, "recall", tmp_path, RECALLSTREAM_HTTP_TOKEN=TOKEN)
    assert json.loads(printed)["items"][0]["item_id"] == "b"
    assert TOKEN[-10:] not in command
    exposures = eventually(lambda: locked.answers("exposures"))
    assert list(exposures) == [counted["request_id"]]
    assert TOKEN[-10:] not in page.url

    unasked = {"type": "feedback", "request_id": "r", "item_id": "b"}
    locked.send(*(unasked | {"user_id": f"many-{n}"} for n in range(10_500)))
    page.get_by_role("button", name="Count again").click()
    expect(page.locator("#experiments")).to_contain_text("A random sample: 10,000 of 10,50")


@pytest.fixture
def another_site(tmp_path):
    """On loopback too, or the browser would protect the worker by itself."""
    files = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), files) as server:
        Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_another_sites_page_cannot_publish_read_or_frame(browser, service, worker, another_site):
    page = browser.new_page()
    page.goto(another_site)
    attempt = """async (url) => {
        const body = JSON.stringify({type: "item", item_id: "planted"});
        const headers = {"Content-Type": "application/json"};
        const tries = await Promise.allSettled([
            fetch(url + "/v1/events", {method: "POST", body, mode: "no-cors"}),
            fetch(url + "/v1/events", {method: "POST", body, headers}),
            fetch(url + "/console/overview"),
        ]);
        const frame = Object.assign(document.createElement("iframe"), {src: url});
        await new Promise((loaded) => { frame.onload = loaded; document.body.append(frame); });
        return tries.map((each) => each.status);
    }"""
    seen = []
    page.on("console", lambda line: seen.append(line.text))

    assert page.evaluate(attempt, worker.url) == ["rejected"] * 3
    assert page.frames[1].locator("#user").count() == 0
    assert any("frame-ancestors" in line for line in seen), seen
    assert not any(b"planted" in (record.value() or b"") for record in service.records("items"))
    page.close()
