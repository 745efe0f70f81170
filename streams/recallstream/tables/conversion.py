"""SQL that writes a row as an event's JSON.

It judges nothing. A cell that it can't convert is passed on as it was written, for `EventReader`
to accept or to quote in its reason.
"""

import json
from collections.abc import Callable
from dataclasses import replace

from recallstream.events.fields import SECOND
from recallstream.events.kinds import KINDS
from recallstream.tables.columns import FEATURE
from recallstream.tables.options import TableOptions
from recallstream.tables.sources import Column, Source
from recallstream.tables.sql import literal

# pydantic takes a larger Unix time for milliseconds.
_LARGEST_SECONDS = 20_000_000_000
_MICROSECONDS_IN = {"s": SECOND, "ms": 1_000, "us": 1, "ns": 0.001}
_RFC_3339 = "'%Y-%m-%dT%H:%M:%S.%fZ'"
# 20231114 would pass for a second in August 1970.
_COMPACT_DATE = r"'(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d'"


def events_query(
    event_type: str, source: Source, fields: dict[str, list[int]], options: TableOptions
) -> str:
    """Rows of (first line, last line, JSON). A blank row's JSON is '', a broken one's NULL."""
    nulls = ", ".join(map(literal, ("", *options.null)))
    selected, cells = [], {}
    for index in sorted({index for indexes in fields.values() for index in indexes}):
        column = source.columns[index]
        selected += [f"{column.text} AS raw{index}", f"{column.json or 'NULL'} AS json{index}"]
        selected += [f"CASE WHEN raw{index} NOT IN ({nulls}) THEN raw{index} END AS text{index}"]
        cells[index] = replace(column, text=f"text{index}", json=column.json and f"json{index}")
    values = _values({name: [cells[i] for i in found] for name, found in fields.items()}, options)
    members = ", ".join(f"""',"{name}":' || ({value})""" for name, value in values.items())
    return f"""
        SELECT first_line, last_line, CASE WHEN blank THEN ''::BLOB WHEN NOT broken
            THEN encode(concat('{{"type":', type, {members}, '}}')) END
        FROM (
            SELECT first_line, last_line, blank, broken, {", ".join(selected)},
                {_type(event_type, source)} AS type,
                count_if(NOT blank) OVER (ROWS UNBOUNDED PRECEDING) AS row
            FROM ({source.query}))"""


def _values(fields: dict[str, list[Column]], options: TableOptions) -> dict[str, str]:
    """SQL for each field's JSON, which is NULL where the field is to be left out."""
    values = {
        name: _CONVERTERS[name](cells[0], options)
        for name, cells in fields.items()
        if name in _CONVERTERS
    }
    if "text" in fields:
        texts = ", ".join(cell.text for cell in fields["text"])
        values["text"] = f"to_json(nullif(concat_ws(chr(10), {texts}), ''))"
    if "tags" in fields:
        lists = ", ".join(_tags(cell, options) for cell in fields["tags"])
        values["tags"] = f"to_json(nullif(list_concat({lists}), []))"
    if numbers := [
        f"{literal(json.dumps(name.removeprefix(FEATURE)) + ':')} || {_number(cells[0], options)}"
        for name, cells in fields.items()
        if name.startswith(FEATURE)
    ]:
        named = f"'{{' || concat_ws(',', {', '.join(numbers)}) || '}}'"
        values["features"] = f"json_merge_patch({values.get('features', 'NULL')}, {named})"
    untimed = _time_as_json("make_timestamp(row::BIGINT)")
    values["time"] = f"coalesce({values.pop('time', 'NULL')}, {untimed})"
    return values


def _type(event_type: str, source: Source) -> str:
    """A JSON line that says it is another kind of event keeps its type, and so is refused."""
    own = f"""'"{event_type}"'"""
    for column in source.columns:
        if column.name == "type" and column.json:
            kinds = ", ".join(f"'{kind}'" for kind in KINDS)
            return (
                f"CASE WHEN {column.text} IN ({kinds}) THEN {column.json}::VARCHAR ELSE {own} END"
            )
    return own


def _as_written(cell: Column) -> str:
    if cell.json:
        return f"CASE WHEN {cell.text} IS NOT NULL THEN {cell.json}::VARCHAR END"
    return f"to_json({cell.text})::VARCHAR"


def _id(cell: Column, _options: TableOptions) -> str:
    if not cell.json:
        return _as_written(cell)
    # Fifteen digits stay below 2^53, past which a float has lost some.
    return f"""CASE WHEN regexp_full_match({cell.json}, '-?\\d+|-?\\d{{1,15}}\\.0')
        THEN '"' || split_part({cell.json}, '.', 1) || '"' ELSE {_as_written(cell)} END"""


def _number(cell: Column, options: TableOptions) -> str:
    # 4,5 can only be a decimal. 1,234 could be a thousand, so it takes the flag.
    decimals = r"\d+" if options.decimal_comma else r"\d{1,2}"
    pointed = f"regexp_replace({cell.text}, '^([-+]?\\d+),({decimals})$', '\\1.\\2')"
    number = f"try_cast({pointed} AS DOUBLE)"
    return f"CASE WHEN isfinite({number}) THEN {number}::VARCHAR ELSE {_as_written(cell)} END"


def _flag(cell: Column, _options: TableOptions) -> str:
    flag = f"try_cast(regexp_replace({cell.text}, '^([01])\\.0$', '\\1') AS BOOLEAN)"
    return f"coalesce({flag}::VARCHAR, {_as_written(cell)})"


def _nested(cell: Column, opening: str) -> str:
    """The list or object in a cell, whether typed or written out as JSON. Otherwise NULL."""
    choices = (
        f"WHEN {value} ^@ '{opening}' AND json_valid({value}) THEN json({value})"
        for value in (cell.json, cell.text)
        if value
    )
    return f"(CASE {' '.join(choices)} END)"


def _object(cell: Column, _options: TableOptions) -> str:
    return f"coalesce({_nested(cell, '{')}::VARCHAR, {_as_written(cell)})"


def _tags(cell: Column, options: TableOptions) -> str:
    parts = f"string_split({cell.text}, {literal(options.tag_separator)})"
    tags = f"list_filter(list_transform({parts}, lambda t: trim(t)), lambda t: t <> '')"
    return f"coalesce({_nested(cell, '[')}::JSON[], list_transform({tags}, lambda t: to_json(t)))"


def _time(cell: Column, options: TableOptions) -> str:
    text, spelling = cell.text, options.time_format
    number = f"try_cast({text} AS DOUBLE)"

    def unix(unit: object) -> str:
        return f"try(make_timestamp(round({number} * {unit})::BIGINT))"

    if spelling in _MICROSECONDS_IN:
        moment = unix(_MICROSECONDS_IN[spelling])
    elif spelling:
        moment = f"try(make_timestamp(epoch_us(try_strptime({text}, {literal(spelling)}))))"
    else:
        unit = f"CASE WHEN {number} > {_LARGEST_SECONDS} THEN 1000 ELSE {SECOND} END"
        moment = f"""CASE
            WHEN regexp_matches({text}, '^\\d{{4}}[-/]')
                THEN try(make_timestamp(epoch_us(try_cast({text} AS TIMESTAMPTZ))))
            WHEN NOT regexp_full_match({text}, {_COMPACT_DATE}) THEN {unix(unit)} END"""
    # What is left is offered to pydantic, but in a list, which it refuses, if it might misread it.
    doubtful = "true" if spelling else f"regexp_full_match({text}, {_COMPACT_DATE})"
    written = _as_written(cell)
    rest = f"CASE WHEN {doubtful} THEN '[' || {written} || ']' ELSE {written} END"
    return f"coalesce({_time_as_json(moment)}, {rest})"


def _time_as_json(moment: str) -> str:
    return f"""'"' || strftime({moment}, {_RFC_3339}) || '"'"""


_CONVERTERS: dict[str, Callable[[Column, TableOptions], str]] = {
    "user_id": _id,
    "item_id": _id,
    "rating": _number,
    "taken": _flag,
    "hidden": _flag,
    "item": _object,
    "features": _object,
    "time": _time,
}
