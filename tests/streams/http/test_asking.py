"""Questions and events over HTTP, on the two shared workers."""

import gzip
import json
import zlib
from concurrent.futures import ThreadPoolExecutor

import pytest

from recallstream.http.bodies import MAX_BODY_BYTES
from recallstream.http.publishing import MAX_EVENTS
from tests.servers.stack import item, item_ids, rating, recommendation
from tests.streams.http.calls import call

LINES = {"Content-Type": "application/x-ndjson"}


def as_lines(events):
    return "\r\n".join(map(json.dumps, events)).encode()


def mean_of(worker, item_id):
    """The item's mean rating and its number of raters, or None if it has none."""
    ask = {"user_id": "http-nobody", "item_ids": [item_id], "method": "community"}
    answer = call(worker, "/v1/predictions", ask).json
    assert answer["stale"] is False
    assert answer.get("unknown_user") or answer["status"] == "no_data"
    found = [each for each in answer["predictions"] if each["basis"] == "item"]
    return (round(found[0]["rating"], 6), found[0]["support"]) if found else None


@pytest.mark.parametrize(
    ("path", "fields"),
    [
        ("/v1/recall", {"type": "trigger", "item_id": "http-tea"}),
        ("/v1/predictions", {"type": "prediction_request", "item_ids": ["http-pot"]}),
        ("/v1/predictions", {"type": "prediction_request", "item_ids": "not a list"}),
        ("/v1/recall", {"type": "trigger", "item_id": "http-tea", "method": "magic"}),
    ],
)
def test_the_answer_is_the_one_that_kafka_gives(service, worker, path, fields):
    service.send(
        item("http-tea", "oolong tea"),
        item("http-pot", "oolong pot"),
        recommendation("http-ann", "http-pot", time=1_700_000_000),
        rating("http-bob", "http-pot", 4, time=1_700_000_000),
    )
    request = fields | {"user_id": "http-ann", "explain": True, "time": 1_700_100_000}
    expected = service.ask(request)

    reply = call(worker, path, request | {"request_id": expected["request_id"]})

    assert reply.status == {"ok": 200, "invalid": 400}[expected["status"]]
    assert json.loads(reply.body, parse_float=lambda x: pytest.approx(float(x))) == expected


def test_requests_without_an_id_get_distinct_ones_and_are_timed(worker):
    series = 'answer_seconds_count{interface="http",type="recall"}'
    before = worker.metric(series)
    ask = {"user_id": 2**70 + 1, "item_id": "x"}

    first, second = (call(worker, "/v1/recall", ask).json for _ in range(2))

    assert (first["status"], first["user_id"]) == ("no_history", str(2**70 + 1))
    assert first["request_id"] != second["request_id"]
    assert worker.metric(series) == before + 2


@pytest.mark.parametrize("path", ["/v1/recall", "/v1/predictions", "/v1/events"])
@pytest.mark.parametrize(
    "body", [b"", b"{", b"7", b"\xff", b"[" * 100_000, b'{"request_id": []}', b'{"a": "\\ud800"}']
)
def test_an_unreadable_body_gets_a_reason(worker, path, body):
    reply = call(worker, path, body)

    assert reply.status == 400
    assert reply.json["error"]


def test_concurrent_callers_each_read_their_own_writes(service):
    def write_then_read(caller):
        writer, reader = service.workers[caller % 2], service.workers[caller // 2 % 2]
        for n in range(6):
            stars, item_id = 1 + (caller + n) % 5, f"http-race-{caller}"
            assert call(writer, "/v1/events", rating("http-racer", item_id, stars)).status == 200
            assert mean_of(reader, item_id) == (stars, 1)

    with ThreadPoolExecutor(16) as pool:
        list(pool.map(write_then_read, range(16)))


FORMS = {
    "array": lambda events: (events, {}),
    "lines": lambda events: (as_lines(events) + b"\n\n", LINES),
    "lines labelled as JSON": lambda events: (b"\xef\xbb\xbf" + as_lines(events), {}),
    "gzip": lambda events: (gzip.compress(as_lines(events)), {"Content-Encoding": "gzip"}),
    "deflate": lambda events: (zlib.compress(as_lines(events)), {"Content-Encoding": "deflate"}),
    "chunked": lambda events: (iter(as_lines(events).splitlines(keepends=True)), LINES),
}


@pytest.mark.parametrize("form", FORMS)
def test_of_untimed_events_in_one_call_the_last_wins(worker, form):
    # On a tie in time, the withdrawal would win.
    events = [rating("http-fickle", f"http-{form}", stars) for stars in (5, None, 1, 4, 2)]

    assert call(worker, "/v1/events", *FORMS[form](events)).json == {"published": 5}
    assert mean_of(worker, f"http-{form}") == (2, 1)


@pytest.mark.parametrize("form", ["array", "lines"])
def test_each_bad_event_is_named_and_none_is_published(worker, form):
    events = [
        rating("http-ann", "http-unsent", 3),
        rating("http-ann", "http-unsent", 6),
        rating("http-ann", "http-unsent", float("nan")),
        {"type": "trigger", "request_id": "r", "user_id": "u", "item_id": "i"},
        {"user_id": "u"},
        rating("http-bob", "http-unsent", 3),
    ]

    reply = call(worker, "/v1/events", *FORMS[form](events))

    named = {2: "scale", 3: "finite", 4: "/v1/recall", 5: "type: is required"}
    assert reply.status == 400
    assert [problem["event"] for problem in reply.json["problems"]] == list(named)
    assert all(named[problem["event"]] in problem["error"] for problem in reply.json["problems"])
    assert mean_of(worker, "http-unsent") is None


def test_an_event_that_would_outgrow_a_message_is_refused(worker):
    event = item("http-large", features={f"{n:0400}": 1 for n in range(2_460)})
    body = json.dumps(event, separators=(",", ":")).encode()
    assert len(body) < MAX_BODY_BYTES

    assert "limit" in call(worker, "/v1/events", body).json["problems"][0]["error"]


def test_too_many_events_are_refused(worker):
    assert call(worker, "/v1/events", b"1\n" * (MAX_EVENTS + 1), LINES).status == 413


def test_awkward_ids_stay_distinct_and_unchanged(worker):
    ids = [f"http{each}" for each in ("a/b", "a%2Fb", ":{", " ", "  ", "+", "/..", "🙂", "\n")]
    events = [item(each, "awkwardly named") for each in ids]
    events += [recommendation(each, each, time=1_700_000_000) for each in ids]
    assert call(worker, "/v1/events", events).status == 200

    for each in ids:
        ask = {"user_id": each, "item": {"text": "awkwardly"}}
        answer = call(worker, "/v1/recall", ask).json
        assert (answer["user_id"], item_ids(answer)) == (each, [each])
