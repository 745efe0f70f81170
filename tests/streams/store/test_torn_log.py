"""Redis' append-only file ends in the middle of a write, as after a power cut.

Redis drops that half when it starts, but may leave it in the file, and apply it at its next start.
"""

import json
import signal
from itertools import islice

import hiredis
import pytest
from redis import ResponseError

from recallstream.errors import RecallstreamError
from recallstream.store.export import export
from recallstream.store.histories import read_histories
from recallstream.store.repair import repair
from recallstream.store.sweep import sweep
from tests.faults import checks
from tests.faults.threaded import worker_thread
from tests.faults.workload import START, Workload
from tests.servers.redis import client_of, durable_redis, once_it_answers
from tests.servers.stack import erasure, eventually, item_ids, rating, recommendation
from tests.streams.store.driving import apply, caught_up, start_mirror

MULTI = b"*1\r\n$5\r\nMULTI\r\n"
EVENTS = [recommendation("u", f"item-{n}", time=START + n) for n in range(10)]


@pytest.fixture
def own_redis(tmp_path):
    with (
        durable_redis(tmp_path, "--appendfsync", "always") as server,
        client_of(server) as server.client,
    ):
        [server.aof] = once_it_answers(lambda: list(tmp_path.glob("*/*.incr.aof")), "its log")
        yield server


def start(server):
    server.start()
    once_it_answers(server.client.dbsize, "Redis to load")


def commands_in(log):
    reader = hiredis.Reader()
    reader.feed(log)
    return [each for each in iter(reader.gets, False) if each[0] not in (b"MULTI", b"EXEC")]


@pytest.mark.parametrize("seed", range(3))
async def test_wherever_a_write_is_torn_repair_gives_the_state_of_a_clean_run(
    make_store, own_redis, seed
):
    store, client = await make_store(history_cap=25), own_redis.client
    messages = (each for each in Workload(1_000, seed) if not (each.is_bad or each.request_id))
    events = (json.loads(message.value) for message in messages)
    earlier, torn, between, later = (list(islice(events, count)) for count in (600, 150, 50, 200))
    # Each of these is at risk in its own way: many late rows, a cut history, a value that is
    # replaced before the write is read again, and values that are erased by then.
    earlier += [recommendation(user, "a", time=START + 9 * n) for user in "xy" for n in range(20)]
    taken = {"type": "feedback", "request_id": "r", "item_id": "a", "time": START}
    earlier += [taken | {"user_id": "y"}]
    torn += [taken | {"user_id": "x"}]
    torn += [recommendation("x", "b", time=START + 50 + n) for n in range(22)]
    torn += [erasure(user_id="y", time=START + 30), rating("x", "a", 1, time=START)]
    torn += [rating("z", "a", 1, time=START), {"type": "item", "item_id": "c", "text": "c"}]
    between += [rating("x", "a", 2, time=START + 1), erasure(user_id="z", time=START)]
    between += [erasure(item_id="c", time=None), recommendation("y", "a", time=START + 999)]
    torn[-1]["time"] = START

    await apply(store, *earlier)
    before = own_redis.aof.read_bytes()
    await apply(store, *torn)
    half = commands_in(own_redis.aof.read_bytes().removeprefix(before))
    own_redis.stop(signal.SIGKILL)
    own_redis.aof.write_bytes(before)
    start(own_redis)
    for batch in (between, torn, later):
        await apply(store, *batch)
        await sweep(store.first, expired=False)
    after = commands_in(own_redis.aof.read_bytes().removeprefix(before))
    clean = checks.dump(client, store.settings.prefix)

    client.config_set("appendonly", "no")
    client.flushall()
    replay(client, commands_in(before))
    snapshot = [["RESTORE", key, 0, client.dump(key)] for key in client.scan_iter()]
    risky = [n + 1 for n, command in enumerate(half) if command[0] in (b"LTRIM", b"COPY")]
    risky += [n for n, command in enumerate(half) if command[0] == b"ZREM"]
    wrong = 0
    for cut in {*range(1, len(half), 25), *risky, len(half) - 1}:
        replay(client, [["FLUSHALL"], *snapshot, *half[:cut], *after])
        wrong += checks.dump(client, store.settings.prefix) != clean
        await repair(store.first)
        await sweep(store.first, expired=False)

        assert checks.dump(client, store.settings.prefix) == clean, half[cut - 1]
    assert wrong > 3


def replay(client, commands):
    """As Redis does with its log, where a command that fails is passed over."""
    pipeline = client.pipeline(transaction=False)
    for command in commands:
        pipeline.execute_command(*command)
    pipeline.execute(raise_on_error=False)


async def test_a_script_that_fails_half_way_is_repaired_and_reaches_the_models(make_store, closing):
    store = await make_store()
    mirror, obstacle = await start_mirror(closing, store), store.first.keys.untaken
    await store.redis.set(obstacle + store.hasher("u"), "not a list")
    events = [rating("u", "tea", 3, time=START), *EVENTS]
    with pytest.raises(ResponseError, match="WRONGTYPE"):
        await apply(store, *events)
    await store.redis.delete(obstacle + store.hasher("u"))
    await store.redis.hset(store.first.keys.positions, "other:0", 1)

    for refused in (apply(store, *events), anext(export(store))):
        with pytest.raises(RecallstreamError, match="half of a write"):
            await refused
    assert (await read_histories(store, ["u"]))[1] == {}, "so that answers are stale"
    newcomer = await start_mirror(closing, store)
    assert newcomer.positions == {}, "and predictions too, from what it has loaded"
    await repair(store.first)
    await apply(store, *events)

    for each in (mirror, newcomer):
        assert len((await caught_up(store, each)).ratings) == 1


def test_a_worker_repairs_it_by_itself(stack, own_redis):
    def recalled():
        answer = stack.recall("u", None, limit=100)
        return not answer["stale"] and sorted(item_ids(answer))

    with worker_thread(stack) as health:
        stack.send(*EVENTS)
        expected = eventually(recalled)
        clean = checks.dump(own_redis.client, stack.prefix)
        own_redis.stop(signal.SIGKILL)
        # The write is there again after its own first half, as Redis 7.0 leaves it by itself.
        log = own_redis.aof.read_bytes()
        begins, cut = log.rindex(MULTI, 0, log.index(b"item-5")), log.index(b"item-5\r\n") + 8
        own_redis.aof.write_bytes(log[:cut] + log[begins:])
        start(own_redis)

        eventually(lambda: checks.dump(own_redis.client, stack.prefix) == clean, what="the repair")
        stack.send(recommendation("u", "item-x"))
        eventually(lambda: recalled() == [*expected, "item-x"] and health.is_ready)
        assert own_redis.client.info("commandstats")["cmdstat_rename"]["calls"] == 1
