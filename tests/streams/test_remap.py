import json
from types import SimpleNamespace

import pytest

from recallstream.events.kinds import KINDS
from recallstream.operations.remap import _Mapper
from recallstream.settings import load_settings
from tests.faults.threaded import support, worker_thread
from tests.servers.theirs import config, create_topics, publish

pytestmark = pytest.mark.slow

SHOW = {"type": "recommendation"}
RATE = {"type": "rating", "when": "stars", "fields": {"rating": "stars"}}
LEAVE = {"type": "erasure", "when": "left", "fields": {"item_id": "`null`"}}
ASK = {"type": "prediction_request", "fields": {"request_id": "'r'", "item_ids": "[item_id]"}}


def test_an_erasure_holds_its_first_time_whatever_kafka_stamps_on_it():
    mapper = _Mapper(load_settings(sources=[{"topic": "shop"} | LEAVE]), [KINDS["erasure"]])
    value = b'{"user_id": "cy", "left": 1}'
    record = SimpleNamespace(topic="shop", value=value, timestamp=1_700 * 10**9, headers=())

    [message] = mapper.events(record)

    assert json.loads(message.value)["time"] == "2023-11-15T22:13:20Z"


def test_a_new_rule_is_applied_to_what_the_topic_holds(has_apache_kafka, stack):
    create_topics(stack, "shop")
    old = [("ann", {"stars": 4}), ("bob", {"stars": 9}), ("cy", {"stars": 2}), ("cy", {"left": 1})]
    messages = [{"user_id": user, "item_id": "tea"} | more for user, more in old]
    publish(stack, "shop", *messages, timestamp=1_700_000_000_000)
    sources = [{"topic": stack.prefix + "shop"} | SHOW]
    command = ["remap", stack.prefix + "shop", config(stack, "shop", SHOW, RATE, LEAVE, ASK)]

    with worker_thread(stack, sources=sources, role="ingest,predict"):
        assert support(stack, "tea") == (0, False)
        before = stack.inspect("ann")
        first, again = stack.run(*command), stack.run(*command, "--type=recommendation")
        assert support(stack, "tea") == (1, False)
        after = stack.inspect("ann")

    assert (first.returncode, again.returncode) == (1, 0)
    assert "4 message(s) gave 4 recommendation, 2 rating, 1 erasure event(s)." in first.stdout
    assert "at offset 1: rating: 9.0 is outside" in first.stdout
    assert [name for name in after if after[name] != before[name]] == ["ratings"]
    assert "2023-11-14T22:13:20" in str(after["ratings"])
    assert "r" not in stack.answers("predictions")
