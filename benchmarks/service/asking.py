"""Requests drawn from the real data sets, and a reader that only counts their answers."""

import csv
import gzip
import random
import time
from functools import cache

from confluent_kafka import OFFSET_END, Consumer, TopicPartition

from benchmarks.service.rig import data_folder


@cache
def _ratings():
    return [line.split()[:2] for line in (data_folder() / "ml-100k" / "u.data").open()]


@cache
def _orders():
    with gzip.open(data_folder() / "online-retail" / "events.csv.gz", "rt") as file:
        return [row[:2] for row in csv.reader(file)][1:]


def prediction_requests(count, method=None):
    """Any user, and ten items drawn by popularity, as a recommender's slate would be."""
    chance, ratings = random.Random(1), _ratings()
    users = sorted({user for user, _ in ratings})
    return [
        {"request_id": str(n), "user_id": chance.choice(users), "method": method}
        | {"item_ids": [item for _, item in chance.sample(ratings, 10)]}
        for n in range(count)
    ]


def triggers(count, method=None):
    chance, orders = random.Random(1), _orders()
    users = sorted({user for user, _ in orders})
    return [
        {"request_id": str(n), "user_id": chance.choice(users), "method": method}
        | {"item_id": chance.choice(orders)[1]}
        for n in range(count)
    ]


class Answers:
    """Reads a topic from its present end."""

    def __init__(self, rig, topic):
        options = {"group.id": "unused", "enable.auto.commit": False, "fetch.wait.max.ms": 100}
        self.consumer = Consumer({"bootstrap.servers": rig.given["kafka"]} | options)
        places = [TopicPartition(rig.prefix + topic, n, OFFSET_END) for n in range(rig.partitions)]
        for place in places:
            place.offset = self.consumer.get_watermark_offsets(place, 30)[1]
        self.consumer.assign(places)

    def take(self, count):
        found, deadline = [], time.monotonic() + 300
        while len(found) < count:
            assert time.monotonic() < deadline, "answers have stopped"
            found += self.consumer.consume(count - len(found), 0.05)
        return found

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.consumer.close()
