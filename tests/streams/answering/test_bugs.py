"""A bug in scoring is told apart from a bad request, whatever it raises."""

import asyncio
from types import SimpleNamespace
from urllib.parse import urlsplit

from recallmodels import rating
from recallstream.app import running_worker
from recallstream.client import connect
from recallstream.events import PredictionRequest
from recallstream.settings import load_settings
from tests.servers.stack import eventually
from tests.streams.http.calls import call

ERRORS = 'recallstream_answers_total{status="error",type="prediction"}'


async def test_a_value_error_is_an_error_and_no_dead_letter(stack, monkeypatch, caplog):
    def predict(ratings, user, item_ids, **options):
        if "cursed" in item_ids:
            raise ValueError("operands could not be broadcast together")
        return sound(ratings, user, item_ids, **options)

    def request(item_id, **fields):
        return PredictionRequest(request_id=item_id, user_id="u", item_ids=[item_id], **fields)

    sound = rating.predict
    monkeypatch.setattr(rating, "predict", predict)
    settings = load_settings(**stack.given, role="predict", http="127.0.0.1:0")
    async with running_worker(settings) as app, connect(settings) as client:
        await app.until_ready()
        at = SimpleNamespace(port=urlsplit(app.http.console.url).port)
        body = request("cursed").model_dump()
        reply = await asyncio.to_thread(call, at, "/v1/predictions", body)
        asked = request("cursed"), request("plain"), request("refused", method="magic")
        answers = [await client.predict(each) for each in asked]
        metrics = await asyncio.to_thread(call, at, "/metrics")

    assert (reply.status, reply.json["status"]) == (500, "error")
    assert f"{ERRORS} 2.0" in metrics.body.decode().splitlines()
    assert [answer.status for answer in answers] == ["error", "no_data", "invalid"]
    assert "ValueError" in answers[0].error
    assert "could not be broadcast" in caplog.text
    [letter] = await asyncio.to_thread(eventually, lambda: stack.records("dead-letters"))
    assert b"refused" in letter.value()
