"""`export` and `restore`, and the stored format that every later release must still open."""

import asyncio
import gzip
import json
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import pytest

from recallstream.errors import RecallstreamError
from recallstream.settings import load_settings
from recallstream.store.export import export
from recallstream.store.restore import restore
from recallstream.store.sweep import sweep
from recallstream.store.users import describe_user
from tests.faults import checks
from tests.faults.run import send
from tests.faults.threaded import complaint, worker_thread
from tests.faults.workload import Workload
from tests.servers.stack import erasure, item, rating, recommendation
from tests.streams.store.driving import apply, predict, recall, start_mirror

FORMAT_1 = Path(__file__).with_name("format_1")
THEN = 1_700_000_000
TRIAL = {"user_id": "ann", "request_id": "r1", "time": THEN}
EVENTS = [
    item("pot", "tea pot", tags=["é"], features={"litres": 0.1}, time=THEN),
    item("tea", "green tea", time=THEN),
    item("urn", "tea urn", hidden=True, time=THEN),
    recommendation("ann", "pot", taken=True, time="2023-11-14T22:13:20.000001Z"),
    recommendation("ann", "cup", item={"text": "tea cup"}, time=THEN + 1),
    recommendation("ann", "urn", time=THEN + 2),
    rating("ann", "tea", 4.5, time=THEN),
    rating("ann", "pot", None, time=THEN),
    rating("bob", "tea", 2, time=THEN),
    TRIAL | {"type": "exposure", "experiment": "e", "method": "blend"},
    TRIAL | {"type": "feedback", "item_id": "pot"},
    erasure(user_id="gone", time=THEN),
    erasure(item_id="jar", time=THEN),
]


async def exported(store, path):
    path.write_bytes(b"".join([line async for line in export(store)]))
    return path


async def restored(store, path, *, replace=True, **settings):
    await restore(store.redis, load_settings(**settings), path, replace=replace)
    await store.open()
    await sweep(store.first, expired=False)


@pytest.fixture
async def filled(make_store):
    store = await make_store()
    await apply(store, *EVENTS)
    await sweep(store.first, expired=False)
    return store


async def test_a_round_trip_gives_the_same_bytes_and_positions(filled, own_redis, tmp_path):
    await apply(filled, *(rating("keen", n, 3) for n in range(6_000)))
    parts = {"type": "item", "item_id": "pot", "time": THEN + 5}
    await apply(
        filled,
        parts | {"attributes": None, "tags": None},
        parts | {"attributes": {"price": 2.5, "@": None}, "embedding": [0.1, -3], "time": THEN + 6},
        {"type": "weights", "recall": {"relation": 1}, "prediction": None},
    )
    before = checks.dump(own_redis.client, filled.settings.prefix), await filled.positions()
    path = await exported(filled, tmp_path / "export")
    await apply(filled, rating("later", "tea", 1))

    with pytest.raises(RecallstreamError, match="Pass --replace"):
        await restored(filled, path, replace=False)
    await restored(filled, path)

    assert (
        checks.dump(own_redis.client, filled.settings.prefix),
        await filled.positions(),
    ) == before


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda lines: lines[:-1], "is incomplete"),
        (lambda lines: lines[:3] + lines[4:], "is incomplete"),
        (lambda lines: [*lines[:4], lines[4][:20]], "line 5"),
        (lambda lines: lines[1:], "doesn't start as"),
        (lambda lines: [], "doesn't start as"),
        (lambda lines: [lines[0].replace(b'"version":2', b'"version":3'), *lines[1:]], "Upgrade"),
    ],
)
async def test_a_damaged_file_changes_nothing(filled, own_redis, tmp_path, damage, message):
    path = await exported(filled, tmp_path / "export")
    path.write_bytes(b"".join(damage(path.read_bytes().splitlines(keepends=True))))
    await apply(filled, rating("later", "tea", 1))
    before = checks.dump(own_redis.client, filled.settings.prefix)

    with pytest.raises(RecallstreamError, match=message):
        await restored(filled, path)

    assert checks.dump(own_redis.client, filled.settings.prefix) == before


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: gzip.compress(text.encode()),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: f"\n{text}\n".encode("utf-8-sig"),
    ],
    ids=["gzip", "powershell", "editor"],
)
async def test_an_export_restores_however_it_was_saved(filled, own_redis, tmp_path, saved):
    path = await exported(filled, tmp_path / "export")
    path.write_bytes(saved(path.read_text("utf-8")))
    before = checks.dump(own_redis.client, filled.settings.prefix)

    await restored(filled, path)

    assert checks.dump(own_redis.client, filled.settings.prefix) == before


async def test_a_restore_can_change_to_a_scale_that_holds_the_ratings(filled, make_store, tmp_path):
    path = await exported(filled, tmp_path / "export")

    with pytest.raises(RecallstreamError, match=r"rating 4\.5 is outside the scale 1,4,1"):
        await restored(filled, path, scale="1,4")
    await restored(filled, path, scale="0,10")

    held = await describe_user(await make_store(scale="0,10"), "bob")
    assert [each["rating"] for each in held["ratings"]] == [2]


async def test_an_export_across_a_flush_has_no_end(filled):
    lines = export(filled)
    await anext(lines)
    await filled.redis.flushall()

    with pytest.raises(RecallstreamError, match="Run it again"):
        assert [line async for line in lines]


@pytest.mark.slow
def test_running_workers_read_on_from_where_the_export_began(has_apache_kafka, stack, own_redis):
    stack.given |= checks.SETTINGS
    workload, path = Workload(20_000, seed=3), stack.folder / "export"
    messages = list(workload)
    with worker_thread(stack) as health:
        send(stack, messages[:5_000])
        stack.flush()
        checks.until_drained(stack, own_redis.client)
        with ThreadPoolExecutor(1) as thread:
            exporting = thread.submit(stack.run, "export", path, check=True)
            for start in range(5_000, len(messages), 100):
                send(stack, messages[start : start + 100])
                wait([exporting], 0.1)
        stack.flush()
        assert exporting.result().stderr == ""
        assert path.stat().st_mode & 0o077 == 0

        stack.run("restore", "--replace", path, check=True)

        checks.until_drained(stack, own_redis.client)
        assert not any(checks.losses(workload, stack, own_redis.client).values())

        stack.run("restore", "--replace", "--scale=0,10", path, check=True)
        complaint(health, "Pass --scale=0,10,1")


@pytest.mark.parametrize("source", ["export.jsonl", "keys.json"])
async def test_format_1_still_opens(make_store, closing, source):
    """Both files hold EVENTS as the first release stored them. Never write them again."""
    store = await make_store(create=False)
    if source == "export.jsonl":
        await restored(store, FORMAT_1 / source, replace=False)
    else:
        await load_format_1(store)
    await store.open(create=True)
    mirror = await start_mirror(closing, store)
    today = await make_store(prefix="today.")
    await apply(today, *EVENTS)

    await apply(store, rating("gone", "tea", 1, time=THEN), rating("ann", "jar", 1, time=THEN))

    assert await store.positions() == {"events:0": len(EVENTS) + 2}
    for user_id in ("ann", "bob", "gone"):
        assert await describe_user(store, user_id) == await describe_user(today, user_id)
    assert await predict(store, mirror, "x", "tea", method="community") == (3.25, 2)
    assert (await recall(store, mirror, "ann", "tea")).keys() == {"pot", "cup"}


async def load_format_1(store):
    await store.redis.flushall()
    for command in json.loads((FORMAT_1 / "keys.json").read_text()):
        await store.redis.execute_command(*(part.encode("latin-1") for part in command))


async def test_an_upgrade_that_is_cut_short_at_any_step_is_finished_by_the_next_worker(
    make_store, own_redis, monkeypatch
):
    store = await make_store(create=False)
    await restored(store, FORMAT_1 / "export.jsonl", replace=False)
    expected, call = checks.dump(own_redis.client, store.settings.prefix), store.first.call

    for steps in range(1, 5):
        await load_format_1(store)
        with pytest.raises(RecallstreamError, match="first worker of this release upgrades"):
            await store.open()
        left = iter(range(steps - 1, -1, -1))

        async def call_and_die(script, left=left, **named):
            result = await call(script, **named)
            if script == "upgrade" and not next(left):
                raise KilledHalfWay
            return result

        monkeypatch.setattr(store.first, "call", call_and_die)
        with pytest.raises(KilledHalfWay):
            await store.open(create=True)
        # Which is what stops a worker of the old release from writing, and from recalling.
        version, fingerprint = await store.redis.hmget(
            store.first.keys.meta, "format", "fingerprint"
        )
        assert (version != b"1", fingerprint) == (True, None)

        monkeypatch.undo()
        successor, _ = await asyncio.gather(make_store(), make_store())
        await sweep(successor.first, expired=False)
        assert checks.dump(own_redis.client, store.settings.prefix) == expected


class KilledHalfWay(Exception):
    pass
