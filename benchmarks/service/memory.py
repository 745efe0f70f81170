"""What a worker's start or reload costs it in memory, and Redis in time."""

import re
import secrets
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.report import Row
from benchmarks.service.rig import resident_bytes, seconds
from tests.servers.stack import eventually


def settled_bytes(worker):
    time.sleep(2.5)  # A worker hands freed memory back once a second.
    return resident_bytes(worker.process)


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

    def loads():
        return float(
            re.search(r"^recallstream_reloads_total (\S+)", worker.get("/metrics")[1], re.M)[1]
        )

    before = loads()
    rig.redis.hset(f"{rig.prefix}:meta", "feed_token", secrets.token_hex(8))
    eventually(lambda: loads() > before, 300, "a reload")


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
