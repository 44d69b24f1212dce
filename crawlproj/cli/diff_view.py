"""A diff on the screen."""

from collections.abc import Iterator

from crawlproj.cli.output import Colour, coloured, is_terminal
from crawlproj.reports.diffs import Diff, Passage, marked_words
from crawlproj.text import printable

_SIDES = (("-", Colour.RED, Colour.MARKED_RED), ("+", Colour.GREEN, Colour.MARKED_GREEN))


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
    for (sign, usual, marked), lines in zip(_SIDES, marked_words(passage), strict=True):
        for line in lines:
            yield coloured(sign, usual) + "".join(
                coloured(text, marked if differs else usual) for text, differs in line
            )
