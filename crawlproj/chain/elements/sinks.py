"""The elements that end a chain by printing or storing its values."""

import json
import logging
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

from crawlproj.addon.collector import Results
from crawlproj.chain.element import Ending, OptionError, Sink, file_option
from crawlproj.chain.formats import FORMATS, json_line, write_array, write_table
from crawlproj.chain.values import InputError, Value, is_blank
from crawlproj.common.files import replacing
from crawlproj.common.text import printable
from crawlproj.errors import OutputError

logger = logging.getLogger(__name__)

_LINE_SEPARATORS = {0x2028: r"\u2028", 0x2029: r"\u2029"}


class Print(Sink):
    """Prints one value a line, and records as JSON. An open end does the same."""

    def process(self, value: Value) -> None:
        print_text(_line_of(value))


class FileOutput(Sink):
    """Writes a table to .csv, an array to .json, and else one value a line; or as `format` says.

    A chain that fails, or finds nothing without `allow_empty`, leaves an earlier file alone.
    """

    def __init__(self, filename: str | Path, format: str | None = None, allow_empty: bool = False) -> None:
        self.path = file_option(filename)
        if format not in (None, *FORMATS):
            raise OptionError("format", "expected csv, json or lines")
        extension = self.path.suffix.lower().removeprefix(".")
        self._format = format or (extension if extension in FORMATS else "lines")
        self._is_table_by_name = format is None and extension == "csv"
        self.allow_empty = allow_empty
        self.is_withheld = False
        """Whether the file was not written, since the chain found nothing."""

    def open(self) -> None:
        self._has_values = self._has_records = False
        with _writing(self.path):
            self._is_stream = self.path.exists() and not self.path.is_file()
            if self.path.is_dir() or (self._is_stream and self._format == "lines"):
                self._file: IO[bytes] = self.path.open("wb")
            else:
                # A nameless file leaves nothing behind, even after `kill -9`.
                self._file = TemporaryFile(dir=None if self._is_stream else self.path.resolve().parent)  # noqa: SIM115

    def process(self, value: Value) -> None:
        line = (_line_of(value) if self._format == "lines" else json_line(value.content)).encode()
        self._has_values |= not is_blank(value.content)
        self._has_records |= isinstance(value.content, dict)
        with _writing(self.path):
            self._file.write(line)

    def close(self, ending: Ending) -> None:
        if ending is Ending.ABORTED:
            with suppress(OSError):
                self._file.close()
            return
        is_worth_writing = self._has_values or (self.allow_empty and ending is Ending.COMPLETE)
        self.is_withheld = not (is_worth_writing or self._is_stream)
        with _writing(self.path), self._file:
            if not (self.is_withheld or (self._is_stream and self._format == "lines")):
                self._publish(ending)

    def _publish(self, ending: Ending) -> None:
        is_aside = ending is Ending.PARTIAL and self.path.is_file()
        target = Path(f"{self.path}.partial") if is_aside else self.path
        self._file.seek(0)
        with replacing(target) as file:
            self._write_to(file)
        if is_aside:
            logger.warning(
                "%s", printable(f"{self.path} is left as it was; this run's values are in {target}")
            )

    def _write_to(self, file: IO[bytes]) -> None:
        if self._format == "lines":
            shutil.copyfileobj(self._file, file)
        elif self._format == "json":
            write_array(self._file, file)
        elif self._is_table_by_name and not self._has_records:
            # Such as the rows that `RegexParser output=$1,$2` spells out.
            file.writelines(_line_of(Value(json.loads(line))).encode() for line in self._file)
        else:
            write_table(self._file, file)


class SaveResult(Sink):
    """Stores each value in the results table. `key` lists the fields that identify a record, with commas."""

    def __init__(self, project: str, key: str = "") -> None:
        if not (project and project.isprintable()):
            raise OptionError("project", "expected a name")
        self.project = project
        self._key = [name.strip() for name in key.split(",") if name.strip()]

    async def process(self, value: Value) -> None:
        if self.crawler is None:
            raise InputError("storing needs the engine: use launch()")
        record = value.content if isinstance(value.content, dict) else {}
        if missing := [name for name in self._key if record.get(name) is None]:
            raise InputError(f"the value has no {missing[0]}, which is its key")
        source = value.source.request if value.source else None
        if not await Results.of(self.crawler).take(
            value.content, source=source, project=self.project, key=self._key
        ):
            raise InputError("the value could not be stored")


def print_text(text: str) -> None:
    with _writing("the output"):
        sys.stdout.write(text)
        sys.stdout.flush()


def _line_of(value: Value) -> str:
    text = value.text
    if text.isprintable():
        return text + "\n"
    if isinstance(value.content, str):
        return printable(text).translate(_LINE_SEPARATORS) + "\n"
    return json.dumps(value.content, default=str) + "\n"


@contextmanager
def _writing(what: object) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise OutputError(f"cannot write {what}: {error.strerror}") from None
