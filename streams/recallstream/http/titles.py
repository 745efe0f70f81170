"""Items as the console names them, and finding them by those names."""

from collections.abc import Mapping
from heapq import nsmallest
from itertools import islice
from typing import Any

import numpy as np

from recallmodels.recall import Catalogue
from recallmodels.recall.lists import END, START
from recallmodels.text import folded, words

FOUND = 8
_TITLE_LENGTH = 100
_TAGS_SHOWN, _ATTRIBUTES_SHOWN = 3, 20

_WORDS = 8
_TERMS_SCANNED, _COMPLETIONS = 100_000, 32
_LONGEST_ENDING, _SHORTEST_STEM = 5, 4
_RANKED = 1_000


def label_of(item_id: str, content: Mapping[str, Any]) -> dict[str, Any]:
    attributes = sorted(content.get("attributes", {}).items())[:_ATTRIBUTES_SHOWN]
    return {
        "item_id": item_id,
        "title": title_of(content.get("text", "")),
        "tags": content.get("tags", [])[:_TAGS_SHOWN],
        "attributes": dict(attributes),
        "hidden": content.get("hidden", False),
    }


def title_of(text: str, length: int = _TITLE_LENGTH) -> str:
    """The start of an item's text, cut after a whole word if one ends near enough.

    >>> title_of("  Lightweight\\n trail tent", 20), title_of("Lightweight", 6)
    ('Lightweight trail…', 'Lightw…')
    """
    text = " ".join(text.split(maxsplit=length))
    if len(text) <= length:
        return text
    space = text.rfind(" ", length // 2, length + 1)
    return text[: space if space > 0 else length] + "…"


def find_items(catalogue: Catalogue, text: str) -> list[str]:
    """The item with this id, and then those with the most of its words; shorter texts first.

    The last word may be unfinished. It reads the postings of at most 40 terms, and no item's text.
    """
    with catalogue.lock:
        whole = catalogue.analyser.terms(text)[0][:_WORDS]
        postings, names = catalogue.postings, catalogue.items.names
        points, lengths = np.zeros(len(names), np.int8), np.zeros(len(names), np.uint32)
        for worth, terms in [*((2, [term]) for term in whole), (1, _completions(catalogue, text))]:
            has_one = np.zeros(len(names), np.bool_)
            for term in catalogue.vocabulary.find(terms).tolist():
                own = slice(postings.spans[term, START], postings.spans[term, END])
                has_one[postings.values[own]] = True
                lengths[postings.values[own]] = postings.keys[own]
            points[has_one] += worth
        items = np.flatnonzero(points >= max(int(points.max()) - 2, 1))
        costs = lengths[items] - (points[items].astype(np.int64) << 32)
        kept = np.argpartition(costs, _RANKED)[:_RANKED] if len(items) > _RANKED else slice(None)
        ranked = zip(costs[kept].tolist(), (names[item] for item in items[kept]), strict=True)
        found = [item_id for _, item_id in nsmallest(FOUND, ranked)]
        return list(dict.fromkeys([text] * (text in catalogue) + found))[:FOUND]


def _completions(catalogue: Catalogue, text: str) -> list[str]:
    """Terms that the last word may be the start of. Only the oldest terms are searched."""
    if not (typed := words(text)):
        return []
    start, known = folded(typed[-1]), islice(catalogue.vocabulary.names, _TERMS_SCANNED)
    longer = (term for term in known if term.startswith(start) and ":" not in term)
    # "rechargea" is already longer than its word's term, "recharg".
    shortest = max(len(start) - _LONGEST_ENDING, _SHORTEST_STEM)
    stems = [start[:length] for length in range(shortest, len(start))]
    return list(islice(longer, _COMPLETIONS)) or stems
