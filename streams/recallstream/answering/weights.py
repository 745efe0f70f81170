"""The weights in force: the defaults, under the settings', under those that events published."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from recallmodels.rating import Weights as PredictionWeights
from recallmodels.recall import Weights as RecallWeights
from recallstream.settings import Settings, weights_in

type Published = Mapping[str, Mapping[str, float]]
"""By blend: `recall` or `prediction`."""

_TYPES: dict[str, Any] = {"recall": RecallWeights, "prediction": PredictionWeights}


def weights_in_force(blend: str, settings: Settings, published: Published) -> Any:
    """Raises `RecallstreamError` if the settings name a weight that isn't one."""
    weights = weights_in(settings, f"{blend}_weights", _TYPES[blend])
    # What another release stored may name a signal that this one lacks.
    known = {name: x for name, x in published.get(blend, {}).items() if hasattr(weights, name)}
    return replace(weights, **known)
