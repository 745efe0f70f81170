"""Recall: which items, recommended to a user in the past, does a trigger bring to mind?"""

from recallmodels.recall.blend import Weights
from recallmodels.recall.catalogue import Catalogue
from recallmodels.recall.content import Content
from recallmodels.recall.history import History
from recallmodels.recall.matrix import relation_matrix, strongest_relations
from recallmodels.recall.query import NoHistory, Recalled, UnknownTrigger, recall, warm_up
from recallmodels.recall.scene import METHODS

__all__ = [
    "METHODS",
    "Catalogue",
    "Content",
    "History",
    "NoHistory",
    "Recalled",
    "UnknownTrigger",
    "Weights",
    "recall",
    "relation_matrix",
    "strongest_relations",
    "warm_up",
]
