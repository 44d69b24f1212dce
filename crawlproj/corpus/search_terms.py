"""Turns text into terms, alike for pages and queries, and for both databases.

A term is a word without its case, accents and plural ending. In scripts that do not space their words, each
character is a term, and a word is found as a phrase.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from enum import StrEnum
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple, Self

from crawlproj.common.text import UNSPACED, short_hash

# Accents, the vowel points of Hebrew and Arabic, and invisible hyphens and joiners.
_IGNORED = "\u0300-\u036f\u0591-\u05bd\u05c1\u05c2\u064b-\u065f\u0670\xad\u200c\u200d"
_INDIC = "\u0900-\u0963\u0966-\u0df3"
_LETTER = rf"[^\W_{UNSPACED}]"
WORD = re.compile(
    rf"[A-Za-zＡ-Ｚａ-ｚ](?:[+＋]{{2}}|[#＃](?!{_LETTER}))"
    rf"|{_LETTER}+(?:[{_IGNORED}{_INDIC}]+{_LETTER}*)*|[{UNSPACED}][\u3099\u309a\uff9e\uff9f]?"
)
_NO_PART_OF_A_TERM = re.compile(rf"[{_IGNORED}]|[^\w+#{UNSPACED}{_INDIC}]")
_PLAIN_LETTERS = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe"})
_PLAIN_LETTERS |= dict.fromkeys(range(0x300, 0x370), "")
_PLURAL = re.compile(r"(?<=..[^siu])s$")
# What a singular and its plural may still differ in: index(e), cach(e), status(e).
_SILENT_E = re.compile(r"(?:(?<=x)|(?<=ch|sh|ss)|(?<=...us))e$")
_JOINED = re.compile(r"(?<![^\W_])([^\W_]++)(?=([._])_*([^\W_]+))")
_JOINER = re.compile(r"[-_./:'’@]*")
_QUOTED = re.compile(r'["“”„«»「」＂]([^"“”„«»「」＂]*)["“”„«»「」＂]')
_LONGEST_TERM = 80
_FIELD_END = " : "
"""It is a term too, so that no phrase runs from one field into the next."""
_OFTEN = 3


class Tag(StrEnum):
    """The prefix of a term that tells more of a section than that it holds a word."""

    NAME = "n:"
    """A hash of its whole title or heading, or of a name that it defines."""
    TITLE = "t:"
    """A word of the page's title, in its first section."""
    HEADING = "h:"
    REPEATED = "r:"
    JOINED = "j:"
    """Two words with the dot or underscore between them."""
    SITE = "s:"

    def on(self, terms: Iterable[str]) -> list[str]:
        return [self.value + term for term in dict.fromkeys(terms)]


@lru_cache(maxsize=100_000)
def term_of(word: str) -> str:
    letters = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", word).casefold())
    letters = unicodedata.normalize("NFC", letters.translate(_PLAIN_LETTERS))
    term = _SILENT_E.sub("", _PLURAL.sub("", _NO_PART_OF_A_TERM.sub("", letters)))
    return (term[:-2] + "y" if len(term) > 3 and term.endswith("ie") else term)[:_LONGEST_TERM] or "_"


def terms_of(text: str) -> list[str]:
    return list(map(term_of, WORD.findall(text)))


def joined_terms(text: str) -> list[str]:
    return Tag.JOINED.on(term_of(left) + mark + term_of(right) for left, mark, right in _JOINED.findall(text))


def name_term(terms: Sequence[str]) -> str:
    return Tag.NAME + short_hash(" ".join(terms))


def section_terms(
    title: str, headings: Sequence[str], text: str, defined: Sequence[str], sites: str, *, is_first: bool
) -> str:
    """All that a section is found by. `Fields` takes it apart again."""
    names, words = [terms_of(name) for name in (title, *headings)], terms_of(text)
    own_names = names if is_first else names[1:][-1:]
    tags = [
        *map(name_term, [*own_names, *map(terms_of, defined)]),
        *Tag.TITLE.on(term for name in names[:2] if is_first for term in name),
        *Tag.HEADING.on(term for name in own_names for term in name),
        *Tag.REPEATED.on(term for term, count in Counter(words).items() if count >= _OFTEN),
        *joined_terms(" ".join([title, *headings, text])),
        *Tag.SITE.on(sites.split()),
    ]
    return _FIELD_END.join(map(" ".join, [*names, words, tags]))


class Fields(NamedTuple):
    """A section's terms. Each field has a space before and after every term."""

    title: str
    headings: list[str]
    text: str
    tags: str

    @classmethod
    def of(cls, terms: str) -> Self:
        title, *headings, text, tags = (f" {field} " for field in terms.split(_FIELD_END))
        return cls(title, headings, text, tags)


class Query(NamedTuple):
    """What somebody searches for."""

    text: str
    """As typed, without quotes, and with single spaces."""
    terms: list[str]
    phrases: list[tuple[str, ...]]
    """A section must hold them all. Most are one term."""
    joined: list[str]

    @classmethod
    def read(cls, typed: str) -> Self:
        """Any text is a query. A quote without its partner is punctuation like any other."""
        pieces = _QUOTED.split(unicodedata.normalize("NFC", typed))
        phrases = [
            phrase
            for number, piece in enumerate(pieces)
            for phrase in ([terms_of(piece)] if number % 2 else _unquoted_phrases(piece))
            if phrase
        ]
        text = " ".join(" ".join(pieces).split())
        return cls(text, terms_of(text), list(dict.fromkeys(map(tuple, phrases))), joined_terms(text))


def _unquoted_phrases(text: str) -> list[list[str]]:
    """Words that are written as one, such as `os.path.join`, stay together."""
    words = list(WORD.finditer(text))
    phrases = [[term_of(word[0])] for word in words[:1]]
    for before, word in pairwise(words):
        if not _JOINER.fullmatch(text, before.end(), word.start()):
            phrases.append([])
        phrases[-1].append(term_of(word[0]))
    return phrases
