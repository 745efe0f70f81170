"""Every use of aiokafka's private names. tests/streams/kafka/test_internals.py guards them."""

from collections import Counter
from functools import cache
from typing import Any

from aiokafka import conn
from aiokafka.consumer import fetcher
from aiokafka.errors import AuthenticationFailedError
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
    """Repair two faults of aiokafka, for the whole process."""
    fetcher.PartitionRecords._contains_abort_marker = _contains_abort_marker
    conn.OAuthAuthenticator = _OAuthAuthenticator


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
