"""Tables and colours. Text from the web stays text."""

import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from enum import StrEnum
from itertools import chain, islice

from crawlproj.reports.formats import in_chunks
from crawlproj.rules.changes import Kind
from crawlproj.text import printable

_ROWS_THAT_SET_THE_WIDTHS = 500
_WIDEST_PADDED_CELL = 70


class Colour(StrEnum):
    PLAIN = ""
    BOLD = "1"
    DIM = "2"
    RED = "31"
    GREEN = "32"
    YELLOW = "33"
    CYAN = "36"
    MARKED_RED = "7;31"
    MARKED_GREEN = "7;32"


KIND_COLOURS: dict[str, Colour] = {
    **dict.fromkeys([Kind.NEW, Kind.BACK], Colour.GREEN),
    **dict.fromkeys([Kind.CHANGED, Kind.MOVED], Colour.YELLOW),
    **dict.fromkeys([Kind.GONE, Kind.BROKEN, Kind.UNMATCHED], Colour.RED),
}


def is_terminal() -> bool:
    return sys.stdout.isatty()


def coloured(text: str, colour: Colour) -> str:
    """Call it for a terminal only."""
    is_wanted = not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    return f"\x1b[{colour}m{printable(text)}\x1b[0m" if is_wanted and colour and text else printable(text)


def print_table(
    headings: Sequence[str], rows: Iterable[Sequence[object]], colours: Mapping[str, Colour] | None = None
) -> int:
    """Returns the number of rows. `colours` go by a cell's text. A pipe gets tabs and no headings."""
    lines = map(_cells, rows)
    if not is_terminal():
        return _print_lines(map("\t".join, lines))
    first = list(islice(lines, _ROWS_THAT_SET_THE_WIDTHS))
    if not first:
        return 0
    # A URL is never cut or wrapped, so that it can be copied.
    widths = [
        min(_WIDEST_PADDED_CELL, max(map(len, column))) for column in zip(headings, *first, strict=True)
    ]
    print(_aligned(headings, widths, dict.fromkeys(headings, Colour.BOLD)))
    return _print_lines(_aligned(cells, widths, colours or {}) for cells in chain(first, lines))


def _print_lines(lines: Iterable[str]) -> int:
    count = 0
    for chunk in in_chunks(lines):
        print("\n".join(chunk))
        count += len(chunk)
    return count


def _cells(row: Sequence[object]) -> list[str]:
    cells = ["" if cell is None else str(cell) for cell in row]
    return cells if "".join(cells).isprintable() else [printable(cell).replace("\t", " ") for cell in cells]


def _aligned(cells: Sequence[str], widths: list[int], colours: Mapping[str, Colour]) -> str:
    padded = (
        coloured(cell, colours.get(cell, Colour.PLAIN)) + " " * (width - len(cell))
        for cell, width in zip(cells, widths, strict=True)
    )
    return "  ".join(padded).rstrip()
