"""Put a row's cells together as the fields of an event."""

from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache, partial
from itertools import islice
from typing import Any

from recallstream.events.kinds import KINDS, Kind
from recallstream.tables import cells as read
from recallstream.tables.cells import BadCell, Reading
from recallstream.tables.columns import REQUIRED, is_sequence
from recallstream.tables.files import ABSENT, Malformed, TableFile
from recallstream.tables.options import TableOptions
from recallstream.tables.tags import TagLayout, as_tags, tag_layout
from recallstream.tables.times import TimeReader

_SAMPLE_ROWS = 2_048
_CHUNK_ROWS = 1_024
_NEVER_SAMPLED = ("text", "embedding", "features")  # They can be long.
_NULL = "NULL"  # As SQL clients export an empty cell.

type Fields = dict[str, Any]
type Record = tuple[int, Fields | Malformed]
"""A row's first line, and its event's fields or why it has none."""


class RowReader:
    """`fields` gives the positions of the columns that fill each field."""

    def __init__(
        self,
        kind: Kind,
        file: TableFile,
        fields: dict[str, list[int]],
        times: TimeReader,
        options: TableOptions,
    ) -> None:
        self._type, self._file, self._times, self._options = kind.type, file, times, options
        self._constants: Fields = {"type": kind.type} | ({"taken": True} if options.taken else {})
        columns = [(field, position) for field in fields for position in fields[field]]
        if file.format == "json" and "type" in file.names:
            columns.append(("type", file.names.index("type")))
        self._fields = [field for field, _ in columns]
        self._positions = [position for _, position in columns]
        self._time = self._fields.index("time") if "time" in fields else None

        sample: list[list[Any]] = [[] for _ in columns]
        for cells in islice(self._whole_rows(self._positions), _SAMPLE_ROWS):
            for field, cell, found in zip(self._fields, cells, sample, strict=True):
                if cell not in (None, ABSENT, _NULL) and field not in _NEVER_SAMPLED:
                    found.append(cell)
        if self._time is not None:
            times.refuse_day_numbers(sample[self._time])
        self.tags = self._tag_layout(fields) if "tags" in fields else TagLayout([], False)
        separators = iter(self.tags.separators)
        self._plan = [
            (n, field, self._reading(field, position, sample[n], separators))
            for n, (field, position) in enumerate(columns)
            if field != "time"
        ]
        self.text_attributes = [
            file.names[self._positions[n]]
            for n, field, reading in self._plan
            if field.startswith("attributes.") and any(_is_text(reading, c) for c in sample[n])
        ]
        """A price or a flag that has been read as text would silently pass no filter."""

    def _whole_rows(self, positions: list[int]) -> Iterator[list[Any]]:
        return (cells for _, cells in self._file.rows(positions) if isinstance(cells, list))

    def _tag_layout(self, fields: dict[str, list[int]]) -> TagLayout:
        tags = fields["tags"]
        others = [n for f in fields if f not in ("tags", "time", "embedding") for n in fields[f]]
        return tag_layout(
            [self._file.names[position] for position in tags],
            ((row[: len(tags)], row[len(tags) :]) for row in self._whole_rows(tags + others)),
            "time" in fields and fields.keys() != {"item_id", "tags", "time"},
            self._options,
        )

    def _reading(
        self, field: str, position: int, sample: list[Any], separators: Iterator[str]
    ) -> Reading:
        is_text, options = self._file.format == "delimited", self._options
        if field in ("user_id", "item_id"):
            return read.id_reading(sample) if is_text else _as_it_is
        if field.startswith("attributes."):
            return read.attribute_reading(sample, options) if is_text else _as_it_is
        if field.startswith("features."):
            return read.feature_reading(sample, options)
        if field == "rating":
            number = partial(read.as_number, options=options)
            # A scale has few steps.
            return lru_cache(1_024)(number) if is_text else number
        if field == "tags":
            separator = next(separators)
            is_spaced = is_sequence(self._file.names[position]) and not options.tag_separator
            return partial(as_tags, separator=" " if is_spaced else separator)
        if field == "features":
            return partial(_as_features, options=options)
        if field == "type":
            # A line that says it is another kind of event keeps its type, and so is refused.
            return lambda cell: cell if type(cell) is str and cell in KINDS else self._type
        return _READINGS[field]

    def chunks(self) -> Iterator[list[Record]]:
        """Every row that isn't blank, in the file's order."""
        rows = self._file.rows(self._positions)
        assemble, at = self._item if self._type == "item" else self._flat, self._time
        while chunk := list(islice(rows, _CHUNK_ROWS)):
            times: list[Any] = [None] * len(chunk)
            if at is not None:
                times = self._times.read([r[at] if type(r) is list else None for _, r in chunk])
            records: list[Record] = []
            for (line, cells), time in zip(chunk, times, strict=True):
                fields: Any = assemble(line, cells) if type(cells) is list else cells
                if type(fields) is dict and time is not None:
                    if type(time) is BadCell:
                        fields = Malformed(line, f"time: {time}")
                    else:
                        fields["time"] = time
                records.append((line, fields))
            yield records

    def _flat(self, line: int, cells: list[Any]) -> Fields | Malformed:
        """A rating or a recommendation: a field to a column."""
        fields = self._constants.copy()
        try:
            for n, field, reading in self._plan:
                if (cell := cells[n]) is not None and cell is not ABSENT:
                    fields[field] = reading(cell)
                elif field in REQUIRED:
                    raise BadCell("is empty")
        except BadCell as error:
            return Malformed(line, f"{field}: {error}")
        return fields

    def _item(self, line: int, cells: list[Any]) -> Fields | Malformed:
        """The parts that the row has cells for, and no others. Empty cells clear their part."""
        fields: Fields = {"type": self._type}
        try:
            for n, field, reading in self._plan:
                cell = None if cells[n] == _NULL and field not in REQUIRED else cells[n]
                if cell is not None and cell is not ABSENT:
                    _add(fields, field, reading(cell))
                elif field in REQUIRED:
                    raise BadCell("is empty")
                elif cell is None:
                    _add(fields, field, None)
        except BadCell as error:
            return Malformed(line, f"{read.brief(field)[1:-1]}: {error}")
        return fields


def _add(fields: Fields, field: str, value: Any) -> None:
    """Join a column's value to what earlier columns gave the same part."""
    part, _, name = field.partition(".")
    held = fields.get(part)
    if name:
        if held is None:
            held = fields[part] = {}
        if type(held) is dict and (value is not None or part == "attributes"):
            held[name] = value
    elif part == "features" and type(value) is list and all(type(x) is str for x in value):
        # Shops call a product's selling points its features.
        if value:
            _add(fields, "text", read.as_text(value))
    elif part == "text" and held and value:
        fields[part] = f"{held}\n{value}"
    elif part == "tags" and held and value:
        held += value
    elif part in ("text", "tags"):
        fields[part] = held or value or None
    elif value is not None or part not in ("attributes", "type"):
        fields[part] = value


def _is_text(reading: Reading, cell: Any) -> bool:
    with suppress(BadCell):
        return type(reading(cell)) is str
    return False


def _as_it_is(cell: Any) -> Any:
    return cell


def _as_features(cell: Any, options: TableOptions) -> Any:
    features = read.as_nested(cell)
    if type(features) is list and features and all(type(x) in (int, float) for x in features):
        raise BadCell(f"is a list of numbers. Add {options.flag('map')} embedding=features")
    return features


_READINGS: dict[str, Reading] = {
    "taken": read.as_flag,
    "hidden": read.as_flag,
    "text": read.as_text,
    "item": read.as_nested,
    "attributes": read.as_nested,
    "embedding": read.as_embedding,
}
