import json
import random

import pytest

from tests.servers.stack import eventually, item, rating, recommendation

PARTITIONS = 6


def traffic():
    chance = random.Random(3)
    users, things = [f"u{n}" for n in range(60)], [f"i{n}" for n in range(40)]
    words = ["red", "blue", "tea", "pot", "wool", "hat"]

    def some():
        return chance.choice(users), chance.choice(things)

    def when():
        return 1_700_000_000 + chance.randrange(10**6)

    writes = [item(name, " ".join(chance.sample(words, 2)), time=when()) for name in things]
    writes += [rating(*some(), chance.randint(1, 5), time=when()) for _ in range(1_500)]
    writes += [recommendation(*some(), time=when()) for _ in range(1_500)]
    requests = [
        {"request_id": user, "user_id": user, "time": when()} | question
        for user in users
        for question in (
            {"type": "trigger", "item_id": chance.choice(things)},
            {"type": "prediction_request", "item_ids": chance.sample(things, 5)},
        )
    ]
    return writes, requests


def answers_to(stack, requests, run):
    stack.send(*(request | {"request_id": f"{run}{request['user_id']}"} for request in requests))

    def collect():
        found = [
            json.loads(
                json.dumps(answer | {"request_id": ""}), parse_float=lambda x: f"{float(x):.7f}"
            )
            for topic in ("recalls", "predictions")
            for name, answer in sorted(stack.answers(topic).items())
            if name.startswith(run)
        ]
        return len(found) == len(requests) and found

    return eventually(collect)


@pytest.mark.slow
def test_three_workers_share_the_partitions_and_answer_as_one_does(has_apache_kafka, stack):
    stack.given["partitions"] = PARTITIONS
    workers = [stack.start_worker(wait=False) for _ in range(3)]
    for worker in workers:
        worker.wait_until_ready()
    writes, requests = traffic()
    stack.send(*writes)

    three = answers_to(stack, requests, "three")

    for metric in ("ingested_total", "answers_total"):
        assert all(worker.metric(metric) > 0 for worker in workers)
    for worker in workers:
        worker.stop()
    stack.given["prefix"] = stack.prefix = stack.prefix + "alone."
    stack.start_worker()
    stack.send(*writes)
    assert answers_to(stack, requests, "one") == three
    assert {(answer["status"], answer["stale"]) for answer in three} == {("ok", False)}
