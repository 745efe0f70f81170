"""Send a shard many commands as one string of bytes, since a pipeline spends 10 µs on each."""

import secrets
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from itertools import chain
from typing import Any

import hiredis
from redis import exceptions
from redis.asyncio import RedisCluster

from recallstream.store.redis_internals import unparsed_replies
from recallstream.store.shard import Shard

type Command = tuple[bytes | str | int, ...]

_ARRAY = ord("*")


async def replies_to(shard: Shard, reads: Sequence[Command]) -> list[bytes]:
    """Each reply in Redis' wire format. A read must give an array, from one key of this shard."""
    with suppress(exceptions.ConnectionError):
        # Parting the replies by a mark that no data holds is far quicker than parsing them.
        mark = secrets.token_hex(8).encode()
        between = pack_array([b"ECHO", mark])
        packed = between.join(map(hiredis.pack_command, reads))  # type: ignore[arg-type]
        replies = (await send_packed(shard, packed)).split(pack_string(mark))
        if len(replies) == len(reads) and all(reply[0] == _ARRAY for reply in replies):
            return replies
    # The client knows how to follow a slot that has moved, and what each error means.
    pipeline = shard.redis.pipeline(transaction=False)
    for read in reads:
        pipeline.execute_command(*read)
    return list(map(pack_array, await pipeline.execute()))


def pack_string(text: bytes | None) -> bytes:
    return b"$-1\r\n" if text is None else b"$%d\r\n%b\r\n" % (len(text), text)


def pack_array(strings: Sequence[bytes | None] | dict[bytes, bytes]) -> bytes:
    """A list or a hash, as Redis would send it."""
    flat = list(chain(*strings.items())) if isinstance(strings, dict) else strings
    return b"*%d\r\n%b" % (len(flat), b"".join(map(pack_string, flat)))


def length_of(array: bytes) -> int:
    return int(array[1 : array.index(b"\r")])


def as_dict(flat: list[bytes]) -> dict[bytes, bytes]:
    """A hash, which Redis and its scripts give as each field followed by its value."""
    return dict(zip(flat[::2], flat[1::2], strict=True)) if flat else {}


def parse(replies: bytes, count: int) -> list[Any]:
    """A refusal is given as a `ResponseError`, and not raised."""
    reader = hiredis.Reader(replyError=exceptions.ResponseError)
    reader.feed(replies)
    return [reader.gets() for _ in range(count)]


async def send_packed(shard: Shard, commands: bytes) -> bytes:
    """The replies end to end, in Redis' wire format."""
    async with _connection(shard) as connection:
        try:
            return await unparsed_replies(connection, commands)
        except exceptions.ConnectionError:  # Once more, as for any command. It connects again.
            return await unparsed_replies(connection, commands)


@asynccontextmanager
async def _connection(shard: Shard) -> AsyncIterator[Any]:
    """One of the client's own connections to the shard's server."""
    if isinstance(shard.redis, RedisCluster):
        node: Any = shard.redis.get_node_from_key(shard.keys.meta.decode())
        connection = node.acquire_connection()
        try:
            yield connection
        finally:
            node.release(connection)
    else:
        connection = await shard.redis.connection_pool.get_connection()
        try:
            yield connection
        finally:
            await shard.redis.connection_pool.release(connection)
