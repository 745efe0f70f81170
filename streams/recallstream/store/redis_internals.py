"""Every use of redis-py's inner workings. test_loading.py and test_cluster.py guard them."""

import asyncio
import secrets
from typing import Any

from redis import exceptions
from redis.asyncio.cluster import ClusterNode, RedisCluster
from redis.cluster import PRIMARY

_READ_BYTES = 1 << 20


class GrowingCluster(RedisCluster):
    """redis-py knows only nodes that had slots, and raises `AttributeError` if sent to another."""

    def get_node(
        self, host: str | None = None, port: int | None = None, node_name: str | None = None
    ) -> ClusterNode | None:
        node = super().get_node(host, port, node_name)
        if node is None and host and port:
            manager = self.nodes_manager
            node = ClusterNode(host, port, PRIMARY, **manager.connection_kwargs)
            manager.set_nodes(manager.nodes_cache, {node.name: node})
        return node


async def unparsed_replies(connection: Any, commands: bytes) -> bytes:
    """Send packed commands, and return their replies end to end, as they came.

    A pipeline would spend about 10 µs on each reply, and make an object of each string in it.
    """
    mark = b"$16\r\n%b\r\n" % secrets.token_hex(8).encode()
    await connection.send_packed_command(commands + b"*2\r\n$4\r\nECHO\r\n" + mark)
    stream, replies = connection._reader, bytearray()
    try:
        while not replies.endswith(mark):
            try:
                async with asyncio.timeout(connection.socket_timeout):
                    replies += (more := await stream.read(_READ_BYTES))
            except TimeoutError:
                raise exceptions.TimeoutError("Timeout reading from the socket") from None
            except OSError as error:
                raise exceptions.ConnectionError(f"Error while reading: {error}") from None
            if not more:
                raise exceptions.ConnectionError("Connection closed by server.")
    except BaseException:
        await connection.disconnect(nowait=True)  # Or the next command would get these replies.
        raise
    return bytes(memoryview(replies)[: -len(mark)])
