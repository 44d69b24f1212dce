"""Lists of URLs: one a line, or a table as a spreadsheet saves it."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import takewhile
from pathlib import Path

from crawlproj.common.files import read_text
from crawlproj.common.text import without_password
from crawlproj.common.urls import MAX_URL_LENGTH, Address, parse_address, parse_page_address
from crawlproj.errors import UsageError
from crawlproj.sites.options import OPTIONS, shown

_ROW_OPTIONS = {name: option for name, option in OPTIONS.items() if option.per_row}
_SAMPLE_LENGTH = 100_000
"""The layout is told from this many characters at the top."""
_MOST_ROWS_ABOVE_DATA = 50
_DELIMITERS = "\t,;|"
_HEADINGS = ("url", "urls", "uri", "link", "links", "address", "website", "href")
_FULL_URL = re.compile(r"(?:git\+)?(?:https?|ssh|git)://|[\w.-]+@[\w.-]+:[\w~/]", re.I)
_BARE_URL = re.compile(
    r"(?:[^\s:/@]+:\S*@)?(?:(?:[\w-]+\.)+[^\W\d_][\w-]+|localhost|\d+(?:\.\d+){3})(?::\d+)?(?:[/?#].*)?"
)
# A URL parser would drop the tab or escape the space, and so make up a URL that nobody meant.
_RUNS_ON = re.compile(r"[\t\n]| https?://", re.I)
_MEANT_AS_A_URL = re.compile(r"\S*(?:://|::)|--?\w|[.~]*/")
_SECOND_CELL = re.compile(r"[,;|][^,;| ]* ")

Parse = Callable[[str], Address]
"""Raises ValueError."""
_Row = tuple[int, list[str]]
"""A line number, and the cells that start on that line."""


@dataclass(slots=True)
class UrlList:
    """The URLs of a list, and what was wrong with its other lines."""

    addresses: list[Address] = field(default_factory=list)
    complaints: list[str] = field(default_factory=list)
    """One for each line that was skipped for want of a URL."""


@dataclass(frozen=True, slots=True)
class _Layout:
    delimiter: str | None = None
    """None: each line is one cell."""
    url_column: int = 0
    heading_line: int = 0
    """0: there is no heading."""
    headings: tuple[str, ...] = ()


def read_url_list(path: Path, parse: Parse = parse_address) -> UrlList:
    try:
        found = parse_url_list(read_text(path), parse)
    except OSError as error:
        raise UsageError(f"cannot read the list {without_password(str(path))}: {error.strerror}") from None
    except ValueError as error:
        raise UsageError(f"cannot read the list {path}: {error}") from None
    if not found.addresses:
        cause = f" ({found.complaints[0]})" if found.complaints else ""
        raise UsageError(f"the list {path} holds no URL{cause}")
    return found


def parse_url_list(text: str, parse: Parse = parse_address) -> UrlList:
    """Raises ValueError."""
    layout = _layout_of(text)
    found = UrlList()
    for line, cell, cells in _url_cells(text, layout):
        options = _row_options(layout.headings, cells, line)
        try:
            address = _address(cell, layout, parse)
            found.addresses.append(replace(address, options=options) if options else address)
        except ValueError as error:
            is_title = not (layout.heading_line or found.addresses or _MEANT_AS_A_URL.match(cell))
            if not is_title:
                # In a row whose cells have slipped, this may be a secret target.
                quoted = "" if "notify" in layout.headings else without_password(cell)[:200]
                found.complaints.append(f"line {line}: {error}: {quoted}".removesuffix(": "))
    return found


def _row_options(headings: tuple[str, ...], cells: list[str], line: int) -> dict[str, str]:
    """A row's own options. A bad one refuses the list: skipping its row would end a watch unnoticed."""
    options: dict[str, str] = {}
    for column, (name, text) in enumerate(zip(headings, cells, strict=False)):
        if not (text and (option := _ROW_OPTIONS.get(name))):
            continue
        try:
            if option.parse(text) == 0:
                raise ValueError("0 holds for one run, so give it to the command")
            if name == "alert_if" and _is_cut_number(cells[column:], len(headings) - column):
                raise ValueError("its number is cut at a comma, so put the cell in quotes")
        except ValueError as error:
            raise ValueError(f"line {line}: bad {name} {shown(name, text)[:200]}: {error}") from None
        options[name] = f"{options[name]}\n{text}" if option.repeatable and name in options else text
    return options


def _is_cut_number(cells: list[str], columns: int) -> bool:
    """Whether the first of these cells ends in a number that goes on in a cell too many."""
    return len(cells) > columns and cells[0][-1].isdigit() and cells[1][:1].isdigit()


def _address(cell: str, layout: _Layout, parse: Parse) -> Address:
    if not cell:
        raise ValueError("the URL column is empty")
    if len(cell) > MAX_URL_LENGTH:
        raise ValueError(f"longer than {MAX_URL_LENGTH:,} characters")
    if not _looks_like_url(cell):
        is_for_the_web = parse in (parse_address, parse_page_address)
        raise ValueError("not an http or https URL" if is_for_the_web else "not a URL on a network")
    if _RUNS_ON.search(cell) or (not layout.delimiter and _SECOND_CELL.search(cell)):
        raise ValueError("more than a URL (add a heading row, or write a space as %20)")
    return parse(cell)


def _looks_like_url(cell: str) -> bool:
    return bool(_FULL_URL.match(cell) or _BARE_URL.fullmatch(cell))


def _url_cells(text: str, layout: _Layout) -> Iterator[tuple[int, str, list[str]]]:
    """The line number, the URL cell, and all cells."""
    rows = _rows(text, layout.delimiter) if layout.delimiter else _lines(text)
    for line, cells in rows:
        cell = cells[layout.url_column] if layout.url_column < len(cells) else ""
        is_comment = cell.startswith("#") or (cells and cells[0].startswith("# "))
        if line > layout.heading_line and any(cells) and not is_comment:
            yield line, cell, cells


def _lines(text: str) -> Iterator[_Row]:
    for line, cell in enumerate(map(str.strip, text.split("\n")), start=1):
        is_quoted = cell.startswith('"') and cell.endswith('"')
        yield line, [cell[1:-1].replace('""', '"').strip() if is_quoted else cell]


def _rows(text: str, delimiter: str, *, is_sample: bool = False) -> Iterator[_Row]:
    # The added empty line comes out as an empty row, unless an open quote swallows it.
    reader = csv.reader(io.StringIO(text + "\n\n"), delimiter=delimiter, skipinitialspace=True)
    line = next_line = 1
    cells: list[str] = []
    try:
        for cells in reader:
            line, next_line = next_line, reader.line_num + 1
            yield line, [cell.strip() for cell in cells]
    except csv.Error:
        raise ValueError(f"line {next_line}: a cell is too long, or its quote is never closed") from None
    if cells and not is_sample:
        raise ValueError(f"line {line}: a quote is never closed")


def _layout_of(text: str) -> _Layout:
    sample = text if len(text) <= _SAMPLE_LENGTH else text[:_SAMPLE_LENGTH].rpartition("\n")[0]
    tables = {mark: list(_rows(sample, mark, is_sample=True)) for mark in _DELIMITERS if mark in sample}
    headed = [found for mark, rows in tables.items() for found in _headed_layouts(mark, rows)]
    if headed:
        # A title may mention URLs too, so of two headings over the same URLs the lower one wins.
        return max(headed, key=lambda found: (found[0], found[1].heading_line))[1]
    for mark, rows in tables.items():
        if (column := _only_url_column(rows)) is not None:
            return _Layout(mark, column)
    return _Layout()


def _headed_layouts(delimiter: str, rows: list[_Row]) -> Iterator[tuple[int, _Layout]]:
    """Each row that may be the heading, with the number of URLs below it."""
    for index, (line, cells) in enumerate(rows[:_MOST_ROWS_ABOVE_DATA]):
        if len(cells) < 2 or (column := _url_heading(cells)) is None:
            continue
        if urls := sum(column < len(row) and _looks_like_url(row[column]) for _, row in rows[index + 1 :]):
            yield urls, _Layout(delimiter, column, line, tuple(map(_option_name, cells)))


def _option_name(heading: str) -> str:
    return re.sub(r"[\s-]+", "_", heading.lower())


def _url_heading(cells: list[str]) -> int | None:
    if any(map(_FULL_URL.match, cells)):
        return None
    # In a row of data, `example.org/links` is no heading.
    words = [
        [] if "/" in cell and _looks_like_url(cell) else re.findall("[a-z]+", cell.lower()) for cell in cells
    ]
    exact = (words.index([heading]) for heading in _HEADINGS if [heading] in words)
    partial = (index for heading in _HEADINGS for index, name in enumerate(words) if heading in name)
    return next(exact, next(partial, None))


def _only_url_column(rows: list[_Row]) -> int | None:
    """The URL column of a table that has no heading for it. None: this is no table."""
    filled = [cells for _, cells in rows if cells and not cells[0].startswith("#")]
    data = [cells for cells in filled if any(map(_looks_like_url, cells))]
    if not data or min(map(len, data)) < 2:
        return None
    columns = {index for cells in data for index, cell in enumerate(cells) if _FULL_URL.match(cell)}
    columns = columns or {
        index for cells in data for index, cell in enumerate(cells) if _looks_like_url(cell)
    }
    above = list(takewhile(lambda cells: cells is not data[0], filled))
    if 0 in columns and not _is_table(above, data):
        return None
    if len(columns) > 1:
        raise ValueError("several columns hold URLs; give the right one the heading url")
    return columns.pop()


def _is_table(above: list[list[str]], data: list[list[str]]) -> bool:
    """Whether lines that start with a URL go on with other cells; a URL may hold a separator itself."""
    widths = {len(cells) for cells in data}
    if len(widths) > 1:
        return False
    has_heading = any(len(cells) in widths and all(cells) for cells in above)
    has_gaps = any(not cell or " " in cell for cells in data for cell in cells[1:])
    if has_heading or has_gaps or all(any(map(_FULL_URL.match, cells[1:])) for cells in data):
        return True
    has_lone_heading = any(len(cells) == 1 and cells[0].lower() in _HEADINGS for cells in above)
    if has_lone_heading or len(data) == 1 or all("?" in cells[0] for cells in data):
        return False
    raise ValueError("every line holds a separator, which may be part of its URL; add a heading row")
