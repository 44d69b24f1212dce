"""One SQLite connection: transactions, batches, and errors in the user's words."""

import logging
import sqlite3
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from itertools import count
from typing import Any, NamedTuple, TypeVar

import orjson

from crawlproj.errors import StoreError

Row = TypeVar("Row", bound=NamedTuple)

logger = logging.getLogger(__name__)

# Planning a very large site anew is one transaction, which other processes wait for.
_LONGEST_WAIT_SECONDS = 300


def batch(parameter: str, *columns: str) -> str:
    """SQL for a table of the rows in a list parameter; a list of plain values has one column."""
    if len(columns) == 1:
        return f"(SELECT value AS {columns[0]} FROM json_each(:{parameter}))"
    cells = ", ".join(f"json_extract(value, '$[{index}]') AS {name}" for index, name in enumerate(columns))
    return f"(SELECT {cells} FROM json_each(:{parameter}))"


def batch_by_url(parameter: str, *columns: str) -> str:
    """Like `batch`, for rows that start with a URL. The known ones come with their `url_id`.

    The limit keeps SQLite from merging this into an update, and then reading it anew for each row.
    """
    cells = ", ".join(f"given.{name}" for name in columns)
    given = batch(parameter, "url", *columns)
    return f"(SELECT url_id, {cells} FROM {given} AS given CROSS JOIN urls USING (url) LIMIT -1)"


def seconds(timestamp: str) -> str:
    """SQL for the Unix time of a timestamp in any spelling that SQLite reads, or else NULL."""
    return f"round((julianday({timestamp}) - 2440587.5) * 86400, 3)"


def timestamp(unix_time: str) -> str:
    """SQL for the stored spelling of a Unix time."""
    return f"strftime('%Y-%m-%d %H:%M:%f', {unix_time}, 'unixepoch')"


class Database:
    """Rows go in and come out as one JSON value per statement.

    `sqlite3` lets go of the interpreter lock for each row, and a thread beside a busy crawl waits
    milliseconds to get it back.
    """

    def __init__(self, connection: sqlite3.Connection, name: str) -> None:
        self.connection = connection
        self.name = name
        self.is_patient: Callable[[], bool] = lambda: True
        """Whether to go on waiting while another process writes."""

    def run(self, sql: str, /, **parameters: object) -> int:
        """Returns the number of rows changed."""
        with self._cursor() as cursor:
            return cursor.execute(sql, _bound(parameters)).rowcount

    def run_for_each(self, sql: str, rows: Sequence[dict[str, object]]) -> None:
        """For rows that hold bytes, which JSON cannot carry."""
        with self._cursor() as cursor:
            cursor.executemany(sql, rows)

    def value(self, sql: str, /, **parameters: object) -> Any:
        """The first cell of the first row, or None."""
        with self._cursor() as cursor:
            rows = cursor.execute(sql, _bound(parameters)).fetchall()
        return rows[0][0] if rows else None

    def rows(self, row_type: type[Row], sql: str, /, **parameters: object) -> list[Row]:
        packed = self.value(_packed(sql, len(row_type._fields)), **parameters)
        return list(map(row_type._make, orjson.loads(packed)))

    def stream(self, row_type: type[Row], sql: str, /, **parameters: object) -> Iterator[Row]:
        """Row by row, for reports, which have no crawl beside them and no bound on their length."""
        with self._cursor() as cursor:
            yield from map(partial(tuple.__new__, row_type), cursor.execute(sql, _bound(parameters)))

    def column(self, sql: str, /, **parameters: object) -> list[Any]:
        return [cell for (cell,) in orjson.loads(self.value(_packed(sql, 1), **parameters))]

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Writers take turns, so what a transaction reads stays true until it ends."""
        # A program's own connection may have begun one already, or may not manage them at all.
        began_here = not self.connection.in_transaction
        if began_here:
            self._begin()
        try:
            yield
            with self._cursor() as cursor:
                cursor.execute("COMMIT") if began_here else self.connection.commit()
        except BaseException:
            if began_here and self.connection.in_transaction:
                self.run("ROLLBACK")
            raise

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """All reads inside see one state of the store, and hold up no writer."""
        self.run("BEGIN")
        try:
            yield
        finally:
            self.connection.rollback()

    def shrink(self) -> None:
        """Give free pages back to the file system."""
        with self._cursor() as cursor:
            cursor.executescript("PRAGMA incremental_vacuum")

    def _begin(self) -> None:
        """Each try waits for the connection's own timeout, which no signal cuts short."""
        give_up_at = time.monotonic() + _LONGEST_WAIT_SECONDS
        for attempt in count():
            with self._cursor() as cursor:
                try:
                    cursor.execute("BEGIN IMMEDIATE")
                    return
                except sqlite3.OperationalError as error:
                    is_busy = error.sqlite_errorname.startswith("SQLITE_BUSY")
                    if not (is_busy and self.is_patient() and time.monotonic() < give_up_at):
                        raise
            if attempt == 0:
                logger.warning("Waiting for another process that is writing to the store.")

    @contextmanager
    def _cursor(self) -> Iterator[sqlite3.Cursor]:
        try:
            cursor = self.connection.cursor()
            cursor.row_factory = None
            yield cursor
        except sqlite3.Error as error:
            raise StoreError(f"cannot use the store {self.name}: {error}") from error


def _bound(parameters: dict[str, object]) -> dict[str, object]:
    return {
        name: orjson.dumps(value).decode() if isinstance(value, list) else value
        for name, value in parameters.items()
    }


@cache
def _packed(sql: str, width: int) -> str:
    columns = ", ".join(f"c{index}" for index in range(width))
    return f"WITH result({columns}) AS ({sql}) SELECT json_group_array(json_array({columns})) FROM result"
