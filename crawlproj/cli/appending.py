"""Keeps a file whole that standard output is appended to, as in `changes --cursor NAME >> inbox`."""

import io
import os
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from pathlib import Path
from typing import Any


class _Appender(io.FileIO):
    """An open file that remembers the last stretch of bytes that it wrote with nobody else's between."""

    _start = _end = -1
    _is_abandoned = False

    def write(self, data: Any, /) -> int:
        if self._is_abandoned:
            return len(data)
        count = super().write(data)
        end = self.tell()
        if end - count != self._end:
            self._start = end - count
        self._end = end
        return count

    def take_back(self) -> None:
        """Removes that stretch, unless something follows it, and writes no more."""
        self._is_abandoned = True
        with suppress(OSError):
            if os.fstat(self.fileno()).st_size == self._end:
                self.truncate(self._start)
                self.seek(self._start)


@contextmanager
def whole_output() -> Iterator[None]:
    """If standard output is a file and a write fails, takes back what was printed meanwhile."""
    if not _is_file():
        yield
        return
    sys.stdout.flush()
    file = _Appender(sys.stdout.fileno(), "w", closefd=False)
    with io.TextIOWrapper(io.BufferedWriter(file), "utf-8", "replace") as text, redirect_stdout(text):
        try:
            yield
            text.flush()
        except OSError:
            file.take_back()
            raise


def end_torn_line() -> None:
    """Begins a new line if standard output is a file that ends in mid-line, as a kill can leave it."""
    descriptor = sys.stdout.fileno()
    if not _is_file() or not (size := os.fstat(descriptor).st_size):
        return
    last = b"\n"
    # The shell has opened it for writing only.
    with suppress(OSError), Path(f"/dev/fd/{descriptor}").open("rb") as file:
        last = os.pread(file.fileno(), 1, size - 1)
    if last != b"\n":
        print()


def _is_file() -> bool:
    return stat.S_ISREG(os.fstat(sys.stdout.fileno()).st_mode)
