"""What the queries need of a database. They are written once, and each dialect spells them its way."""

import logging
import re
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any, NamedTuple, TypeVar

import orjson

from crawlproj.common.text import printable
from crawlproj.errors import StoreLockedError
from crawlproj.store.migrations import Step

logger = logging.getLogger(__name__)

Row = TypeVar("Row", bound=NamedTuple)
Result = TypeVar("Result")

LOCK_TRY_SECONDS = 5
"""No signal cuts a wait for a lock short, so a long wait is made of short ones."""
WRITING = "writing"
"""The name of the lock by which writers take turns."""
_LOCK_POLL_SECONDS = 0.02
_SHUFFLE_KEYS = 1009
_QUOTED_OR_BLANK = re.compile(r"('[^']*')|(?:--.*|\s)+")
_MACRO = re.compile(r"<<(\w+) ([^>]*)>>")


def batch(parameter: str, *columns: str) -> str:
    """SQL for a table of the rows in a list parameter; a list of plain values has one column."""
    return f"<<batch {parameter} {' '.join(columns)}>>"


def batch_by_url(parameter: str, *columns: str) -> str:
    """Like `batch`, for rows that start with a URL. The known ones come with their `url_id`.

    The limit keeps SQLite from merging this into an update, and then reading it anew for each row.
    """
    cells = ", ".join(f"given.{name}" for name in columns)
    given = batch(parameter, "url", *columns)
    return f"(SELECT url_id, {cells} FROM {given} AS given CROSS JOIN urls USING (url) LIMIT ALL)"


def seconds(timestamp: str) -> str:
    """SQL for the Unix time of a timestamp, to the millisecond. NULL if it is none."""
    return f"<<seconds {timestamp}>>"


def timestamp(unix_time: str) -> str:
    return f"<<timestamp {unix_time}>>"


def shuffled(number: str) -> str:
    """SQL for a sort key that scatters neighbouring ids, in the same way each time."""
    return f"(({number}) * 7919 % {_SHUFFLE_KEYS})"


def is_sampled(number: str, *, wanted: int, among: int) -> str:
    """SQL that holds for about `wanted` of so many ids, and for the same ones each time."""
    return f"{shuffled(number)} < {1 + min(_SHUFFLE_KEYS, _SHUFFLE_KEYS * wanted // max(among, 1))}"


def normalised(sql: str) -> str:
    """The statement on one line and without comments, so that its layout cannot hide words from a dialect."""
    return _QUOTED_OR_BLANK.sub(lambda match: match[1] or " ", sql)


def expand(sql: str, **macros: Callable[..., str]) -> str:
    return _MACRO.sub(lambda macro: macros[macro[1]](*macro[2].split()), sql)


def bound(parameters: dict[str, object]) -> dict[str, object]:
    """The parameters as a driver takes them. A list travels as one JSON value."""
    return {
        name: orjson.dumps(value).decode() if isinstance(value, list) else value
        for name, value in parameters.items()
    }


class _Cell(NamedTuple):
    value: Any


class Database(ABC):
    """A connection to a store. It raises `StoreError`. `CROSS JOIN ... USING` joins in the order written."""

    is_shared: bool
    """Whether a program's own tables may lie beside the store's."""
    seconds_to_reconnect = 0.0
    """How long a living process may be without its locks."""
    longest_wait = 300.0
    """For another writer. Planning a very large site anew is one transaction."""
    longest_outage = 60.0
    """Of the server."""

    def __init__(self, name: str) -> None:
        self.name = name
        """For messages: it holds no password."""
        self.is_patient: Callable[[], bool] = lambda: True
        """Whether to go on waiting for another process, or for the server."""
        self.retries = 0
        """How often work was undone and repeated. Whatever was cached from that work is wrong."""

    @abstractmethod
    def prepare_to_crawl(self) -> None:
        """Set the connection up for many small writes."""

    @abstractmethod
    def run(self, sql: str, /, **parameters: object) -> int:
        """Runs a statement, and returns the number of rows changed."""

    @abstractmethod
    def run_for_each(self, sql: str, rows: Sequence[dict[str, object]]) -> None:
        """Runs a statement once for each row. It is for rows with bytes, which a JSON batch cannot carry."""

    @abstractmethod
    def value(self, sql: str, /, **parameters: object) -> Any:
        """The first cell of the first row, or None."""

    @abstractmethod
    def rows(self, row_type: type[Row], sql: str, /, **parameters: object) -> list[Row]: ...

    @abstractmethod
    def stream(self, row_type: type[Row], sql: str, /, **parameters: object) -> Iterator[Row]:
        """Yields the rows of a result of any length. Other queries may run meanwhile."""

    def row(self, row_type: type[Row], sql: str, /, **parameters: object) -> Row | None:
        return next(iter(self.rows(row_type, sql, **parameters)), None)

    def column(self, sql: str, /, **parameters: object) -> list[Any]:
        return [cell for (cell,) in self.rows(_Cell, sql, **parameters)]

    @abstractmethod
    def transaction(self) -> AbstractContextManager[None]:
        """A write transaction. Writers take turns, so what one reads stays true, and ids appear in order."""

    @abstractmethod
    def snapshot(self) -> AbstractContextManager[None]:
        """A read transaction, which sees one state of the store and holds up no writer."""

    @abstractmethod
    def confirm_snapshot(self) -> None:
        """Raises StoreError if what has been read may not be one state of the store."""

    @abstractmethod
    def give_way(self) -> None:
        """Lets waiting writers in. Long work calls it between its transactions."""

    def retrying(self, work: Callable[[], Result]) -> Result:
        """Does a transaction again if a lost connection undid it."""
        return work()

    @abstractmethod
    def acquire(self, lock: str) -> None:
        """Waits for a named lock and takes it. It is free again the moment that this process dies."""

    @abstractmethod
    def release(self, lock: str) -> None: ...

    @abstractmethod
    def is_locked(self, lock: str) -> bool:
        """Whether another process holds the lock."""

    @contextmanager
    def exclusively(self, lock: str) -> Iterator[None]:
        self.acquire(lock)
        try:
            yield
        finally:
            self.release(lock)

    @abstractmethod
    def discard(self, lock: str) -> None:
        """Clear up after a lock that will not be used again."""

    @abstractmethod
    def apply(self, step: Step) -> None:
        """Runs a step of a migration."""

    @abstractmethod
    def tables(self) -> set[str]: ...

    @abstractmethod
    def column_types(self, table: str) -> dict[str, str]:
        """A table's columns and their types, in lower case."""

    @abstractmethod
    def last_id(self, table: str, column: str) -> int:
        """The highest id ever given out."""

    @abstractmethod
    def set_last_id(self, table: str, column: str, last_id: int) -> None: ...

    @abstractmethod
    def may_be_written(self) -> bool:
        """Whether this user could open the store for writing."""

    @abstractmethod
    def size(self) -> int: ...

    @abstractmethod
    def shrink(self) -> None:
        """Returns free room to the system, in short transactions. It is cheap while there is little."""

    @abstractmethod
    def tidy(self) -> None:
        """Frees the room that deleted rows took, once a removal has ended."""

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def _holder_of(self, lock: str) -> str | None:
        """Words for the process that holds a named lock or `WRITING`, if it can be found."""

    def _wait_for_turn(self, try_to_write: Callable[[], bool]) -> None:
        give_up_at, told = time.monotonic() + self.longest_wait, None
        while not try_to_write():
            holder = self._named(WRITING)
            if not self.is_patient() or time.monotonic() > give_up_at:
                raise StoreLockedError(
                    f"cannot use the store {self.name}: another process keeps it locked{holder}"
                )
            if holder != told:
                logger.warning("Waiting for another process that is writing to the store%s.", told := holder)

    def _wait_for_lock(self, lock: str, try_to_lock: Callable[[], bool]) -> None:
        look_at, told = time.monotonic() + LOCK_TRY_SECONDS, None
        while not try_to_lock():
            time.sleep(_LOCK_POLL_SECONDS)
            if time.monotonic() > look_at:
                look_at += LOCK_TRY_SECONDS
                if (holder := self._named(lock)) != told:
                    logger.warning("Waiting for another process that is using the store%s.", told := holder)

    def _named(self, lock: str) -> str:
        holder = self._holder_of(lock)
        return f" ({printable(holder)})" if holder else ""
