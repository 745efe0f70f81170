"""Open the store, and write to it. It is one or more shards, which share a description."""

import asyncio
import secrets
from collections.abc import AsyncIterable, AsyncIterator, Iterable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from itertools import chain
from typing import Any

from redis.asyncio import RedisCluster

from recallmodels.scale import Scale
from recallstream.errors import RecallstreamError
from recallstream.events.fields import now
from recallstream.events.positions import Positions, lowest
from recallstream.runtime.tasks import start_now, together
from recallstream.settings import MAX_SHARDS, Settings
from recallstream.store.changes import FULL, Changes
from recallstream.store.connection import Client, connect
from recallstream.store.layout import FORMAT_VERSION, UserHasher, decode_positions
from recallstream.store.repair import WRITE_COUNTS, is_torn
from recallstream.store.shard import Shard, StateChanged, horizon
from recallstream.store.slots import PLACES, places_of, shard_of_item, shard_of_user
from recallstream.store.upgrade import BETWEEN, OLD, upgrade

type Span = tuple[str, int, int]
"""A partition, the offset that a batch starts from, and the one after its end."""

type Description = dict[str, str]
"""The fields of `meta` that every shard has alike."""

_DESCRIPTION = ("format", "scale", "shards", "hasher", "fingerprint", "hash_key", "restoring")
_TORN = "Redis holds half of a write, as after a power cut. An ingest worker is repairing it."


class OldFormat(RecallstreamError):
    """The store awaits the upgrade that a worker makes when it starts."""


class Store:
    def __init__(self, redis: Client, settings: Settings) -> None:
        # redis-py types each reply as a union of all that any protocol and decoding could give.
        self.redis: Any = redis
        self.settings = settings
        self.first = Shard(redis, settings, place=0)
        """Every store has this shard, which also holds what belongs to no user or item."""
        self.shards = [self.first]
        given = settings.hash_key
        self.hasher = UserHasher(given.get_secret_value() if given else secrets.token_hex(32))
        self.scale: Scale | None = None
        """The stored scale, once the store is open. None if nothing has created the store."""

    def shard_of_user(self, user: bytes) -> Shard:
        return self.shards[shard_of_user(user, len(self.shards))]

    def shard_of_item(self, item_id: str) -> Shard:
        return self.shards[shard_of_item(item_id, len(self.shards))]

    def every_place(self) -> list[Shard]:
        """Wherever a store of any size could have a shard."""
        return [Shard(self.redis, self.settings, place) for place in range(PLACES)]

    def spread_over(self, shards: int) -> None:
        if shards != len(self.shards):
            others = (Shard(self.redis, self.settings, place) for place in places_of(shards)[1:])
            self.shards = [self.first, *others]

    async def open(self, *, create: bool = False) -> None:
        """Check the format and adopt the hash key. Workers `create` or upgrade the store."""
        found = await self._find(create=create)
        if not found:
            return
        if found.get("format") not in (OLD, BETWEEN, FORMAT_VERSION):
            raise RecallstreamError(
                f"Redis holds format version {found.get('format')!r}, and this release reads "
                f"version {FORMAT_VERSION}. Upgrade recallstream, or use another --prefix."
            )
        if "restoring" in found:
            raise StateChanged(
                "A restore is under way. If it was interrupted, run `restore --replace` again."
            )
        # The upgrade renames this field, which stops workers of format 1 from reading histories.
        self.adopt_hash_key(found.get("hasher") or found["fingerprint"], found.get("hash_key"))
        self.spread_over(int(found.get("shards", 1)))
        self.scale = Scale.parse(found["scale"])
        if create:
            self.check_settings()
        # Last, so that a worker with wrong settings doesn't stop the old ones.
        if found["format"] == FORMAT_VERSION:
            await self._open_shards(found, create=create)
        elif create:
            await upgrade(self.first)
        else:
            raise OldFormat(
                f"Redis holds format version {found['format']}. The first worker of this "
                "release upgrades it: start one, and run this again."
            )

    async def _find(self, *, create: bool) -> Description:
        """The first shard's description. If its server has lost it, another shard's."""
        [found] = await self._descriptions([self.first])
        if not found and isinstance(self.redis, RedisCluster):
            found = next(filter(None, await self._descriptions(self.every_place())), {})
        if not found and create:
            await create_shard(self.first, self.new_description(self.settings.scale))
            [found] = await self._descriptions([self.first])
        return found

    async def _open_shards(self, description: Description, *, create: bool) -> None:
        """A shard that was lost begins again with no positions, and so is refilled from Kafka."""
        for shard, found in zip(self.shards, await self._descriptions(self.shards), strict=True):
            if not found and create:
                await create_shard(shard, description)
            elif not found:
                raise StateChanged(f"Redis has lost shard {shard}. An ingest worker refills it.")
            elif found != description:
                raise StateChanged(
                    f"Shard {shard} is of another store than the rest, as after a restore that "
                    "Redis has partly lost. If this lasts, run `restore --replace` again."
                )

    async def _descriptions(self, shards: list[Shard]) -> list[Description]:
        pipeline = self.redis.pipeline(transaction=False)
        for shard in shards:
            pipeline.hgetall(shard.keys.meta)
        return [_description_in(meta) for meta in await pipeline.execute()]

    def new_description(self, scale: Scale) -> Description:
        # Twice the primaries, so that each still has a shard when the cluster has doubled.
        is_cluster = isinstance(self.redis, RedisCluster)
        usual = min(2 * len(self.redis.get_primaries()), MAX_SHARDS) if is_cluster else 1
        description = {
            "format": FORMAT_VERSION,
            "scale": str(scale),
            "shards": str(self.settings.shards or usual),
            "hasher": self.hasher.fingerprint,
        }
        return description | ({} if self.settings.hash_key else {"hash_key": self.hasher.secret})

    def adopt_hash_key(self, fingerprint: str, stored_key: str | None) -> None:
        if stored_key and not self.settings.hash_key:
            self.hasher = UserHasher(stored_key)
        if self.hasher.fingerprint != fingerprint:
            raise RecallstreamError(
                "The stored users were hashed with another key. Give `hash_key` the value that "
                "it had when the store was created, or leave it unset if it had none."
            )

    def stored_scale(self) -> Scale:
        """Raises if nothing has created the store."""
        if self.scale is None:
            prefix = self.settings.prefix
            raise RecallstreamError(f"Redis holds nothing under the prefix {prefix!r}.")
        return self.scale

    def check_scale(self, scale: Scale) -> None:
        stored = self.scale or scale
        if (stored.low, stored.high) != (scale.low, scale.high):
            raise RecallstreamError(
                f"The scale setting is {scale}, but the ratings in Redis are on {stored}. Pass "
                f"--scale={stored}, or change it with `export` and `restore --replace --scale`."
            )

    def check_settings(self) -> None:
        """Raise if a worker's settings contradict the open store."""
        self.check_scale(self.settings.scale)
        if self.scale and self.settings.shards not in (None, len(self.shards)):
            raise RecallstreamError(
                f"The shards setting is {self.settings.shards}, but the store has "
                f"{len(self.shards)}. Leave it unset, or change the store with `export` and "
                "`restore --replace --shards`."
            )

    @property
    def identity(self) -> list[bytes]:
        """`hasher` and `shards` as `meta` has them, unless Redis has been flushed or restored."""
        return [self.hasher.fingerprint.encode(), b"%d" % len(self.shards)]

    @property
    def horizon(self) -> int:
        """Events at or before this time are past retention."""
        return horizon(self.settings)

    @property
    def batch_size(self) -> int:
        """About `FULL` for each shard, but bounded, since one user's events all go to one."""
        return FULL * min(len(self.shards), 16)

    def changes(self) -> Changes:
        return Changes(self.hasher)

    async def write(
        self,
        changes: Changes,
        spans: Iterable[Span] = (),
        *,
        fenced: bool = True,
        restoring: str = "",
    ) -> None:
        """Merge a batch, or raise `StateChanged`.

        Each shard takes its part, and the positions of the whole batch, in one atomic call.
        """
        shards, fingerprint = self.shards, changes.hasher.fingerprint
        shared = {
            "expected": [FORMAT_VERSION, fingerprint, str(self.scale), str(len(shards)), restoring],
            "spans": list(spans),
            "fenced": fenced,
        }
        outcomes = await together(
            shard.call("write", **sections, **shared)
            for shard, sections in zip(shards, changes.sections(len(shards)), strict=True)
        )
        if [b"torn"] in outcomes:
            raise RecallstreamError(_TORN)
        if any(outcome != [b"ok"] for outcome in outcomes):
            raise StateChanged("Redis was flushed, rolled back or restored")

    async def write_all(self, parts: AsyncIterable[tuple[Changes, list[Span]]]) -> None:
        """`write` each part, in order. Redis merges one while the next is being made."""
        writing: asyncio.Task[None] | None = None
        try:
            async for changes, spans in parts:
                if writing:
                    await writing
                writing = start_now(self.write(changes, spans))
        finally:
            if writing:
                await writing

    async def set_position(self, partition: str, offset: int) -> None:
        """Declare that nothing before `offset` is wanted. The only way past the fence."""
        await self.write(self.changes(), [(partition, offset, offset)], fenced=False)

    async def positions(self) -> Positions:
        """Every shard holds all its events before these."""
        return lowest(await self.positions_of_shards())

    async def positions_of_shards(self) -> list[Positions]:
        pipeline = self.redis.pipeline(transaction=False)
        for shard in self.shards:
            pipeline.hgetall(shard.keys.positions)
        return [decode_positions(stored) for stored in await pipeline.execute()]

    async def is_whole(self) -> bool:
        """False while a shard holds half of a script."""
        pipeline = self.redis.pipeline(transaction=False)
        for shard in self.shards:
            pipeline.hmget(shard.keys.meta, WRITE_COUNTS)
        return not any(is_torn(*counts) for counts in await pipeline.execute())

    async def check_whole(self) -> None:
        if not await self.is_whole():
            raise RecallstreamError(_TORN)

    @asynccontextmanager
    async def undisturbed(self, work: str) -> AsyncIterator[None]:
        """Raise `StateChanged` after the block if a scan of any shard may have missed keys."""
        async with AsyncExitStack() as watches:
            for shard in (shards := self.shards):
                await watches.enter_async_context(shard.undisturbed(work))
            yield
        if shards is not self.shards:
            raise StateChanged(f"Redis was restored during {work}")


async def create_shard(shard: Shard, description: Description, *, replace: bool = False) -> None:
    fields = description | {"created": str(now()), "feed_token": secrets.token_hex(8)}
    await shard.call("create", fields=list(chain(*fields.items())), replace=replace)


def _description_in(meta: Mapping[bytes, bytes]) -> Description:
    found = {name: meta.get(name.encode()) for name in _DESCRIPTION}
    return {name: value.decode(errors="replace") for name, value in found.items() if value}


@asynccontextmanager
async def open_store(settings: Settings) -> AsyncIterator[Store]:
    """The store as it is, for commands that only read."""
    async with connect(settings) as redis:
        store = Store(redis, settings)
        await store.open()
        yield store
