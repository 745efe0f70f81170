"""An erased user or item leaves Redis and every worker, and older events don't bring it back."""

import pytest

from recallstream.store.feed import trim_old_entries
from recallstream.store.sweep import sweep
from recallstream.store.users import describe_user
from tests.servers.stack import erasure, item, rating, recommendation
from tests.streams.store.driving import apply, every_byte, predict, recall, start_mirror

THEN = 1_700_000_000


def tastes(user_id, *values):
    return [rating(user_id, f"film-{n}", value, time=THEN) for n, value in enumerate(values)]


def life_of(user_id):
    trial = {"user_id": user_id, "request_id": f"asked-by-{user_id}", "time": THEN}
    return [
        *tastes(user_id, 5, 1, 1),
        recommendation(user_id, "pot", time=THEN),
        trial | {"type": "exposure", "experiment": "e", "method": "blend"},
        trial | {"type": "feedback", "item_id": "pot"},
    ]


OTHERS = [
    item("pot", "tea pot", time=THEN),
    item("tea", "green tea", time=THEN),
    *life_of("ab-2"),
    *tastes("neighbour", 5, 1),
    *tastes("fan", 4, 2, 5),
]


async def test_an_erased_user_stays_gone_from_every_answer(make_store, closing):
    store, without = await make_store(), await make_store(prefix="without.")
    await apply(without, *OTHERS)
    expected = await predict(without, await start_mirror(closing, without), "neighbour", "film-2")
    follower = await start_mirror(closing, store)
    await apply(store, *OTHERS, *life_of("ab-1"))
    untouched = await describe_user(store, "ab-2")
    assert await predict(store, follower, "neighbour", "film-2") != expected

    for _ in range(2):
        await apply(store, erasure(user_id="ab-1", time=THEN + 1))
    await apply(store, *life_of("ab-1"))

    for mirror in (follower, await start_mirror(closing, store)):
        assert await predict(store, mirror, "neighbour", "film-2") == expected
        assert await recall(store, mirror, "ab-1", "tea") == {}
        assert (await recall(store, mirror, "ab-2", "tea")).keys() == {"pot"}
        assert mirror.models.ratings.user_count == 3
    assert await describe_user(store, "ab-2") == untouched

    await apply(store, rating("ab-1", "film-0", 2, time=THEN + 2))
    afresh = await describe_user(store, "ab-1")
    assert [each["rating"] for each in afresh["ratings"]] == [2]
    assert afresh["recommendations"] == afresh["trials"] == []


async def test_only_a_tombstone_is_left_of_a_user_with_many_ratings(make_store, closing, own_redis):
    store, name = await make_store(), "someone@example.org"
    events = [*life_of(name), *tastes(name, *[3] * 8_000)]
    follower = await start_mirror(closing, store)
    await apply(store, *events, rating("other", "film-7", 5, time=THEN))
    assert every_byte(own_redis.client).count(store.hasher(name)) > 8_000

    await apply(store, erasure(user_id=name, time=THEN))

    assert await store.redis.exists(store.first.keys.unswept_users)
    assert (await describe_user(store, name))["ratings"] == []
    for mirror in (follower, await start_mirror(closing, store)):
        assert await predict(store, mirror, "x", "film-7", method="community") == (5, 1)
        assert len(mirror.models.ratings) == 1

    await sweep(store.first, expired=False)
    await apply(store, *events)
    assert name.encode() not in every_byte(own_redis.client)
    await trim_old_entries(store.first, max_age=0)
    assert every_byte(own_redis.client).count(store.hasher(name)) == 1
    assert await store.redis.hkeys(store.first.keys.erased_users) == [store.hasher(name)]


async def test_an_erased_item_leaves_the_ratings_and_the_statistics(make_store, closing, own_redis):
    store, without = await make_store(), await make_store(prefix="without.")
    doomed = [
        item("doomed", "green green confidential", time=THEN),
        recommendation("shown", "doomed", item={"text": "confidential"}, time=THEN),
        *(rating(f"rater-{n}", "doomed", 1, time=THEN) for n in range(3_000)),
        rating("neighbour", "doomed", 5, time=THEN),
    ]

    async def answers(store, mirror):
        near = await recall(store, mirror, "ab-2", "tea", method="similarity")
        return near, await predict(store, mirror, "neighbour", "film-2")

    await apply(without, *OTHERS)
    expected = await answers(without, await start_mirror(closing, without))
    follower = await start_mirror(closing, store)
    await apply(store, *OTHERS, *doomed)
    assert all(a != b for a, b in zip(await answers(store, follower), expected, strict=True))

    await apply(store, erasure(item_id="doomed", time=THEN), *doomed)

    for mirror in (follower, await start_mirror(closing, store)):
        assert await answers(store, mirror) == expected
        assert await recall(store, mirror, "shown", "tea") == {}
    await sweep(store.first, expired=False)
    await trim_old_entries(store.first, max_age=0)
    left = every_byte(own_redis.client)
    assert b"confidential" not in left
    assert left.count(b"doomed") == 2  # Its tombstone, and the row in a history.


@pytest.mark.slow
def test_an_untimed_import_overrides_no_live_rating_and_no_erasure(service, tmp_path):
    table = tmp_path / "old.csv"
    table.write_text("user_id,item_id,rating\nstays,cup,1\nstays,jug,2\nleft,cup,3\n")
    service.send(rating("stays", "cup", 5), erasure(user_id="left"))

    service.run("import", "ratings", table, check=True)

    service.predict("stays", "cup")
    held = {each["item_id"]: each["rating"] for each in service.inspect("stays")["ratings"]}
    assert held == {"cup": 5, "jug": 2}
    assert service.inspect("left")["ratings"] == []
