"""Every item's term counts, packed into flat arrays."""

import numpy as np

from recallmodels.jit import kernel
from recallmodels.recall.arrays import Flags, Floats, Indices, Ints, grown
from recallmodels.recall.content import Content, terms_of
from recallmodels.recall.numbering import Numbering

_SMALLEST = 64


class Catalogue:
    """The content of all items. Not safe to share between threads.

    Counts are stored and idf is applied when a recall reads them, so a change to one item
    touches no other.

    >>> catalogue = Catalogue()
    >>> catalogue.put("a", Content("green teapot", tags=["kitchen"]))
    >>> "a" in catalogue, len(catalogue)
    (True, 1)
    """

    def __init__(self) -> None:
        self.items = Numbering()
        self.vocabulary = Numbering()
        # Replaced whenever an item gains or loses its number.
        self.edition = object()
        # Per item: where its entries start, where its counts end, and where its entries end.
        self.spans: Ints = np.zeros((_SMALLEST, 3), np.int64)
        self.hidden: Flags = np.zeros(_SMALLEST, np.bool_)
        # Per entry.
        self.terms: Indices = np.zeros(_SMALLEST, np.uint32)
        self.values: Floats = np.zeros(_SMALLEST)
        self._used = 0
        # Per term: how many items have it.
        self.df: Indices = np.zeros(_SMALLEST, np.uint32)
        # Zeros that kernels borrow as a table by item or term, and hand back as zeros.
        self.scratch: Indices = np.zeros(_SMALLEST, np.uint32)

    def __len__(self) -> int:
        return len(self.items.numbers)

    def __contains__(self, item_id: object) -> bool:
        return item_id in self.items.numbers

    @property
    def nbytes(self) -> int:
        """The memory held, with an estimate for the Python strings."""
        arrays = (self.spans, self.hidden, self.terms, self.values, self.df, self.scratch)
        return sum(array.nbytes for array in arrays) + self.items.nbytes + self.vocabulary.nbytes

    def put(self, item_id: str, content: Content, hidden: bool = False) -> None:
        """Add or replace an item. A hidden one still shapes relations, but is never recalled."""
        names, values, counted = terms_of(content)
        item = self.items.numbers.get(item_id)
        if item:
            self._clear(item)
        else:
            item = self.items.add(item_id)
            self.edition = object()
        known, add = self.vocabulary.numbers.get, self.vocabulary.add
        terms = [known(name) or add(name) for name in names]
        self._make_room(len(terms))
        start, end = self._used, self._used + len(terms)
        self.terms[start:end] = terms
        self.values[start:end] = values
        self.spans[item] = start, start + counted, end
        self.hidden[item] = hidden
        self._used = end
        _count(self.df, self.terms, start, end)

    def remove(self, item_id: str) -> None:
        """Forget an item, if it is there, and every term that only it had."""
        if item := self.items.numbers.get(item_id):
            self._clear(item)
            self.items.release(item)
            self.edition = object()

    def _clear(self, item: int) -> None:
        start, _, end = self.spans[item].tolist()
        terms = self.terms[start:end]
        self.df[terms] -= 1
        for term in terms[self.df[terms] == 0].tolist():
            self.vocabulary.release(term)
        self.terms[start:end] = self.values[start:end] = self.spans[item] = self.hidden[item] = 0

    def _make_room(self, entries: int) -> None:
        if len(self.items.names) > len(self.spans):
            size = 2 * len(self.items.names)
            self.spans, self.hidden = grown(self.spans, size), grown(self.hidden, size)
            self.scratch = np.zeros(max(size, len(self.df)), np.uint32)
        if len(self.vocabulary.names) > len(self.df):
            self.df = grown(self.df, 2 * len(self.vocabulary.names))
            self.scratch = np.zeros(max(len(self.spans), len(self.df)), np.uint32)
        if self._used + entries > len(self.terms):
            self._repack(entries)

    def _repack(self, entries: int) -> None:
        """Drop the gaps that old entries left. The room to spare keeps this rare."""
        live = int((self.spans[:, 2] - self.spans[:, 0]).sum())
        size = (live + entries) * 3 // 2 + len(self.spans)
        terms, values = np.zeros(size, np.uint32), np.zeros(size)
        _move(self.spans, self.terms, self.values, terms, values)
        self.terms, self.values, self._used = terms, values, live


@kernel
def _count(df: Indices, terms: Indices, start: int, end: int) -> None:
    for entry in range(start, end):
        df[terms[entry]] += 1


@kernel
def _move(spans: Ints, terms: Indices, values: Floats, to: Indices, to_values: Floats) -> None:
    used = 0
    for item in range(len(spans)):
        shift = used - spans[item, 0]
        for entry in range(spans[item, 0], spans[item, 2]):
            to[used], to_values[used] = terms[entry], values[entry]
            used += 1
        for bound in range(3):
            spans[item, bound] += shift
