import gzip
import json
import time

import pytest

from tests.servers.stack import item, rating, recommendation, run


def lines_of(text):
    return [json.loads(line) for line in text.splitlines()]


def ask(request_id, *item_ids, **fields):
    request = {"type": "prediction_request", "request_id": request_id, "user_id": "asker"}
    return request | {"item_ids": item_ids, "method": "community"} | fields


def assert_includes(found, expected):
    if isinstance(expected, dict):
        for name, value in expected.items():
            assert_includes(found[name], value)
    elif isinstance(expected, list):
        for pair in zip(found, expected, strict=True):
            assert_includes(*pair)
    else:
        assert found == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("name", ["papers", "costa-roda-tables-1-2"])
def test_answers_match_an_independent_implementation_of_the_papers(data, stack, name):
    events = data.parent / "examples" / f"{name}.jsonl"
    if not events.exists():
        pytest.skip(f"there is no {events.name} beside the data sets")

    found = lines_of(stack.run("replay", events, check=True).stdout)

    assert_includes(found, lines_of(events.with_suffix(".expected.jsonl").read_text()))


@pytest.mark.slow
def test_each_request_sees_exactly_the_lines_above_it_and_bad_lines_are_numbered(tmp_path):
    lines = [
        ask("empty", "a"),
        rating("u", "a", 0),
        ask("zero", "a"),
        rating("u", "a", 10),
        rating("u", "a", 4),
        ask("again", "a"),
        "not an event",
        rating("u", "a", 11),
        {"user_id": "u"},
        ask("again", "a", method="magic"),
        ask("short", user_id=None),
        rating("v", "a", 5),
        rating("u", "a", 1, time=time.time() + 3_600),
        {"type": "erasure", "user_id": "u"},
        ask("erased", "a"),
        item("old", tags=["red"]),
        item("new", tags=["red"]),
        recommendation("v", "old"),
        {"type": "trigger", "request_id": "recall", "user_id": "v", "item_id": "new"},
    ]
    file = tmp_path / "events.jsonl"
    file.write_text("\r\n".join(map(json.dumps, lines)) + "\r\n\r\n", encoding="utf-8-sig")

    done = run("replay", file, "--scale=0,10")

    assert done.returncode == 1
    assert_includes(
        lines_of(done.stdout),
        [
            {"request_id": "empty", "status": "no_data"},
            {"request_id": "zero", "predictions": [{"rating": 0}]},
            {"request_id": "again", "predictions": [{"rating": 4}]},
            {"request_id": "again", "status": "invalid"},
            {"request_id": "short", "status": "invalid"},
            {"request_id": "erased", "predictions": [{"rating": 5}]},
            {"request_id": "recall", "items": [{"item_id": "old"}], "stale": False},
        ],
    )
    reported = [line.split(":")[0] for line in done.stderr.splitlines() if line.startswith("line")]
    assert sorted(reported) == sorted(f"line {n}" for n in range(7, 12))


@pytest.mark.slow
def test_a_gzipped_array_in_utf_16_is_read_as_its_lines_would_be(tmp_path):
    events = [rating("zoë", "a", 2), rating("zoë", "a", 11), ask("r", "a")]
    (file := tmp_path / "events").write_bytes(
        gzip.compress(
            json.dumps(events, ensure_ascii=False).replace("}, ", "},\r").encode("utf-16")
        )
    )

    done = run("replay", file)

    assert_includes(lines_of(done.stdout), [{"predictions": [{"rating": 2}]}])
    assert "line 2: rating: 11" in done.stderr


@pytest.mark.slow
def test_more_than_the_embedded_broker_holds_arrives_whole(tmp_path):
    padding = "x" * 400
    events = [rating(f"{n}-{padding}", "a", 1 + n % 5) for n in range(60_000)] + [ask("all", "a")]

    done = run("replay", "-", input="\n".join(map(json.dumps, events)), check=True)

    assert_includes(lines_of(done.stdout), [{"predictions": [{"rating": 3, "support": 60_000}]}])
