"""Load a log and its items as the recall methods take them."""

from array import array
from collections.abc import Sequence
from pathlib import Path
from sys import intern
from typing import Any, NamedTuple

import numpy as np

from recallmodels.recall import Catalogue
from recallmodels.scale import Scale
from recallmodels.times import as_datetimes
from recallstream.answering.models import put_item
from recallstream.errors import RecallstreamError
from recallstream.offline.inputs import good_rows
from recallstream.settings import Settings
from recallstream.store.changes import Changes
from recallstream.store.layout import UserHasher
from recallstream.tables import TableOptions, open_table
from recallstream.tables.columns import TableKind

_ANY_SCALE = Scale(-1e9, 1e9)


class RecallLog(NamedTuple):
    catalogue: Catalogue
    columns: dict[str, Any]
    options: dict[str, Any]  # The settings that evaluation imitates.


def load_recall_log(
    path: Path,
    options: TableOptions,
    items_path: Path | None,
    items_options: TableOptions,
    settings: Settings,
    may_be_ratings: bool = False,
) -> tuple[RecallLog, int]:
    """The log and the catalogue that a worker would use, and how many rows were bad."""
    # Merged as the store would, so that parts and ties go the same way.
    described, bad_items = Changes(UserHasher("")), 0
    if items_path:
        with open_table("items", items_path, items_options, settings.scale) as table:
            for item, time in good_rows(table, items_path):
                described.add(item, time)
        bad_items = table.bad_rows

    is_rated = may_be_ratings and _holds_ratings(path, options, settings)
    # With no scale set, the file's own range is the scale: no rating is left out for its value.
    is_any_scale = is_rated and "scale" not in settings.model_fields_set
    kind: TableKind = "ratings" if is_rated else "recommendations"
    users, items, times, values = [], [], array("q"), array("d")
    with open_table(kind, path, options, _ANY_SCALE if is_any_scale else settings.scale) as table:
        needs_taken = settings.history == "taken" and not is_rated
        for field in ("time", "taken") if needs_taken else ("time",):
            if not table.has(field):
                why = "to tell visits apart" if field == "time" else "for --history taken"
                raise RecallstreamError(
                    f"{path} needs a {field} column {why}. Name it with --map {field}=NAME."
                )
        for event, time in good_rows(table, path):
            if not is_rated and event.item:
                described.describe_inline(event.item_id, vars(event.item), time)
            if not is_rated or event.rating is not None:
                users.append(intern(event.user_id))
                items.append(intern(event.item_id))
                times.append(time)
                values.append(event.rating if is_rated else bool(event.taken))

    catalogue, listed = Catalogue(settings.languages), described.items()
    for item_id, fields in listed.items():
        put_item(catalogue, item_id, fields)
    if items_path and items and not any(item_id in listed for item_id in items):
        raise RecallstreamError(
            f"No item of {path} is in {items_path}. The first id in one is {items[0]!r}, and in "
            f"the other {next(iter(listed))!r}."
        )
    columns = {"user_id": users, "item_id": items, "time": as_datetimes(times)}
    columns["rating" if is_rated else "taken"] = np.array(values)
    scale = _scale_that_holds(values, settings.scale) if is_any_scale else settings.scale
    return RecallLog(catalogue, columns, imitated(settings, scale)), table.bad_rows + bad_items


def imitated(settings: Settings, scale: Scale) -> dict[str, Any]:
    """The `options` of a `RecallLog`."""
    return {"scale": scale} | settings.model_dump(include={"history", "history_cap", "crowd_size"})


def _holds_ratings(path: Path, options: TableOptions, settings: Settings) -> bool:
    """Whether a column is mapped to `rating`, or is named so in a file that has no `taken`."""
    if "rating" in dict(options.mapping):
        return True
    with open_table("recommendations", path, options, settings.scale) as table:
        return not table.has("taken") and "rating" in map(str.casefold, table.column_names)


def _scale_that_holds(ratings: Sequence[float], usual: Scale) -> Scale:
    low, high = min(ratings, default=usual.low), max(ratings, default=usual.high)
    if usual.low <= low and high <= usual.high:
        return usual
    return Scale(low, high, high - low) if low < high else Scale(low - 1, high)
