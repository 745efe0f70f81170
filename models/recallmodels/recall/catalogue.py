"""Every item's term counts, packed into flat arrays."""

from collections.abc import Iterable, Mapping, Sequence
from zlib import crc32

import numpy as np

from recallmodels.arrays import Flags, Floats, Indices, Ints, padded
from recallmodels.conditions import Attribute
from recallmodels.frames import Frame, IfPresent, as_floats, column
from recallmodels.ids import Id, as_id, as_ids
from recallmodels.jit import kernel, routine, widened
from recallmodels.languages import DEFAULT_LANGUAGES
from recallmodels.locking import Locked
from recallmodels.numbering import UNKNOWN, Numbering, PackedNumbering
from recallmodels.packed import ids_at
from recallmodels.recall.attributes import Attributes
from recallmodels.recall.content import Content, as_attributes, contents_of, terms_of
from recallmodels.recall.embeddings import Embeddings, quantised
from recallmodels.recall.lists import (
    Lists,
    bounds,
    delete,
    empty_lists,
    insert,
    last_between,
    with_lists,
    with_room,
)
from recallmodels.recall.units import Units
from recallmodels.text import analyser_for

_SMALLEST = 64
_POSTED_AT_ONCE = 64


class Catalogue(Locked):
    """The content of all items. Threads that share one take turns.

    Counts are stored and idf is applied when a recall reads them, so a change to one item
    touches no other. It also numbers the items that only a `Crowd` knows.

    `languages`, by name or ISO 639-1 code, choose the stop words and the stemmers.

    >>> catalogue = Catalogue()
    >>> catalogue.put("a", Content("green teapot", tags=["kitchen"]))
    >>> "a" in catalogue, catalogue
    (True, <Catalogue: 1 items, 3 terms>)
    """

    def __init__(self, languages: str | Iterable[str] = DEFAULT_LANGUAGES) -> None:
        super().__init__()
        self.analyser = analyser_for(languages)
        self.attributes, self.embeddings, self.units = Attributes(), Embeddings(), Units()
        self.items = PackedNumbering()
        self.vocabulary = Numbering()
        # Replaced whenever an item gains or loses its number.
        self.version = object()
        # Per item: where its entries start, where its counts end, and where its entries end.
        self.spans: Ints = np.zeros((_SMALLEST, 3), np.int64)
        self.hidden: Flags = np.zeros(_SMALLEST, np.bool_)
        self.has_content: Flags = np.zeros(_SMALLEST, np.bool_)
        # Settles ties, which an item's number can't: that depends on the order of arrival.
        self.hashes: Indices = np.zeros(_SMALLEST, np.uint32)
        # How many indexes hold the item. It keeps its number while any does, or it has content.
        self.holders: Indices = np.zeros(_SMALLEST, np.uint32)
        self._size = 0
        # How each item spells its words and tags, a line each, where they differ from its terms.
        self._spellings: dict[int, str] = {}
        self._spelling_bytes = 0
        # Per entry.
        self.terms: Indices = np.zeros(_SMALLEST, np.uint32)
        self.values: Floats = np.zeros(_SMALLEST)
        self._used = 0
        self._df: Indices = np.zeros(_SMALLEST, np.uint32)
        self._postings = with_lists(empty_lists(np.uint32), _SMALLEST)
        # The newest items, which those two don't count yet: a kernel's call costs as a title does.
        self._unposted: list[int] = []
        # Zeros that kernels borrow as a table by item or term, and hand back as zeros.
        self.scratch: Indices = np.zeros(_SMALLEST, np.uint32)

    @classmethod
    def from_frame(
        cls,
        frame: Frame,
        *,
        item: str = "item_id",
        text: str | Sequence[str] | None = IfPresent("text"),
        tags: str | Sequence[str] | None = IfPresent("tags"),
        features: str | Sequence[str] | None = None,
        embedding: str | None = IfPresent("embedding"),
        attributes: str | Sequence[str] | None = None,
        hidden: str | None = IfPresent("hidden"),
        languages: str | Iterable[str] = DEFAULT_LANGUAGES,
    ) -> Catalogue:
        """An item for each row; of two with one id, the last. The arguments name columns.

        `text`, `tags`, `features` and `attributes` may each name several. A cell of `tags` holds
        one tag or a list, and one of `embedding` a list. A feature or an attribute takes its
        column's name. A null cell adds nothing.
        """
        item_ids = as_ids(column(frame, item, "item"))
        contents = contents_of(frame, len(item_ids), text, tags, features, embedding, attributes)
        flags = column(frame, hidden, "hidden")
        is_hidden = None if flags is None else as_floats(flags, f"The flags {hidden!r}") > 0
        catalogue = cls(languages)
        for row, content in enumerate(contents):
            catalogue.put(item_ids[row], content, is_hidden is not None and is_hidden[row])
        return catalogue

    def __repr__(self) -> str:
        return f"<Catalogue: {len(self):,} items, {len(self.vocabulary.numbers):,} terms>"

    def __len__(self) -> int:
        return self._size

    def __contains__(self, item_id: object) -> bool:
        if item_id is None:
            return False
        return bool(self.has_content[self.items.numbers.get(as_id(item_id), UNKNOWN)])

    @property
    def nbytes(self) -> int:
        """The memory held, with an estimate for the Python strings."""
        parts = sum(getattr(part, "nbytes", 0) for part in vars(self).values())
        return int(parts) + self._spelling_bytes + 120 * len(self._spellings)

    @property
    def df(self) -> Indices:
        """Per term: how many items have it."""
        self._post()
        return self._df

    @property
    def postings(self) -> Lists:
        """Per term, in no order: (how many terms the item has, item)."""
        self._post()
        return self._postings

    def put(self, item_id: Id, content: Content, hidden: bool = False) -> None:
        """Add or replace an item. A hidden one still shapes relations, but is never recalled.

        If this raises, nothing has changed.
        """
        name, is_hidden = as_id(item_id), bool(hidden)
        names, values, spellings = terms_of(content, self.analyser)
        attributes, embedding = as_attributes(content.attributes), quantised(content.embedding)
        counted = len(spellings)
        with self.lock:
            self._make_room(len(names))  # The last step that can fail.
            item = self.items.numbers.get(name)
            if item:
                self._clear(item)
                if not attributes:
                    self.attributes.put(item, {})
            else:
                item = self._number(name)
            known, add = self.vocabulary.numbers.get, self.vocabulary.add
            start, end = self._used, self._used + len(names)
            self.terms[start:end] = terms = [known(term) or add(term) for term in names]
            self.values[start:end] = values
            self.spans[item] = start, start + counted, end
            self.hidden[item], self.has_content[item] = is_hidden, True
            if attributes:
                self.attributes.put(item, attributes)
            if embedding is not None:
                self.embeddings.put(item, embedding)
            if counted < len(names):
                self.units.tally(terms[counted:], values[counted:], 1)
            if spellings != names[:counted]:
                self._spellings[item] = "\n".join(spellings)
                self._spelling_bytes += len(self._spellings[item])
            self._used, self._size = end, self._size + 1
            self._unposted.append(item)
            if len(self._unposted) >= _POSTED_AT_ONCE:
                self._post()

    def label(
        self, item_id: Id, attributes: Mapping[str, Attribute | None] | None, hidden: bool = False
    ) -> None:
        """Replace only an item's attributes and whether it is hidden. It needs no content."""
        name, checked, is_hidden = as_id(item_id), as_attributes(attributes), bool(hidden)
        with self.lock:
            if not (item := self.items.numbers.get(name)):
                self._make_room(0)
                item = self._number(name)
            self.hidden[item] = is_hidden
            self.attributes.put(item, checked)
            if not self.has_content[item]:
                self.release([item])

    def spellings(self, item: int) -> list[str]:
        """Each of an item's terms as people read it: the word or tag that the item has for it."""
        start, _, end = self.spans[item].tolist()
        own = self._spellings[item].split("\n") if item in self._spellings else []
        names = self.vocabulary.names
        return own + [names[term] for term in self.terms[start + len(own) : end].tolist()]

    def remove(self, item_id: Id) -> None:
        """Forget an item's content and labels, and every term that only it had."""
        with self.lock:
            if item := self.items.numbers.get(as_id(item_id)):
                self._clear(item)
                self.attributes.put(item, {})
                self.release([item])

    def numbers(self, item_ids: Sequence[str]) -> tuple[Indices, list[int]]:
        """Each id's number, and those that had to be given out, to `release` afterwards."""
        items = self.items.find(item_ids)
        if not len(rows := np.flatnonzero(items == UNKNOWN)):
            return items, []
        names = ids_at(item_ids, rows)
        new = [name for name in dict.fromkeys(names) if name]
        self._make_room(0, len(new))
        numbers = list(map(self._number, new))
        items[rows] = self.items.find(names)
        return items, numbers

    def release(self, items: Sequence[int]) -> None:
        """Take their numbers from those of `items` that have no content, label or holder."""
        if not len(items):
            return
        some, names = np.array(list(dict.fromkeys(items))), self.items.names
        bare = some[~(self.has_content[some] | self.hidden[some]) & (self.holders[some] == 0)]
        if unused := [i for i in bare.tolist() if names[i] and i not in self.attributes]:
            self.items.release(*unused)
            self.hashes[unused], self.version = 0, object()

    def _number(self, name: str) -> int:
        item, self.version = self.items.add(name), object()
        self.hashes[item] = crc32(name.encode(errors="surrogatepass"))
        return item

    def _post(self) -> None:
        if self._unposted:
            items = np.array(self._unposted, np.uint32)
            terms = self.terms[self.spans[items[0], 0] : self._used]
            self._postings = with_room(self._postings, terms)
            _post(self._postings, self._df, self.spans, self.terms, items)
            self._unposted.clear()

    def _clear(self, item: int) -> None:
        start, split, end = self.spans[item].tolist()
        terms = self.terms[start:end]
        if split < end:
            self.units.tally(self.terms[split:end].tolist(), self.values[split:end].tolist(), -1)
        self.embeddings.put(item, None)
        self._spelling_bytes -= len(self._spellings.pop(item, ""))
        _unpost(self.postings, self.df, terms, item)
        self.vocabulary.release(*terms[self.df[terms] == 0].tolist())
        self._size -= int(self.has_content[item])
        self.terms[start:end] = self.values[start:end] = self.spans[item] = 0
        self.hidden[item] = self.has_content[item] = False

    def _make_room(self, entries: int, more: int = 1) -> None:
        """Make room for `more` items with `entries` terms, all of which may be new."""
        items, terms = len(self.items.numbers) + 1 + more, len(self.vocabulary.names) + entries
        if items > len(self.scratch) or terms > len(self.scratch):
            self.scratch = padded(self.scratch, 2 * max(items, terms))
        if items > len(self.spans):
            for name in ("hidden", "has_content", "hashes", "holders", "spans"):
                setattr(self, name, padded(getattr(self, name), items * 3 // 2))
        if terms > len(self._df):
            self._postings = with_lists(self._postings, terms * 3 // 2)
            self._df = padded(self._df, terms * 3 // 2)
        if self._used + entries > len(self.terms):
            self._repack(entries)

    def _repack(self, entries: int) -> None:
        """Drop the gaps that old entries left. The room to spare keeps this rare."""
        self._post()
        live = int((self.spans[:, 2] - self.spans[:, 0]).sum())
        size = (live + entries) * 3 // 2 + len(self.spans)
        terms, values = np.zeros(size, np.uint32), np.zeros(size)
        _move(self.spans, self.terms, self.values, terms, values)
        self.terms, self.values, self._used = terms, values, live


@routine
def _post(postings: Lists, df: Indices, spans: Ints, terms: Indices, items: Indices) -> None:
    for item in items:
        start, end = spans[item, 0], spans[item, 2]
        for entry in range(start, end):
            term = widened(terms[entry])
            df[term] += 1
            insert(postings, term, bounds(postings, term)[1], end - start, widened(item))


@routine
def _unpost(postings: Lists, df: Indices, terms: Indices, item: int) -> None:
    for k in range(len(terms)):
        term = widened(terms[k])
        df[term] -= 1
        delete(postings, term, last_between(postings, term, item, item), 1)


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
