"""A load reads all that Redis holds, in small steps, on a single Redis and on a cluster."""

import asyncio
import secrets

import pytest
from redis.exceptions import ResponseError

from recallmodels.arrays import BrokenInvariant
from recallstream.answering import loading
from recallstream.answering.models import Models
from recallstream.settings import load_settings
from recallstream.store import bulk
from recallstream.store.connection import connect
from recallstream.store.reads import item_pages, scan_live_ratings
from recallstream.store.shard import StateChanged
from recallstream.store.store import Store
from tests.servers.redis import url_of
from tests.servers.stack import rating
from tests.streams.store.driving import apply, start_mirror

# Ids and times that look like the wire format, or like nothing.
IDS = ["a", "\r\n", "$1\r\nb", "*2", "-ERR", "\0", "\0\0", "é😀", "x" * 512, *map(str, range(70))]
TIMES = [0, int.from_bytes(b"\r\n-\r\n$"), 1_700_000_000_000_000]


@pytest.fixture(params=["single", "cluster"])
async def store(request, closing):
    if request.param == "single":
        url = url_of(request.getfixturevalue("shared_redis"))
    else:
        url = request.getfixturevalue("shared_cluster").url
    settings = load_settings(redis=url, prefix=f"p{secrets.token_hex(4)}.")
    store = Store(await closing.enter_async_context(connect(settings)), settings)
    await store.open(create=True)
    return store


async def loaded(store, is_reload=False):
    models = Models(store.settings, store.hasher)
    await loading.load(store, models, {}, is_reload=is_reload)
    return models


async def rate(store, users):
    """User n rates n items. Returns what each should have."""
    changes, rated = store.changes(), {}
    for n in range(users):
        rated[str(n)] = {i: (1 + (n + k) % 9 / 2, TIMES[k % 3]) for k, i in enumerate(IDS[:n])}
        for item_id, (value, time) in rated[str(n)].items():
            changes.rate(store.hasher(str(n)), item_id, value, time)
        changes.rate(store.hasher(str(n)), "withdrawn", None, 5)
    await store.write(changes)
    return rated


@pytest.mark.parametrize("is_reload", [False, True])
async def test_a_load_holds_every_rating_and_row_whatever_its_bytes(store, monkeypatch, is_reload):
    monkeypatch.setattr(bulk, "STEP", 60)  # Some users have more.
    monkeypatch.setattr(loading, "_BYTES_A_BATCH", 10_000)
    rated, changes = await rate(store, len(IDS)), store.changes()
    for n, item_id in enumerate(IDS):
        changes.recommend(store.hasher("buyer"), item_id, True, TIMES[n % 3])
        for user in ("buyer", "browser"):
            changes.recommend(store.hasher(user), item_id, False, 7)
        (changes.describe_inline if n % 2 else changes.describe)(item_id, {"text": "tea"}, 1)
    await store.write(changes)

    models = await loaded(store, is_reload)

    assert {user: models.ratings.of_user(models.user_key(user)) for user in rated} == rated
    assert models.crowd.takes.rows == len(models.ratings) + len(IDS)
    assert models.crowd.stand_ins.rows == len(IDS)
    assert all(item_id in models.catalogue for item_id in IDS)
    for n, item_id in enumerate(IDS):
        models.forget(b"", [(item_id, TIMES[n % 3])])
    assert models.crowd.takes.rows == 0


async def test_no_step_asks_for_more_than_its_share(make_store, own_redis, monkeypatch):
    monkeypatch.setattr(bulk, "STEP", 100)
    store = await make_store()
    await rate(store, 50)
    changes = store.changes()
    for n in range(1_000):
        changes.recommend(store.hasher(str(n % 30)), "pot", True, n)
        if n < 12:
            changes.describe(str(n), {"text": "tea " * 25_000}, 1)
    await store.write(changes)

    pages = [page async for page in bulk.scan_shard(store.first, ratings=True, rows=True)]
    sizes = [sum(map(len, page.arrays())) // (1 + page.has_ratings) for page in pages]
    assert max(sizes) <= 100
    assert sum(sizes) == 50 * 51 // 2 + 1_000
    assert [len(page) async for page in item_pages(store, map(str, range(12)))] == [10, 2]


async def test_a_read_that_redis_refuses_fails_the_load(make_store, own_redis):
    store = await make_store()
    await rate(store, 5)
    own_redis.client.execute_command("ACL SETUSER default -hgetall")

    with pytest.raises(ResponseError, match="hgetall"):
        _ = [user async for user in scan_live_ratings(store.first, {}, {})]
    with pytest.raises(ResponseError, match="hgetall"):
        await loading._Loader(store, Models(store.settings, store.hasher)).read()


async def test_a_value_of_another_length_is_not_read_as_a_rating(make_store, own_redis):
    store = await make_store()
    own_redis.client.hset(store.first.keys.ratings + bytes(8), "pot", "short")

    with pytest.raises(BrokenInvariant):
        await loaded(store)


async def test_a_cut_or_cancelled_read_leaves_the_client_usable(make_store, own_redis):
    store, client = await make_store(), own_redis.client
    await rate(store, 5)
    keys = store.first.keys.ratings + store.hasher("3")

    for is_cancelled in (False, True):
        client.client_pause(200)
        reading = asyncio.create_task(bulk._read_each(store.first, b"HGETALL", keys))
        await asyncio.sleep(0.05)
        if is_cancelled:
            reading.cancel()
        else:
            for connection in store.redis.connection_pool._in_use_connections:
                connection._writer.transport.abort()
            assert len(bulk.Page(*await reading, has_ratings=True).arrays()[0]) == 8
        await asyncio.wait([reading])
        assert await store.redis.echo("next") == b"next"


@pytest.mark.parametrize("store", ["cluster"], indirect=True)
async def test_a_slot_that_moves_under_a_read_is_noticed(store, shared_cluster):
    await rate(store, 5)
    user = store.hasher("3")
    shard = store.shard_of_user(user)
    target = next(n for n in shared_cluster.primaries if n != shared_cluster.owner(shard.keys.meta))

    async def read():
        found = await bulk._read_each(shard, b"HGETALL", shard.keys.ratings + user)
        return bulk.Page(*found, has_ratings=True).arrays()

    with shared_cluster.migrating(shard.keys.meta, target) as move:
        while move(500):
            pass
        with pytest.raises(StateChanged):
            await read()
    with pytest.raises(StateChanged):
        await read()
    assert len((await loaded(store)).ratings) == 10


async def test_a_url_that_asks_for_protocol_3_loads_the_same(make_store, own_redis, closing):
    store = await make_store(redis=url_of(own_redis) + "?protocol=3")
    await apply(store, rating("u", "a", 4), rating("v", "a", 2))

    assert len((await start_mirror(closing, store)).models.ratings) == 2
