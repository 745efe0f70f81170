"""When a Kafka record was sent, and when it was first sent if it is a dead letter sent again.

A header holds the first timestamp. Dated back itself, the record could meet retention unread.
"""

from typing import Any

type Header = tuple[str, bytes | None]

_FIRST = "recallstream-first-timestamp"


def record_time(record: Any) -> int:
    """In microseconds. Kafka allows -1, for no timestamp."""
    return max(int(record.timestamp), 0) * 1_000


def first_time(record: Any) -> int:
    """The time of an event that names none."""
    for name, value in record.headers:
        if name == _FIRST and value and value.isdigit() and len(value) < 19:
            return int(value) * 1_000
    return record_time(record)


def own_headers(record: Any) -> list[Header]:
    """Those to pass on. The first timestamp would date whatever carried it."""
    return [header for header in record.headers if header[0] != _FIRST]


def resent_headers(record: Any) -> list[Header]:
    return [*own_headers(record), (_FIRST, b"%d" % (first_time(record) // 1_000))]
