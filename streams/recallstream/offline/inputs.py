"""Load a table into memory. What recall needs besides is slow to import, and in `recall_log`."""

from array import array
from collections.abc import Iterator
from pathlib import Path
from sys import intern
from typing import Any

from recallmodels.evaluation.rating import RatingLog
from recallmodels.times import as_datetimes
from recallstream.errors import RecallstreamError
from recallstream.settings import Settings
from recallstream.tables import Table, TableOptions, open_table


def load_ratings(path: Path, options: TableOptions, settings: Settings) -> tuple[RatingLog, int]:
    """The good rows of a file, and how many were bad."""
    users, items, values, times = [], [], array("d"), array("q")
    with open_table("ratings", path, options, settings.scale) as table:
        for rating, time in good_rows(table, path):
            # Interned, each id is held once however often it appears.
            users.append(intern(rating.user_id))
            items.append(intern(rating.item_id))
            values.append(rating.rating)
            times.append(time)
    when = as_datetimes(times) if table.has("time") else None
    return RatingLog.of(users, items, values, when, scale=settings.scale), table.bad_rows


def good_rows(table: Table, path: Path) -> Iterator[tuple[Any, int]]:
    yield from table.parsed()
    table.report()
    if not table.good_rows:
        raise RecallstreamError(f"{path} has no good rows.")
