"""Send a shard many commands as one string of bytes, since a pipeline spends 10 µs on each."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any

import hiredis
from redis import exceptions
from redis.asyncio import RedisCluster

from recallstream.store.redis_internals import unparsed_replies
from recallstream.store.shard import Shard

Command = tuple[bytes | str | int, ...]


async def replies_to(shard: Shard, reads: Sequence[Command]) -> list[Any]:
    """What a pipeline would give. Each must have one key, of this shard."""
    with suppress(exceptions.ConnectionError):
        packed = b"".join(map(hiredis.pack_command, reads))  # type: ignore[arg-type]
        replies = parse(await send_packed(shard, packed), len(reads))
        if exceptions.ResponseError not in map(type, replies):
            return [
                as_dict(reply) if read[0] == "HGETALL" else reply
                for read, reply in zip(reads, replies, strict=True)
            ]
    # The client knows how to follow a slot that has moved, and what each error means.
    pipeline = shard.redis.pipeline(transaction=False)
    for read in reads:
        pipeline.execute_command(*read)
    return list(await pipeline.execute())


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
