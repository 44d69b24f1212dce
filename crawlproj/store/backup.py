"""Copies a whole store, between files and servers either way."""

from collections import namedtuple
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from crawlproj.common.batches import sized_batches
from crawlproj.common.unfinished import unfinished
from crawlproj.errors import StoreError, UsageError
from crawlproj.store.database import Database, seconds, timestamp
from crawlproj.store.opening import file_of, open_store, open_to_look
from crawlproj.store.schema import ID_COLUMNS, TABLES

# They tell of running processes, which stay with the original.
_LEFT_BEHIND = ("workers", "claims")
_ROWS_AT_ONCE = 2000
_BYTES_AT_ONCE = 16 * 1024 * 1024


def copy_to(source: Database, location: str) -> dict[str, int]:
    """Copies a store to a location that holds no data. Returns the number of rows in each table."""
    # Opening it to write would migrate it.
    if existing := open_to_look(location):
        with closing(existing):
            _refuse_if_filled(existing, ["urls"])
    path = file_of(location)
    if path is None or _has_content(path):
        with closing(open_store(location)) as destination:
            return _copy_store(source, destination)
    try:
        return _copy_to_new_file(source, path.resolve())
    except OSError as error:
        raise StoreError(f"cannot write the store {path}: {error.strerror}") from None


def _copy_to_new_file(source: Database, path: Path) -> dict[str, int]:
    """The file gets its name only once it is whole, as an empty store would pass for a backup."""
    with suppress(FileExistsError):
        path.parent.mkdir(parents=True)
    with unfinished(path.parent, Path.mkdir) as folder:
        draft = folder / path.name
        try:
            counts = _fill_file(source, draft)
        except StoreError as error:
            raise StoreError(str(error).replace(str(draft), str(path))) from None
        if _has_content(path):
            raise UsageError(f"{path} already holds data, and is left as it was")
        # SQLite would apply a log that a deleted store has left to this one.
        Path(f"{path}-wal").unlink(missing_ok=True)
        draft.replace(path)
    return counts


def _fill_file(source: Database, path: Path) -> dict[str, int]:
    with closing(open_store(path)) as destination:
        # On a full disk, closing would leave the rows in the write-ahead log, and report no error.
        destination.value("PRAGMA journal_mode = DELETE")
        counts = _copy_store(source, destination)
        destination.value("PRAGMA journal_mode = WAL")
    return counts


def _has_content(path: Path) -> bool:
    return path.exists() and not (path.is_file() and path.stat().st_size == 0)


def _copy_store(source: Database, destination: Database) -> dict[str, int]:
    """Copies every table or none, within a snapshot of the source. Returns the number of rows in each."""
    with destination.transaction():
        _refuse_if_filled(destination, TABLES)
        counts = {
            table: _copy_table(source, destination, table) for table in TABLES if table not in _LEFT_BEHIND
        }
        # Cursors rely on no `seq` being given out twice.
        for table, column in ID_COLUMNS.items():
            destination.set_last_id(table, column, source.last_id(table, column))
        source.confirm_snapshot()
    return counts


def _refuse_if_filled(destination: Database, tables: list[str]) -> None:
    if any(destination.value(f"SELECT 1 FROM {table} LIMIT 1") for table in tables):
        raise UsageError(f"{destination.name} already holds data, and is left as it was")


def _copy_table(source: Database, destination: Database, table: str) -> int:
    types, count = destination.column_types(table), 0
    values = (timestamp(f":{name}") if _is_time(kind) else f":{name}" for name, kind in types.items())
    insert = f"INSERT INTO {table} ({', '.join(types)}) VALUES ({', '.join(values)})"
    for rows in sized_batches(_read(source, table, types), _ROWS_AT_ONCE, _BYTES_AT_ONCE, _bytes_in):
        destination.run_for_each(insert, rows)
        count += len(rows)
    return count


def _read(source: Database, table: str, types: dict[str, str]) -> Iterator[dict[str, object]]:
    cells = ", ".join(seconds(name) if _is_time(kind) else name for name, kind in types.items())
    switches = [name for name, kind in types.items() if kind == "boolean"]
    row_type: Any = namedtuple("Row", list(types))  # type: ignore[misc]
    for row in source.stream(row_type, f"SELECT {cells} FROM {table}"):
        yield row._asdict() | {
            name: bool(cell) for name in switches if (cell := getattr(row, name)) is not None
        }


def _bytes_in(row: dict[str, object]) -> int:
    return sum(len(cell) for cell in row.values() if isinstance(cell, bytes))


def _is_time(kind: str) -> bool:
    return kind.startswith("timestamp")
