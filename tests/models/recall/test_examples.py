"""Answers from an independent, literal implementation of the paper."""

import json

import pytest

from recallmodels.recall import Catalogue, Content, History, recall


def read(data, name):
    lines = (data.parent / "examples" / name).read_text().splitlines()
    return [json.loads(line) for line in lines]


def test_the_worked_examples(data):
    expected = {
        a["request_id"]: a["items"] for a in read(data, "papers.expected.jsonl") if "items" in a
    }
    catalogue, histories = Catalogue(), {}
    for event in read(data, "papers.jsonl"):
        time = event["time"] * 1_000_000
        if event["type"] == "item":
            catalogue.put(event["item_id"], Content(features=event["features"]))
        elif event["type"] == "recommendation":
            histories.setdefault(event["user_id"], History()).add(event["item_id"], time)
        elif event["type"] == "trigger":
            options = {
                k: event[k] for k in event.keys() - {"type", "request_id", "user_id", "time"}
            }
            found = recall(catalogue, histories[event["user_id"]], time=time, **options)
            items = expected.pop(event["request_id"])
            assert [r.item_id for r in found] == [item["item_id"] for item in items]
            distances = [item["distance"] for item in items]
            assert [r.distance for r in found] == pytest.approx(distances, abs=1e-5)
    assert not expected
