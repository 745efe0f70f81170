"""A file as rows of cells, and the two formats whose values have types: JSON and Parquet."""

import glob
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic_core import from_json

from recallstream.errors import RecallstreamError
from recallstream.runtime.text import json_values
from recallstream.tables.options import TableOptions
from recallstream.tables.sql import Database, literal
from recallstream.tables.staging import Format, Staged

MAX_COLUMNS = 2_000
ABSENT: Any = object()
"""The cell of a key that a JSON object lacks. An empty cell is None."""


@dataclass(frozen=True)
class Malformed:
    """Lines, up to `last_line`, that don't make a row."""

    last_line: int
    reason: str


type Row = tuple[int, list[Any] | Malformed]
"""The line on which a row starts, and its cells."""


@dataclass(frozen=True)
class TableFile:
    """`rows` reads the file from the top, and gives the cells of the columns at some positions."""

    format: Format
    names: list[str]
    rows: Callable[[Sequence[int]], Iterator[Row]]
    last_line: int
    most_rows: int
    header_line: int | None = None

    @property
    def unit(self) -> str:
        return "row" if self.format == "parquet" else "line"


def _cells_of(record: dict[str, Any], keys: list[str], options: TableOptions) -> list[Any]:
    cells = [record.get(key, ABSENT) for key in keys]
    if options.null:
        cells = [None if str(cell) in options.null else cell for cell in cells]
    # NaN is how a data frame says that a cell is empty.
    return [None if cell == "" or cell != cell else cell for cell in cells]


def open_json(staged: Staged, options: TableOptions) -> TableFile:
    def objects() -> Iterator[tuple[int, dict[str, Any] | Malformed]]:
        with staged.open() as text:
            for line, value in json_values(text):
                try:
                    found = from_json(value, cache_strings="keys")
                except ValueError as error:
                    cause = str(error).partition(" at line")[0]
                    found = Malformed(line, f"is not a JSON object: {cause}")
                if not isinstance(found, dict | Malformed):
                    found = Malformed(line, "is not a JSON object")
                yield line, found

    # Every object is asked for its keys, as an optional one may first appear in the last.
    keys: set[str] = set()
    count, problem = 0, "it is empty"
    for count, (line, found) in enumerate(objects(), 1):
        if isinstance(found, dict):
            keys.update(found)
        elif count == 1:
            problem = f"line {line} {found.reason}"
        if len(keys) > MAX_COLUMNS:
            raise RecallstreamError(f"its objects have more than {MAX_COLUMNS:,} different keys")
    if not keys:
        raise RecallstreamError(problem)
    names = sorted(keys)

    def rows(positions: Sequence[int]) -> Iterator[Row]:
        wanted = [names[position] for position in positions]
        for line, found in objects():
            yield line, _cells_of(found, wanted, options) if isinstance(found, dict) else found

    return TableFile("json", names, rows, staged.last_line, count)


def open_parquet(database: Database, staged: Staged, options: TableOptions) -> TableFile:
    file = f"read_parquet({literal(glob.escape(str(staged.path)))}, hive_partitioning = false)"
    relation = database.connection.sql(f"FROM {file}")
    types, count = [str(kind) for kind in relation.types], len(relation)
    renamed = f"{file} t({', '.join(f'c{n}' for n in range(len(types)))})"

    def rows(positions: Sequence[int]) -> Iterator[Row]:
        members = ", ".join(f"c{n}: {_as_json_has_it(f'c{n}', types[n])}" for n in positions)
        wanted, number = [f"c{n}" for n in positions], 0
        with database.connection.cursor() as cursor:
            cursor.execute(f"SELECT to_json({{{members}}}) FROM {renamed}")
            while records := cursor.fetchmany(256):
                for (record,) in records:
                    number += 1
                    yield number, _cells_of(from_json(record), wanted, options)

    return TableFile("parquet", relation.columns, rows, count, count)


def _as_json_has_it(column: str, kind: str) -> str:
    if kind in ("FLOAT", "FLOAT[]"):
        # By way of text, 4.1 stays 4.1 instead of becoming 4.099999904632568.
        return f"{column}::{kind.replace('FLOAT', 'VARCHAR')}::{kind.replace('FLOAT', 'DOUBLE')}"
    if kind.startswith("DECIMAL") and kind.endswith(",0)"):
        return f"{column}::HUGEINT"
    if kind == "TIMESTAMP WITH TIME ZONE":
        return f"make_timestamp(epoch_us({column}))"
    return column
