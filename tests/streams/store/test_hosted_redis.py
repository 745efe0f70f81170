"""Servers that differ from a stock Redis 7.0. Put another first on PATH to try it."""

import asyncio
from contextlib import suppress

from recallstream.operations.check import run_check
from recallstream.operations.status import gather_status
from tests.faults.threaded import support, worker_thread
from tests.servers.stack import rating

ROUND = 100_000_000
"""Lua in Redis 7.2.0 to 7.2.4 writes it as 1e+8."""
HIDDEN = (b"master_replid", b"run_id", b"maxmemory_policy", b"used_memory", b"redis_version")


async def test_round_numbers_are_stored_as_digits(make_store):
    store = await make_store()

    async def rate(time, offset):
        (changes := store.changes()).rate(store.hasher("ann"), "tea", 4, time)
        await store.write(changes, [("topic:0", 0, offset)])
        return int(await store.redis.hget(store.first.keys.meta, "feed_end"))

    first, second = await rate(1, ROUND - 2), await rate(2, ROUND - 1)
    counts = {"writes": ROUND - 1, "writes_seen": ROUND - 1, "feed_end": ROUND - (second - first)}
    await store.redis.hset(store.first.keys.meta, mapping=counts)

    await rate(3, ROUND)

    stored = await store.redis.hmget(store.first.keys.meta, *counts)
    assert [*stored, await store.redis.hget(store.first.keys.positions, "topic:0")] == [
        b"100000000"
    ] * 4


async def test_a_store_that_holds_an_exponent_is_whole(make_store):
    store = await make_store()
    await store.redis.hset(store.first.keys.meta, mapping={"writes": ROUND, "writes_seen": "1e+8"})
    await store.redis.hset(store.first.keys.positions, "topic:0", "1e+8")

    await store.check_whole()
    assert await store.positions() == {"topic:0": ROUND}
    await store.write(store.changes(), [("topic:0", ROUND, ROUND + 1)])


async def test_a_worker_runs_on_a_redis_whose_info_lacks_fields(stack, own_redis):
    async def relay(reader, writer, hidden):
        with suppress(OSError):
            while data := await reader.read(1 << 20):
                for name in hidden:
                    data = data.replace(b"\n%b:" % name, b"\n%b:" % name.upper())
                writer.write(data)
        writer.close()

    async def proxy(requests, client):
        replies, server = await asyncio.open_connection("127.0.0.1", own_redis.port)
        await asyncio.gather(relay(requests, server, ()), relay(replies, client, HIDDEN))

    def work():
        with worker_thread(stack, role="ingest,predict"):
            stack.send(rating("ann", "tea", 4))
            return support(stack, "tea"), asyncio.run(gather_status(stack.settings)).redis

    server = await asyncio.start_server(proxy, "127.0.0.1", 0)
    stack.given["redis"] = f"redis://127.0.0.1:{server.sockets[0].getsockname()[1]}"
    check = await run_check(stack.settings, latest=1)
    answer, facts = await asyncio.to_thread(work)
    server.close()

    assert (answer, facts["version"], check.problems) == ((1, False), "unknown", [])
    assert all(f"lacks {name.decode()}," in " ".join(check.warnings) for name in HIDDEN)
