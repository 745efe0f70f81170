"""The feature relation matrix written out, for people to look at. Recall never builds it."""

from typing import TYPE_CHECKING, Any

import numpy as np

from recallmodels.numbering import UNKNOWN
from recallmodels.recall.catalogue import Catalogue
from recallmodels.recall.history import SHOWN, History
from recallmodels.recall.recalling import check_amount, check_choice
from recallmodels.recall.vectors import Vectors, entries_of, item_vectors

if TYPE_CHECKING:
    from scipy.sparse import csr_array

MATRIX_METHODS = ("binary", "proportional", "asymptotic")
MOST_ENTRIES = 20_000_000
FEATURES_COMPARED = 200


def relation_matrix(
    catalogue: Catalogue, history: History, method: str = "proportional", delta: float = 0.1
) -> tuple["csr_array[Any]", list[str]]:  # noqa: UP037 (or inspect.signature would raise)
    """F (the paper's eq. 3) and the sorted feature names that label its rows and columns.

    F = diag(1/|C_i|) · Lᵀ · M, where L and M have a row for each item: 1/x and x for
    `proportional`, and otherwise the pattern of x.

    >>> from recallmodels import Content
    >>> catalogue = Catalogue()
    >>> catalogue.put("a", Content(features={"height": 2, "width": 4}))
    >>> matrix, names = relation_matrix(catalogue, History(["a"], [0]))
    >>> names, matrix.toarray().tolist()
    (['feature:height', 'feature:width'], [[1.0, 2.0], [0.5, 1.0]])
    """
    from scipy.sparse import csr_array

    check_choice("method", method, MATRIX_METHODS)
    check_amount("delta", delta)
    x, names = _vectors(catalogue, history)
    sizes = np.diff(x.starts).astype(np.int64)
    entries = min(int(sizes @ sizes), len(names) ** 2)
    if entries > MOST_ENTRIES:
        raise ValueError(
            f"This relation matrix could have {entries:,} entries, over the limit of "
            f"{MOST_ENTRIES:,}. Look at its strongest relations, or at part of the history."
        )
    order = sorted(range(len(names)), key=names.__getitem__)
    layout = np.argsort(order)[x.columns], x.starts.astype(np.int64)
    shape = len(x.lengths), len(names)
    values = x.directions if method == "proportional" else np.ones(len(x.columns))
    left = csr_array((1 / (values * x.support[x.columns]), *layout), shape)
    matrix = csr_array(left.T @ csr_array((values, *layout), shape))
    if method == "asymptotic":
        matrix *= delta
        matrix.setdiag(1.0)
        matrix.eliminate_zeros()
    matrix.sort_indices()
    return matrix, sorted(names)


def strongest_relations(
    catalogue: Catalogue, history: History, limit: int = 30
) -> list[tuple[str, str, float, int]]:
    """Pairs of the user's commonest features, with a weight and how many items have both.

    The weight is |C_i ∩ C_j| / (1 + √(|C_i| · |C_j|)): the geometric mean of the binary F_ij
    and F_ji, discounted where few items bear it out.
    """
    x, names = _vectors(catalogue, history)
    commonest = sorted(
        zip((-x.support.astype(int)).tolist(), names, range(len(names)), strict=True)
    )
    chosen = sorted((name, column) for _, name, column in commonest[:FEATURES_COMPARED])
    # The features left out share one spare column.
    place = np.full(len(names), len(chosen))
    place[[column for _, column in chosen]] = np.arange(len(chosen))
    pattern = np.zeros((len(x.lengths), len(chosen) + 1), np.float32)
    pattern[np.repeat(np.arange(len(x.lengths)), np.diff(x.starts)), place[x.columns]] = 1
    both = (pattern.T @ pattern)[:-1, :-1].astype(np.float64)
    first, second = np.nonzero(np.triu(both, 1))
    weight = both[first, second] / (1 + np.sqrt(both[first, first] * both[second, second]))
    return [
        (chosen[first[k]][0], chosen[second[k]][0], weight.item(k), int(both[first[k], second[k]]))
        for k in np.argsort(-weight, kind="stable")[:limit]
    ]


def _vectors(catalogue: Catalogue, history: History) -> tuple[Vectors, list[str]]:
    with catalogue.lock:
        rows = history.rows(catalogue)
        shown = np.unique(rows.items[rows.kinds & SHOWN != 0])
        items = np.concatenate((np.zeros(1, np.uint32), shown))
        related = np.ones(len(items), np.bool_)
        x = item_vectors(catalogue, items, related, entries_of(catalogue, UNKNOWN, None))
        spellings = [word for item in items[1:].tolist() for word in catalogue.spellings(item)]
    # Of the spellings that these items have for a term, the shortest names it.
    pairs = set(zip(x.columns.tolist(), spellings, strict=True))
    names = dict(sorted(pairs, key=lambda pair: (len(pair[1]), pair[1]), reverse=True))
    return x, [names[column] for column in range(len(x.terms))]
