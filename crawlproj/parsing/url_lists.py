"""Lists of URLs: one a line, or a table as a spreadsheet saves it."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from w3lib.encoding import html_to_unicode

from crawlproj.errors import UsageError
from crawlproj.rules.traps import MAX_URL_LENGTH
from crawlproj.rules.urls import Address, parse_address
from crawlproj.text import without_password

MAX_LIST_SIZE = 64 * 1024 * 1024

_DELIMITERS = ",;\t|"
_HEADINGS = ("url", "urls", "uri", "link", "links", "address", "website", "href")
_FULL_URL = re.compile(r"https?://", re.I)
_BARE_URL = re.compile(
    r"(?:[^\s:/@]+:\S*@)?(?:(?:[\w-]+\.)+[^\W\d_][\w-]+|localhost|\d+(?:\.\d+){3})(?::\d+)?(?:[/?#].*)?"
)

_Row = tuple[int, list[str]]
"""A line number, and the cells that end on that line."""


@dataclass(slots=True)
class UrlList:
    addresses: list[Address] = field(default_factory=list)
    complaints: list[str] = field(default_factory=list)
    """One for each line that was skipped for want of a URL."""


def read_url_list(path: Path) -> UrlList:
    try:
        found = _parse(_read_text(path))
    except OSError as error:
        raise UsageError(f"cannot read the list {without_password(str(path))}: {error.strerror}") from None
    except ValueError as error:
        raise UsageError(f"cannot read the list {path}: {error}") from None
    if not found.addresses:
        raise UsageError(f"the list {path} holds no URL")
    return found


def _read_text(path: Path) -> str:
    with path.open("rb") as file:
        data = file.read(MAX_LIST_SIZE + 1)
    if len(data) > MAX_LIST_SIZE:
        raise ValueError(f"it is larger than {MAX_LIST_SIZE >> 20} MiB")
    text = html_to_unicode(None, data)[1]
    if "\0" in text:
        raise ValueError("it is not a text file; save it as CSV in UTF-8")
    return text


def _parse(text: str) -> UrlList:
    found = UrlList()
    for line, cell in _url_cells(text):
        try:
            found.addresses.append(_address(cell))
        except ValueError as error:
            # What stands above the first URL is a title.
            if found.addresses or _FULL_URL.match(cell):
                found.complaints.append(f"line {line}: {error}: {without_password(cell)[:200]}")
    return found


def _address(cell: str) -> Address:
    if not _looks_like_url(cell):
        raise ValueError("not an http or https URL")
    if len(cell) > MAX_URL_LENGTH:
        raise ValueError(f"longer than {MAX_URL_LENGTH:,} characters")
    return parse_address(cell)


def _looks_like_url(cell: str) -> bool:
    return bool(_FULL_URL.match(cell) or _BARE_URL.fullmatch(cell))


def _url_cells(text: str) -> Iterator[tuple[int, str]]:
    rows, column = _table(text)
    for line, cells in rows:
        if any(cells) and not cells[0].startswith("# "):
            yield line, cells[column] if column < len(cells) else ""


def _table(text: str) -> tuple[list[_Row], int]:
    """The rows that hold data, and the index of their URL column."""
    tables = [_split(text, delimiter) for delimiter in _DELIMITERS if delimiter in text]
    headed = [found for rows in tables if (found := _under_heading(rows))]
    if headed:
        _, rows, column = max(headed, key=lambda found: found[0])
        return rows, column
    for rows in tables:
        if (only_column := _only_url_column(rows)) is not None:
            return rows, only_column
    lines = enumerate(io.StringIO(text, newline=None), start=1)
    return [(line, [_unquoted(cell.strip())]) for line, cell in lines if not cell.startswith("#")], 0


def _split(text: str, delimiter: str) -> list[_Row]:
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
    try:
        return [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
    except csv.Error as error:
        raise ValueError(f"line {reader.line_num}: {error}") from None


def _unquoted(cell: str) -> str:
    return cell[1:-1].replace('""', '"').strip() if cell.startswith('"') and cell.endswith('"') else cell


def _under_heading(rows: list[_Row]) -> tuple[int, list[_Row], int] | None:
    """How many URLs stand under the best URL heading, the rows below it, and its column."""
    best = None
    for index, (_, cells) in enumerate(rows):
        if any(map(_FULL_URL.match, cells)) and best:
            break
        column = _url_heading(cells) if index < 50 and len(cells) > 1 else None
        if column is None:
            continue
        below = rows[index + 1 :]
        urls = sum(column < len(row) and _looks_like_url(row[column]) for _, row in below)
        if urls and (best is None or urls >= best[0]):
            best = urls, below, column
    return best


def _url_heading(cells: list[str]) -> int | None:
    if any(map(_FULL_URL.match, cells)):
        return None
    words = [re.findall(r"[a-z]+", cell.lower()) for cell in cells]
    exact = (words.index([heading]) for heading in _HEADINGS if [heading] in words)
    partial = (index for heading in _HEADINGS for index, name in enumerate(words) if heading in name)
    return next(exact, next(partial, None))


def _only_url_column(rows: list[_Row]) -> int | None:
    """The URL column of a table that has no heading for it. None: this is no table."""
    data = [cells for _, cells in rows if any(map(_looks_like_url, cells)) and not cells[0].startswith("#")]
    if not data or min(map(len, data)) < 2:
        return None
    columns = {index for cells in data for index, cell in enumerate(cells) if _FULL_URL.match(cell)}
    columns = columns or {
        index for cells in data for index, cell in enumerate(cells) if _looks_like_url(cell)
    }
    if 0 in columns and not _is_table(rows, data):
        return None
    if len(columns) > 1:
        raise ValueError("several columns hold URLs; give the right one the heading url")
    return columns.pop()


def _is_table(rows: list[_Row], data: list[list[str]]) -> bool:
    """Whether lines that start with a URL go on with other cells; a URL may hold a separator itself."""
    widths = {len(cells) for cells in data}
    if len(widths) > 1:
        return False
    has_heading = any(len(cells) in widths and all(cells) for _, cells in rows[: _first(rows, data[0])])
    has_gaps = any(not cell or " " in cell for cells in data for cell in cells[1:])
    if has_heading or has_gaps or all(any(map(_FULL_URL.match, cells[1:])) for cells in data):
        return True
    if len(data) == 1 or all("?" in cells[0] for cells in data):
        return False
    raise ValueError("every line holds a separator, which may be part of its URL; add a heading row")


def _first(rows: list[_Row], cells: list[str]) -> int:
    return next(index for index, row in enumerate(rows) if row[1] is cells)
