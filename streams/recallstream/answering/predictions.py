"""How would this user rate these items?"""

from collections import Counter
from collections.abc import Generator, Sequence
from itertools import repeat
from typing import Any

from recallmodels import rating
from recallmodels.times import Micros
from recallstream.answering.models import Models
from recallstream.answering.question import Question
from recallstream.answering.weights import weights_in_force
from recallstream.events import Prediction, PredictionRequest
from recallstream.events.kinds import PREDICTION_REQUEST
from recallstream.runtime.metrics import Metrics
from recallstream.settings import Settings, check_names
from recallstream.store.store import Store

_ITEMS_A_STEP = 50


class PredictionQuestion(Question[PredictionRequest, None, Prediction]):
    kind = PREDICTION_REQUEST
    methods = rating.METHODS
    depends_on = ("rating", "erasure", "weights")
    reads = ("ratings",)

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        check_names("prediction_method", [settings.prediction_method], rating.METHODS)
        weights_in_force("prediction", settings, {})

    def warm_up(self) -> None:
        rating.warm_up()

    def size(self, request: PredictionRequest) -> int:
        return len(request.item_ids)

    async def fetch(self, store: Store, requests: Sequence[PredictionRequest]) -> tuple[None, None]:
        """Nothing: the worker holds every rating, so it can answer while Redis is down."""
        return None, None

    def is_small(self, request: PredictionRequest, fetched: None) -> bool:
        method = request.method or self.settings.prediction_method
        return method in ("blend", "community") and len(request.item_ids) <= _ITEMS_A_STEP

    def score(
        self, models: Models, request: PredictionRequest, time: int, fetched: None
    ) -> Generator[None, None, Prediction]:
        method = request.method or self.settings.prediction_method
        answer: dict[str, Any] = {"method": method, "predictions": []}
        try:
            for start in range(0, len(request.item_ids) or 1, _ITEMS_A_STEP):
                if start:
                    yield
                some = request.item_ids[start : start + _ITEMS_A_STEP]
                found = rating.predict(
                    models.ratings,
                    models.user_key(request.user_id),
                    some,
                    method=method,
                    time=Micros(time),
                    weights=models.prediction_weights,
                    explain=bool(request.explain),
                )
                answer["predictions"] += _as_fields(some, found)
                answer["unknown_user"] = any(found.unknown_user.tolist()) or None
        except rating.NoData:
            # Also if the last rating was erased between two steps.
            answer = {"method": method, "status": "no_data"}
        return Prediction(request_id=request.request_id, user_id=request.user_id, **answer)

    def count(self, metrics: Metrics, answers: Sequence[Prediction]) -> None:
        bases = Counter(each.basis for answer in answers for each in answer.predictions)
        for basis, count in bases.items():
            metrics.predictions.labels(basis).inc(count)


def _as_fields(item_ids: list[str], found: rating.Predictions) -> list[dict[str, Any]]:
    return [
        {
            "item_id": item_id,
            "rating": value,
            "rounded": int(rounded) if rounded.is_integer() else rounded,
            "score": score,
            "basis": basis,
            "support": support,
            "capped": capped or None,
            "unknown_item": unknown or None,
            "explanation": explanation,
        }
        for item_id, value, rounded, score, basis, support, capped, unknown, explanation in zip(
            item_ids,
            found.rating.tolist(),
            found.rounded.tolist(),
            found.score.tolist(),
            found.basis,
            found.support.tolist(),
            found.capped.tolist(),
            found.unknown_item.tolist(),
            found.explanations or repeat(None),
            strict=False,
        )
    ]
