"""A seeded stream of writes of every kind, repeats, bad messages and requests."""

import json
import random
from collections import deque
from dataclasses import dataclass

from recallstream.events.kinds import KINDS
from tests.servers.stack import erasure, item, rating, recommendation

HISTORY_CAP = 30
START = 1_700_000_000

_WORDS = [f"word{n}" for n in range(300)]
_SHARES = {
    "rating": 500,
    "recommendation": 380,
    "item": 15,
    "trial": 20,
    "user_erasure": 2,
    "item_erasure": 0.2,
    "repeat": 60,
    "bad": 5,
    "request": 18,
}


@dataclass(frozen=True, slots=True)
class Message:
    topic: str
    value: bytes
    partition_key: str
    is_bad: bool = False
    request_id: str | None = None


class Workload:
    """Iterating gives the same messages each time: `events` valid writes, and others between."""

    def __init__(self, events, seed):
        self.events, self._seed = events, seed
        self._users, self._items = max(events // 60, 20), min(max(events // 100, 30), 3_000)

    def __iter__(self):
        chance, recent, written = random.Random(self._seed), deque(maxlen=5_000), 0
        kinds, shares = list(_SHARES), list(_SHARES.values())
        for n in range(10 * self.events):
            if written == self.events:
                return
            [kind] = chance.choices(kinds, shares)
            if kind == "bad":
                topic = chance.choice(list(KINDS.values())).topic
                yield Message(topic, b'{"broken": \xff%d' % n, str(n), is_bad=True)
            elif kind == "request":
                yield _message(self.request(chance, f"request-{n}"), n)
            elif kind != "repeat" or recent:
                event = chance.choice(recent) if kind == "repeat" else self._write(kind, chance, n)
                recent.append(event)
                written += 1
                yield _message(event, n)

    def _user(self, chance):
        return f"user-{int(self._users * chance.random() ** 2)}"

    def _item(self, chance):
        return f"item-{int(self._items * chance.random() ** 2)}"

    def _write(self, kind, chance, n):
        user_id, item_id = self._user(chance), self._item(chance)
        lateness = chance.randrange(20_000) if chance.random() < 0.2 else 0
        time = START + n - lateness
        if kind == "rating":
            return rating(user_id, item_id, chance.choice([None, *[1, 2, 3, 4, 5] * 6]), time=time)
        if kind == "recommendation":
            inline = {"tags": chance.sample(_WORDS, 2)} if chance.random() < 0.02 else None
            taken = chance.random() < 0.3
            return recommendation(user_id, item_id, taken=taken, item=inline, time=time)
        if kind == "item":
            text = " ".join(chance.sample(_WORDS, 12))
            return item(item_id, text, hidden=chance.random() < 0.05, time=time)
        if kind == "trial":
            trial = {"request_id": f"shown-{n // 100}", "user_id": user_id, "time": time}
            shown = {"type": "exposure", "experiment": "trial", "method": "blend"}
            return trial | chance.choice([shown, {"type": "feedback", "item_id": item_id}])
        # Erasures reach only part of the way back, or they would hide most losses before them.
        time = START + chance.randrange(n + 1)
        if kind == "user_erasure":
            return erasure(user_id=user_id, time=time)
        return erasure(item_id=item_id, time=time)

    def request(self, chance, request_id):
        asker = {"request_id": request_id, "user_id": self._user(chance)}
        asker["time"] = START + 2 * self.events
        if chance.random() < 0.5:
            return asker | {"type": "trigger", "item_id": self._item(chance), "limit": HISTORY_CAP}
        item_ids = [self._item(chance) for _ in range(5)]
        return asker | {"type": "prediction_request", "item_ids": item_ids}


def _message(event, n):
    """The key is the message's number, so a repeat usually lands on another partition."""
    request_id = event["request_id"] if event["type"] in ("trigger", "prediction_request") else None
    value = json.dumps(event).encode()
    return Message(KINDS[event["type"]].topic, value, str(n), request_id=request_id)
