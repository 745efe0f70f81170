"""Decide which column holds which field of an event."""

import re
import reprlib
from collections.abc import Sequence
from typing import Literal

from recallstream.errors import RecallstreamError
from recallstream.tables.options import TableOptions

TableKind = Literal["ratings", "recommendations", "items"]

FEATURE = "features."
FIELDS: dict[TableKind, tuple[str, ...]] = {
    "ratings": ("user_id", "item_id", "rating", "time"),
    "recommendations": ("user_id", "item_id", "taken", "item", "time"),
    "items": ("item_id", "text", "tags", "features", "hidden", "time"),
}
REQUIRED = ("user_id", "item_id", "rating")
# Several columns can fill these: a title and a description make one text.
_JOINED = ("text", "tags")
_CONTENT = ("text", "tags", "features", "hidden")

# Each field's usual names, in lower case and without punctuation. Earlier groups win.
_USUAL_NAMES = {
    "user_id": ("userid", "user uid customerid visitorid memberid reviewerid", "customer"),
    "item_id": (
        "itemid",
        "iid movieid productid articleid bookid contentid stockcode sku isbn asin",
        "item movie product article",
    ),
    "rating": ("rating", "stars score"),
    "time": ("time", "timestamp ts datetime eventtime", "date createdat ratedat invoicedate"),
    "taken": ("taken", "clicked"),
    "item": ("item",),
    "text": ("text title name description summary",),
    "tags": ("tags genres genre categories category keywords",),
    "features": ("features",),
    "hidden": ("hidden",),
}
# In a catalogue a bare id is the item's, and a date is more likely its release than an event's.
_CATALOGUE_NAMES = _USUAL_NAMES | {
    "item_id": (*_USUAL_NAMES["item_id"][:2], "id", _USUAL_NAMES["item_id"][2]),
    "time": _USUAL_NAMES["time"][:2],
}

_BRIEF = reprlib.Repr()
_BRIEF.maxlist = 12


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def column_names_among(cells: Sequence[str], options: TableOptions) -> list[str]:
    usual = {name for groups in _CATALOGUE_NAMES.values() for name in " ".join(groups).split()}
    names = usual | {_plain(name) for name in (*options.columns, *dict(options.mapping).values())}
    return [name for name in map(_plain, cells) if name and name in names]


def looks_like_header(cells: Sequence[str], options: TableOptions) -> bool:
    """Whether a row holds names of columns. One may be chance: a shop can have a "Title" item."""
    found = column_names_among(cells, options)
    return len(found) > 1 or any(name in ("userid", "itemid") for name in found)


def match_columns(
    kind: TableKind, names: Sequence[str], options: TableOptions, header_line: int | None
) -> dict[str, list[int]]:
    """The positions of the columns that fill each field, in the order of the event's fields."""
    chosen = _mapped(kind, names, options)
    taken = {index for indexes in chosen.values() for index in indexes}
    free = {index: name for index, name in enumerate(names) if index not in taken}
    for field in FIELDS[kind]:
        if field not in chosen:
            chosen[field] = _by_usual_name(kind, field, free, options)
            free = {index: name for index, name in free.items() if index not in chosen[field]}
    if kind == "items":
        chosen = {name: [i] for i, name in free.items() if name.startswith(FEATURE)} | chosen
    features = [field for field in chosen if field.startswith(FEATURE)]
    chosen = {field: chosen[field] for field in (*FIELDS[kind], *features) if chosen[field]}

    missing = [field for field in FIELDS[kind] if field in REQUIRED and field not in chosen]
    if kind == "items" and not features and not any(field in chosen for field in _CONTENT):
        missing.append("text")
    if missing:
        raise RecallstreamError(_how_to_name(missing, names, options, header_line, bool(chosen)))
    return chosen


def _mapped(kind: TableKind, names: Sequence[str], options: TableOptions) -> dict[str, list[int]]:
    chosen: dict[str, list[int]] = {}
    for field, wanted in options.mapping:
        flag = f"{options.flag('map')} {field + '=' + wanted!r}"
        if field not in FIELDS[kind] and not (kind == "items" and field.startswith(FEATURE)):
            raise RecallstreamError(f"{flag}: the fields of {kind} are {', '.join(FIELDS[kind])}")
        if field in chosen and field not in _JOINED:
            raise RecallstreamError(f"{flag}: {field} is mapped twice")
        found = [i for i, name in enumerate(names) if name == wanted]
        found = found or [i for i, name in enumerate(names) if name.casefold() == wanted.casefold()]
        if wanted and len(found) != 1:
            many = "more than one" if found else "no"
            raise RecallstreamError(f"{flag}: {many} such column in {_BRIEF.repr(list(names))}")
        chosen.setdefault(field, []).extend(found if wanted else [])
    return chosen


def _by_usual_name(
    kind: TableKind, field: str, free: dict[int, str], options: TableOptions
) -> list[int]:
    for group in (_CATALOGUE_NAMES if kind == "items" else _USUAL_NAMES)[field]:
        found = [index for index, name in free.items() if _plain(name) in group.split()]
        if len(found) > 1 and field not in _JOINED:
            raise RecallstreamError(
                f"{field} could be any of {_BRIEF.repr([free[index] for index in found])}. "
                f"Choose with {options.flag('map')} {field}=NAME"
            )
        if found:
            return found
    return []


def _how_to_name(
    missing: list[str],
    names: Sequence[str],
    options: TableOptions,
    header_line: int | None,
    any_found: bool,
) -> str:
    lacks = f"no column for {', '.join(missing)} in {_BRIEF.repr(list(names))}"
    if options.columns:
        return f"{options.flag('columns')} has {lacks}"
    remedy = f"Name it with {options.flag('map')} {missing[0]}=NAME"
    if header_line is None:
        return f"there is {lacks}. {remedy}"
    if any_found:
        return f"the header on line {header_line} has {lacks}. {remedy}"
    return (
        f"line {header_line} has {lacks}. If the header is further down, add "
        f"{options.flag('skip')} LINES; if there is none, list the {options.flag('columns')}; for "
        f"other names, use {options.flag('map')} {missing[0]}=NAME; and if the line is split "
        f"wrongly, {options.flag('delimiter')}"
    )
