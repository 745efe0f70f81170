"""Of two imports with no times the later wins, in whatever order their events arrive."""

import random
from contextlib import AsyncExitStack

import pytest

from recallstream.answering.columns import Parser
from recallstream.events import Erasure, Recommendation
from recallstream.events.fields import now
from recallstream.store.bulk import scan_shard
from recallstream.store.feed import Follower
from recallstream.store.histories import unpack_rows
from recallstream.store.untimed import SLOT, clock_for_import
from tests.servers.redis import url_of
from tests.streams.store.driving import stored_rows
from tests.streams.store.plain import PlainStore
from tests.streams.store.test_same_events_same_state import dump, new_store, write


@pytest.fixture
async def fresh(own_redis):
    async with AsyncExitStack() as stack:

        async def fresh(cap=100):
            return await new_store(stack, url_of(own_redis), cap)

        yield fresh


def shown(item, user="u"):
    """A capital is a take."""
    return Recommendation(user_id=user, item_id=item.lower(), taken=item.isupper())


async def imported(store, items, user="u", says_taken=True):
    digest, items = (
        f"{user}{''.join(items)}{says_taken}",
        items if says_taken else [i.lower() for i in items],
    )
    clock = await clock_for_import(
        store, "recommendations", digest, len(items), says_taken=says_taken
    )
    return [(shown(item, user), clock(user)) for item in items]


async def history(store, user="u"):
    return await stored_rows(store, user)


async def spelled(store):
    return "".join(item.upper() if taken else item for _, taken, item in await history(store))


@pytest.mark.parametrize("by_row_number", [False, True])
@pytest.mark.parametrize(
    ("first", "second", "kept"),
    [
        ("abc", "zabc", "zabc"),
        ("abc", "bd", "acbd"),
        ("aba", "abaa", "abaa"),
        ("Ab", "aB", "aB"),
    ],
)
async def test_the_later_import_replaces_an_items_rows(fresh, by_row_number, first, second, kept):
    store = await fresh()
    numbered = [(shown(item), n) for n, item in enumerate(first, 1)]
    await write(store, numbered if by_row_number else await imported(store, first))
    await write(store, await imported(store, second))

    assert await spelled(store) == kept


@pytest.mark.parametrize("by_row_number", [False, True])
async def test_a_file_that_does_not_say_what_was_taken_deletes_no_take(fresh, by_row_number):
    store = await fresh()
    numbered = [(shown(item), n) for n, item in enumerate("AB", 1)]
    await write(store, numbered if by_row_number else await imported(store, "AB"))

    for impressions in ("abc", "zabc"):
        await write(store, await imported(store, impressions, says_taken=False))

    assert await spelled(store) == "ABzabc"


async def test_a_long_history_keeps_its_order_and_loses_nothing_to_the_cap(fresh):
    store, items = await fresh(cap=1_200), [f"{n}," for n in range(1_200)]

    await write(store, await imported(store, items))
    await write(store, await imported(store, items[600:610]))

    assert await spelled(store) == "".join(items[:600] + items[610:] + items[600:610])


async def test_rows_with_their_own_times_are_never_replaced(fresh):
    store = await fresh()
    [(_, time)] = rows = await imported(store, "a")

    await write(store, [(shown("a"), t) for t in (10**9, time - 1 - SLOT, time - 1 + SLOT, now())])
    await write(store, rows)

    assert await spelled(store) == "aaaaa"


async def test_only_a_repeat_of_the_last_import_gets_its_times(fresh):
    store = await fresh()

    times = [(await imported(store, items))[0][1] for items in ("a", "a", "b", "a")]

    assert times[0] == times[1] < times[2] < times[3] < 10 * 365 * 86_400 * 10**6


def rows_in(*packs):
    users, rows = unpack_rows(filter(None, packs))
    return set(zip(users.tolist(), *map(list, rows), strict=True))


async def rows_to_load(store):
    pages = [page async for page in scan_shard(store.first, rows=True)]
    users, item_ids, codes, times, taken = Parser().columns(pages)
    return set(zip(users.tolist(), [item_ids[c] for c in codes], times, taken != 0, strict=True))


def for_the_crowd(rows):
    takers = {user for user, *_, taken in rows if taken}
    return {row for row in rows if row[-1] or row[0] not in takers}


@pytest.mark.parametrize("seed", range(25))
async def test_any_order_gives_the_same_store_and_a_feed_that_tells_of_it(fresh, seed):
    chance, plain, source = random.Random(seed), PlainStore(100), await fresh()
    for user in "uv":
        drawn = [chance.choices("abcdabcdAB", k=chance.randint(1, 6)) for _ in range(5)]
        plain.events += [(shown(item, user), n) for n, item in enumerate(drawn[0], 1)]
        for items in drawn[1:4]:
            plain.events += await imported(source, items, user, says_taken=chance.random() < 0.5)
        plain.events += [(shown(item, user), now()) for item in drawn[4] if item.islower()]
    if seed % 5 == 0:
        plain.events.append((Erasure(user_id="v"), chance.choice(plain.events)[1]))

    dumps = []
    for _ in range(2):
        store, events = await fresh(), chance.sample(plain.events * 2, 2 * len(plain.events))
        follower = Follower(
            store.first, b"0", await store.redis.hget(store.first.keys.meta, "feed_token"), {}
        )
        crowd = set()
        while events:
            await write(store, [events.pop() for _ in events[: chance.randint(1, 9)]])
            for entry in await follower.read():
                crowd = for_the_crowd(crowd | rows_in(entry.added)) - rows_in(entry.removed)
        for user in "uv":
            assert await history(store, user) == sorted(plain.history(user))
        if seed % 5:
            assert crowd == await rows_to_load(store)
        dumps.append(dump(store))
    assert dumps[0] == dumps[1]
