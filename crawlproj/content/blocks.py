"""Blocks, which are a document's paragraphs, table rows and lines of code, and the ways to read one.

A block is a string with a few marks in it, which are Unicode noncharacters. So a page's blocks are cheap to
store and to compare, and only those that differ need a closer look.
"""

import re
from itertools import accumulate

from crawlproj.content.noise import SOME_TIME_AGO, without_relative_times

Block = str

EXACT = "\ufdd0"
"""Starts a block whose spacing counts."""
JOINT = "\ufdd1"
"""Where two inline elements meet. Minifiers drop the space between them, so it compares as one."""
NOTE_START, NOTE_END = "\ufdd2", "\ufdd3"
"""Around what counts but is no text, such as a link's target."""
LINK_START, LINK_END = "\ufdd4", "\ufdd5"
"""Around the text of a link to a page of the same site."""
TIME_START, TIME_END = "\ufdd6", "\ufdd7"
"""Around a relative time."""

_MARK = re.compile("[\ufdd0-\ufdd7]")
_BLANK = "· \t\xa0" + "".join(map(chr, range(0xFDD0, 0xFDD8)))
_NOTE = re.compile(f"{NOTE_START}[^{NOTE_END}]*{NOTE_END}")
# A pattern that starts with one class of characters is found several times as fast as alternatives.
_NOTE_OR_MARK = re.compile(f"({_MARK.pattern}(?:(?<={NOTE_START})[^{NOTE_END}]*{NOTE_END})?)")
_NOTE_EDGE = re.compile(f"[{NOTE_START}{NOTE_END}]")
_LINK = re.compile(f"{LINK_START}[^{LINK_END}]*{LINK_END}")
_TIME = re.compile(f"{TIME_START}[^{TIME_END}]*{TIME_END}")


def note(text: str) -> str:
    return f"{NOTE_START}{' '.join(text.split())}{NOTE_END}"


def is_blank(block: Block) -> bool:
    return not block.strip(_BLANK)


def text_of(block: Block) -> str:
    """What a reader sees, for exports."""
    return _spaced(block, _NOTE_OR_MARK.sub("", block))


def line_of(block: Block) -> str:
    """The text with its notes, for diffs."""
    return _spaced(block, _MARK.sub("", _NOTE_EDGE.sub(" ", block)))


def words_of(block: Block) -> str:
    """All that counts, in a form that is equal for two blocks which say the same."""
    if block.startswith(EXACT):
        return line_of(block) + "\n"
    line = line_of(_TIME.sub(SOME_TIME_AGO, block).replace(JOINT, " "))
    return without_relative_times(line.replace("\t", " "))


def unlinked_text_of(block: Block) -> str:
    return text_of(_LINK.sub(" ", block))


def foreign_notes_of(block: Block) -> list[str]:
    """Its images and players, and its links to files and other sites."""
    return [each[1:-1] for each in _NOTE.findall(_LINK.sub("", block)) if "://" in each or "data:" in each]


def without_matches(block: Block, pattern: re.Pattern[str]) -> Block:
    """The block without what the pattern matches in its text, across marks too, and in each note."""
    parts = _NOTE_OR_MARK.split(block)
    parts[::2] = pieces_without(parts[::2], pattern)
    return "".join(
        note(pattern.sub("", part[1:-1])) if part.startswith(NOTE_START) else part for part in parts
    )


def pieces_without(pieces: list[str], pattern: re.Pattern[str]) -> list[str]:
    """The pieces of a text, without what the pattern matches in the whole."""
    dropped = {at for match in pattern.finditer("".join(pieces)) for at in range(*match.span())}
    if not dropped:
        return pieces
    starts = accumulate(map(len, pieces), initial=0)
    return [
        "".join(each for at, each in enumerate(piece, start) if at not in dropped)
        for piece, start in zip(pieces, starts, strict=False)
    ]


def _spaced(block: Block, text: str) -> str:
    if block.startswith(EXACT):
        return text.rstrip()
    if "\t" not in text:
        return " ".join(text.split())
    return "\t".join(filter(None, (" ".join(cell.split()) for cell in text.split("\t"))))
