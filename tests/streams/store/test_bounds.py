"""The history cap, retention, hidden items and the feed keep state bounded."""

import random
import time

import pytest

from recallstream.events.fields import SECOND, now
from recallstream.store.feed import trim_old_entries
from recallstream.store.sweep import sweep
from tests.faults.threaded import support, worker_thread
from tests.servers.stack import eventually, item, rating, recommendation
from tests.streams.store.driving import apply, predict, recall, start_mirror, stored_rows

pytestmark = pytest.mark.slow

DAY = 86_400


async def rows_of(store, user_id):
    return sorted(await stored_rows(store, user_id), key=lambda row: (row[0], row[2]))


async def test_the_cap_keeps_the_newest_by_event_time(make_store):
    store = await make_store(history_cap=2)

    for second in (30, 10, 20):
        await apply(store, recommendation("u", f"at-{second}", time=second))

    assert [item_id for _, _, item_id in await rows_of(store, "u")] == ["at-20", "at-30"]
    assert [row[2] for row in await rows_of(await make_store(history_cap=1), "u")] == ["at-30"]


@pytest.mark.parametrize("cap", [5, 300, 10_000])
async def test_late_and_repeated_rows_give_one_history_in_batches_of_any_size(make_store, cap):
    store, chance, taken = await make_store(history_cap=cap), random.Random(cap), {}
    for _ in range(60):
        changes, newest = store.changes(), chance.randrange(1, 900)
        for _ in range(chance.choice([1, 15, 25, 700])):
            row, is_taken = (chance.randrange(newest), chance.choice("ab")), chance.random() < 0.1
            taken[row] = taken.get(row, False) or is_taken
            changes.recommend(store.hasher("u"), row[1], is_taken, row[0])
        await store.write(changes)

        every = [(t, taken[t, i], i) for t, i in sorted(taken)]
        kept = {*every[-cap:], *[row for row in every if row[1]][-cap:]}
        assert await rows_of(store, "u") == [row for row in every if row in kept]


async def test_slates_never_push_a_take_out(make_store):
    store = await make_store(history_cap=2)

    await apply(store, recommendation("u", "bought", taken=True, time=1))
    await apply(store, *(recommendation("u", f"ignored-{n}", time=n) for n in range(2, 50)))

    assert [row[2] for row in await rows_of(store, "u")] == ["bought", "ignored-48", "ignored-49"]


async def test_a_bot_costs_bounded_memory_and_few_commands(make_store, own_redis):
    store, events = await make_store(), 300_000
    bot = store.hasher("bot")
    own_redis.client.config_resetstat()

    # As six partitions deliver them: each batch falls between the rows of the last.
    for start in range(0, events, 6_000):
        for partition in range(6):
            changes = store.changes()
            for n in range(start + partition, min(start + 6_000, events), 6):
                changes.recommend(bot, "item", False, n)
            await store.write(changes)

    assert [row[0] for row in await rows_of(store, "bot")] == list(range(events - 10_000, events))
    assert own_redis.client.memory_usage(store.first.keys.untaken + bot, samples=0) < 300_000
    # One insertion a row would scan the list each time, and keep other users waiting. A removal
    # finds its row at once, at the head.
    calls = {name: it["calls"] for name, it in own_redis.client.info("commandstats").items()}
    assert sum(calls.values()) - calls["cmdstat_lrem"] < events / 3


async def test_old_and_hidden_items_are_not_returned_before_any_clean_up(make_store, closing):
    keeping, now = await make_store(), time.time()
    shown = {"old": now - 3 * DAY, "hidden": now - 7_200, "fresh": now - 7_200}
    await apply(
        keeping,
        item("tea", "green tea"),
        *(item(name, "tea pot", hidden=name == "hidden") for name in shown),
        *(recommendation("u", name, time=moment) for name, moment in shown.items()),
        rating("early", "tea", 1, time=shown["old"]),
        rating("late", "tea", 5, time=shown["fresh"]),
    )
    await sweep(keeping.first, expired=True)
    forgetting = await make_store(retention=DAY)

    expected = {keeping: ({"old", "fresh"}, (3, 2)), forgetting: ({"fresh"}, (5, 1))}
    for store, (items, mean) in expected.items():
        mirror = await start_mirror(closing, store)
        assert (await recall(store, mirror, "u", "tea")).keys() == items
        assert await predict(store, mirror, "x", "tea", method="community") == mean


def test_users_keys_go_unread_once_retention_has_passed(stack, own_redis):
    def users_keys():
        return len(own_redis.client.keys(f"{stack.prefix}:[RH]*"))

    last_week = {"time": time.time() - 7 * DAY}
    with worker_thread(stack, role="ingest"):
        stack.send(*(rating(f"rater-{n}", "tea", 3, **last_week) for n in range(5_000)))
        stack.send(*(recommendation(f"shown-{n}", "tea", **last_week) for n in range(5_000)))
        stack.send(rating("today", "tea", 3))
        eventually(lambda: users_keys() == 10_001)

    with worker_thread(stack, role="ingest", retention=DAY):
        eventually(lambda: users_keys() == 1)


def test_a_running_worker_forgets_a_rating_as_it_ages(stack, monkeypatch):
    with worker_thread(stack, retention=DAY):
        stack.send(rating("young", "tea", 5))
        eventually(lambda: support(stack, "tea") == (1, False))
        stack.send(rating("old", "tea", 3, time=time.time() - DAY + 600))
        assert support(stack, "tea") == (2, False)

        monkeypatch.setattr("recallstream.store.shard.now", lambda: now() + 1_200 * SECOND)

        eventually(lambda: support(stack, "tea") == (1, False))


async def test_the_feed_is_bounded_in_size_and_in_age(make_store, closing):
    store = await make_store(feed_bytes=100_000)
    follower = await start_mirror(closing, store)

    await apply(store, *(rating(n, "tea", 1 + n % 5) for n in range(40_000)))

    assert await store.redis.memory_usage(store.first.keys.feed, samples=0) < 250_000
    await trim_old_entries(store.first)
    assert await store.redis.xlen(store.first.keys.feed) > 0
    await trim_old_entries(store.first, max_age=0)
    assert await store.redis.xlen(store.first.keys.feed) == 0
    assert await predict(store, follower, "x", "tea", method="community") == (3, 40_000)
