"""Measure and tune the methods on a log, with the same code that answers live requests."""

from recallmodels.evaluation.recall_quality import RecallQuality, RecallReport, evaluate_recall
from recallmodels.evaluation.recall_tuning import RecallTuning, tune_recall

__all__ = ["RecallQuality", "RecallReport", "RecallTuning", "evaluate_recall", "tune_recall"]
