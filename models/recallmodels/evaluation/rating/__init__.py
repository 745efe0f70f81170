"""How well each method predicts the ratings of a log, and the weights that suit it best."""

from recallmodels.evaluation.rating.log import RatingLog
from recallmodels.evaluation.rating.metrics import CurvePoint, Measure, Quality
from recallmodels.evaluation.rating.report import PROTOCOLS, RatingReport, evaluate_ratings
from recallmodels.evaluation.rating.tuning import RatingTuning, tune_ratings

__all__ = [
    "PROTOCOLS",
    "CurvePoint",
    "Measure",
    "Quality",
    "RatingLog",
    "RatingReport",
    "RatingTuning",
    "evaluate_ratings",
    "tune_ratings",
]
