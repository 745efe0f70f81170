"""Decide which column holds which field of an event."""

import re
import reprlib
from collections.abc import Sequence
from typing import Literal

from recallstream.errors import RecallstreamError
from recallstream.tables.options import TableOptions

TableKind = Literal["ratings", "recommendations", "items"]

FIELDS: dict[TableKind, tuple[str, ...]] = {
    "ratings": ("user_id", "item_id", "rating", "time"),
    "recommendations": ("user_id", "item_id", "taken", "item", "time"),
    "items": ("item_id", "text", "tags", "features", "attributes", "embedding", "hidden", "time"),
}
REQUIRED = ("user_id", "item_id", "rating")
# Several columns can fill these: a title and a description make one text.
_JOINED = ("text", "tags")
# Each of an item's features and attributes can have a column, such as `attributes.price`.
_MEMBER = re.compile(r"(features|attributes)\.(.+)", re.IGNORECASE | re.DOTALL)
# RecBole's headers give each column a type.
_TYPE = re.compile(r":(token|float)(_seq)?\s*$")

# Each field's usual names, in lower case and without punctuation. Earlier groups win.
_USUAL_NAMES = {
    "user_id": ("userid", "user uid customerid visitorid memberid reviewerid", "customer"),
    "item_id": (
        "itemid",
        "iid movieid productid articleid bookid contentid stockcode sku isbn asin",
        "item movie product article",
        "parentasin",
    ),
    "rating": ("rating", "stars score"),
    "time": ("time", "timestamp ts datetime eventtime", "date createdat ratedat invoicedate"),
    "taken": ("taken", "clicked"),
    "item": ("item",),
    "text": ("text title name description summary", "movietitle itemname productname"),
    "tags": ("tags genres genre categories category keywords", "tag keyword"),
    "features": ("features",),
    "attributes": ("attributes",),
    "embedding": ("embedding embeddings",),
    "hidden": ("hidden",),
}
# In a catalogue a bare id is the item's, and a date is more likely its release than an event's.
_CATALOGUE_NAMES = _USUAL_NAMES | {
    "item_id": (*_USUAL_NAMES["item_id"][:2], "id", *_USUAL_NAMES["item_id"][2:]),
    "time": _USUAL_NAMES["time"][:2],
}

_BRIEF = reprlib.Repr()
_BRIEF.maxlist = 12


def plain(name: str) -> str:
    """A column's name without its type, case, spaces and punctuation."""
    return re.sub(r"[\W_]", "", _TYPE.sub("", name).casefold())


def is_typed(name: str) -> bool:
    return bool(_TYPE.search(name))


def is_sequence(name: str) -> bool:
    """Whether the column's type says that spaces separate its values."""
    return name.endswith(":token_seq")


def _member(name: str) -> str | None:
    found = _MEMBER.fullmatch(_TYPE.sub("", name))
    return f"{found[1].lower()}.{found[2]}" if found else None


def column_names_among(cells: Sequence[str], options: TableOptions) -> list[str]:
    usual = {name for groups in _CATALOGUE_NAMES.values() for name in " ".join(groups).split()}
    names = usual | {plain(name) for name in (*options.columns, *dict(options.mapping).values())}
    return [name for name in map(plain, cells) if name and name in names]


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
    for index, name in free.items() if kind == "items" else ():
        if (member := _member(name)) and member not in dict(options.mapping):
            if member in chosen:
                raise RecallstreamError(f"two columns are called {_BRIEF.repr(name)}")
            chosen[member] = [index]
    members = [field for field in chosen if field not in FIELDS[kind]]
    chosen = {field: chosen[field] for field in (*FIELDS[kind], *members) if chosen[field]}

    if options.taken and "taken" in chosen:
        name = _BRIEF.repr(names[chosen["taken"][0]])
        raise RecallstreamError(
            f"{name} says which rows were taken. With --taken, add --map taken="
        )
    missing = [field for field in FIELDS[kind] if field in REQUIRED and field not in chosen]
    if kind == "items" and not chosen.keys() - {"item_id", "time"}:
        missing.append("text")
    if missing:
        raise RecallstreamError(_how_to_name(missing, names, options, header_line, bool(chosen)))
    return chosen


def _mapped(kind: TableKind, names: Sequence[str], options: TableOptions) -> dict[str, list[int]]:
    chosen: dict[str, list[int]] = {}
    for field, wanted in options.mapping:
        flag = f"{options.flag('map')} {field + '=' + wanted!r}"
        if field not in FIELDS[kind] and not (kind == "items" and _member(field) == field):
            raise RecallstreamError(f"{flag}: the fields of {kind} are {', '.join(FIELDS[kind])}")
        if field in chosen and field not in _JOINED:
            raise RecallstreamError(f"{flag}: {field} is mapped twice")
        found = [i for i, name in enumerate(names) if name == wanted]
        found = found or [i for i, name in enumerate(names) if name.casefold() == wanted.casefold()]
        found = found or [i for i, name in enumerate(names) if _TYPE.sub("", name) == wanted]
        if wanted and len(found) != 1:
            many = "more than one" if found else "no"
            raise RecallstreamError(f"{flag}: {many} such column in {_BRIEF.repr(list(names))}")
        chosen.setdefault(field, []).extend(found if wanted else [])
    return chosen


def _by_usual_name(
    kind: TableKind, field: str, free: dict[int, str], options: TableOptions
) -> list[int]:
    for group in (_CATALOGUE_NAMES if kind == "items" else _USUAL_NAMES)[field]:
        found = [index for index, name in free.items() if plain(name) in group.split()]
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
    if missing == ["text"]:
        remedy += f", or another part, as in {options.flag('map')} attributes.price=NAME"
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
