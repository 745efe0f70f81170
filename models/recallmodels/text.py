"""Text analysis, as a search engine does it: from an item's text to the terms that are matched.

Markup is dropped and the rest is split into words. Stop words go, and each other word becomes a
term by losing its case, its accents and its ending.
"""

import html
import re
import threading
import unicodedata
from collections import Counter
from collections.abc import Iterable
from functools import cache, lru_cache
from itertools import pairwise
from typing import Any

import Stemmer
from bm25s import stopwords
from lxml import etree

from recallmodels.languages import language_names

_TAG = re.compile(r"<[a-zA-Z/!][^<>]*>")
_ENTITY = re.compile(r"&#?\w+;")
# These can start or end in the middle of a word. Any other tag separates words.
_INLINE = {"b", "em", "font", "i", "mark", "small", "strong", "sub", "sup", "u", "wbr"}
_CODE = {"script", "style"}
# BBCode and WordPress's shortcodes: [color=red], [row width="2"] and [/row].
_SHORTCODE = re.compile(r"\[(/?)(\w+)(?:[ =][^\[\]]*)?\]")
# A Markdown image, a web address, or the target of a Markdown link.
_ADDRESS = re.compile(r"!\[[^\[\]]*\]\([^()]*\)|https?://[!#-'*-~]+|\]\([./][!-'*-Z^-~]*\)")

# Normalising a run of marks takes time as the square of its length.
_PIECE = re.compile(r".{1,400}\S{0,100}", re.DOTALL)
_ASCII_WORD = re.compile("[a-z0-9]+")
_HAN_OR_HANGUL = "\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff\U00020000-\U000323af"
# With Thai, Lao, Myanmar, Khmer and kana: spaces don't mark off their words.
_UNSPACED = f"\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005-\u30ff{_HAN_OR_HANGUL}"
_RUN = re.compile(f"([{_UNSPACED}]+)|([^ {_UNSPACED}]+)")
_ANY_UNSPACED = re.compile(f"[{_UNSPACED}]")
_WORD_BY_ITSELF = re.compile(f"[{_HAN_OR_HANGUL}]")

# The marks that writers leave out: Latin and Greek accents, Hebrew and Arabic vowels, and the
# tatweel. Those of other scripts make another letter, as does the breve of the Cyrillic й.
_OPTIONAL_MARK = re.compile(
    "(?!(?<=и)\u0306)[\u0300-\u036f\u0591-\u05c7\u0610-\u061a\u0640\u064b-\u065f\u0670]"
)
_PLAIN_LETTERS = str.maketrans(dict(zip("ıøłđðħæœþ", [*"iolddh", "ae", "oe", "th"], strict=True)))

# These turn up in names and titles, whatever the language of the catalogue.
_PARTICLES = ("da", "de", "del", "di", "du", "el", "la", "le", "les", "von")
_NEVER_TERMS = frozenset((*_PARTICLES, *map(str, range(1900, 2040))))
_CACHED_WORDS, _LONGEST_WORD = 50_000, 100


class Analyser(dict[str, str]):
    """The terms of some languages. As a dict it is a cache: word -> term, or "" for a stop word.

    No language is detected: every list applies to every word, and every stemmer does in turn.

    >>> analyser_for("english").terms("<p>The caf&eacute;s of 1999: a CAFE</p>")
    (['cafe'], [2], ['cafe'])
    >>> analyser_for(["en", "pt"]).terms("Carros elétricos para todos")
    (['carr', 'eletr', 'tod'], [1, 1, 1], ['carros', 'elétricos', 'todos'])
    """

    def __init__(self, languages: tuple[str, ...]) -> None:
        self.languages = languages
        self._stop_words = _NEVER_TERMS.union(*map(_stop_list, languages))
        stemmed = [name for name in languages if name in Stemmer.algorithms()]
        self._stemmers = [Stemmer.Stemmer(name, 0) for name in stemmed]
        self._lock = threading.Lock()  # A stemmer has state.

    def __reduce__(self) -> tuple[Any, ...]:
        return analyser_for, (self.languages,)

    def __missing__(self, word: str) -> str:
        if len(word) > _LONGEST_WORD:
            return word
        # Before accents go, or the French thé would be the English the.
        term = "" if word in self._stop_words else folded(word)
        with self._lock:
            for stemmer in self._stemmers:
                term = stemmer.stemWord(term) or term
            if len(self) >= _CACHED_WORDS:
                self.clear()
            self[word] = term
        return term

    def terms(self, text: str) -> tuple[list[str], list[float], list[str]]:
        """The distinct terms of `text`, their counts, and for each a word that stood for it."""
        written = words(without_markup(text))
        terms = list(map(self.__getitem__, written))
        if len({"", *terms}) > len(terms):  # As in most titles: no repeat, and no stop word.
            return terms, [1] * len(terms), written
        spellings = dict(zip(terms, written, strict=True))
        spellings.pop("", None)
        if not spellings:  # "The Who" and "1984" are names, and match as a whole.
            phrase = " ".join(written)
            return [f"={phrase}"], [1], [f'"{phrase}"']
        counts: list[float] = [1] * len(spellings)
        if len(spellings) + terms.count("") < len(terms):
            counts = list(map(Counter(terms).__getitem__, spellings))
        return list(spellings), counts, list(spellings.values())


def analyser_for(languages: str | Iterable[str]) -> Analyser:
    """The analyser of one language or several, by name or ISO 639-1 code, in any order."""
    return _shared(language_names(languages))


_shared = cache(Analyser)


def without_markup(text: str) -> str:
    """The words that a reader would see, without HTML, shortcodes or web addresses.

    >>> without_markup("size < 5 cm &amp; a<b"), without_markup("<b>T</b>ea<br>pot").split()
    ('size < 5 cm & a<b', ['Tea', 'pot'])
    """
    text = _as_shown(text)
    # Feeds often escape their HTML once more.
    text = _as_shown(text) if "</" in text else _unescaped(text)
    if "[/" in text:
        # Only what is closed is markup: [Deluxe Edition] is part of a title.
        closed = {name for slash, name in _SHORTCODE.findall(text) if slash}
        text = _SHORTCODE.sub(lambda code: " " if code[2] in closed else code[0], text)
    return (_ADDRESS.sub(" ", text).strip() or text) if "/" in text else text


def _unescaped(text: str) -> str:
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), text) if "&" in text else text


def _as_shown(text: str) -> str:
    if "&" in text and not _TAG.search(text):
        text = _unescaped(text)
    if "<" not in text or not _TAG.search(text):
        return text
    page = text.replace("<![CDATA[", " ").encode(errors="replace")
    with _PARSING:
        return str(etree.fromstring(page, _PARSER))


class _VisibleText:
    """Collects what the parser reads. A tree would lose text that is deep or follows </html>."""

    def __init__(self) -> None:
        self._pieces: list[str] = []
        self._opened_at = 0
        self.data = self._pieces.append

    def start(self, tag: str, _attributes: object) -> None:
        if tag not in _INLINE:
            self.data(" ")
            self._opened_at = len(self._pieces)

    def end(self, tag: str) -> None:
        if tag in _CODE:
            del self._pieces[self._opened_at :]
        elif tag not in _INLINE:
            self.data(" ")

    def close(self) -> str:
        text = "".join(self._pieces)
        self._pieces.clear()
        return text


_PARSER, _PARSING = etree.HTMLParser(target=_VisibleText(), encoding="utf-8"), threading.Lock()


def words(text: str) -> list[str]:
    """The words of `text` in lower case. A script without spaces gives its pairs of characters.

    Han and Hangul also give each character, which unlike a letter has a meaning.

    >>> words("Ｃafé™ 東京都 ギター")
    ['café', '東', '京', '都', '東京', '京都', 'ギタ', 'ター']
    """
    text = text.replace("\u00a0", " ").replace("™", " ")  # The normal form of ™ is two letters.
    if text.isascii():
        return _ASCII_WORD.findall(text.lower())
    text = lower(text)
    text = text.translate({ord(c): _in_words(c) for c in set(text)})
    if not _ANY_UNSPACED.search(text):
        return text.split()
    found: list[str] = []
    for run, word in _RUN.findall(text):
        found += [word] if word else [*_WORD_BY_ITSELF.findall(run), *map("".join, pairwise(run))]
    return found


def lower(text: str) -> str:
    """`text` in lower case, and in one Unicode form."""
    pieces = [unicodedata.normalize("NFKC", piece) for piece in _PIECE.findall(text)]
    return "".join(pieces).replace("İ", "i").lower()


def folded(word: str) -> str:
    """A word that is in `lower` case, without its accents.

    >>> folded("brûlée straße ışık καφές чайный")
    'brulee strasse isik καφεσ чайный'
    """
    if word.isascii():
        return word
    bare = _OPTIONAL_MARK.sub("", unicodedata.normalize("NFD", word.casefold()))
    return unicodedata.normalize("NFC", bare).translate(_PLAIN_LETTERS)


@lru_cache(20_000)
def _in_words(character: str) -> str:
    """The character if words are made of it, nothing if it is invisible, and else a space."""
    # Not \w, which would cut Hindi or Thai words at each vowel mark.
    category = unicodedata.category(character)
    if character == "\u200b" or "\ufe00" <= character <= "\ufe0f":  # The second follow emoji.
        return " "
    return character if category[0] in "LMN" else "" if category == "Cf" else " "


def _stop_list(language: str) -> tuple[str, ...]:
    name = "EN_PLUS" if language == "english" else language.upper()
    return getattr(stopwords, f"STOPWORDS_{name}", ())
