"""What the queries need of a database. They are written once, and each dialect spells them its way."""

import logging
import re
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from itertools import count
from typing import Any, NamedTuple, TypeVar

import orjson

from crawlproj.errors import StoreLockedError
from crawlproj.store.migrations import Step

logger = logging.getLogger(__name__)

Row = TypeVar("Row", bound=NamedTuple)
Result = TypeVar("Result")

LOCK_TRY_SECONDS = 5
"""No signal cuts a wait for a lock short, so a long wait is made of short ones."""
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


def each(array: str) -> str:
    """SQL for a table of the texts in a batch's cell, as `value`."""
    return f"<<each {array}>>"


def seconds(timestamp: str) -> str:
    """SQL for the Unix time of a timestamp, to the millisecond. NULL if it is none."""
    return f"<<seconds {timestamp}>>"


def timestamp(unix_time: str) -> str:
    return f"<<timestamp {unix_time}>>"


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

    def retrying(self, work: Callable[[], Result]) -> Result:
        """Does a transaction again if a lost connection undid it."""
        return work()

    @abstractmethod
    def acquire(self, lock: str) -> None:
        """Takes a named lock, which is free again the moment that this process dies."""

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
    def size(self) -> int: ...

    @abstractmethod
    def shrink(self) -> None:
        """Free the room that deleted rows took."""

    @abstractmethod
    def close(self) -> None: ...

    def _wait_for_turn(self, try_to_begin: Callable[[], bool]) -> None:
        give_up_at = time.monotonic() + self.longest_wait
        for attempt in count():
            if try_to_begin():
                return
            if not self.is_patient() or time.monotonic() > give_up_at:
                raise StoreLockedError(f"cannot use the store {self.name}: another process keeps it locked")
            if attempt == 0:
                logger.warning("Waiting for another process that is writing to the store.")
