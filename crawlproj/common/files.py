"""Reads users' text files, and writes JSON Lines, CSV and files that appear whole or not at all."""

import csv
import re
import shutil
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import BinaryIO, TextIO

import orjson

from crawlproj.common.batches import batches
from crawlproj.common.text import decode, printable, with_plain_line_ends
from crawlproj.common.unfinished import unfinished

LINES_A_WRITE = 16
_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r\n]")
_SIGNED_NUMBER = re.compile(r"[+-][$€£¥]?[.,]?[0-9]+(?:[., ][0-9]+)*(?:[eE][+-]?[0-9]+)? ?[%$€£¥]?")
_RAW_IN_JSON = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069]")

MAX_LIST_SIZE = 64 * 1024 * 1024


def output_to(destination: str) -> AbstractContextManager[BinaryIO]:
    return nullcontext(sys.stdout.buffer) if destination == "-" else replacing(Path(destination))


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Opens a file that replaces `path` only once it is whole. A pipe or a device is written directly."""
    if path.exists() and not path.is_file():
        with path.open("wb") as device:
            yield device
        return
    path = path.resolve()
    with unfinished(path.parent, Path.touch) as part:
        with part.open("wb") as file:
            with suppress(FileNotFoundError):
                shutil.copymode(path, part)
            yield file
        part.replace(path)


def write_json(rows: Iterable[Mapping[str, object]], file: TextIO) -> int:
    count = 0
    for lines in batches(map(orjson.dumps, rows), LINES_A_WRITE):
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


def _escaped(match: re.Match[str]) -> str:
    return f"\\u{ord(match[0]):04x}"


def _csv_cell(value: object) -> object:
    """A value as a CSV cell. An apostrophe keeps a spreadsheet from running it as a formula."""
    if isinstance(value, bool):
        return str(value).lower()
    text = " ".join(value) if isinstance(value, list) else value
    if not isinstance(text, str):
        return text
    is_formula = _FORMULA.match(text) and not _SIGNED_NUMBER.fullmatch(text)
    lines = (f"'{text}" if is_formula else text).replace("\r\n", "\n").split("\n")
    return "\n".join(map(printable, lines))


def read_text(path: Path) -> str:
    with path.open("rb") as file:
        data = file.read(MAX_LIST_SIZE + 1)
    if len(data) > MAX_LIST_SIZE:
        raise ValueError(f"it is larger than {MAX_LIST_SIZE >> 20} MiB")
    text = decode(data)[1]
    if "\0" in text:
        raise ValueError("it is not a text file; save it as CSV in UTF-8")
    return with_plain_line_ends(text)
