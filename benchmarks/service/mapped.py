"""Writes a second through a rule, beside the same events on our own topics."""

from collections import Counter
from functools import partial
from itertools import islice

import tomlkit

from benchmarks.generate import long_tailed
from benchmarks.report import Row
from benchmarks.service.rig import cpu_seconds, encode, new_rig, paused, seconds
from tests.servers.registry import Registry, Serializers, avro_record, message_classes
from tests.servers.theirs import create_topics

SLATE = 20
RATE = {
    "type": "rating",
    "when": "action == 'rate'",
    "fields": {"user_id": "customer.id", "item_id": "sku", "rating": "stars", "time": "at"},
}
SHOW = {
    "type": "recommendation",
    "each": "slate",
    "fields": {"user_id": "visitor", "item_id": "each.sku", "taken": "each.clicked", "time": "at"},
}
AVRO = avro_record(
    "Review",
    action="string",
    customer=avro_record("Customer", id="string"),
    sku="string",
    stars="double",
    at={"type": "long", "logicalType": "timestamp-millis"},
)
PROTO = """syntax = "proto3"; import "google/protobuf/timestamp.proto";
message Review {
  message Customer { string id = 1; }
  string action = 1; Customer customer = 2; string sku = 3; double stars = 4;
  google.protobuf.Timestamp at = 5;
}"""


class Race:
    """One worker drains a backlog of each topic in turn, so that all meet the same machine."""

    def __init__(self, rig, registry):
        rules = dict.fromkeys(("JSON", "Avro", "Protobuf"), RATE) | {"slates": SHOW}
        create_topics(rig, *rules, partitions=rig.partitions)
        sources = [{"topic": rig.prefix + topic} | rule for topic, rule in rules.items()]
        (file := rig.folder / "rules.toml").write_text(tomlkit.dumps({"sources": sources}))
        self._rig, self._sent = rig, 0
        self._process = rig.start_worker("--config", file, "--schema-registry", registry).process
        self.events, self.seconds, self.cpu = Counter(), Counter(), Counter()

    def drain(self, topic, messages, events):
        """`messages` are keys and values, which hold this many events."""
        rig = self._rig
        with paused(self._process):
            for key, value in messages:
                rig.send_raw(topic, value, key=key)
                self._sent += 1
            rig.flush()
            self.cpu[topic] -= cpu_seconds(self._process)
        self.seconds[topic] += seconds(rig.until_visible, self._sent)
        self.cpu[topic] += cpu_seconds(self._process)
        self.events[topic] += events

    def rows(self, work, topic, own):
        rates = [self.events[each] / self.seconds[each] for each in (topic, own)]
        costs = [self.cpu[each] / self.events[each] * 1e6 for each in (topic, own)]
        yield Row(work, *rates, "events/s", "0.5", "our own JSON topic")
        yield Row(work, *costs, "µs of the worker's CPU", "0.5", "our own JSON topic")


def ratings(log):
    for user, item, stars, at in log:
        yield user, encode({"user_id": user, "item_id": item, "rating": stars, "time": at})


def reviews(serialize, log):
    for user, item, stars, at in log:
        review = {"action": "rate", "customer": {"id": user}, "sku": item, "stars": stars, "at": at}
        yield user, serialize(review)


def slates_in(log):
    """One in five has a click."""
    for number, start in enumerate(range(0, len(log), SLATE)):
        user, _, _, at = log[start]
        shown = [{"sku": item, "clicked": False} for _, item, _, _ in log[start : start + SLATE]]
        shown[0]["clicked"] = number % 5 == 0
        yield {"visitor": user, "at": at, "slate": shown}


def slates(log):
    return ((slate["visitor"], encode(slate)) for slate in slates_in(log))


def recommendations(log):
    for slate in slates_in(log):
        user, at = slate["visitor"], slate["at"]
        for each in slate["slate"]:
            event = {"user_id": user, "item_id": each["sku"], "taken": each["clicked"], "time": at}
            yield user, encode(event)


def writers(url):
    """Each topic, and what makes its messages from rows of a log."""
    write = Serializers(url)
    to_protobuf = write.protobuf(message_classes(review=PROTO)["Review"])

    def protobuf(review):
        whole, millis = divmod(review["at"], 1000)
        return to_protobuf(review | {"at": {"seconds": whole, "nanos": millis * 10**6}})

    formats = {"JSON": encode, "Avro": write.avro(AVRO), "Protobuf": protobuf}
    mapped = {name: partial(reviews, serialize) for name, serialize in formats.items()}
    return {"ratings": ratings, **mapped, "recommendations": recommendations, "slates": slates}


def measure(kafka, quick):
    rounds, backlog = (3, 40_000) if quick else (4, 90_000)
    with Registry() as registry, new_rig(kafka) as rig:
        race, topics = Race(rig, registry.url), writers(registry.url)
        columns = long_tailed((rounds + 1) * len(topics) * backlog, seed=11)
        users, items, stars, times = (column.tolist() for column in columns)
        log = zip(map(str, users), map(str, items), stars, (t // 1000 for t in times), strict=True)
        for number in range(rounds + 1):
            for topic, write in topics.items():
                rows = list(islice(log, backlog))
                race.drain(topic, write(rows), len(rows))
            if number == 0:  # It warmed up the broker, and fetched the schemas.
                race.events, race.seconds, race.cpu = Counter(), Counter(), Counter()
        assert not rig.records("dead-letters")
    for name in ("JSON", "Avro", "Protobuf"):
        yield from race.rows(f"Ratings by a rule, {name}", name, "ratings")
    yield from race.rows(f"Slates of {SLATE} by a rule", "slates", "recommendations")
