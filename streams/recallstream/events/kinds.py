"""Each type of event, and the topic that carries it."""

from dataclasses import dataclass

from recallstream.events.answers import Prediction, Recall
from recallstream.events.requests import PredictionRequest, Trigger
from recallstream.events.writes import (
    Erasure,
    Event,
    Exposure,
    Feedback,
    Item,
    Rating,
    Recommendation,
)

DEAD_LETTERS = "dead-letters"


@dataclass(frozen=True)
class Kind:
    type: str
    model: type[Event]
    topic: str


@dataclass(frozen=True)
class RequestKind(Kind):
    role: str
    answer: type[Recall] | type[Prediction]
    answer_topic: str


WRITES = (
    Kind("item", Item, "items"),
    Kind("recommendation", Recommendation, "recommendations"),
    Kind("rating", Rating, "ratings"),
    Kind("erasure", Erasure, "erasures"),
    Kind("feedback", Feedback, "feedback"),
    Kind("exposure", Exposure, "exposures"),
)
TRIGGER = RequestKind("trigger", Trigger, "triggers", "recall", Recall, "recalls")
PREDICTION_REQUEST = RequestKind(
    "prediction_request",
    PredictionRequest,
    "prediction-requests",
    "predict",
    Prediction,
    "predictions",
)
REQUESTS = (TRIGGER, PREDICTION_REQUEST)
KINDS: dict[str, Kind] = {kind.type: kind for kind in (*WRITES, *REQUESTS)}
