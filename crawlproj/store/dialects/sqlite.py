"""SQLite: a file, and a folder of locks beside it."""

import os
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache, partial
from pathlib import Path
from typing import Any, Self

import orjson
from filelock import FileLock, Timeout

from crawlproj.common.unfinished import is_held
from crawlproj.errors import StoreError
from crawlproj.store.database import LOCK_TRY_SECONDS, WRITING, Database, Row, bound, expand, normalised
from crawlproj.store.dialects.lock_holders import holder_of
from crawlproj.store.migrations import Step

_CACHE_KIB = 8192
_INCREMENTAL = 2
_PAGES_A_SHRINK = 2000
_TURN_SECONDS = 0.4
# A writer that waits does not queue, but tries again every 0.1 seconds.
_GAP_SECONDS = 0.12
# Where SQLite's file formats put the writer's lock.
_WRITE_LOCK_IN_SHM, _WRITE_LOCK_WITHOUT_WAL = 120, 0x40000001
_SPELLINGS = {"IS NOT DISTINCT FROM": "IS", "IS DISTINCT FROM": "IS NOT", "LIMIT ALL": "LIMIT -1"}


class Sqlite(Database):
    """A store in a SQLite file."""

    def __init__(self, connection: sqlite3.Connection, name: str, *, is_shared: bool = False) -> None:
        super().__init__(name)
        self.connection = connection
        self.is_shared = is_shared
        self._locks: dict[str, FileLock] = {}
        self._gave_way_at = time.monotonic()
        self._unguarded_state: list[tuple[int, int]] | None = None
        """The files' sizes and times, for a connection that no lock protects from writers."""

    @classmethod
    def connect(cls, path: Path, *, create: bool, write: bool) -> Self:
        with _errors("open", str(path)):
            if create:
                with suppress(FileExistsError):
                    path.parent.mkdir(parents=True)
                with suppress(FileExistsError):
                    path.touch(mode=0o600, exist_ok=False)
            connection = _connection_to(path, f"mode={'rw' if write else 'ro'}")
            if write or not _lacks_shared_memory(connection, path):
                return cls(connection, str(path))
            connection.close()
            return cls._connect_without_locks(path)

    @classmethod
    def _connect_without_locks(cls, path: Path) -> Self:
        """Reads a store in a folder where SQLite cannot create the files that readers share with writers."""
        state = _state_of(path)
        has_log = _beside(path, "-wal").exists()
        db = cls(_connection_to(path, "mode=ro&vfs=unix-none" if has_log else "immutable=1"), str(path))
        # This keeps the log's index in memory.
        db.value("PRAGMA locking_mode = EXCLUSIVE")
        db._unguarded_state = state
        return db

    def prepare_to_crawl(self) -> None:
        # A power cut may then cost the last commits, but cannot damage the file.
        self.run("PRAGMA synchronous = NORMAL")
        # A statement that changes many rows keeps a journal, which would spill into a file.
        self.run("PRAGMA temp_store = MEMORY")
        self.run(f"PRAGMA cache_size = -{_CACHE_KIB}")
        if self.value("PRAGMA page_count") == 0:
            # It lets `prune` shrink the store while it is in use.
            self.run("PRAGMA auto_vacuum = INCREMENTAL")
        self.value("PRAGMA journal_mode = WAL")

    def run(self, sql: str, /, **parameters: object) -> int:
        with self._cursor() as cursor:
            return cursor.execute(_spelled(sql), bound(parameters)).rowcount

    def run_for_each(self, sql: str, rows: Sequence[dict[str, object]]) -> None:
        with self._cursor() as cursor:
            cursor.executemany(_spelled(sql), rows)

    def value(self, sql: str, /, **parameters: object) -> Any:
        with self._cursor() as cursor:
            rows = cursor.execute(_spelled(sql), bound(parameters)).fetchall()
        return rows[0][0] if rows else None

    def rows(self, row_type: type[Row], sql: str, /, **parameters: object) -> list[Row]:
        """Reads all rows as one JSON value, as `sqlite3` lets go of the interpreter lock for each row."""
        packed = self.value(_packed(sql, len(row_type._fields)), **parameters)
        return list(map(partial(tuple.__new__, row_type), orjson.loads(packed)))

    def stream(self, row_type: type[Row], sql: str, /, **parameters: object) -> Iterator[Row]:
        with self._cursor() as cursor:
            yield from map(partial(tuple.__new__, row_type), cursor.execute(_spelled(sql), bound(parameters)))

    @contextmanager
    def transaction(self) -> Iterator[None]:
        # A program's own connection may have begun one already, or may not manage them at all.
        began_here = not self.connection.in_transaction
        if began_here:
            self._wait_for_turn(partial(self._try_to_write, "BEGIN IMMEDIATE"))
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
        self.run("BEGIN")
        try:
            yield
        finally:
            self.connection.rollback()
            self.confirm_snapshot()

    def confirm_snapshot(self) -> None:
        if self._unguarded_state and self._unguarded_state != _state_of(Path(self.name)):
            raise StoreError(
                f"the store {self.name} changed while it was read from a read-only folder: try again"
            )

    def give_way(self) -> None:
        if time.monotonic() - self._gave_way_at > _TURN_SECONDS:
            time.sleep(_GAP_SECONDS)
            self._gave_way_at = time.monotonic()

    def acquire(self, lock: str) -> None:
        with _errors("use", self.name):
            self._lock_path(lock).parent.mkdir(exist_ok=True)
            self._locks[lock] = FileLock(self._lock_path(lock))
            self._wait_for_lock(lock, partial(_try_to_lock, self._locks[lock]))

    def release(self, lock: str) -> None:
        self._locks.pop(lock).release()

    def is_locked(self, lock: str) -> bool:
        with _errors("use", self.name):
            return is_held(self._lock_path(lock))

    def discard(self, lock: str) -> None:
        with suppress(OSError):
            self._lock_path(lock).unlink()

    def apply(self, step: Step) -> None:
        if statement := step if isinstance(step, str) else step.sqlite:
            self.run(statement)

    def tables(self) -> set[str]:
        names = self.column("SELECT name FROM sqlite_master WHERE type IN ('table', 'view')")
        return {name for name in names if not name.startswith("sqlite_")}

    def column_types(self, table: str) -> dict[str, str]:
        pairs = self.column(
            "SELECT json_array(lower(name), lower(type)) || '' FROM pragma_table_info(:table)", table=table
        )
        return dict(map(orjson.loads, pairs))

    def last_id(self, table: str, column: str) -> int:
        return int(self.value("SELECT seq FROM sqlite_sequence WHERE name = :table", table=table) or 0)

    def set_last_id(self, table: str, column: str, last_id: int) -> None:
        self.run("DELETE FROM sqlite_sequence WHERE name = :table", table=table)
        self.run("INSERT INTO sqlite_sequence (name, seq) VALUES (:table, :id)", table=table, id=last_id)

    def may_be_written(self) -> bool:
        path = Path(self.name).resolve()
        return os.access(path, os.W_OK) and os.access(path.parent, os.W_OK)

    def size(self) -> int:
        return int(self.value("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"))

    def shrink(self) -> None:
        while self.value("PRAGMA auto_vacuum") == _INCREMENTAL and self.value("PRAGMA freelist_count"):
            self._wait_for_turn(partial(self._try_to_write, f"PRAGMA incremental_vacuum({_PAGES_A_SHRINK})"))
            self.give_way()

    def tidy(self) -> None:
        self.shrink()

    def close(self) -> None:
        self.connection.close()

    def _holder_of(self, lock: str) -> str | None:
        if lock != WRITING:
            return holder_of(self._lock_path(lock))
        path = Path(self.name)
        return holder_of(_beside(path, "-shm"), _WRITE_LOCK_IN_SHM) or holder_of(
            path, _WRITE_LOCK_WITHOUT_WAL
        )

    def _try_to_write(self, statement: str) -> bool:
        with self._cursor() as cursor:
            try:
                # `execute` would stop a vacuum after its first page.
                cursor.executescript(statement)
            except sqlite3.OperationalError as error:
                if error.sqlite_errorname.startswith("SQLITE_BUSY"):
                    return False
                raise
        return True

    def _lock_path(self, lock: str) -> Path:
        return _beside(Path(self.name), "-locks") / lock

    @contextmanager
    def _cursor(self) -> Iterator[sqlite3.Cursor]:
        try:
            cursor = self.connection.cursor()
            cursor.row_factory = None
            yield cursor
        except sqlite3.Error as error:
            raise StoreError(f"cannot use the store {self.name}: {error}") from error


def _connection_to(path: Path, options: str) -> sqlite3.Connection:
    address = f"{path.absolute().as_uri()}?{options}"
    return sqlite3.connect(address, uri=True, timeout=LOCK_TRY_SECONDS, isolation_level=None)


def _lacks_shared_memory(connection: sqlite3.Connection, path: Path) -> bool:
    """Whether the store cannot be read in the usual way, because its folder is read-only."""
    if os.access(path.resolve().parent, os.W_OK):
        return False
    try:
        connection.execute("PRAGMA schema_version")
    except sqlite3.Error as error:
        return error.sqlite_errorname in ("SQLITE_CANTOPEN", "SQLITE_READONLY_DIRECTORY")
    return False


def _state_of(path: Path) -> list[tuple[int, int]]:
    state = []
    for file in (path, _beside(path, "-wal")):
        with suppress(FileNotFoundError):
            found = file.stat()
            state.append((found.st_size, found.st_mtime_ns))
    return state


def _beside(path: Path, ending: str) -> Path:
    return Path(f"{path.resolve()}{ending}")


def _try_to_lock(lock: FileLock) -> bool:
    try:
        lock.acquire(blocking=False)
    except Timeout:
        return False
    return True


@contextmanager
def _errors(verb: str, name: str) -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.Error) as error:
        raise StoreError(f"cannot {verb} the store {name}: {getattr(error, 'strerror', error)}") from error


@cache
def _spelled(sql: str) -> str:
    sql = normalised(sql)
    for standard, own in _SPELLINGS.items():
        sql = sql.replace(standard, own)
    return expand(
        sql,
        batch=_batch,
        seconds=lambda timestamp: f"round((julianday({timestamp}) - 2440587.5) * 86400, 3)",
        timestamp=lambda seconds: f"strftime('%Y-%m-%d %H:%M:%f', {seconds}, 'unixepoch')",
    )


def _batch(parameter: str, *columns: str) -> str:
    if len(columns) == 1:
        return f"(SELECT value AS {columns[0]} FROM json_each(:{parameter}))"
    cells = ", ".join(f"json_extract(value, '$[{index}]') AS {name}" for index, name in enumerate(columns))
    return f"(SELECT {cells} FROM json_each(:{parameter}))"


@cache
def _packed(sql: str, width: int) -> str:
    columns = ", ".join(f"c{index}" for index in range(width))
    return f"WITH result({columns}) AS ({sql}) SELECT json_group_array(json_array({columns})) FROM result"
