"""The plain text that search holds of a section, and the excerpt that it shows of it."""

import html
import re
import unicodedata
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from crawlproj.common.text import one_line
from crawlproj.corpus.search_terms import WORD, term_of

_FENCED = re.compile(r"^[ >]*(?:(?:-|\d+\.) +)*(`{3,})[^`\n]*\n(.*?)(?:^[ >]*\1$|\Z)", re.M | re.S)
_OWN_HEADING = re.compile(r"\A#{1,6} .*")
_LINE_MARKS = re.compile(r"^[ >]*(?:\|[-:| ]+$|-{3,}$|(?:(?:-|\d+\.|#{1,6}) +)*)", re.M)
_SIGNATURE = re.compile(r"^[ >]*\*\*`([^`(=\n]+)[^\n]*`\*\*$", re.M)
_TABLE_ROW = re.compile(r"^\|.*", re.M)
_CELL_EDGE = re.compile(r"(?<!\\)\|")
_INLINE = re.compile(
    r"\\(?P<escaped>[!-/:-@\[-`{-~])|(?<!`)(?P<ticks>`++)(?P<code>.+?)(?<!`)(?P=ticks)(?!`)"
    r"|!?\[(?P<label>[^][\n]*)\]\((?:\\.|[^)\s\\])*\)|(?P<entity>&#?\w+;)|(?P<gap><sup>|<br>)"
    r"|</?su[bp]>|(?<! )\*+|\*+(?! )|~~"
)
# It keeps a section far below PostgreSQL's 16,383 positions, however long a block of code is.
_PIECE = re.compile(r".{1,3000}(?: |$)|.{3000}")
_EXCERPT_LENGTH = 200
_LEAD = 50


class Excerpt(NamedTuple):
    """A line from a section, with the places of the words that were searched for."""

    text: str
    marks: list[tuple[int, int]]
    """The start and end of each, in characters."""

    def pieces(self) -> Iterator[tuple[str, bool]]:
        """The text in pieces, and whether each is marked."""
        done = 0
        for start, end in self.marks:
            yield self.text[done:start], False
            yield self.text[start:end], True
            done = end
        yield self.text[done:], False


def plain_pieces(markdown: str) -> list[str]:
    """A section's text on one line, without its heading and Markdown's marks. A huge one gives several."""
    parts = _FENCED.split(_OWN_HEADING.sub("", markdown))
    parts[::3] = map(_plain, parts[::3])
    del parts[1::3]
    text = unicodedata.normalize("NFC", " ".join(parts))
    return [piece.rstrip() for piece in _PIECE.findall(one_line(text, len(text)))] or [""]


def defined_names(markdown: str) -> list[str]:
    """The functions, classes and options whose signatures a section has, such as `os.path.join`."""
    return [name for start in _SIGNATURE.findall(markdown) for name in start.split()[-1:]]


def _plain(prose: str) -> str:
    lines = _TABLE_ROW.sub(lambda row: _CELL_EDGE.sub(" ", row[0]), _LINE_MARKS.sub("", prose))
    return _INLINE.sub(_unmarked, lines)


def _unmarked(found: re.Match[str]) -> str:
    if found["label"]:
        return _INLINE.sub(_unmarked, found["label"])
    if found["entity"]:
        return html.unescape(found["entity"])
    return found["escaped"] or found["code"] or " " * bool(found["gap"])


def excerpt_of(text: str, phrases: Sequence[tuple[str, ...]]) -> Excerpt:
    """The first stretch of the text that shows the most of the phrases."""
    places = _places(text, phrases)

    def variety(start: int) -> int:
        return len({phrase for at, _, phrase in places if start <= at < start + _EXCERPT_LENGTH - _LEAD})

    best = max((at for at, _, _ in places), key=variety, default=0)
    start = max(0, min(best - _LEAD, len(text) - _EXCERPT_LENGTH))
    start = start and (text.find(" ", start - 1, best) + 1 or start)
    end = start + _EXCERPT_LENGTH
    if end < len(text):
        end = max(text.rfind(" ", end - _LEAD // 2, end + 1), 0) or end
    opening, marks = "…" * bool(start), list[tuple[int, int]]()
    for first, last, _ in places:
        if start <= first < end:
            first, last = (at - start + len(opening) for at in (first, min(last, end)))
            if marks and first <= marks[-1][1]:
                first, last = marks[-1][0], max(last, marks.pop()[1])
            marks.append((first, last))
    return Excerpt(opening + text[start:end] + "…" * (end < len(text)), marks)


def _places(text: str, phrases: Sequence[tuple[str, ...]]) -> list[tuple[int, int, tuple[str, ...]]]:
    words = list(WORD.finditer(text))
    terms = tuple(term_of(word[0]) for word in words)
    wanted, lengths = set(phrases), sorted(set(map(len, phrases)))
    return [
        (word.start(), words[at + length - 1].end(), terms[at : at + length])
        for at, word in enumerate(words)
        for length in lengths
        if at + length <= len(terms) and terms[at : at + length] in wanted
    ]
