"""A diff on the screen."""

import re
from collections.abc import Iterator

from crawlproj.cli.output import Colour, coloured, is_terminal
from crawlproj.reports.alignment import gaps
from crawlproj.reports.diffs import Diff, Passage
from crawlproj.text import printable

_TOKEN = re.compile(r"\w+|[^\S\n]+|.|\n")


def print_diff(diff: Diff) -> None:
    for line in _coloured_lines(diff) if is_terminal() else map(printable, diff.lines()):
        print(line)


def _coloured_lines(diff: Diff) -> Iterator[str]:
    yield coloured(f"--- {diff.old_name}", Colour.BOLD)
    yield coloured(f"+++ {diff.new_name}", Colour.BOLD)
    for hunk in diff.hunks:
        yield coloured(hunk.heading, Colour.CYAN)
        for passage in hunk.passages:
            yield from (printable(f" {line}") for line in passage.kept)
            yield from _with_marked_words(passage)
    if diff.remark:
        yield printable(diff.remark)


def _with_marked_words(passage: Passage) -> Iterator[str]:
    old, new = (_TOKEN.findall("\n".join(lines)) for lines in (passage.removed, passage.added))
    found = gaps(old, new) if old and new else []
    if passage.removed:
        yield from _marked("-", old, [gap[:2] for gap in found], Colour.RED, Colour.MARKED_RED)
    if passage.added:
        yield from _marked("+", new, [gap[2:] for gap in found], Colour.GREEN, Colour.MARKED_GREEN)


def _marked(
    sign: str, tokens: list[str], spans: list[tuple[int, int]], usual: Colour, marked: Colour
) -> list[str]:
    pieces, position = [], 0
    for start, end in [*spans, (len(tokens), len(tokens))]:
        for text, colour in (("".join(tokens[position:start]), usual), ("".join(tokens[start:end]), marked)):
            pieces.append("\n".join(coloured(part, colour) for part in text.split("\n")))
        position = end
    return [coloured(sign, usual) + line for line in "".join(pieces).split("\n")]
