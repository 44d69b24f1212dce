"""Splits long Markdown at places that the count of its blocks decides, so that an edit moves none of them.

A stretch that is too long is cut before the block whose index divides by the highest power of two.
Rows, items and sentences are counted within their block.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import accumulate
from typing import NamedTuple

from crawlproj.content.markdown_text import as_paragraph

_FENCE = re.compile(r"`{3,}(?=[^`]*$)")
_ITEM = re.compile(r"(?:-|\d+\.) ")
_NEXT_ITEM = re.compile(r"\n(?=(?:-|\d+\.) )")
_LABEL = re.compile(r"#{1,6} .*|\*\*.*\*\*")
_LONGEST_LEAD_IN = 60
# Code spans, links and escapes are matched so that nothing ends inside them.
_WHOLE = r"\\.|(`+).+?(?<!`)\1(?!`)|\[[^][`\n]{0,300}\]\(\S+\)"
_SENTENCE_END = re.compile(rf"{_WHOLE}|(?P<end>(?<=[.!?]) +(?!\s)| *\n|(?<=[。！？])(?=.))")
_WORD_END = re.compile(rf"{_WHOLE}|(?P<end> +|(?<=[\u2e80-\ud7ff])(?=.))")


class _Unit(NamedTuple):
    """What is never split: a block, or a row, item or sentence of a long one."""

    separator: str
    """What joins it to the unit before."""
    text: str
    alone: str
    """Its text at the start of a piece, with its table's header, or the marks and label of its quote."""
    place: tuple[int, ...] = ()
    """The index of its block, then its index in that block, and so on. Zeros at the end are left out."""


def pieces_of(markdown: str, size: int) -> Iterator[tuple[str, str]]:
    """Each piece after a mark that names it. The first has an empty mark."""
    if len(markdown) <= size:
        yield "", markdown
        return
    units = list(_units(list(_blocks(markdown)), size, 0))
    ends = [0, *accumulate(len(unit.separator) + len(unit.text) for unit in units)]
    # A unit shares its place with its label, and is parted from that last.
    ranks = [
        (0, len(unit.place), -(unit.place[-1] & -unit.place[-1])) if unit.place != before.place else (1, 0, 0)
        for before, unit in zip([units[0], *units], units, strict=False)
    ]
    stack = [(0, len(units))]
    while stack:
        start, end = stack.pop()
        first, last = units[start], units[end - 1]
        is_whole = start == end - 1 or (first.place == last.place and len(last.text) > size)
        if is_whole or len(first.alone) + ends[end] - ends[start + 1] <= size:
            rest = "".join(unit.separator + unit.text for unit in units[start + 1 : end])
            yield ".".join(map(str, first.place or (0,))) * bool(start), first.alone + rest
        else:
            cut = min(range(start + 1, end), key=ranks.__getitem__)
            stack += [(cut, end), (start, cut)]


def _placed(index: int, units: Iterable[_Unit]) -> Iterator[_Unit]:
    return (_Unit(*unit[:3], (index, *unit.place) if index or unit.place else ()) for unit in units)


def _units(blocks: list[str], size: int, margin: int) -> Iterator[_Unit]:
    """The units of blocks whose lines will each be indented by `margin` characters."""
    index, before = -1, ""
    for block in blocks:
        is_labelled = _LABEL.fullmatch(before) and (before[0] == "#" or not _LABEL.fullmatch(block))
        index += not is_labelled or block.startswith("#")
        yield from _placed(index, _units_of_block(block, size, margin))
        before = block


def _units_of_block(block: str, size: int, margin: int) -> Iterator[_Unit]:
    if _fits(block, size, margin) or _is_code(block):
        yield _Unit("\n\n", block, block)
    elif block.startswith("| ") and block.count("\n") > 1:
        header, rule, *rows = block.split("\n")
        for index, row in enumerate(rows):
            alone = f"{header}\n{rule}\n{row}"
            yield _Unit("\n", row, alone, (index,)) if index else _Unit("\n\n", alone, alone)
    elif block.startswith(">"):
        yield from _nested(re.sub(r"(?m)^> ?", "", block), "> ", "\n\n", size, margin)
    elif _ITEM.match(block):
        for index, item in enumerate(_NEXT_ITEM.split(block)):
            yield from _placed(index, _item(item, "\n" if index else "\n\n", size, margin))
    else:
        yield from _sentences(block, size)


def _fits(text: str, size: int, margin: int) -> bool:
    return len(text) + margin * text.count("\n") <= size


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


def _item(item: str, separator: str, size: int, margin: int) -> Iterator[_Unit]:
    if _fits(item, size, margin):
        yield _Unit(separator, item, item)
    else:
        marker = item[: item.index(" ") + 1]
        content = item[len(marker) :].replace("\n" + " " * len(marker), "\n")
        yield from _nested(content, marker, separator, size, margin)


def _nested(content: str, marker: str, separator: str, size: int, margin: int) -> Iterator[_Unit]:
    """The units of a long quote or list item. Each piece of it starts with its marker and its label."""
    indent = marker if marker == "> " else " " * len(marker)

    def indented(text: str) -> str:
        return re.sub(r"\n(?!\n)", f"\n{indent}", re.sub(r"\n(?=\n)", "\n\0", text)).replace(
            f"{indent}\0", indent.rstrip()
        )

    blocks = list(_blocks(content))
    label = f"{blocks.pop(0)}\n\n" if _starts_with_label(blocks, size) else ""
    room = size - len(marker + indented(label))
    for number, unit in enumerate(_units(blocks, room, margin + len(indent))):
        alone = marker + indented(label + unit.alone)
        joined = (indented(unit.separator), indented(unit.text)) if number else (separator, alone)
        yield _Unit(*joined, alone, unit.place)


def _starts_with_label(blocks: list[str], size: int) -> bool:
    """Whether the first block is a title, or a few words that lead into a list."""
    if len(blocks) < 2 or len(blocks[0]) > size // 3 or "\n" in blocks[0]:
        return False
    return bool(
        _LABEL.fullmatch(blocks[0]) or (len(blocks[0]) <= _LONGEST_LEAD_IN and _ITEM.match(blocks[1]))
    )


def _sentences(paragraph: str, size: int) -> Iterator[_Unit]:
    for index, (separator, sentence) in enumerate(_split(paragraph, _SENTENCE_END, "\n\n")):
        words = _split(sentence, _WORD_END, separator) if len(sentence) >= size else [(separator, sentence)]
        for number, (space, text) in enumerate(words):
            alone = as_paragraph(text) if index or number else text
            yield _Unit(space, text, alone, (index, number) if number else (index,) * bool(index))


def _split(text: str, ends: re.Pattern[str], separator: str) -> Iterator[tuple[str, str]]:
    """Each stretch of the text, after what separates it from the one before."""
    start = 0
    for found in ends.finditer(text):
        if found["end"] is not None and found.start() > start:
            yield separator, text[start : found.start()]
            separator, start = found["end"], found.end()
    yield separator, text[start:]
