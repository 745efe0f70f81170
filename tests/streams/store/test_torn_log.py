"""Redis' append-only file ends in the middle of a write, as after a power cut."""

import signal

import pytest

from recallstream.errors import RecallstreamError
from recallstream.store.export import export
from tests.faults.servers import needs_redis_tools, repair
from tests.servers.redis import client_of, durable_redis
from tests.servers.stack import eventually, recommendation
from tests.streams.store.driving import apply

EVENTS = [recommendation("u", f"item-{n}", time=n) for n in range(10)]


@pytest.fixture
def own_redis(tmp_path):
    with durable_redis(tmp_path, "--appendfsync", "always") as server:
        yield server


@needs_redis_tools
@pytest.mark.parametrize("is_repaired", [True, False])
async def test_half_a_write_is_never_applied_unnoticed(
    make_store, own_redis, tmp_path, is_repaired
):
    def start():
        own_redis.start()
        with client_of(own_redis) as client:
            eventually(lambda: not client.info()["loading"])

    store = await make_store()
    await apply(store, *EVENTS)
    own_redis.stop(signal.SIGKILL)
    [log] = tmp_path.glob("appendonlydir/*.incr.aof")
    log.write_bytes(log.read_bytes().partition(b"item-5")[0])
    if is_repaired:
        repair(log)
    start()
    await apply(store, *EVENTS)
    own_redis.stop()
    start()

    is_right = await store.redis.llen(store.keys.history + store.hasher("u")) == len(EVENTS)
    # A Redis without the defect is right even unrepaired.
    assert is_right or not is_repaired
    if not is_right:
        for refused in (apply(store, *EVENTS), anext(export(store))):
            with pytest.raises(RecallstreamError, match="half of a write"):
                await refused
        await store.accept_as_whole()
    await store.check_whole()
    await apply(store, *EVENTS)
