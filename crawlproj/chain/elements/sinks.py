"""The elements that end a chain by printing or storing its values."""

import json
import logging
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryFile

from crawlproj.addon.collector import Results
from crawlproj.chain.element import Ending, OptionError, Sink
from crawlproj.chain.values import InputError, Value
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
    """Writes one value a line, and records as JSON. A failed chain leaves an earlier file alone."""

    def __init__(self, filename: str | Path) -> None:
        if not filename or "\0" in str(filename):
            raise OptionError("filename", "expected a file's name")
        self.path = Path(filename).expanduser() if str(filename).startswith("~/") else Path(filename)

    def open(self) -> None:
        with _writing(self.path):
            self._is_stream = self.path.exists() and not self.path.is_file()
            # A nameless file leaves nothing behind, even after `kill -9`.
            self._file = (
                self.path.open("wb") if self._is_stream else TemporaryFile(dir=self.path.resolve().parent)  # noqa: SIM115
            )

    def process(self, value: Value) -> None:
        line = _line_of(value).encode()
        with _writing(self.path):
            self._file.write(line)

    def close(self, ending: Ending) -> None:
        if ending is Ending.ABORTED:
            with suppress(OSError):
                self._file.close()
            return
        with _writing(self.path), self._file:
            if not self._is_stream and (ending is Ending.COMPLETE or self._file.tell()):
                self._publish(ending)

    def _publish(self, ending: Ending) -> None:
        is_aside = ending is Ending.PARTIAL and self.path.exists()
        target = Path(f"{self.path}.partial") if is_aside else self.path
        self._file.seek(0)
        with replacing(target) as file:
            shutil.copyfileobj(self._file, file)
        if is_aside:
            logger.warning(
                "%s", printable(f"{self.path} is left as it was; this run's values are in {target}")
            )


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
