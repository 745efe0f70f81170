"""One shard: keys that share a hash tag, and so a server, and can change in one atomic script."""

import asyncio
import logging
import secrets
import time as clock
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache
from importlib.resources import files
from typing import Any

import msgpack
from redis.asyncio import RedisCluster
from redis.commands.core import AsyncScript
from redis.crc import key_slot
from redis.exceptions import ClusterError

from recallstream.errors import RecallstreamError
from recallstream.events.fields import SECOND, now
from recallstream.settings import Settings
from recallstream.store.connection import Client
from recallstream.store.layout import TRIAL_CAP, Keys
from recallstream.store.slots import hash_tag

log = logging.getLogger("recallstream")

_LIBRARIES = ("common", "feed", "counts", "rows", "untimed")
_FLAGS = {
    "create": "",
    "write": "",
    "upgrade": "",
    "repair": "allow-oom",
    "sweep": "allow-oom",
    "head": "no-writes",
    "scan": "no-writes",
    "load": "no-writes",
    "load_items": "no-writes",
}
_MIGRATION_SECONDS = 120


class StateChanged(RecallstreamError):
    """Redis was flushed, rolled back or restored under us. Open it again and re-read."""


@cache
def _lua(name: str) -> bytes:
    # With a shebang, a Redis that is out of memory refuses the whole script before it starts.
    folder = files(__package__) / "lua"
    parts = ((folder / f"{part}.lua").read_bytes() for part in (*_LIBRARIES, name))
    return b"\n".join([f"#!lua flags={_FLAGS[name]}".encode(), *parts])


def horizon(settings: Settings) -> int:
    """Events at or before this time are past retention."""
    retention = settings.retention
    return max(now() - int(retention.total_seconds() * SECOND), -1) if retention else -1


class Shard:
    def __init__(self, redis: Client, settings: Settings, place: int) -> None:
        # redis-py types each reply as a union of all that any protocol and decoding could give.
        self.redis: Any = redis
        self.settings = settings
        self._is_cluster = isinstance(redis, RedisCluster)
        self.keys = Keys(settings.prefix, hash_tag(place, is_cluster=self._is_cluster))
        self._slot = self._is_cluster and key_slot(self.keys.meta)
        self._scripts: dict[str, AsyncScript] = {}

    def __str__(self) -> str:
        return self.keys.base.decode()

    async def call(self, script: str, **arguments: Any) -> Any:
        """Run one of `lua/`, which finds the arguments, and those that all share, in `input`.

        While a slot migrates, its keys are on two nodes, and a script would fail half way. But
        both nodes then refuse, before it starts, a script that declares two keys of which they
        lack one. So every call declares one that never exists, and waits for the migration to end.
        """
        arguments |= {
            "keys": vars(self.keys),
            "slot": self._slot,
            "horizon": horizon(self.settings),
            "history_cap": self.settings.history_cap,
            "trial_cap": TRIAL_CAP,
            "feed_bytes": self.settings.feed_bytes,
            "token": secrets.token_hex(8),
        }
        # Redis' MessagePack reader predates the binary type.
        packed = msgpack.packb(arguments, use_bin_type=False)
        if script not in self._scripts:
            self._scripts[script] = self.redis.register_script(_lua(script))
        deadline = None
        while deadline is None or clock.monotonic() < deadline:
            try:
                return await self._scripts[script]([self.keys.meta, self.keys.absent], [packed])
            except ClusterError as error:
                # The client raises this very class once it has been told to try again many times.
                if type(error) is not ClusterError:
                    raise
            if deadline is None:
                log.info("Waiting for the slot of shard %s to migrate", self)
                deadline = clock.monotonic() + _MIGRATION_SECONDS
            await asyncio.sleep(0.05)
        raise RecallstreamError(
            f"The slot of shard {self} has been migrating for over {_MIGRATION_SECONDS} s, and "
            "nothing is stored meanwhile. If it is stuck, run `redis-cli --cluster fix`."
        )

    async def head(self) -> list[list[Any]]:
        """What `lua/head.lua` finds, unless the shard's positions vouch for keys that it lacks."""
        lacks_keys, *found = await self.call("head")
        if lacks_keys:
            raise StateChanged(
                f"Redis has lost some keys of shard {self}. An ingest worker refills it."
            )
        return list(found)

    async def scan(self, start: bytes, count: int = 1_000) -> AsyncIterator[list[bytes]]:
        """Pages of this shard's keys that match `start*`. A key may come twice."""
        cursor = None
        while cursor != b"0":
            cursor, keys = await self.call("scan", cursor=cursor or b"0", start=start, count=count)
            if keys:
                yield keys

    async def scan_hash(self, key: bytes, count: int = 1_000) -> AsyncIterator[dict[bytes, bytes]]:
        cursor = None
        while cursor != 0:
            cursor, page = await self.redis.hscan(key, cursor or 0, count=count)
            yield page

    async def scan_sorted_set(self, key: bytes) -> AsyncIterator[list[bytes]]:
        cursor = None
        while cursor != 0:
            cursor, page = await self.redis.zscan(key, cursor or 0, count=1_000)
            yield [member for member, _ in page]

    async def info(self) -> dict[str, Any]:
        """What this shard's server says of itself and its replication."""
        return dict(await self.redis.info("server", "replication", **self._node()))

    async def seconds(self) -> int:
        """The time on this shard's server."""
        return int((await self.redis.time(**self._node()))[0])

    @asynccontextmanager
    async def undisturbed(self, work: str) -> AsyncIterator[str]:
        """Raise `StateChanged` after the block if a scan inside it may have missed keys.

        A cursor means nothing to another process, and the client reconnects to one unasked. This
        gives a name for the process and the shard in it.
        """
        yield (before := await self._identity())
        if before != await self._identity():
            raise StateChanged(
                f"Redis restarted, failed over, moved a slot or was flushed during {work}"
            )

    async def _identity(self) -> str:
        # First, so that the client learns which node has the slot.
        (*_, created), _, _ = await self.head()
        info, node = await self.info(), self._node()
        # The epoch tells of a slot that has left the node and come back.
        epoch = self._is_cluster and (await self.redis.cluster_info(**node))["cluster_my_epoch"]
        return f"{info.get('run_id')} {info.get('master_replid')} {epoch} {int(created or 0)}"

    def _node(self) -> dict[str, Any]:
        """The argument that sends a command with no key to this shard's server."""
        if self._is_cluster:
            return {"target_nodes": self.redis.get_node_from_key(self.keys.meta)}
        return {}
