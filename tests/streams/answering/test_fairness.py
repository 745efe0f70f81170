"""A real worker, on which requests about the user `slow` end only when the test lets them."""

import asyncio
import json
import threading
from itertools import islice

import aiohttp
import pytest

from recallmodels import rating
from recallstream.answering import pipeline
from recallstream.answering.recalls import RecallQuestion
from recallstream.app import running_worker
from recallstream.settings import load_settings
from tests.servers.stack import eventually


@pytest.fixture
def permits(monkeypatch):
    """Each release lets one slow request end. By the pipeline's clock, it took 0.125 s."""
    permits, clock, score = threading.Semaphore(0), [0.0], RecallQuestion.score

    def gated(question, models, request, *rest):
        if request.user_id == "slow":
            while not permits.acquire(timeout=0.003):
                yield
            clock[0] += 0.125
        return (yield from score(question, models, request, *rest))

    monkeypatch.setattr(RecallQuestion, "score", gated)
    monkeypatch.setattr(pipeline, "thread_time", lambda: clock[0])
    return permits


@pytest.fixture
async def app(stack, permits):
    settings = load_settings(**stack.given, http="127.0.0.1:0")
    async with running_worker(settings) as running, asyncio.timeout(200):
        await running.until_ready()
        yield running


def trigger(user, name, **fields):
    return {"type": "trigger", "request_id": str(name), "user_id": user} | fields


@pytest.mark.usefixtures("app")
async def test_kafka_answers_leave_when_ready_in_each_users_order_and_before_the_commit(
    stack, permits
):
    def answered(count):
        eventually(lambda: len(stack.records("recalls")) >= count)
        return [json.loads(record.value())["request_id"] for record in stack.records("recalls")]

    def scenario():
        slow = [trigger("slow", n, limit=0 if n == 5 else 1) for n in range(200)]
        # What is fetched together is committed together, so these three are fetched apart.
        stack.send(*slow[:2], trigger("light", "behind 2"), partition=0)
        assert answered(1) == ["behind 2"]
        stack.send(*slow[2:], trigger("light", "behind 200"), partition=0)
        assert answered(2)[1:] == ["behind 200"]
        permits.release(2)
        assert answered(4)[2:] == ["0", "1"]

        # The first partition now has more than the reader will take in.
        stack.send(*(trigger("slow", n) for n in range(200, 900)), partition=0)
        stack.send(trigger("light", "beside"), partition=1)
        assert answered(5)[4:] == ["beside"]
        eventually(lambda: stack.committed("recall", "triggers") >= 3 + 1)
        assert stack.committed("recall", "triggers") == 3 + 1

        permits.release(900)
        assert answered(903)[5:] == [str(n) for n in range(2, 900)]
        eventually(lambda: stack.committed("recall", "triggers") == 903)

    await asyncio.to_thread(scenario)


async def test_http_refuses_only_the_excess_and_throws_no_work_away(app, permits):
    async def ask(user):
        async with session.post(app.http.console.url + "/v1/recall", json={"user_id": user}) as r:
            return r.status

    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
        permits.release()
        assert await ask("slow") == 200
        callers = [asyncio.create_task(ask("slow")) for _ in range(200)]
        # Two seconds' worth may wait, and one second's be under way.
        first = [await each for each in islice(asyncio.as_completed(callers), 175)]
        assert (set(first), await ask("light")) == ({503}, 200)

        permits.release(200)
        statuses = await asyncio.gather(*callers)

    assert 17 <= statuses.count(200) == 200 - statuses.count(503)


async def test_only_small_requests_are_scored_on_the_event_loop(app, stack, monkeypatch):
    def noting(question, models, request, *rest):
        is_inline[request.request_id] = threading.current_thread() is threading.main_thread()
        return (yield from score(question, models, request, *rest))

    is_inline, score = {}, RecallQuestion.score
    monkeypatch.setattr(RecallQuestion, "score", noting)
    changes = app.context.store.changes()
    for n in range(2_001):
        changes.recommend(changes.hasher("long"), str(n), True, n + 1)
    await app.context.store.write(changes)

    for asked in (
        trigger("a", "small"),
        trigger("long", "long history"),
        trigger("b", "other method", method="binary", item_id="1"),
        trigger("c", "many items", limit=1_000),
    ):
        await asyncio.to_thread(stack.ask, asked)

    assert [name for name, inline in is_inline.items() if inline] == ["small"]
    assert len(is_inline) == 4


async def test_a_prediction_is_answered_in_the_middle_of_one_for_5000_ids(app, stack, monkeypatch):
    def noting(ratings, user, item_ids, **options):
        sizes.append(len(item_ids))
        if not answered.is_set() and len(item_ids) > 1:
            started.set()
            answered.wait(0.2)  # The large request's 100 steps can't end first by luck.
        return predict(ratings, user, item_ids, **options)

    async def ask(**fields):
        url = app.http.console.url + "/v1/predictions"
        async with session.post(url, json={"user_id": "a"} | fields) as response:
            return len((await response.json())["predictions"])

    await asyncio.to_thread(
        stack.send, {"type": "rating", "user_id": "a", "item_id": "1", "rating": 4}
    )
    await asyncio.to_thread(eventually, lambda: stack.predict("a", "1")["status"] == "ok")
    sizes, predict = [], rating.predict
    started, answered = threading.Event(), threading.Event()
    monkeypatch.setattr(rating, "predict", noting)
    async with aiohttp.ClientSession() as session:
        large = asyncio.create_task(ask(item_ids=list(map(str, range(5_000))), method="fusion"))
        await asyncio.to_thread(started.wait, 60)
        assert await ask(item_ids=["1"]) == 1
        answered.set()
        assert await large == 5_000

    assert sizes[0] == sizes[-1] == max(sizes) == 50
