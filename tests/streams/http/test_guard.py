"""Who may ask, and how much."""

import asyncio
import gzip
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
from aiohttp import web
from aiohttp.test_utils import TestClient, TestServer

from recallstream.errors import Overloaded
from recallstream.http import bodies, guard
from recallstream.http.bodies import MAX_BODY_BYTES
from tests.streams.http.calls import BEARER, TOKEN, call, reply_on, send_raw

ASK = {"user_id": "guarded-user", "item_id": "x"}
GZIP = {"Content-Encoding": "gzip"}
HEAD = b"POST /v1/recall HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
PRIVATE = {
    "/v1/recall": ASK,
    "/v1/predictions": {"user_id": "guarded-user", "item_ids": []},
    "/v1/events": [],
    "/metrics": None,
    "/openapi.json": None,
    "/console/overview": None,
    "/console/experiments": None,
    "/console/user": {"user_id": "guarded-user"},
    "/console/relations": {"user_id": "guarded-user"},
    "/console/search": {"text": "x"},
    "/console/items": {"item_ids": ["x"]},
}


@pytest.mark.parametrize("path", PRIVATE)
def test_a_token_applies_on_loopback_too(locked, path):
    wrong = [b"", b"Bearer", b"Bearer \xff", f"Bearer {TOKEN[:-1]}".encode(), TOKEN.encode()]
    for header in wrong:
        reply = call(locked.worker, path, PRIVATE[path], {"Authorization": header})
        assert (reply.status, reply.headers["WWW-Authenticate"]) == (401, "Bearer")

    assert call(locked.worker, path, PRIVATE[path], BEARER).status == 200


def test_probes_and_the_consoles_files_need_no_token_and_nothing_else_is_open(locked):
    for path in ("/healthz", "/", "/static/main.js"):
        assert call(locked.worker, path).status == 200
    assert call(locked.worker, "/readyz").json == {"ready": True}
    assert call(locked.worker, "/readyz", headers=BEARER).json == {"ready": True, "problems": {}}
    for path, status in {"/static/../metrics": 404, "/static/..%2Fguard.py": 404}.items():
        assert call(locked.worker, path).status == 401
        assert call(locked.worker, path, headers=BEARER).status == status


def test_with_a_token_a_proxy_may_use_any_host_name(locked):
    proxied = BEARER | {"Host": "recall.example", "Origin": "https://recall.example"}

    assert call(locked.worker, "/v1/recall", ASK, proxied).status == 200


def test_the_log_holds_no_token_and_no_user_id(locked):
    call(locked.worker, "/v1/recall?user=guarded-user", ASK | {"method": "magic"}, BEARER)
    for malformed in (
        HEAD + f"Authorization : Bearer {TOKEN}\r\n\r\n".encode(),
        b"GET /guarded-user" + b"x" * 10_000 + b" HTTP/1.1\r\n\r\n",
    ):
        with send_raw(locked.worker, malformed) as connection:
            assert reply_on(connection).status == 400

    logged = locked.worker.log.read_text()
    assert f"Serving HTTP at {locked.worker.url}" in logged
    assert TOKEN[-10:] not in logged
    assert "guarded-user" not in logged


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Content-Type": "text/plain"}, 415),
        ({"Content-Type": "application/x-www-form-urlencoded"}, 415),
        ({"Content-Type": "application/json; charset=utf-8"}, 200),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
        ({"Sec-Fetch-Site": "same-origin"}, 200),
        ({"Origin": "null"}, 403),
        ({"Origin": "http://localhost:1", "Host": "localhost:2"}, 403),
        ({"Origin": "http://localhost:2", "Host": "localhost:2"}, 200),
        ({"Host": "rebound.example:8080", "Sec-Fetch-Site": "same-origin"}, 403),
        ({"Host": "127.0.0.1.rebound.example"}, 403),
        ({"Host": "[::1]:9"}, 200),
    ],
)
def test_another_sites_page_is_refused(worker, headers, status):
    reply = call(worker, "/v1/recall", ASK, headers)

    assert reply.status == status
    assert "Access-Control-Allow-Origin" not in reply.headers


@pytest.mark.parametrize(
    ("body", "headers", "status"),
    [
        (lambda: b" " * (MAX_BODY_BYTES + 1), {}, 413),
        (lambda: iter([b" " * 100_000] * 11), {}, 413),
        (lambda: gzip.compress(b" " * 20 * MAX_BODY_BYTES), GZIP, 413),
        (lambda: gzip.compress(b"[]")[:-4], GZIP, 400),
        (lambda: gzip.compress(b"[]") * 2, GZIP, 400),
        (lambda: b"[]", GZIP, 400),
        (lambda: b"[]", {"Content-Encoding": "br"}, 415),
        (lambda: b"[]".ljust(MAX_BODY_BYTES), {}, 200),
    ],
)
def test_bodies_are_bounded(worker, body, headers, status):
    assert call(worker, "/v1/events", body(), headers).status == status


@pytest.mark.slow
def test_stalled_bodies_hold_nobody_up_and_are_given_up(worker):
    with ExitStack() as stack:
        unfinished = HEAD + b"Content-Length: 100\r\n\r\n{"
        stalled = [stack.enter_context(send_raw(worker, unfinished)) for _ in range(600)]

        assert {call(worker, "/v1/recall", ASK).status for _ in range(20)} == {200}
        assert {reply_on(connection).status for connection in stalled} == {408}


async def test_overload_and_the_oldest_stalled_body_are_refused_while_probes_pass(monkeypatch):
    async def slow(request):
        await in_hand.put(await bodies.read_body(request))
        await release.wait()
        return web.Response()

    async def ready(_):
        return web.Response()

    async def stalling(size):
        yield b" " * size
        await release.wait()

    def post(data):
        headers = {"Content-Type": "application/json"}
        return asyncio.ensure_future(client.post("/slow", data=data, headers=headers))

    monkeypatch.setattr(guard, "MAX_IN_FLIGHT", 2)
    monkeypatch.setattr(bodies, "MAX_ARRIVING_BYTES", 1_000)
    monkeypatch.setattr(bodies, "BODY_SECONDS", 600)
    in_hand, release = asyncio.Queue(), asyncio.Event()
    app = web.Application(middlewares=[guard.Guard("", public={"/readyz"}).middleware])
    app[bodies.ARRIVING] = bodies.Arriving()
    app.add_routes([web.post("/slow", slow), web.get("/readyz", ready)])
    async with TestClient(TestServer(app)) as client, asyncio.timeout(60):
        stalled = [post(stalling(600)), post(stalling(600))]
        [evicted], [kept] = await asyncio.wait(stalled, return_when="FIRST_COMPLETED")
        admitted = [post(b"1"), post(b"2")]
        assert {await in_hand.get(), await in_hand.get()} == {b"1", b"2"}
        refused, probe = await post(b"3"), await client.get("/readyz")
        release.set()
        replies = [evicted.result(), refused, probe, *await asyncio.gather(kept, *admitted)]

    assert [reply.status for reply in replies] == [408, 503, 200, 200, 200, 200]
    assert refused.headers["Retry-After"] == "1"


async def test_a_flood_of_refusals_is_slowed_and_holds_no_place(monkeypatch):
    async def handle(request):
        if request.path == "/heavy":
            raise Overloaded("Too slow.")
        return web.Response()

    async def sleep(_seconds):
        await held.put(release := asyncio.Event())
        await release.wait()

    held = asyncio.Queue()
    monkeypatch.setattr(guard, "MAX_IN_FLIGHT", 1)
    monkeypatch.setattr(guard, "_REFUSALS_A_SECOND", 0)
    monkeypatch.setattr(guard, "asyncio", SimpleNamespace(sleep=sleep))
    app = web.Application(middlewares=[guard.Guard("", public=()).middleware])
    app[bodies.ARRIVING] = bodies.Arriving()
    app.router.add_get("/{user}", handle)
    async with TestClient(TestServer(app)) as client, asyncio.timeout(60):
        first = await client.get("/heavy")
        second = asyncio.ensure_future(client.get("/heavy"))
        release, light = await held.get(), await client.get("/light")
        release.set()

        assert [first.status, light.status, (await second).status] == [503, 200, 503]


def test_a_wrong_path_or_method_gets_json(worker):
    assert "openapi.json" in call(worker, "/v2/recall", ASK).json["error"]
    reply = call(worker, "/v1/recall")
    assert (reply.status, reply.headers["Allow"]) == (405, "POST")
