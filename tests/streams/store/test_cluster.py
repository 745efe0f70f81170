"""A store on a real Redis Cluster holds and answers the same as one on a single Redis."""

import asyncio
import json
import secrets
from collections import Counter
from types import SimpleNamespace

import pytest
from redis.crc import key_slot

from recallstream.answering import loading
from recallstream.errors import RecallstreamError
from recallstream.events.fields import now
from recallstream.settings import load_settings
from recallstream.store import bulk
from recallstream.store import shard as shard_module
from recallstream.store.connection import connect
from recallstream.store.experiments import sampled_results
from recallstream.store.export import export
from recallstream.store.feed import Feeds
from recallstream.store.histories import read_histories
from recallstream.store.restore import restore
from recallstream.store.shard import StateChanged
from recallstream.store.slots import hash_tag, places_of
from recallstream.store.store import Store
from recallstream.store.sweep import sweep
from recallstream.store.users import describe_user
from tests.faults import checks
from tests.faults.workload import Workload
from tests.servers.cluster import SLOTS, Cluster
from tests.servers.redis import client_of, url_of
from tests.servers.stack import erasure
from tests.streams.store.driving import apply, caught_up, predict, recall, start_mirror

EVENTS = [
    json.loads(message.value)
    for message in Workload(3_000, seed=4)
    if not (message.is_bad or message.request_id)
]
USERS = [f"user-{n}" for n in range(50)]


@pytest.fixture
def places(shared_cluster, shared_redis, closing):
    """Opens stores under one new prefix, on the cluster or on a single Redis."""
    prefix = f"p{secrets.token_hex(4)}."
    client = closing.enter_context(client_of(shared_redis))

    async def open_(url, create=True, **given):
        settings = load_settings(redis=url, prefix=prefix, **checks.SETTINGS | given)
        store = Store(await closing.enter_async_context(connect(settings)), settings)
        await store.open(create=create)
        return store

    return SimpleNamespace(
        cluster=lambda **given: open_(shared_cluster.url, **given),
        single=lambda **given: open_(url_of(shared_redis), **given),
        on_cluster=lambda: checks.dump(shared_cluster.client, prefix),
        on_single=lambda: checks.dump(client, prefix),
    )


async def filled(opening, events=EVENTS):
    store = await opening
    await apply(store, *events)
    for shard in store.shards:
        await sweep(shard, expired=False)
    return store


async def answers(store, mirror):
    return [
        (
            await predict(store, mirror, user, "item-1"),
            await recall(store, mirror, user, "item-2", among="new"),
        )
        for user in USERS[:10]
    ]


def contents(models):
    sizes = map(len, (models.ratings, models.catalogue, models.crowd))
    return [*sizes, *(models.ratings.of_user(models.user_key(user)) for user in USERS)]


def another(cluster, key):
    return next(node for node in cluster.primaries if node is not cluster.owner(key))


@pytest.mark.parametrize("primaries", [1, 2, 3, 5, 7, 12, 64])
def test_the_usual_shards_divide_evenly_and_again_when_the_cluster_doubles(primaries):
    slots = [key_slot(hash_tag(place, is_cluster=True)) for place in places_of(2 * primaries)]
    for nodes in (primaries, 2 * primaries):
        starts = [round(n * SLOTS / nodes) for n in range(nodes)]
        owners = Counter(max(start for start in starts if start <= slot) for slot in slots)

        assert list(owners.values()) == [2 * primaries // nodes] * nodes


async def test_the_same_events_give_the_same_state_and_answers(places, closing):
    follower = await start_mirror(closing, await places.cluster())
    cluster, single = await filled(places.cluster()), await filled(places.single())

    assert (len(cluster.shards), len(single.shards)) == (6, 1)
    assert places.on_cluster() == places.on_single()
    for user in USERS[:5]:
        assert await describe_user(cluster, user) == await describe_user(single, user)
    sample = await sampled_results(cluster, most_users=5)
    assert (sample.users_read, sample) == (5, await sampled_results(single, most_users=5))
    expected = await answers(single, await start_mirror(closing, single))
    assert any(recalled for _, recalled in expected)
    for mirror in (follower, await start_mirror(closing, cluster)):
        assert await answers(cluster, mirror) == expected


async def test_export_and_restore_change_the_number_of_shards(places, closing, tmp_path):
    single, path = await filled(places.single()), tmp_path / "export"
    cluster = await places.cluster(shards=4)
    mirror, expected = await start_mirror(closing, cluster), places.on_single()

    for source, target, shards in [
        (single, cluster, None),
        (cluster, cluster, 7),
        (cluster, single, 1),
    ]:
        path.write_bytes(b"".join([line async for line in export(source)]))
        settings = target.settings.model_copy(update={"shards": shards})
        cluster.settings = cluster.settings.model_copy(update={"shards": None})
        await restore(target.redis, settings, path, replace=True)
        await target.open()
        for shard in target.shards:
            await sweep(shard, expired=False)

        assert len(target.shards) == (shards or 6)
        assert places.on_cluster() == places.on_single() == expected
    assert await answers(cluster, mirror) == await answers(
        single, await start_mirror(closing, single)
    )
    with pytest.raises(RecallstreamError, match=r"the store has 7\. Leave it unset"):
        await places.cluster(shards=6)


@pytest.mark.parametrize("lost", [0, 4])
async def test_a_lost_shard_is_refilled_and_the_others_take_no_write(places, shared_cluster, lost):
    store = await filled(places.cluster(hash_key=None))
    expected, client = places.on_cluster(), shared_cluster.client
    others = [shard.keys.meta for shard in store.shards if shard is not store.shards[lost]]
    before = [client.hgetall(meta) for meta in others]
    client.delete(*client.scan_iter(store.shards[lost].keys.base + b"*", count=1_000))

    with pytest.raises(StateChanged):
        await apply(store, *EVENTS)
    with pytest.raises(StateChanged, match="has lost shard"):
        await places.cluster(hash_key=None, create=False)
    await filled(places.cluster(hash_key=None))

    assert places.on_cluster() == expected
    assert [client.hgetall(meta) for meta in others] == before


@pytest.mark.parametrize("is_rolled_back", [False, True])
async def test_a_load_reads_all_shards_at_once_and_makes_up_for_what_changes_meanwhile(
    places, shared_cluster, closing, monkeypatch, is_rolled_back
):
    store, client = await filled(places.cluster(), EVENTS[:1_000]), shared_cluster.client
    pattern = store.shards[4].keys.base + b"*"
    older = {key: client.dump(key) for key in client.scan_iter(pattern, count=1_000)}
    await apply(store, *EVENTS[1_000:2_000])
    latest = max(event["time"] for event in EVENTS)
    erasures = [erasure(item_id="item-3", time=latest), erasure(user_id="user-3", time=latest)]
    all_begun = asyncio.Barrier(len(store.shards))

    async def change():
        if is_rolled_back:
            client.delete(*client.scan_iter(pattern, count=1_000))
            for key, value in older.items():
                client.restore(key, 0, value)
            await apply(store, *EVENTS[1_000:2_000])
        await apply(store, *EVENTS[2_000:], *erasures)

    async def interrupted(shard, **wanted):
        pages = bulk.scan_shard(shard, **wanted)
        for _ in range(3):
            yield await anext(pages)
        if await all_begun.wait() == 0:
            monkeypatch.undo()
            await change()
        await all_begun.wait()
        async for page in pages:
            yield page

    monkeypatch.setattr(bulk, "STEP", 20)
    monkeypatch.setattr(loading, "scan_shard", interrupted)
    mirror = await start_mirror(closing, store)
    single = await filled(places.single(), EVENTS + erasures)
    expected = await start_mirror(closing, single)

    assert await answers(store, mirror) == await answers(single, expected)
    assert contents(mirror.models) == contents(expected.models)


async def test_a_shard_that_lacks_some_of_its_keys_is_refilled_each_time(
    places, shared_cluster, closing
):
    store = await filled(places.cluster())
    mirror, expected = await start_mirror(closing, store), places.on_cluster()
    before, keys, client = await answers(store, mirror), store.shards[3].keys, shared_cluster.client
    # As another deployment's would, these share the slot.
    client.mset({b"other:%d:%s" % (n, keys.base): n for n in range(1_000)})

    for start in (keys.ratings, keys.untaken):
        for _ in range(2):  # A whole move is no loss.
            await store.write(store.changes())
            with shared_cluster.migrating(keys.meta, another(shared_cluster, keys.meta)):
                pass
        assert client.delete(*client.scan_iter(start + b"*", count=1_000)) > 3
        with pytest.raises(StateChanged, match="has lost some keys"):
            await anext(export(store))
        with pytest.raises(StateChanged):
            await store.write(store.changes())
        assert not any((await store.positions()).values())
        await filled(places.cluster())

        assert places.on_cluster() == expected
        assert await answers(store, mirror) == before


async def test_busy_shards_do_not_hide_that_another_feed_was_trimmed(places, closing):
    store = await places.single(shards=3)
    feeds = await Feeds.from_now(store)
    closing.callback(feeds.close)

    async def rate_in(number, item_id):
        (changes := store.changes()).rate(number.to_bytes(8), item_id, 3, now())
        await store.write(changes)

    for number, item_id in [(0, "trimmed"), (0, "kept"), (1, "tea")]:
        await rate_in(number, item_id)
    await store.redis.xtrim(store.first.keys.feed, maxlen=1, approximate=False)
    assert await feeds.read(seconds=0) == []
    await asyncio.wait([feeds._reads[0], feeds._reads[1]])

    assert [entry.rated_items for entry in await feeds.read()] == [["tea"]]
    await rate_in(2, "pot")
    await asyncio.wait(feeds._reads.values())
    with pytest.raises(StateChanged, match="trimmed"):
        await feeds.read()


async def test_one_lost_key_is_noticed_in_a_shard_that_once_lost_its_description(
    places, shared_cluster
):
    store = await filled(places.cluster())
    keys, client = store.shards[2].keys, shared_cluster.client
    client.delete(keys.meta)
    await filled(places.cluster())

    with shared_cluster.migrating(keys.meta, another(shared_cluster, keys.meta)):
        pass
    client.delete(next(client.scan_iter(keys.ratings + b"*", count=1_000)))

    with pytest.raises(StateChanged):
        await store.write(store.changes())


@pytest.mark.parametrize("moved", [0, 3, 1_000])
async def test_a_write_waits_for_a_migrating_slot_and_reads_go_on(
    places, shared_cluster, closing, moved
):
    store = await filled(places.cluster(), EVENTS[:2_000])
    mirror, meta = await start_mirror(closing, store), store.shards[1].keys.meta
    histories, _ = await read_histories(store, USERS)

    with shared_cluster.migrating(meta, another(shared_cluster, meta)) as move:
        move(moved)
        assert (await read_histories(store, USERS))[0] == histories
        writes = await store.redis.hget(meta, "writes")
        writing = asyncio.create_task(apply(store, *EVENTS[2_000:]))
        await asyncio.wait([writing], timeout=0.6)
        assert (writing.done(), await store.redis.hget(meta, "writes")) == (False, writes)
    await writing

    single = await filled(places.single())
    await caught_up(await filled(places.cluster(), []), mirror)
    assert places.on_cluster() == places.on_single()
    assert await answers(store, mirror) == await answers(
        single, await start_mirror(closing, single)
    )


async def test_a_slot_can_move_to_a_node_that_has_just_joined(tmp_path, closing):
    cluster = closing.enter_context(Cluster(tmp_path, primaries=1))
    settings = load_settings(redis=cluster.url)
    store = Store(await closing.enter_async_context(connect(settings)), settings)
    await store.open(create=True)
    await apply(store, *EVENTS[:200])
    histories, _ = await read_histories(store, USERS)

    with cluster.migrating(store.first.keys.meta, cluster.add_primary()) as move:
        move(1_000)
        assert (await read_histories(store, USERS))[0] == histories
    await apply(store, *EVENTS[200:400])

    assert await store.positions() == {"events:0": 400}


async def test_a_migration_that_is_stuck_is_named(places, shared_cluster, monkeypatch):
    store = await places.cluster()
    monkeypatch.setattr(shard_module, "_MIGRATION_SECONDS", 0)

    with (
        shared_cluster.migrating(meta := store.first.keys.meta, another(shared_cluster, meta)),
        pytest.raises(RecallstreamError, match="redis-cli --cluster fix"),
    ):
        await apply(store, *EVENTS[:1])


@pytest.mark.parametrize("moves", [1, 2])
async def test_a_scan_across_a_move_is_not_trusted(places, shared_cluster, moves):
    store = await places.cluster()
    meta = store.shards[2].keys.meta
    targets = [another(shared_cluster, meta), shared_cluster.owner(meta)]

    async def scan_across_a_move():
        async with store.undisturbed("a scan"):
            for target in targets[:moves]:
                with shared_cluster.migrating(meta, target):
                    pass

    with pytest.raises(StateChanged, match="during a scan"):
        await scan_across_a_move()
