"""What commands print: tables, coloured diffs, remarks and errors. Text from the web stays text."""

import errno
import os
import select
import stat
import sys
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from enum import StrEnum
from itertools import chain, islice
from typing import NoReturn

from crawlproj.changes.diffs import Diff, Passage, marked_words
from crawlproj.changes.kinds import Kind
from crawlproj.common.batches import batches
from crawlproj.common.files import LINES_A_WRITE
from crawlproj.common.text import printable
from crawlproj.errors import CrawlError
from crawlproj.sites.status import Health

_ROWS_THAT_SET_THE_WIDTHS = 500
_WIDEST_PADDED_CELL = 70

_PATIENCE_SECONDS = 30


class Colour(StrEnum):
    """The terminal codes of the colours in use."""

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
    Kind.TEMPLATE: Colour.CYAN,
    **dict.fromkeys([Kind.GONE, Kind.BROKEN, Kind.UNMATCHED], Colour.RED),
}


HEALTH_COLOURS: dict[str, Colour] = {
    Health.PAUSED: Colour.DIM,
    Health.OK: Colour.GREEN,
    Health.OVERDUE: Colour.YELLOW,
    Health.INTERRUPTED: Colour.YELLOW,
    Health.INCOMPLETE: Colour.RED,
    Health.FAILING: Colour.RED,
}


def is_terminal() -> bool:
    return sys.stdout.isatty()


def coloured(text: str, colour: Colour) -> str:
    """The text in a colour, unless the user has turned colours off. Call it for a terminal only."""
    is_wanted = not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    return f"\x1b[{colour}m{printable(text)}\x1b[0m" if is_wanted and colour and text else printable(text)


def print_table(
    headings: Sequence[str], rows: Iterable[Sequence[object]], colours: Mapping[str, Colour] | None = None
) -> int:
    """Prints rows, and returns their number. `colours` go by a cell's text. A pipe gets tabs, no headings."""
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
    for chunk in batches(lines, LINES_A_WRITE):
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


_SIDES = (("-", Colour.RED, Colour.MARKED_RED), ("+", Colour.GREEN, Colour.MARKED_GREEN))


def print_diff(diff: Diff) -> None:
    for line in _coloured_lines(diff) if is_terminal() else map(printable, diff.lines()):
        print(line)


def _coloured_lines(diff: Diff) -> Iterator[str]:
    yield coloured(f"--- {diff.old_name}", Colour.BOLD)
    yield coloured(f"+++ {diff.new_name}", Colour.BOLD)
    for hunk in diff.hunks:
        yield coloured(hunk.heading, Colour.CYAN)
        for passage in hunk.passages:
            yield from (printable(f" {line}") for line in passage.kept)
            yield from _with_marked_words(passage)
    if diff.remark:
        yield printable(diff.remark)


def _with_marked_words(passage: Passage) -> Iterator[str]:
    for (sign, usual, marked), lines in zip(_SIDES, marked_words(passage), strict=True):
        for line in lines:
            yield coloured(sign, usual) + "".join(
                coloured(text, marked if differs else usual) for text, differs in line
            )


def wait_until_output_is_read() -> None:
    """Waits until standard output is on disk or has been read from its pipe. Raises OSError."""
    sys.stdout.flush()
    descriptor = sys.stdout.fileno()
    mode = os.fstat(descriptor).st_mode
    if stat.S_ISREG(mode):
        os.fsync(descriptor)
    elif (stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode)) and sys.platform == "linux":
        _await_reading(descriptor, is_socket=stat.S_ISSOCK(mode))


def _await_reading(descriptor: int, *, is_socket: bool) -> None:
    """Waits for a pipe to empty, but not for ever: its reader may be waiting for us to exit."""
    errors = select.poll()
    errors.register(descriptor, select.POLLERR)
    give_up_at = time.monotonic() + _PATIENCE_SECONDS
    while True:
        was_read = not _unread_bytes(descriptor, is_socket)
        has_error = any(events & select.POLLERR for _, events in errors.poll(0))
        # A socket that is closed unread drops the data and reports an error. A pipe keeps the data.
        if has_error and (is_socket or _unread_bytes(descriptor, is_socket)):
            raise BrokenPipeError(errno.EPIPE, os.strerror(errno.EPIPE))
        if was_read or time.monotonic() > give_up_at:
            return
        time.sleep(0.005)


def _unread_bytes(descriptor: int, is_socket: bool) -> int:
    import fcntl
    import termios

    answer = fcntl.ioctl(descriptor, termios.TIOCOUTQ if is_socket else termios.FIONREAD, bytes(4))
    return int.from_bytes(answer, sys.byteorder)


def exit_with(error: CrawlError) -> NoReturn:
    tell(f"Error: {error}")
    sys.exit(error.exit_code)


def tell(line: str) -> None:
    """Prints a remark on standard error, apart from the results."""
    sys.stdout.flush()
    print(printable(line), file=sys.stderr)


def abandon_output() -> None:
    """Discards standard output after a failed write, or Python tries again at exit and prints an error."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
