"""What the service sends back."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel

Status = Literal["ok", "no_history", "unknown_trigger", "no_data", "invalid", "expired", "error"]


class Answer(BaseModel):
    type: str
    request_id: str
    user_id: str | None = None
    status: Status = "ok"
    method: str | None = None
    stale: bool = False
    error: str | None = None

    def encode(self) -> bytes:
        return self.__pydantic_serializer__.to_json(self, exclude_none=True)


class RecalledItem(BaseModel):
    item_id: str
    score: float
    distance: float | None = None
    last_recommended: datetime | None = None
    because: list[str] | None = None
    explanation: dict[str, Any] | None = None


class Recall(Answer):
    """The answer to a trigger, best item first."""

    type: Literal["recall"] = "recall"
    experiment: str | None = None
    items: list[RecalledItem] = []


class PredictedRating(BaseModel):
    item_id: str
    rating: float
    rounded: int | float
    score: float
    """`rating` before it is clipped to the scale: sort by this."""
    basis: Literal["neighbours", "item", "user", "global"]
    support: int
    capped: bool | None = None
    unknown_item: bool | None = None
    explanation: dict[str, Any] | None = None


class Prediction(Answer):
    """The answer to a prediction request, in the order of its `item_ids`."""

    type: Literal["prediction"] = "prediction"
    unknown_user: bool | None = None
    predictions: list[PredictedRating] = []
