"""Follow the streams of changes, one for each shard, that every write appends to."""

import asyncio
from dataclasses import dataclass
from typing import Any, Self

import msgpack

from recallstream.events.positions import Positions, lowest
from recallstream.runtime.tasks import abandon, together
from recallstream.store.layout import decode_positions
from recallstream.store.shard import Shard, StateChanged
from recallstream.store.store import Store
from recallstream.store.wire import as_dict

MAX_AGE_SECONDS = 600
_WAIT_MS = 500
_NO_ROWS = msgpack.packb([])


@dataclass(frozen=True)
class Entry:
    """What one write changed, in the order in which it is to be applied."""

    positions: Positions
    erased_users: bytes
    """16 bytes each: user, time."""
    erased_items: list[tuple[str, int]]
    described_items: list[str]
    relabelled_items: list[str]
    """Those of which only `hidden` or attributes have changed."""
    weighed_blends: list[str]
    rated_items: list[str]
    ratings: bytes
    """24 bytes for each of `rated_items`: user, time, value."""
    added: bytes
    """The crowd's new rows, for `unpack_rows`, or nothing."""
    removed: bytes
    """Likewise, those that the history cap has then cut off, or a later import replaced."""

    @property
    def size(self) -> int:
        """About how many bytes of erasures, ratings and rows it has."""
        packed = (self.erased_users, self.ratings, self.added, self.removed)
        return sum(map(len, packed)) + 100 * len(self.erased_items)


@dataclass
class Follower:
    shard: Shard
    entry_id: bytes
    token: bytes
    positions: Positions
    """The shard's, as of the last entry that was read."""

    async def read(self, wait_ms: int | None = None) -> list[Entry]:
        """The next entries. Raises `StateChanged` if any were trimmed or rolled back."""
        if entries := await self._next(wait_ms):
            return entries
        # Silence proves nothing: after a rollback, new entries have ids below ours.
        head = await self.shard.redis.hget(self.shard.keys.meta, "feed_token")
        if head != self.token and not (entries := await self._next(None)):
            raise StateChanged("The feed was rolled back or emptied")
        return entries

    async def _next(self, wait_ms: int | None) -> list[Entry]:
        streams = {self.shard.keys.feed: self.entry_id}
        reply = await self.shard.redis.xread(streams, count=50, block=wait_ms)
        entries = []
        for entry_id, fields in reply[0][1] if reply else ():
            if fields[b"after"] != self.token:
                raise StateChanged("The feed was trimmed or rolled back")
            self.entry_id, self.token = entry_id, fields[b"token"]
            entries.append(_decode(fields))
            self.positions.update(entries[-1].positions)
        return entries


class Feeds:
    """Follows every shard at once. Entries of different shards can be applied in any order."""

    def __init__(self, followers: list[Follower], unswept_users: dict[bytes, bytes]) -> None:
        self.unswept_users = unswept_users
        """The erasures whose ratings were still in Redis when the following began."""
        self._followers = followers
        self._reads: dict[int, asyncio.Task[list[Entry]]] = {}
        self._reached = [dict(follower.positions) for follower in followers]
        self._fault: BaseException | None = None

    @classmethod
    async def from_now(cls, store: Store) -> Self:
        shards, followers = store.shards, []
        unswept_users: dict[bytes, bytes] = {}
        heads = await together(shard.head() for shard in shards)
        for shard, ((end, token, *identity, _), *hashes) in zip(shards, heads, strict=True):
            if identity != store.identity:
                raise StateChanged("Redis was flushed or restored")
            positions, unswept = map(as_dict, hashes)
            followers.append(Follower(shard, end or b"0", token, decode_positions(positions)))
            unswept_users |= unswept
        return cls(followers, unswept_users)

    @property
    def positions(self) -> Positions:
        """Every event before these was in the store at the start, or has been given by `read`."""
        return lowest(self._reached)

    async def read(self, seconds: float | None = None) -> list[Entry]:
        """What the first shards to have news have, or nothing after a while.

        A fault that comes with other shards' entries is raised by the next call, so none is lost.
        """
        entries = [] if self._fault else await self._gather(seconds)
        if self._fault and not entries:
            fault, self._fault = self._fault, None
            raise fault
        return entries

    async def _gather(self, seconds: float | None) -> list[Entry]:
        for number, follower in enumerate(self._followers):
            if number not in self._reads:
                self._reads[number] = asyncio.create_task(follower.read(_WAIT_MS))
        await asyncio.wait(
            self._reads.values(), timeout=seconds, return_when=asyncio.FIRST_COMPLETED
        )
        entries: list[Entry] = []
        for number in [number for number, read in self._reads.items() if read.done()]:
            read = self._reads.pop(number)
            if fault := read.exception():
                self._fault = fault  # Of several, the others come again.
            else:
                entries += read.result()
                self._reached[number] = dict(self._followers[number].positions)
        return entries

    def close(self) -> None:
        for read in self._reads.values():
            abandon(read)


def _decode(fields: dict[bytes, Any]) -> Entry:
    positions, erased_items, *names = msgpack.unpackb(fields[b"facts"])
    described, relabelled, weighed, rated = names
    added, removed = (b"" if fields[f] == _NO_ROWS else fields[f] for f in (b"added", b"removed"))
    return Entry(
        dict(positions),
        fields[b"erased_users"],
        erased_items,
        described,
        relabelled,
        weighed,
        rated,
        fields[b"ratings"],
        added,
        removed,
    )


async def trim_old_entries(shard: Shard, max_age: int = MAX_AGE_SECONDS) -> None:
    """Writes bound the feed's size. This bounds its age, so that erased ratings leave it."""
    redis, feed = shard.redis, shard.keys.feed
    seconds = await shard.seconds()
    count = 1
    while entries := await redis.xrange(feed, count=count):
        old = [entry_id for entry_id, fields in entries if int(fields[b"at"]) <= seconds - max_age]
        if not old:
            return
        await redis.xtrim(feed, minid=old[-1].replace(b"-0", b"-1"), approximate=False)
        count = min(2 * count, 128)
