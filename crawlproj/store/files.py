"""The store on disk: its file, and the folder of locks beside it."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from crawlproj.errors import StoreError
from crawlproj.store.database import Database
from crawlproj.store.schema import MIGRATIONS, migrate, version_of

_BUSY_SECONDS = 5
_CACHE_KIB = 8192


def open_store(path: Path) -> Database:
    """Open a store to write to, creating or upgrading it. Any other file is left as it was."""
    with file_errors(path):
        with suppress(FileExistsError):
            path.parent.mkdir(parents=True)
        with suppress(FileExistsError):
            path.touch(mode=0o600, exist_ok=False)
        db = _connect(path, "rw")
        # A power cut may then cost the last commits, but cannot damage the file.
        db.run("PRAGMA synchronous = NORMAL")
        # A statement that changes many rows keeps a journal, which would spill into a file.
        db.run("PRAGMA temp_store = MEMORY")
        db.run(f"PRAGMA cache_size = -{_CACHE_KIB}")
        # SQLite does not wait when two processes change the journal mode at once.
        with FileLock(lock_file(path, "opening")):
            if db.value("PRAGMA page_count") == 0:
                # It lets `prune` shrink the store while it is in use.
                db.run("PRAGMA auto_vacuum = INCREMENTAL")
            db.value("PRAGMA journal_mode = WAL")
            if version_of(db) < len(MIGRATIONS):
                migrate(db)
    return db


def read_store(path: Path) -> Database:
    with file_errors(path):
        return _connect(path, "ro")


def open_existing(path: Path, *, to_write: bool) -> Database:
    """For the commands that report on a store. They never create one."""
    with file_errors(path):
        if not path.exists():
            raise StoreError(f"there is no store at {path}: run a crawl first, or set CRAWL_DB")
        db = _connect(path, "rw" if to_write else "ro")
    if version_of(db) < len(MIGRATIONS):
        raise StoreError(f"the store {path} is empty or in an older format: run a crawl first")
    return db


def lock_file(store: Path, name: str) -> Path:
    folder = Path(f"{store.resolve()}-locks")
    folder.mkdir(exist_ok=True)
    return folder / name


@contextmanager
def file_errors(store: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.Error) as error:
        raise StoreError(f"cannot open the store {store}: {getattr(error, 'strerror', error)}") from error


def _connect(path: Path, mode: str) -> Database:
    address = f"{path.absolute().as_uri()}?mode={mode}"
    db = Database(sqlite3.connect(address, uri=True, timeout=_BUSY_SECONDS, isolation_level=None), str(path))
    try:
        version_of(db)
    except StoreError:
        db.connection.close()
        raise
    return db
