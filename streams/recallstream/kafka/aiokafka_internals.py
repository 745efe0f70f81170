"""Every use of aiokafka's private names. tests/streams/kafka/test_internals.py guards them."""

import logging
import struct
from collections import Counter
from collections.abc import Sequence
from functools import cache
from io import BytesIO
from itertools import starmap
from typing import Any

from aiokafka import conn
from aiokafka.consumer import fetcher
from aiokafka.errors import AuthenticationFailedError, KafkaError
from aiokafka.protocol import offset, types
from aiokafka.record.control_record import ABORT_MARKER, ControlRecord
from aiokafka.record.default_records import _DefaultRecordBatchPy
from aiokafka.record.memory_records import _MemoryRecordsPy


def check_alive(consumer: Any, name: str) -> None:
    """aiokafka never restarts its own tasks, and a consumer without them looks merely idle."""
    for task in (consumer._fetcher.error_future, consumer._coordinator._coordination_task):
        if task.done():
            raise RuntimeError(f"The {name} consumer has died") from task.exception()


def client_of(consumer: Any) -> Any:
    """What sends a consumer's requests to the brokers."""
    return consumer._client


@cache
def mend() -> None:
    """Repair three faults of aiokafka and speed up ListOffsets, for the whole process."""
    fetcher.PartitionRecords._contains_abort_marker = _contains_abort_marker
    conn.OAuthAuthenticator = _OAuthAuthenticator
    logging.getLogger("asyncio").addFilter(_is_not_given_up)
    for message in (offset.OffsetRequest_v2, offset.OffsetResponse_v2):  # Version 3 shares these.
        topic = message.SCHEMA.fields[-1].array_of
        name, partitions = topic.fields
        topic.fields = name, _PackedArray(partitions.array_of)


def _is_not_given_up(record: logging.LogRecord) -> bool:
    """aiokafka shields commits and sends, so asyncio would log the failure of one that was
    cancelled. Its caller has already counted it as failed.
    """
    error = record.exc_info[1] if record.exc_info else None
    return not (isinstance(error, KafkaError) and "in shielded future" in record.getMessage())


class _PackedArray(types.Array):  # type: ignore[misc]
    """Rows of integers, packed a row and not a field at a time. Each request waits for these."""

    def __init__(self, row: Any) -> None:
        super().__init__(row)
        codes = {types.Int16: "h", types.Int32: "i", types.Int64: "q"}
        self._row = struct.Struct(">" + "".join(codes[field] for field in row.fields))

    def encode(self, rows: Sequence[Sequence[int]]) -> bytes:
        return len(rows).to_bytes(4) + b"".join(starmap(self._row.pack, rows))

    def decode(self, data: BytesIO) -> list[tuple[int, ...]]:
        size = types.Int32.decode(data) * self._row.size
        if len(rows := data.read(size)) != size:
            raise ValueError("Buffer underrun decoding an array")
        return list(self._row.iter_unpack(rows))


def _contains_abort_marker(_records: Any, batch: Any) -> bool:
    """The log cleaner can leave a control batch empty, and aiokafka then never gets past it."""
    marker = next(batch, None)
    return marker is not None and ControlRecord.parse(marker.key) == ABORT_MARKER


class _OAuthAuthenticator(conn.OAuthAuthenticator):  # type: ignore[misc]
    async def step(self, payload: bytes | None) -> Any:
        """A broker refuses a token by replying to it, which aiokafka takes for a welcome."""
        if payload:
            raise AuthenticationFailedError(
                "the broker refused the OAuth token. Its log says why: often the audience or issuer"
            )
        return await super().step(payload)


def limit_requests(producer: Any, limit: int) -> None:
    """Keep the batches of one request within `limit` bytes, unless it has only one.

    aiokafka applies `max_request_size` to each message, and sends a batch for every partition.
    """
    accumulator = producer._message_accumulator
    drain = accumulator.drain_by_nodes

    def drain_some(ignore_nodes: Any, muted_partitions: Any = frozenset()) -> Any:
        waiting, sizes = set(muted_partitions), Counter[int]()
        heads = [(p, batches[0]) for p, batches in accumulator._batches.items() if p not in waiting]
        for partition, batch in sorted(heads, key=lambda head: head[1]._ctime):
            leader = producer.client.cluster.leader_for_partition(partition)
            size = batch._builder.size()
            if sizes[leader] and sizes[leader] + size > limit:
                waiting.add(partition)
            else:
                sizes[leader] += size
        return drain(ignore_nodes, waiting)

    accumulator.drain_by_nodes = drain_some


def tolerate_bad_header_keys() -> None:
    """From now on, bad bytes in a header's key become U+FFFD. Each batch is parsed twice for it.

    Kafka accepts such a key, but aiokafka raises on it, and can't reach the rest of its batch.
    """
    fetcher.MemoryRecords = _Records


class _Records(_MemoryRecordsPy):  # type: ignore[misc]
    def next_batch(self) -> Any:
        data = self._next_slice
        batch = super().next_batch()
        try:
            list(type(batch)(data))
        except UnicodeDecodeError:
            return _Batch(data)
        return batch


class _Batch(_DefaultRecordBatchPy):  # type: ignore[misc]
    _buffer: bytearray

    def __iter__(self) -> Any:
        super().__iter__()
        self._buffer = _Forgiving(self._buffer)
        return self


class _Forgiving(bytearray):
    def __getitem__(self, index: Any) -> Any:
        found = super().__getitem__(index)
        return _Forgiving(found) if isinstance(index, slice) else found

    def decode(self, encoding: str = "utf-8", errors: str = "replace") -> str:
        return super().decode(encoding, errors)
