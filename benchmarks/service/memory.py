"""What a worker's start or reload costs it in memory, and Redis in time."""

import secrets
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from benchmarks.report import Row
from benchmarks.service.rig import resident_bytes, seconds
from recallstream.worker.upkeep import RELEASE_SECONDS
from tests.servers.stack import eventually


def settled_bytes(worker):
    time.sleep(RELEASE_SECONDS + 1.5)
    return resident_bytes(worker.process)


def empty_bytes(rig, *flags):
    used = settled_bytes(worker := rig.start_worker(*flags))
    worker.stop()
    return used


def peak_bytes(process):
    """The most that it has had resident since it started."""
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024


def peak_row(worker, when, steady, goal):
    peak = peak_bytes(worker.process)
    work = f"Peak memory {when}: {peak / 1e6:,.0f} MB, over a steady {steady / 1e6:,.0f} MB"
    return Row(work, peak / steady, None, "times", goal)


def reload(rig, worker):
    """Make the feed look rolled back, and wait until the worker has loaded again."""
    loads = partial(worker.metric, "reloads_total")
    before = loads()
    rig.redis.hset(f"{rig.prefix}:meta", "feed_token", secrets.token_hex(8))
    eventually(lambda: loads() > before, 300, "a reload")


def peak_rows(rig, worker, at, steady, start_goal="", reload_goal=""):
    """The peaks of a worker that has just started, and is then made to reload."""
    yield peak_row(worker, f"at a start, {at}", steady, start_goal)
    reload(rig, worker)
    yield peak_row(worker, f"at a reload, {at}", steady, reload_goal)


def longest_holds(rig, at):
    """Start a worker. The longest script or command, and the longest wait of another client.

    The wait also covers a pipeline of short commands, and any time that Redis had no core.
    """
    rig.redis.config_set("slowlog-log-slower-than", 200)
    rig.redis.config_set("slowlog-max-len", 100_000)
    rig.redis.slowlog_reset()
    with ThreadPoolExecutor() as pool:
        starting, wait = pool.submit(rig.start_worker), 0
        while not starting.done():
            wait = max(wait, seconds(rig.redis.ping))
            time.sleep(0.002)
        starting.result()
    call = max((entry["duration"] for entry in rig.redis.slowlog_get(100_000)), default=200)
    yield Row(f"Redis' longest call in a start, {at}", call / 1000, None, "ms", "20")
    yield Row(f"Longest wait for a PING in a start, {at}", wait * 1000, None, "ms")
