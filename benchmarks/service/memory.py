"""What a worker's start or reload costs it in memory, and Redis in time."""

import re
import time
from pathlib import Path

from benchmarks.service.rig import resident_bytes
from tests.servers.stack import eventually


def settled_bytes(worker):
    time.sleep(2.5)  # A worker hands freed memory back once a second.
    return resident_bytes(worker.process)


def peak_bytes(process):
    """The most that it has had resident since it started."""
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024


def reload(rig, worker):
    """Make the feed look rolled back, and wait until the worker has loaded again."""

    def loads():
        return float(
            re.search(r"^recallstream_reloads_total (\S+)", worker.get("/metrics")[1], re.M)[1]
        )

    before = loads()
    rig.redis.hset(f"{rig.prefix}:meta", "feed_token", "another")
    eventually(lambda: loads() > before, 300, "a reload")


def longest_command(rig, work):
    """What `work` returns, and the milliseconds of the longest script or command meanwhile."""
    rig.redis.config_set("slowlog-log-slower-than", 200)
    rig.redis.config_set("slowlog-max-len", 100_000)
    rig.redis.slowlog_reset()
    result = work()
    entries = rig.redis.slowlog_get(100_000)
    return result, max((entry["duration"] for entry in entries), default=200) / 1000
