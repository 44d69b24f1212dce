"""Rows as JSON Lines or CSV. Each streams, and keeps text from the web as text."""

import csv
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import AnyStr, TextIO

import orjson

from crawlproj.text import printable

_LINES_A_WRITE = 16
_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r\n]")
_RAW_IN_JSON = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def write_json(rows: Iterable[Mapping[str, object]], file: TextIO) -> int:
    count = 0
    for lines in in_chunks(map(orjson.dumps, rows)):
        text = b"\n".join(lines).decode()
        file.write(
            (text if text.isascii() and "\x7f" not in text else _RAW_IN_JSON.sub(_escaped, text)) + "\n"
        )
        count += len(lines)
    return count


def write_csv(columns: Sequence[str], rows: Iterable[Mapping[str, object]], file: TextIO) -> int:
    writer, count = csv.writer(file), 0
    writer.writerow(map(_csv_cell, columns))
    for row in rows:
        writer.writerow([_csv_cell(row[column]) for column in columns])
        count += 1
    return count


def in_chunks(lines: Iterable[AnyStr]) -> Iterator[list[AnyStr]]:
    remaining = iter(lines)
    while chunk := list(islice(remaining, _LINES_A_WRITE)):
        yield chunk


def _escaped(match: re.Match[str]) -> str:
    return f"\\u{ord(match[0]):04x}"


def _csv_cell(value: object) -> object:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""
    if isinstance(value, bool):
        return str(value).lower()
    text = " ".join(value) if isinstance(value, list) else value
    if not isinstance(text, str):
        return text
    lines = (f"'{text}" if _FORMULA.match(text) else text).replace("\r\n", "\n").split("\n")
    return "\n".join(map(printable, lines))
