"""The formats in which `FileOutput` writes values that it has gathered as lines of JSON."""

import codecs
import json
from collections.abc import Iterator
from typing import IO, Any, TextIO, cast

from crawlproj.common.files import write_csv

FORMATS = ("csv", "json", "lines")


def json_line(content: Any) -> str:
    text = json.dumps(content, ensure_ascii=False, default=str)
    return (text if text.isprintable() else json.dumps(content, default=str)) + "\n"


def write_array(lines: IO[bytes], file: IO[bytes]) -> None:
    file.write(b"[")
    for number, line in enumerate(lines):
        file.write((b",\n" if number else b"\n") + line.rstrip(b"\n"))
    file.write(b"\n]\n")


def write_table(lines: IO[bytes], file: IO[bytes]) -> None:
    """Writes CSV. The lines are read twice, as the last record may still add a column."""
    if columns := list({name: None for row in _rows(lines) for name in row}):
        text = cast(TextIO, codecs.getwriter("utf-8")(file, "backslashreplace"))
        write_csv(columns, ({name: _cell(row.get(name)) for name in columns} for row in _rows(lines)), text)


def _rows(lines: IO[bytes]) -> Iterator[dict[str, Any]]:
    lines.seek(0)
    for content in map(json.loads, lines):
        yield content if isinstance(content, dict) else {"value": content}


def _cell(content: Any) -> Any:
    """A list or an object as JSON, since any separator might be part of a member."""
    return json_line(content).rstrip("\n") if isinstance(content, list | dict) else content
