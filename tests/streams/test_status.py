import json
from dataclasses import asdict

import pytest

from recallstream.dev.processes import free_port
from recallstream.kafka.topics import ensure_topics
from recallstream.operations.status import gather_status
from recallstream.store.connection import connect
from recallstream.store.presence import announce
from recallstream.store.store import Store
from tests.servers.stack import erasure, eventually, item, rating
from tests.servers.theirs import create_topics, publish

pytestmark = pytest.mark.slow


def status(stack, *flags):
    done = stack.run("status", "--json", *flags)
    report = json.loads(done.stdout)
    assert done.returncode == (0 if report["ok"] else 1)
    return report


def lag_of(stack, report):
    topics = (entry for role in report["lag"].values() for entry in role.items())
    return {topic.removeprefix(stack.prefix): count for topic, count in topics if count}


@pytest.fixture
def nowhere():
    return f"127.0.0.1:{free_port()}"


def test_a_working_service_has_no_problem_and_no_lag(service):
    service.send(rating("status-user", "status-item", 4))
    service.predict("status-user", "status-item")

    def settled():
        report = status(service)
        return report["ok"] and not lag_of(service, report) and report

    report = eventually(settled)

    assert report["store"] == {"format": "2", "scale": "1,5,1", "shards": 1}
    assert [w["role"] for w in report["workers"].values()] == [["ingest", "recall", "predict"]] * 2
    assert report["dead_letters"] == len(service.records("dead-letters"))
    assert report["lag"].keys() == {"ingest", "recall", "predict"}


def test_without_redis_the_lag_comes_from_the_commits(service, nowhere):
    service.send(rating("status-user", "status-item", 4))

    def settled():
        report = status(service, f"--redis=redis://:hunter2@{nowhere}")
        return not lag_of(service, report) and report

    report = eventually(settled)

    assert (report["redis"], report["workers"]) == (None, None)
    assert [f"Redis at {nowhere}" in problem for problem in report["problems"]] == [True]
    assert "hunter2" not in json.dumps(report)


def test_without_kafka_the_workers_are_shown_and_no_secret(service, nowhere):
    login = ["--kafka-sasl=PLAIN", "--kafka-username=me", "--kafka-password=hunter2"]

    done = service.run("status", f"--kafka={nowhere}", *login)

    assert done.returncode == 1
    assert done.stdout.count("(ingest,recall,predict): ready") == 2
    assert f"Problem: Can't reach Kafka at {nowhere}" in done.stdout
    assert "hunter2" not in done.stdout + done.stderr


async def test_waiting_messages_are_counted_and_missing_roles_named(has_apache_kafka, stack):
    await ensure_topics(stack.settings)
    create_topics(stack, "views")
    publish(stack, "ratings", b"1", b"2", b"3", b"4", b"5", partition=0)
    publish(stack, "triggers", b"1", b"2")
    publish(stack, "views", b"from before any worker")
    async with connect(stack.settings) as redis:
        store = Store(redis, stack.settings)
        await store.open(create=True)
        await store.set_position(f"{stack.prefix}ratings:0", 2)
        await announce(store, "w", {"role": ["predict"], "problems": {"mirror": "starting"}})

    stack.given["sources"] = [{"topic": stack.prefix + "views", "type": "trigger"}]
    report = asdict(await gather_status(stack.settings))

    assert lag_of(stack, report) == {"ratings": 3, "triggers": 2}
    assert report["problems"] == [
        "No worker has the ingest role, so no event is being stored.",
        "No worker has the recall role, and 2 request(s) wait.",
        "Worker w, mirror: starting",
    ]
    assert store.hasher.secret not in json.dumps(report)


def test_an_empty_deployment_on_a_full_redis_is_explained(stack, own_redis):
    own_redis.client.config_set("maxmemory", 100_000)

    report = status(stack)

    full, empty, topics, _ = report["problems"]
    assert "maxmemory" in full
    assert f"nothing under the prefix '{stack.prefix}'" in empty
    assert f"{stack.prefix}ratings" in topics
    assert ["appendonly" in warning for warning in report["warnings"]] == [True]


def test_embeddings_of_different_lengths_are_reported(service):
    vectors = {"status-a": [1] * 5, "status-b": [2] * 5, "status-c": [1] * 7}
    service.send(*(item(name, embedding=vector) for name, vector in vectors.items()))

    [warning] = eventually(lambda: [w for w in status(service)["warnings"] if "of 7" in w])

    assert "only equal ones are compared" in warning
    service.send(*(erasure(item_id=name) for name in vectors))
