"""What a cell means. One that means nothing here is passed on, for `EventReader` to quote."""

import ast
import math
import re
import reprlib
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from pydantic_core import from_json, to_json

from recallstream.events.fields import MAX_MESSAGE_BYTES
from recallstream.tables.options import TableOptions

type Reading = Callable[[Any], Any]

# How spreadsheets and data frames shorten a long whole number: 9.78031E+12.
_ROUNDED = re.compile(r"-?\d([.,]\d+[eE]\+?|[eE]\+)\d\d")
_NOT_A_NUMBER = ("NaN", "nan")
_SPREADSHEET_ERROR = re.compile(r"#(N/A|(DIV/0|NULL|NUM|REF|VALUE|SPILL)!|NAME\?)")
_WHOLE = re.compile(r"(-?\d+)([.,]0+)?")
_FRACTION = re.compile(r"-?\d+[.,]0*[1-9]\d*")
_COMMA_DECIMAL = re.compile(r"[-+]?\d+,\d+([eE][-+]?\d+)?")
_COMMA_OR_THOUSAND = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
_DOT_OR_THOUSAND = re.compile(r"[-+]?[1-9]\d{0,2}(\.\d{3})+")
# 1,234.5 or 1.234,5 or 1 234,5: with two different marks, the last is the decimal one.
_GROUPED = re.compile(r"([-+]?[1-9]\d{0,2}([,.'’\s])\d{3}(?:\2\d{3})*)(?!\2)[.,](\d+)")
# Not 007, +4420…, 12E3 or twenty digits, which are codes.
_QUANTITY = re.compile(r"-?((0|[1-9]\d{0,14})([eE][-+]\d+)?|(0|[1-9]\d*)?\.\d+([eE][-+]?\d+)?)")
_CURRENCY = re.compile(r"^(R?\$|[€£¥₹])\s?|\s?[$€£¥₹]$")
_CODE = re.compile(r"0\d+|\d{16,}")
_BOOLEANS = {"true": True, "false": False}
_FLAGS = _BOOLEANS | {
    **dict.fromkeys(("1", "1.0", "t", "y", "yes"), True),
    **dict.fromkeys(("0", "0.0", "f", "n", "no"), False),
}
_NOT_OF_A_NUMBER = re.compile(r"np\.float\d+|^(array|tensor|c)\b|dtype=[\w.]+|[\[\]{}(),;|]")


class BadCell(Exception):
    """The cell has lost its meaning, or has two. The message names the remedy."""


def brief(cell: Any) -> str:
    return reprlib.repr(cell)


def id_reading(sample: Sequence[str]) -> Reading:
    """For ids in delimited text. In a column of whole numbers, pandas writes 101 as 101.0."""
    are_whole = 2 * sum(1 for cell in sample if _WHOLE.fullmatch(cell)) >= len(sample)
    are_whole = are_whole and not any(map(_FRACTION.fullmatch, sample))

    def as_id(cell: str) -> str:
        if cell.isalnum():
            return cell
        whole = _WHOLE.fullmatch(cell) if are_whole else None
        if _ROUNDED.fullmatch(cell) or (whole and whole[2] and abs(float(whole[1])) >= 2**53):
            raise BadCell(f"{brief(cell)} has lost digits. Export the column again, as text")
        return whole[1] if whole else _no_error(cell)

    return as_id


def _no_error(cell: str) -> str:
    if cell[0] == "#" and _SPREADSHEET_ERROR.fullmatch(cell):
        raise BadCell(f"{brief(cell)} is a spreadsheet's error, not a value")
    return cell


def as_number(cell: Any, options: TableOptions) -> Any:
    if type(cell) is not str:
        return cell
    try:
        number = float(cell)
    except ValueError:
        number = _local_number(cell, options)
    return number if math.isfinite(number) else cell


def _local_number(cell: str, options: TableOptions) -> float:
    """A number with a decimal comma, grouped digits or a typeset minus. Otherwise NaN."""
    text = cell.replace("−", "-")
    if _COMMA_OR_THOUSAND.fullmatch(text) and not options.decimal_comma:
        raise BadCell(
            f"{brief(cell)} has two readings. If the comma marks decimals, add "
            f"{options.flag('decimal-comma')}; if thousands, save the numbers without it"
        )
    if _COMMA_DECIMAL.fullmatch(text):
        return float(text.replace(",", "."))
    if grouped := _GROUPED.fullmatch(text):
        return float(f"{grouped[1].replace(grouped[2], '')}.{grouped[3]}")
    return float(text) if text != cell and _QUANTITY.fullmatch(text) else math.nan


def _ungrouping(sample: Sequence[Any], options: TableOptions) -> Callable[[str], str]:
    """Where commas mark decimals, 1.299 is likely over a thousand."""
    amounts = (_CURRENCY.sub("", cell, count=1) for cell in sample if type(cell) is str)
    has_commas = options.decimal_comma or any(
        _COMMA_DECIMAL.fullmatch(x) and not _COMMA_OR_THOUSAND.fullmatch(x) for x in amounts
    )

    def ungrouped(cell: str) -> str:
        if not (has_commas and _DOT_OR_THOUSAND.fullmatch(cell)):
            return cell
        if not options.decimal_comma:
            raise BadCell(
                f"{brief(cell)} has two readings, as other rows have decimal commas. "
                f"If the dot marks thousands, add {options.flag('decimal-comma')}"
            )
        return cell.replace(".", "")

    return ungrouped


def feature_reading(sample: Sequence[Any], options: TableOptions) -> Reading:
    ungrouped = _ungrouping(sample, options)

    def as_feature(cell: Any) -> Any:
        if type(cell) is not str:
            return cell
        return None if cell in _NOT_A_NUMBER else as_number(ungrouped(cell), options)

    return as_feature


def as_flag(cell: Any) -> Any:
    return _FLAGS.get(str(cell).lower(), cell)


def attribute_reading(sample: Sequence[str], options: TableOptions) -> Reading:
    """For attributes in delimited text. Beside a code such as 02134, 90210 is one too."""
    are_codes = any(map(_CODE.fullmatch, sample))
    ungrouped = _ungrouping(sample, options)
    # PostgreSQL writes its booleans as t and f.
    booleans = _BOOLEANS | {"t": True, "f": False} if set(sample) <= {"t", "f"} else _BOOLEANS

    def as_attribute(cell: str) -> Any:
        if cell in _NOT_A_NUMBER:
            return None
        if are_codes:
            return _no_error(cell)
        amount = ungrouped(_CURRENCY.sub("", cell, count=1))
        number = float(amount) if _QUANTITY.fullmatch(amount) else _local_number(amount, options)
        if math.isfinite(number):
            return int(number) if number.is_integer() and abs(number) < 2**53 else number
        return booleans.get(cell.lower(), _no_error(cell))

    return as_attribute


def as_text(cell: Any) -> str:
    """A list is a text's paragraphs, and an object's values are too, as one for each language."""
    if type(cell) is dict:
        cell = list(cell.values())
    if type(cell) is list:
        return "\n".join(as_text(part) for part in cell if part not in (None, ""))
    return cell if type(cell) is str else to_json(cell).decode()


def as_json(cell: Any) -> Any:
    """The object or list in a cell, if it is written as JSON."""
    if type(cell) is str and cell.startswith(("{", "[")):
        with suppress(ValueError):
            return from_json(cell)
    return cell


def as_nested(cell: Any) -> Any:
    """The object or list in a cell, whether typed, or written as JSON or as Python prints it."""
    cell = as_json(cell)
    if type(cell) is str and cell.startswith(("{", "[")) and len(cell) <= MAX_MESSAGE_BYTES:
        with (
            suppress(ValueError, SyntaxError, TypeError, RuntimeError, MemoryError),
            warnings.catch_warnings(action="ignore"),
        ):
            return from_json(to_json(ast.literal_eval(cell)))
    return cell


def as_embedding(cell: Any) -> Any:
    """Numbers between any brackets, with commas or, as NumPy prints them, spaces."""
    if type(cell := as_json(cell)) is not str:
        return None if cell == [] else cell
    if "..." in cell:
        raise BadCell("was printed with '...' for most of its numbers. Save each as a list")
    if cell.count("[") + cell.count("{") != cell.count("]") + cell.count("}"):
        raise BadCell("is cut short, as its bracket never closes")
    try:
        return list(map(float, _NOT_OF_A_NUMBER.sub(" ", cell).split())) or None
    except ValueError:
        return cell
