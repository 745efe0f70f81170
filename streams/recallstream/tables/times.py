"""Read a column of times. A time that an event could hold is left to the events' own rule."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any

from pydantic import TypeAdapter, ValidationError

from recallstream.errors import RecallstreamError
from recallstream.events.fields import SECOND, Time, from_micros
from recallstream.tables.cells import BadCell, as_number, brief
from recallstream.tables.files import ABSENT
from recallstream.tables.options import TableOptions
from recallstream.tables.sql import Database, database_error, literal

# From a count to microseconds. Day 25569 of a spreadsheet is the epoch.
_UNITS: dict[str, Any] = {
    "s": lambda count: count * SECOND,
    "ms": lambda count: count * 1_000,
    "us": lambda count: count,
    "ns": lambda count: count // 1_000,
    "excel": lambda days: round((days - 25_569) * 86_400_000) * 1_000,
}
_DAY_NUMBERS = (25_569, 62_094)  # 1970 to 2070.
# 20231114 would pass for a second in 1970, and 202311142213 for a millisecond in 1976.
_COMPACT_DATE = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d([0-2]\d([0-5]\d){1,2})?(\.0)?")
_ROUNDED = re.compile(r"\d([.,]\d{1,5})?E\+\d\d")
_AS_IN_AN_EVENT = TypeAdapter(Time).validator

# Year first, and no zone such as CST or IST, which each mean several.
_CLEAR_DATE = r"'\d{4}[-/].*(\d|Z|UTC|GMT|/\w+)'"
# With dots or the month's name, a date has one reading. 01/02/2024 has two, and takes the flag.
_SPELLED_DATES = [
    day + hour
    for day in ("%d.%m.%Y", "%d-%b-%Y", "%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y")
    for hour in (" %H:%M:%S", " %H:%M", "", " %I:%M:%S %p", " %I:%M %p")
] + ["%a, %d %b %Y %H:%M:%S GMT"]
_HAS_A_YEAR = r"'.*\w[ .,-]+(19|20)\d\d(\s.*)?'"
_ANY_CLEAR_SPELLING = f"""CASE
    WHEN regexp_full_match(text, {_CLEAR_DATE}) THEN epoch_us(try_cast(text AS TIMESTAMPTZ))
    WHEN regexp_full_match(text, {_HAS_A_YEAR})
        THEN epoch_us(try_strptime(text, {_SPELLED_DATES})) END"""


class TimeReader:
    def __init__(self, database: Database, options: TableOptions) -> None:
        self._database, self._options = database, options
        self._format = spelling = options.time_format
        self._sql = _ANY_CLEAR_SPELLING
        if spelling and spelling not in _UNITS:
            self._sql = f"epoch_us(try_strptime(text, {literal(spelling)}))"
            with suppress(database_error()):
                if "%" in spelling and database.connection.execute(
                    f"SELECT {self._sql} FROM (SELECT '' AS text)"
                ):
                    return
            raise RecallstreamError(
                f"{options.flag('time-format')} {spelling!r} is neither a pattern such as "
                f"'%d/%m/%Y %H:%M' nor one of {', '.join(_UNITS)}"
            )

    def refuse_day_numbers(self, sample: Sequence[Any]) -> None:
        """A spreadsheet's day numbers are also Unix seconds, on the first day of 1970."""
        counts = [count for count in map(self._count, sample) if count]
        low, high = _DAY_NUMBERS
        days = [count for count in counts if low <= count < high]
        if 2 * len(days) > len(counts) and not self._format:
            flag = self._options.flag("time-format")
            raise RecallstreamError(
                f"times such as {days[0]} could be a spreadsheet's day numbers or Unix seconds. "
                f"Say which, with {flag} excel or {flag} s"
            )

    def read(self, cells: Sequence[Any]) -> list[Any]:
        """For each cell, an event's `time`, None if it is empty, or a `BadCell`."""
        # The usual column, Unix times that can't be dates, needs no look at each cell.
        with suppress(TypeError):
            is_unix = not self._format and all(map(str.isdecimal, cells))
            if is_unix and set(map(len, cells)) <= {9, 10, 13, 16, 19}:
                return list(map(int, cells))
        times = [None if cell is None or cell is ABSENT else self._one(cell) for cell in cells]
        if spelled := {time for time in times if type(time) is str}:
            found = self._spelled(spelled)
            times = [found.get(t) or self._unclear(t) if type(t) is str else t for t in times]
        return times

    def _one(self, cell: Any) -> Any:
        """Text is what remains for DuckDB to read."""
        if self._format and self._format not in _UNITS:
            return str(cell).removesuffix(".0" if type(cell) is float else "")
        count = self._count(cell)
        if count is None:
            if self._format or type(cell) is not str:
                return self._unclear(cell)
            try:
                return _AS_IN_AN_EVENT.validate_python(cell)
            except ValidationError:
                return cell
        if type(count) is float and _ROUNDED.fullmatch(str(cell)):
            return BadCell(f"{brief(cell)} has lost digits. Export the column again, as text")
        if self._format:
            return _moment(_UNITS[self._format], count) or self._unclear(cell)
        return self._unclear(cell) if _COMPACT_DATE.fullmatch(str(cell)) else count

    def _count(self, cell: Any) -> int | float | None:
        if type(cell) is str:
            if cell.isdecimal() and len(cell) < 30:
                return int(cell)
            if ":" in cell:
                return None
            with suppress(BadCell):
                cell = as_number(cell, self._options)
        return cell if type(cell) in (int, float) else None

    def _spelled(self, texts: set[str]) -> dict[str, datetime | None]:
        # As one parameter, since DuckDB converts a list's members slowly.
        found = self._database.connection.execute(
            f"SELECT text, try({self._sql}) FROM unnest(string_split(?, chr(10))) AS cells(text)",
            ["\n".join(texts)],
        ).fetchall()
        return {text: _moment(int, micros) for text, micros in found if micros is not None}

    def _unclear(self, cell: Any) -> BadCell:
        return BadCell(
            f"can't tell when {brief(cell)} is. Describe it with "
            f"{self._options.flag('time-format')}, such as '%d/%m/%Y %H:%M', '%Y%m%d' or s"
        )


def _moment(to_micros: Any, count: float) -> datetime | None:
    try:
        return from_micros(round(to_micros(count)))
    except OverflowError, ValueError:
        return None
