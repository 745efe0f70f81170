"""A file, open for reading as events."""

import hashlib
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from pydantic_core import to_json

from recallmodels.scale import Scale
from recallstream.errors import BadEvent, RecallstreamError
from recallstream.events.fields import from_micros
from recallstream.events.kinds import WRITES
from recallstream.events.reader import EventReader
from recallstream.runtime.progress import progress_bar
from recallstream.tables.columns import TableKind, match_columns
from recallstream.tables.delimited import open_delimited
from recallstream.tables.files import Malformed, TableFile, open_json, open_parquet
from recallstream.tables.options import TableOptions
from recallstream.tables.rows import Fields, RowReader
from recallstream.tables.sql import Database, database_error
from recallstream.tables.staging import Staged, stage
from recallstream.tables.summary import Summary
from recallstream.tables.times import TimeReader

_BATCH_ROWS = 1_024

_Good = tuple[int, Fields, bytes, Any, int]
"""A good row's line, fields, message, event, and time in microseconds."""


class Table:
    def __init__(
        self,
        kind: TableKind,
        path: Path,
        staged: Staged,
        database: Database,
        options: TableOptions,
        scale: Scale,
    ) -> None:
        self._kind = next(write for write in WRITES if write.topic == kind)
        self._path, self._staged, self._options = path, staged, options
        self._reader = EventReader(scale)
        times = TimeReader(database, options)
        self._file = file = _open(staged, database, options)
        self._fields = match_columns(kind, file.names, options, file.header_line)
        self._rows = RowReader(self._kind, file, self._fields, times, options)
        self._summary = Summary(file, self._fields, self._rows)

    @property
    def good_rows(self) -> int:
        return self._summary.good

    @property
    def bad_rows(self) -> int:
        return self._summary.bad

    @property
    def most_rows(self) -> int:
        """A bound on the number of rows, known before they are read."""
        return self._file.most_rows

    @property
    def column_names(self) -> list[str]:
        return list(self._file.names)

    def has(self, field: str) -> bool:
        """Whether any column or flag fills this field."""
        return field in self._fields or (field == "taken" and self._options.taken)

    def digest(self) -> str:
        """The same for the same content, read with the same flags."""
        with self._staged.path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256")
        digest.update(ascii(self._options).encode())
        return digest.hexdigest()

    def messages(self, untimed: Callable[[str], int]) -> Iterator[list[bytes]]:
        """The good rows in file order, as JSON. `untimed` gives a user's or item's next time."""
        subject = "user_id" if self.has("user_id") else "item_id"
        return _in_batches(
            message
            if "time" in fields
            else to_json(fields | {"time": from_micros(untimed(getattr(event, subject)))})
            for _, fields, message, event, _ in self._good_rows()
        )

    def events(self) -> Iterator[list[bytes]]:
        """The same, with ids and times in one spelling. An untimed row's time is its number."""
        has_numbers = self._file.format != "delimited"
        ids = [name for name in ("user_id", "item_id") if has_numbers and self.has(name)]

        def rows() -> Iterator[tuple[Fields, int]]:
            for _, fields, _, event, time in self._good_rows():
                for name in ids:
                    fields[name] = getattr(event, name)
                yield fields, time

        for batch in _in_batches(rows()):
            times = np.array([time for _, time in batch]).astype("datetime64[us]")
            stamps = np.datetime_as_string(times, timezone="UTC").tolist()
            for (fields, _), stamp in zip(batch, stamps, strict=True):
                fields["time"] = stamp
            yield [to_json(fields) for fields, _ in batch]

    def parsed(self) -> Iterator[tuple[Any, int]]:
        """The same rows, each as its event's model and its time in microseconds."""
        return ((event, time) for _, _, _, event, time in self._good_rows())

    def _good_rows(self) -> Iterator[_Good]:
        self._summary = Summary(self._file, self._fields, self._rows)
        rows = self._judged()
        return self._gathered(rows) if self._rows.tags.one_to_a_row else rows

    def _judged(self) -> Iterator[_Good]:
        read, kind, summary, number = self._reader.read, self._kind, self._summary, 0
        with _naming(self._path), progress_bar(f"Reading {kind.topic}") as progress:
            for records in self._rows.chunks():
                times, untimed = [], 0
                for line, fields in records:
                    number += 1
                    if isinstance(fields, Malformed):
                        summary.refuse(line, fields)
                        continue
                    try:
                        event, time = read(kind, message := to_json(fields), 0)
                    except BadEvent as error:
                        self._refuse(line, error)
                        continue
                    if "time" in fields:
                        times.append(time)
                    else:
                        time, untimed = number, untimed + 1
                    yield line, fields, message, event, time
                summary.accept(times, untimed)
                progress(records[-1][0], self._file.last_line)

    def _refuse(self, line: int, error: BadEvent) -> None:
        remedy = f". See {self._options.flag('time-format')}" if error.kind == "bad_time" else ""
        self._summary.refuse(line, Malformed(line, f"{error}{remedy}"))

    def _gathered(self, rows: Iterator[_Good]) -> Iterator[_Good]:
        """One event for each item: its latest row, with the tags of all its rows."""
        latest: dict[str, tuple[int, int, Fields]] = {}
        tags: dict[str, dict[str, None]] = {}
        for line, fields, _, event, time in rows:
            tags.setdefault(event.item_id, {}).update(dict.fromkeys(event.tags or ()))
            if time >= latest.get(event.item_id, (0,))[0]:
                latest[event.item_id] = time, line, fields
        for item_id, (time, line, fields) in latest.items():
            if tags[item_id]:
                fields["tags"] = list(tags[item_id])
            try:
                event, _ = self._reader.read(self._kind, message := to_json(fields), 0)
            except BadEvent as error:
                self._summary.good -= 1
                self._refuse(line, error)
            else:
                yield line, fields, message, event, time

    def report(self) -> None:
        """Print the counts of good and bad rows, and the first bad ones, to standard error."""
        print(f"{self._path.name}: " + "\n".join(self._summary.lines()), file=sys.stderr)


def _in_batches[T](rows: Iterator[T]) -> Iterator[list[T]]:
    while batch := list(islice(rows, _BATCH_ROWS)):
        yield batch


def _open(staged: Staged, database: Database, options: TableOptions) -> TableFile:
    if staged.format == "delimited":
        return open_delimited(staged, options)
    if options.columns:
        raise RecallstreamError(
            f"it names its own columns. Use {options.flag('map')}, not {options.flag('columns')}"
        )
    if staged.format == "json":
        return open_json(staged, options)
    return open_parquet(database, staged, options)


@contextmanager
def open_table(kind: TableKind, path: Path, options: TableOptions, scale: Scale) -> Iterator[Table]:
    """Open a file of ratings, recommendations or items. Raises `RecallstreamError` if it can't."""
    with ExitStack() as stack:
        with _naming(path):
            folder = Path(stack.enter_context(TemporaryDirectory(prefix="recallstream-")))
            database = stack.enter_context(Database(folder))
            table = Table(kind, path, stage(path, folder, options), database, options, scale)
        yield table


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except RecallstreamError as error:
        raise RecallstreamError(f"Can't read {path}: {error}.") from None
    except (database_error(), UnicodeDecodeError) as error:
        # DuckDB may quote the file's own bytes.
        cause = repr(str(error).partition("\n")[0][:300])[1:-1]
        raise RecallstreamError(f"Can't read {path}: {cause}") from None
