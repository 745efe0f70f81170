"""What `tune` must know of each of the two blends."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from recallmodels.evaluation.rating import tune_ratings
from recallmodels.evaluation.recall import tune_recall
from recallmodels.scale import Scale
from recallstream.offline import reports, stored
from recallstream.offline.recall_log import RecallLog
from recallstream.store.store import Store


@dataclass(frozen=True)
class Blend:
    name: str
    """Its field in a `weights` event, and the start of its table's name in the settings."""
    read_store: Callable[[Store, Scale], Awaitable[tuple[Any, float]]]
    tune: Callable[..., Any]
    """Takes a log, the current `weights` and `progress`. Gives `weights` and `is_better`."""
    report: Callable[[Any], str]


def _tune_recall(log: RecallLog, **options: Any) -> Any:
    return tune_recall(log.catalogue, log.columns, **log.options, **options)


RECALL = Blend("recall", stored.read_recall_log, _tune_recall, reports.recall_tuning)
PREDICTION = Blend("prediction", stored.read_rating_log, tune_ratings, reports.rating_tuning)
