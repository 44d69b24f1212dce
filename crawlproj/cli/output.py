"""Rows as a table, JSON Lines or CSV. Each streams, and keeps text from the web as text."""

import csv
import os
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from enum import StrEnum
from itertools import chain, islice
from typing import TextIO

import orjson

from crawlproj.rules.moments import iso_time
from crawlproj.text import printable

_ROWS_THAT_SET_THE_WIDTHS = 500
_WIDEST_PADDED_CELL = 70
_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r\n]")
_RAW_IN_JSON = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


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


def is_terminal() -> bool:
    return sys.stdout.isatty()


def coloured(text: str, colour: Colour) -> str:
    """Call it for a terminal only."""
    is_wanted = not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    return f"\x1b[{colour}m{printable(text)}\x1b[0m" if is_wanted and colour and text else printable(text)


def shown_time(moment: float | None) -> str:
    return "" if moment is None else iso_time(moment)[:19].replace("T", " ") + "Z"


def print_table(
    headings: Sequence[str], rows: Iterable[Sequence[object]], colours: Mapping[str, Colour] | None = None
) -> int:
    """Returns the number of rows. `colours` go by a cell's text. A pipe gets tabs and no headings."""
    lines = map(_cells, rows)
    if not is_terminal():
        return _print_lines(map("\t".join, lines), sys.stdout)
    first = list(islice(lines, _ROWS_THAT_SET_THE_WIDTHS))
    if not first:
        return 0
    # A URL is never cut or wrapped, so that it can be copied.
    widths = [
        min(_WIDEST_PADDED_CELL, max(map(len, column))) for column in zip(headings, *first, strict=True)
    ]
    print(_aligned(headings, widths, dict.fromkeys(headings, Colour.BOLD)))
    return _print_lines((_aligned(cells, widths, colours or {}) for cells in chain(first, lines)), sys.stdout)


def write_json(rows: Iterable[Mapping[str, object]], file: TextIO) -> int:
    return _print_lines(map(_json_line, rows), file)


def write_csv(columns: Sequence[str], rows: Iterable[Mapping[str, object]], file: TextIO) -> int:
    writer, count = csv.writer(file), 0
    writer.writerow(columns)
    for row in rows:
        writer.writerow([_csv_cell(row[column]) for column in columns])
        count += 1
    return count


def _print_lines(lines: Iterable[str], file: TextIO) -> int:
    count = 0
    for line in lines:
        file.write(line + "\n")
        count += 1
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


def _json_line(row: Mapping[str, object]) -> str:
    line = orjson.dumps(row).decode()
    return line if line.isprintable() else _RAW_IN_JSON.sub(lambda raw: f"\\u{ord(raw[0]):04x}", line)


def _csv_cell(value: object) -> object:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""
    text = " ".join(value) if isinstance(value, list) else value
    if not isinstance(text, str):
        return text
    return "'" * bool(_FORMULA.match(text)) + printable(text)
