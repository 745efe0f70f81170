"""Two workers on real servers, driven by clients that share no code with ours."""

import json
import subprocess

import pytest

from tests.servers import kafka as apache
from tests.servers.stack import eventually, item, item_ids, rating, recommendation

LAST_WEEK = {"time": "2023-11-07T10:00:00Z"}


def test_kafkas_console_tools_can_publish_and_read_answers(has_apache_kafka, service):
    def tool(name, topic, *flags, lines=()):
        where = ["--bootstrap-server", service.given["kafka"], "--topic", service.prefix + topic]
        command = apache.java(f"org.apache.kafka.tools.{name}", *where, *flags)
        text = "".join(json.dumps(line) + "\n" for line in lines)
        return subprocess.run(command, input=text, capture_output=True, text=True, check=True)

    stars = [{"user_id": f"java-{n}", "item_id": "java-tea", "rating": n} for n in (2, 5)]
    tool("ConsoleProducer", "ratings", lines=stars)
    ask = {"request_id": "java", "user_id": "x", "item_ids": ["java-tea"], "method": "community"}
    tool("ConsoleProducer", "prediction-requests", lines=[ask])
    eventually(lambda: "java" in service.answers("predictions"))
    count = str(len(service.records("predictions")))
    read = tool(
        "consumer.ConsoleConsumer", "predictions", "--from-beginning", "--max-messages", count
    )

    answers = [json.loads(line) for line in read.stdout.splitlines() if line.startswith("{")]
    [answer] = {a["request_id"]: a for a in answers if a["request_id"] == "java"}.values()
    assert answer["stale"] is False
    assert answer["predictions"] == [
        {"item_id": "java-tea", "rating": 3.5, "rounded": 4, "score": 3.5}
        | {"basis": "item", "support": 2}
    ]


def test_users_with_different_histories_recall_different_items(service):
    service.send(
        item("beans", "coffee beans"),
        item("pot", "coffee pot for camping"),
        item("cake", "coffee cake for baking"),
        recommendation("camper", "pot", **LAST_WEEK),
        recommendation("baker", "cake", **LAST_WEEK),
    )

    answer = service.recall("camper", "beans")

    assert (answer["type"], answer["status"], answer["method"]) == ("recall", "ok", "blend")
    assert answer["items"][0].keys() == {"item_id", "score", "distance", "last_recommended"}
    assert answer["items"][0]["last_recommended"] == LAST_WEEK["time"]
    assert item_ids(answer) == ["pot"]
    assert item_ids(service.recall("baker", "beans")) == ["cake"]


def test_every_answer_reflects_the_write_just_before_it(service):
    for n in range(40):
        service.send(rating("fickle", "moving", 1 + n % 5, time=1_700_000_000 + n))
        answer = service.predict(f"asker-{n}", "moving", method="community")

        assert answer["stale"] is False
        assert answer["predictions"][0]["rating"] == pytest.approx(1 + n % 5)


def test_both_workers_take_a_share(service):
    def ingested(worker):
        return worker.metric("ingested_total")

    def both_grow():
        before = [ingested(worker) for worker in service.workers]
        service.send(*(rating(f"crowd-{n}", "crowded", 3) for n in range(60)))
        service.predict("x", "crowded")
        return all(ingested(w) > was for w, was in zip(service.workers, before, strict=True))

    eventually(both_grow)


def test_answers_are_keyed_by_user_and_echo_the_headers(service):
    headers = [("traceparent", b"00-abc-01"), ("empty", None)]
    request = {"type": "trigger", "request_id": "traced", "user_id": "ü", "item": {"text": "x"}}

    assert service.ask(request, headers=headers)["status"] == "no_history"
    record = next(r for r in service.records("recalls") if b"traced" in r.value())
    assert (record.key(), record.headers()) == ("ü".encode(), headers)


def test_inline_content_applies_only_without_an_item_event(service):
    service.send(
        recommendation("inliner", "lamp", item={"tags": ["brass"]}, **LAST_WEEK),
        recommendation("inliner", "rug", item={"tags": ["brass"]}),
        item("rug", tags=["wool"], time=1),
    )
    ask = {"item": {"tags": ["brass"]}, "method": "similarity"}

    assert item_ids(service.recall("inliner", "never-stored", **ask)) == ["lamp"]
    assert service.recall("inliner", "never-stored")["status"] == "unknown_trigger"


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"item_ids": "a"}, "item_ids"),
        ({"item_ids": ["a"], "method": "magic"}, "vsm"),
        ({"item_ids": ["a"], "user_id": None}, "user_id"),
        ({"item_ids": ["a"], "reply_to": "someone-elses"}, "reply_topics"),
    ],
)
def test_a_bad_request_gets_an_invalid_answer_and_a_dead_letter(service, fields, named):
    answer = service.ask({"type": "prediction_request", "user_id": "u"} | fields)

    assert answer["status"] == "invalid"
    assert named in answer["error"]
    asked = answer["request_id"].encode()
    letter = eventually(
        lambda: next((r for r in service.records("dead-letters") if asked in (r.value() or b"")), 0)
    )
    assert dict(letter.headers())["recallstream-dead-reason"].decode() == answer["error"]


def test_an_expired_request_is_not_scored(service):
    late = service.predict("u", "a", expires="2020-01-01T00:00:00Z")

    assert (late["status"], late["predictions"]) == ("expired", [])
    assert service.predict("u", "a", expires="2999-01-01T00:00:00Z")["status"] != "expired"


def test_explanations_name_the_users_own_items_and_no_other_user(service):
    tastes = {"why-me": (5, 1, None), "why-a": (5, 1, 5), "why-b": (5, 2, 5), "why-c": (1, 5, 1)}
    service.send(
        *(
            rating(user, f"why-item-{n}", value)
            for user, values in tastes.items()
            for n, value in enumerate(values)
        )
    )

    [found] = service.predict("why-me", "why-item-2", explain=True)["predictions"]

    assert found["explanation"]["items"][0]["item_id"] in ("why-item-0", "why-item-1")
    assert not any(f'"{user}"' in json.dumps(found) for user in tastes)


def test_a_request_scored_in_many_steps_is_answered_whole_and_in_order(service):
    names = [f"bulk-{n}" for n in range(700)]
    service.send(*(rating("bulk", name, 1 + n % 5) for n, name in enumerate(names)))

    found = service.predict("bulk-asker", *names * 7, method="community")["predictions"]

    assert [(each["item_id"], each["rounded"]) for each in found] == 7 * [
        (name, 1 + n % 5) for n, name in enumerate(names)
    ]
