"""A worker refuses a Redis that could lose or misread its state, in one line with the remedy."""

import pytest

from recallstream.store.layout import Keys
from recallstream.store.shard import StateChanged
from recallstream.store.sweep import clean
from tests.faults.threaded import complaint, worker_thread
from tests.servers.stack import eventually, rating
from tests.streams.store.driving import apply


def refusal(stack, *flags):
    done = stack.run("worker", "--http=off", *flags)
    assert done.returncode == 1
    [line] = done.stderr.splitlines()
    return line


@pytest.mark.slow
def test_a_redis_that_evicts(stack, own_redis):
    with worker_thread(stack, role="ingest") as health:
        own_redis.client.config_set("maxmemory-policy", "allkeys-lru")

        complaint(health, "Set maxmemory-policy noeviction")
        assert "Set maxmemory-policy noeviction" in refusal(stack)

        own_redis.client.config_set("maxmemory-policy", "volatile-lru")
        eventually(lambda: health.is_ready)


def test_an_unknown_format(stack, own_redis):
    own_redis.client.hset(Keys(stack.prefix).meta, "format", 3)

    assert "'3', and this release reads version 2. Upgrade" in refusal(stack)


@pytest.mark.slow
async def test_another_scale_or_hash_key(stack, make_store):
    await make_store(prefix=stack.prefix, scale="0,10", hash_key="the first")

    assert "Pass --scale=0,10,1" in refusal(stack, "--hash-key", "the first")
    for flags in (["--hash-key", "the second"], []):
        line = refusal(stack, "--scale=0,10", *flags)
        assert "Give `hash_key` the value" in line
        assert "the first" not in line


@pytest.mark.parametrize(
    "change", [{"format": "3"}, {"scale": "0,10,1"}, {"hasher": "00"}, {"shards": "2"}]
)
async def test_a_store_that_changed_after_it_was_opened_takes_no_write(make_store, change):
    store = await make_store()
    await store.redis.hset(store.first.keys.meta, mapping=change)

    with pytest.raises(StateChanged):
        await apply(store, rating("u", "tea", 3))
    assert await store.redis.keys() == [store.first.keys.meta]


async def test_a_sweep_that_outlives_a_flush_lets_the_store_be_created_again(make_store):
    store = await make_store()
    await store.redis.flushall()
    await clean(store.first, [store.first.keys.ratings + store.hasher("u")])

    await store.open(create=True)
    await apply(store, rating("u", "tea", 3))

    assert await store.positions() == {"events:0": 1}


async def test_a_scan_across_a_restart_is_not_trusted(make_store, own_redis):
    store = await make_store()
    own_redis.client.save()

    async def scan_across_a_restart():
        async with store.undisturbed("a scan"):
            own_redis.stop()
            own_redis.start()
            eventually(own_redis.client.dbsize)

    with pytest.raises(StateChanged, match="during a scan"):
        await scan_across_a_restart()
