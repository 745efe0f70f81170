"""Name each partition after its topic's id, which changes when a topic is deleted and made again.

Ids came with version 10 of Kafka's Metadata request (KIP-516), and aiokafka stops at version 5.
"""

import asyncio
import base64
import random
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from io import BytesIO
from typing import Any

from aiokafka import TopicPartition, errors
from aiokafka.protocol import types
from aiokafka.protocol.api import Request, RequestStruct, Response
from aiokafka.protocol.metadata import MetadataRequest, MetadataRequestStruct

from recallstream.events.positions import with_id
from recallstream.kafka.aiokafka_internals import client_of
from recallstream.kafka.connection import name_of

Names = dict[TopicPartition, str]

_NO_ID = bytes(16)
_PAUSES = (0, 0.1, 0.4, 1, 2)


class _Uuid(types.AbstractType):  # type: ignore[misc]
    @classmethod
    def encode(cls, value: bytes) -> bytes:
        return value

    @classmethod
    def decode(cls, data: BytesIO) -> bytes:
        return data.read(len(_NO_ID))


_TEXT, _NODES = types.CompactString("utf-8"), types.CompactArray(types.Int32)
_TAGS = ("tags", types.TaggedFields)
_BROKERS = types.CompactArray(
    ("node_id", types.Int32), ("host", _TEXT), ("port", types.Int32), ("rack", _TEXT), _TAGS
)
_PARTITIONS = types.CompactArray(
    ("error_code", types.Int16),
    *((name, types.Int32) for name in ("partition", "leader", "leader_epoch")),
    *((name, _NODES) for name in ("replicas", "isr", "offline_replicas")),
    _TAGS,
)
_TOPICS = types.CompactArray(
    ("error_code", types.Int16),
    ("topic", _TEXT),
    ("topic_id", _Uuid),
    ("is_internal", types.Boolean),
    ("partitions", _PARTITIONS),
    ("authorized_operations", types.Int32),
    _TAGS,
)


class _Response10(Response):  # type: ignore[misc]
    API_KEY, API_VERSION = 3, 10
    SCHEMA = types.Schema(
        ("throttle_time_ms", types.Int32),
        ("brokers", _BROKERS),
        ("cluster_id", _TEXT),
        ("controller_id", types.Int32),
        ("topics", _TOPICS),
    )

    @classmethod
    def decode(cls, data: BytesIO) -> Any:
        return cls._decoded(data.read())

    @classmethod
    @lru_cache(maxsize=32)  # Each batch of requests asks, and the reply is nearly always the same.
    def _decoded(cls, data: bytes) -> Any:
        return super().decode(data)


class _Request10(RequestStruct):  # type: ignore[misc]
    API_KEY, API_VERSION, RESPONSE_TYPE, FLEXIBLE_VERSION = 3, 10, _Response10, True
    SCHEMA = types.Schema(
        ("topics", types.CompactArray(("topic_id", _Uuid), ("topic", _TEXT), _TAGS)),
        ("allow_auto_topic_creation", types.Boolean),
        ("include_cluster_authorized_operations", types.Boolean),
        ("include_topic_authorized_operations", types.Boolean),
        _TAGS,
    )

    def __init__(self, topics: tuple[str, ...]) -> None:
        super().__init__([(_NO_ID, topic, {}) for topic in topics], False, False, False, {})
        self._encoded: bytes = super().encode()

    def encode(self) -> bytes:
        return self._encoded


_request10 = lru_cache(maxsize=32)(_Request10)


class _Describe(Request[MetadataRequestStruct | _Request10]):  # type: ignore[misc]
    """Each connection sends the latest version that its broker knows."""

    API_KEY = 3

    def __init__(self, topics: list[str]) -> None:
        self._topics = topics

    def build(self, version: Any) -> Any:
        if version is _Request10:
            return _request10(tuple(self._topics))
        return MetadataRequest(self._topics, allow_auto_topic_creation=False).build(version)


class Naming:
    """Asks a broker each time, on the connections of a consumer that fetches nothing."""

    def __init__(self, consumer: Any) -> None:
        self._client = client_of(consumer)
        self._answered: int | None = None
        self._ids: dict[str, str] = {}
        self._last: tuple[Any, Names] = None, {}

    async def names(self, topics: Iterable[str]) -> Names:
        """Every partition that these topics have now, with its name among the positions."""
        reply = await self._ask(_Describe(list(topics)))
        if reply is not self._last[0]:
            self._last = reply, self._names_in(reply)
        return self._last[1].copy()

    def _names_in(self, reply: Any) -> Names:
        names = Names()
        for code, topic, *rest in reply.topics:
            if code == errors.TopicAuthorizationFailedError.errno:
                raise errors.TopicAuthorizationFailedError(topic)
            has_ids = isinstance(reply, _Response10)
            # An id is remembered, since in a rolling upgrade only some brokers give one.
            if has_ids and rest[0] != _NO_ID:
                self._ids[topic] = base64.urlsafe_b64encode(rest[0]).decode().rstrip("=")
            for _, number, *_ in () if code else rest[2 if has_ids else -1]:
                partition = TopicPartition(topic, number)
                names[partition] = with_id(name_of(partition), self._ids.get(topic))
        return names

    async def _ask(self, request: _Describe) -> Any:
        """Outlasts a lost connection, as when a broker ends one whose token has expired."""
        for pause in _PAUSES:
            with suppress(errors.KafkaError):
                return await self._ask_any_broker(request)
            await asyncio.sleep(pause)
        return await self._ask_any_broker(request)

    async def _ask_any_broker(self, request: _Describe) -> Any:
        """The broker that answered last comes first, unless it has kept a caller waiting since."""
        nodes = [broker.nodeId for broker in self._client.cluster.brokers()]
        nodes.sort(key=lambda node: (node != self._answered, random.random()))
        fault = errors.NodeNotReadyError()
        for node in nodes:
            try:
                reply = await self._client.send(node, request)
            except errors.KafkaError as error:
                fault = error
            except BaseException:
                self._answered = None
                raise
            else:
                self._answered = node
                return reply
        raise fault
