"""Splits long Markdown at places that its words decide, so that an edit moves few of them."""

import re
from collections.abc import Iterator
from itertools import accumulate, islice
from typing import NamedTuple
from zlib import crc32

from crawlproj.content.markdown_text import as_paragraph

_FENCE = re.compile(r"`{3,}(?=[^`]*$)")
_ITEM = re.compile(r"(?:-|\d+\.) ")
_NEXT_ITEM = re.compile(r"\n(?=(?:-|\d+\.) )")
_LABEL = re.compile(r"#{1,6} .*|\*\*.*\*\*")
_WORD = re.compile(r"\w+")
# Code spans, links and escapes are matched so that nothing ends inside them.
_WHOLE = r"\\.|(`+).+?(?<!`)\1(?!`)|\[[^][`\n]{0,300}\]\(\S+\)"
_SENTENCE_END = re.compile(rf"{_WHOLE}|(?P<end>(?<=[.!?]) +(?!\s)| *\n|(?<=[。！？])(?=.))")
_WORD_END = re.compile(rf"{_WHOLE}|(?P<end> +|(?<=[\u2e80-\ud7ff])(?=.))")


class _Unit(NamedTuple):
    """What is never split: a block, or a row, item or sentence of a long one."""

    text: str
    separator: str = "\n\n"
    """What joins it to the unit before."""
    opening: str = ""
    """What it needs before it at the start of a piece, as a row needs its table's header."""
    is_in_a_paragraph: bool = False


def pieces_of(markdown: str, size: int) -> Iterator[tuple[str, str]]:
    """Each piece after a mark that names it. The first has an empty mark."""
    if len(markdown) <= size:
        yield "", markdown
        return
    units = list(_units(markdown, size))
    ends = [0, *accumulate(len(unit.separator) + len(unit.text) for unit in units)]
    hashes = [_hash_of(unit.text) for unit in units]
    # A heading or a term stays with what follows it, where there is a choice.
    follows_label = [False, *(bool(_LABEL.fullmatch(unit.text)) for unit in units)]
    stack = [(0, len(units))]
    while stack:
        start, end = stack.pop()
        first, count = units[start], end - start
        opening = first.opening + (as_paragraph(first.text) if first.is_in_a_paragraph else first.text)
        is_labelled_block = count == 2 and follows_label[start + 1] and len(units[start + 1].text) > size
        if count == 1 or is_labelled_block or len(opening) + ends[end] - ends[start + 1] <= size:
            rest = "".join(unit.separator + unit.text for unit in units[start + 1 : end])
            yield f"{hashes[start]:08x}" * bool(start), opening + rest
        else:
            margin = max(1, count // 4)
            middle = range(start + margin, end - margin + 1)
            cut = min(middle, key=lambda at: (follows_label[at], hashes[at]))
            stack += [(cut, end), (start, cut)]


def _hash_of(text: str) -> int:
    return crc32(" ".join(word[0] for word in islice(_WORD.finditer(text), 2)).encode())


def _units(markdown: str, size: int) -> Iterator[_Unit]:
    for block in _blocks(markdown):
        if len(block) <= size or _is_code(block):
            yield _Unit(block)
        elif block.startswith("| ") and block.count("\n") > 1:
            header, rule, first, *rows = block.split("\n")
            yield _Unit(f"{header}\n{rule}\n{first}")
            yield from (_Unit(row, "\n", f"{header}\n{rule}\n") for row in rows)
        elif block.startswith(">"):
            yield from _units(re.sub(r"(?m)^> ?", "", block), size)
        elif _ITEM.match(block):
            yield from _items(block, size)
        else:
            yield from _sentences(block, size)


def _is_code(block: str) -> bool:
    return bool(_FENCE.match(block.partition("\n")[0]))


def _blocks(markdown: str) -> Iterator[str]:
    """Blank lines part the blocks, except in code and before the indented rest of a list item."""
    lines: list[str] = []
    fence, follows_list = None, False
    for line in markdown.split("\n"):
        if fence:
            fence = None if line == fence else fence
        elif line and not line.startswith(" "):
            is_item = bool(_ITEM.match(line))
            if lines and (not lines[-1] or (is_item and not follows_list)):
                yield "\n".join(lines).strip("\n")
                lines = []
            fence, follows_list = found[0] if (found := _FENCE.match(line)) else None, is_item
        lines.append(line)
    yield "\n".join(lines)


def _items(block: str, size: int) -> Iterator[_Unit]:
    """A list's items. One that is too long gives its blocks, which are then no longer indented."""
    separator = "\n\n"
    for item in _NEXT_ITEM.split(block):
        if len(item) <= size:
            yield _Unit(item, separator)
            separator = "\n"
            continue
        marker = item[: item.index(" ") + 1]
        first, *rest = _units(item[len(marker) :].replace("\n" + " " * len(marker), "\n"), size - len(marker))
        yield first if "\n" in first.text else _Unit(marker + first.text, separator)
        yield from rest
        separator = "\n\n"


def _sentences(paragraph: str, size: int) -> Iterator[_Unit]:
    is_first = True
    for separator, sentence in _split(paragraph, _SENTENCE_END, "\n\n"):
        words = _split(sentence, _WORD_END, separator) if len(sentence) >= size else [(separator, sentence)]
        for space, text in words:
            yield _Unit(text, space, is_in_a_paragraph=not is_first)
            is_first = False


def _split(text: str, ends: re.Pattern[str], separator: str) -> Iterator[tuple[str, str]]:
    """Each stretch of the text, after what separates it from the one before."""
    start = 0
    for found in ends.finditer(text):
        if found["end"] is not None and found.start() > start:
            yield separator, text[start : found.start()]
            separator, start = found["end"], found.end()
    yield separator, text[start:]
