"""Order, repetition, batching and partitioning change neither the stored state nor any answer."""

import asyncio
import json
import math
import secrets
from contextlib import AsyncExitStack

import numpy as np
import pytest
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    precondition,
    rule,
    run_state_machine_as_test,
)
from redis import Redis

from recallmodels import recall
from recallstream.answering.models import Models
from recallstream.events import (
    Erasure,
    Exposure,
    Feedback,
    Item,
    ItemContent,
    PredictionRequest,
    Rating,
    Recommendation,
    Trigger,
)
from recallstream.settings import load_settings
from recallstream.store.connection import connect
from recallstream.store.histories import StoredHistory, read_histories
from recallstream.store.layout import RATING, ROW
from recallstream.store.reads import StoredItem, read_items
from recallstream.store.store import Store
from recallstream.store.sweep import sweep
from recallstream.store.wire import pack_array
from tests.faults import checks
from tests.servers.redis import url_of
from tests.streams.store.driving import rows_in, scored, start_mirror
from tests.streams.store.plain import PlainStore

CAP = 4
USERS = ["a", "a/b", "é", "d"]
ITEMS = ["B", "a", "a:b", "ü"]
# Neighbours a microsecond apart would merge if a time were ever rounded.
TIMES = [0, *(1_700_000_000_000_000 + n for n in (0, 1, 2, 255, 256, 4_000_000_000))]
NOW = TIMES[-1] + 10**10

users, items, times = map(st.sampled_from, (USERS, ITEMS, TIMES))
words = st.sampled_from(["red tea", "red", "tea pot", "É"])
contents = st.builds(ItemContent, text=words)
ratings = st.builds(
    Rating, user_id=users, item_id=items, rating=st.sampled_from([None, 0, 2.5, 10])
)
shown = st.builds(
    Recommendation, user_id=users, item_id=items, taken=st.booleans(), item=st.none() | contents
)
parts = {
    "text": st.none() | words,
    "tags": st.lists(words, max_size=1),
    "hidden": st.sampled_from([None, False, False, True]),
    "attributes": st.none() | st.dictionaries(words, st.sampled_from([None, 0, 2.5, "x"])),
}
described = st.fixed_dictionaries({"item_id": items}, optional=parts).map(Item.model_validate)
erasures = st.builds(Erasure, user_id=users) | st.builds(Erasure, item_id=items)
trials = st.builds(Feedback, request_id=words, user_id=users, item_id=items) | st.builds(
    Exposure, request_id=words, user_id=users, experiment=words, method=words
)
kinds = [ratings] * 5 + [shown] * 4 + [described] * 2 + [erasures, trials]
events = st.tuples(st.sampled_from(kinds).flatmap(lambda kind: kind), times)


async def new_store(stack, url, cap=CAP, shards=1):
    prefix = f"p{secrets.token_hex(4)}."
    settings = load_settings(
        redis=url, prefix=prefix, scale="0,10", history_cap=cap, hash_key="k", shards=shards
    )
    store = Store(await stack.enter_async_context(connect(settings)), settings)
    await store.open(create=True)
    return store


async def write(store, batch, spans=()):
    changes = store.changes()
    for event, time in batch:
        changes.add(event, time)
    await store.write(changes, spans)


def dump(store):
    with Redis.from_url(store.settings.redis.get_secret_value(), protocol=2) as client:
        found = checks.dump(client, store.settings.prefix)
    return {key.partition(b":")[2]: value for key, value in found.items()}


async def sweep_all(store):
    for shard in store.shards:
        await sweep(shard, expired=False)


def answers(models, histories):
    """Every method's answers for every user, with numbers rounded past float noise."""
    found = []
    for user in USERS:
        ask = {"request_id": "r", "user_id": user}
        for method in ("blend", "community", "vsm"):
            request = PredictionRequest(**ask, item_ids=ITEMS, method=method)
            found.append(scored(models, request, TIMES[3]))
        for method in ("blend", "proportional", "frequency"):
            for item in ITEMS:
                trigger = Trigger(**ask, item_id=item, method=method)
                found.append(scored(models, trigger, NOW, histories))
        for among in recall.AMONG:
            found.append(scored(models, Trigger(**ask, among=among), NOW, histories))
    for item in ITEMS:
        anyone = Trigger(request_id="r", item_id=item, among="new")
        found.append(scored(models, anyone, NOW, histories))
    return [json.loads(a.encode(), parse_float=lambda x: round(float(x), 7)) for a in found]


def plain_answers(plain, store):
    models = Models(store.settings, store.hasher)
    models.put_items(StoredItem(item, plain.content(item), None) for item in ITEMS)
    erased = [(item, plain.erased_until(item_id=item)) for item in ITEMS]
    models.forget(b"", [(item, time) for item, time in erased if time >= 0])
    histories = {}
    for user in USERS:
        key, rows = np.array([models.user_key(user)], np.uint64), sorted(plain.history(user))
        rated = {
            item: (time, math.nan if value is None else value)
            for (rater, item), (time, value) in plain.ratings().items()
            if rater == user
        }
        for item, (time, value) in rated.items():
            models.rate(key, [item], np.array([0]), np.array([value], float), np.array([time]))
        for time, taken, item in [row for row in rows if row[1]] or rows:
            models.crowd.add(key, [item], np.array([time]), np.array([taken]))
        lists = [
            [ROW.pack(time, taken) + item.encode() for time, taken, item in rows if taken == flag]
            for flag in (True, False)
        ]
        ratings = {item.encode(): RATING.pack(*rating) for item, rating in rated.items()}
        replies = b"".join(map(pack_array, [*lists, ratings]))
        histories[user] = StoredHistory(replies, len(rows) + len(rated))
    return answers(models, histories)


class Ingesting(RuleBasedStateMachine):
    def __init__(self, url):
        super().__init__()
        self.url, self.runner, self.stack = url, asyncio.Runner(), AsyncExitStack()
        self.plain, self.positions = PlainStore(CAP), {}

    @initialize(shards=st.sampled_from([1, 3]))
    def create(self, shards):
        self.store = self.runner.run(new_store(self.stack, self.url, shards=shards))
        self.follower = self.runner.run(start_mirror(self.stack, self.store))

    @rule(
        batch=st.lists(events, min_size=1, max_size=12), partition=st.sampled_from(["t:0", "t:1"])
    )
    def publish(self, batch, partition):
        self.plain.events += batch
        start = self.positions.get(partition, 0)
        self.positions[partition] = end = start + len(batch)
        self.runner.run(write(self.store, batch, [(partition, start, end)]))

    @precondition(lambda self: self.plain.events)
    @rule(data=st.data())
    def repeat(self, data):
        self.publish(data.draw(st.lists(st.sampled_from(self.plain.events), min_size=1)), "t:2")

    @rule()
    def clean_up(self):
        self.runner.run(sweep_all(self.store))

    @precondition(lambda self: self.plain.events)
    @rule(chance=st.randoms(use_true_random=False))
    def another_order_stores_the_same_bytes(self, chance):
        async def check():
            other = await new_store(self.stack, self.url, shards=chance.choice([1, 2]))
            shuffled = chance.sample(self.plain.events, len(self.plain.events))
            while shuffled:
                await write(
                    other, [shuffled.pop() for _ in range(chance.randint(1, len(shuffled)))]
                )
            for store in (other, self.store):
                await sweep_all(store)
            assert dump(other) == dump(self.store)

        self.runner.run(check())

    @rule()
    def a_follower_a_newcomer_and_the_plain_model_agree(self):
        self.runner.run(self._compare())

    async def _compare(self):
        histories, _ = await read_histories(self.store, USERS)
        for user in USERS:
            assert rows_in(histories[user], CAP) == sorted(self.plain.history(user))
        for stored in await read_items(self.store, ITEMS):
            assert stored.content == self.plain.content(stored.item_id)
        async with asyncio.timeout(30):
            while self.follower.positions != self.positions:
                await self.follower.moved.wait()
        expected = plain_answers(self.plain, self.store)
        for mirror in (self.follower, await start_mirror(self.stack, self.store)):
            assert await mirror.compute(answers, mirror.models, histories) == expected

    def teardown(self):
        try:
            self.runner.run(self._compare())
        finally:
            self.runner.run(self.stack.aclose())
            self.runner.close()


@pytest.mark.slow
def test_state_and_answers_depend_only_on_the_set_of_events(own_redis):
    limits = hypothesis_settings(max_examples=25, stateful_step_count=14)
    run_state_machine_as_test(lambda: Ingesting(url_of(own_redis)), settings=limits)
