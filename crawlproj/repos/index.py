"""The repository cache's own SQLite file: its clones, and the URLs that are not worth trying."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from crawlproj.errors import StoreError
from crawlproj.repos.remotes import rank_after_use
from crawlproj.store.dialects.sqlite import Sqlite

_VERSION = 1
_TABLES = [
    """CREATE TABLE clones (
        key TEXT PRIMARY KEY,
        url TEXT NOT NULL,
        size INTEGER NOT NULL,
        is_whole BOOLEAN NOT NULL,            -- false from the start of an update to its end
        fetched_at REAL NOT NULL,
        failed_at REAL NOT NULL DEFAULT 0,
        uses INTEGER NOT NULL DEFAULT 0,
        used_at REAL,
        rank REAL
    ) WITHOUT ROWID""",
    "CREATE INDEX clones_by_rank ON clones (rank)",
    # Kept beside the clones, so that a use costs the same however many there are.
    "CREATE TABLE total AS SELECT 0 AS size",
    "CREATE TRIGGER added AFTER INSERT ON clones BEGIN UPDATE total SET size = size + NEW.size; END",
    "CREATE TRIGGER removed AFTER DELETE ON clones BEGIN UPDATE total SET size = size - OLD.size; END",
    """CREATE TRIGGER resized AFTER UPDATE OF size ON clones
        BEGIN UPDATE total SET size = size + NEW.size - OLD.size; END""",
    """CREATE TABLE bad_urls (
        key TEXT NOT NULL,
        way TEXT NOT NULL,                    -- a repository may be there for ssh, or with a password
        url TEXT NOT NULL,
        cause TEXT NOT NULL,
        failures INTEGER NOT NULL,
        until REAL NOT NULL,
        size INTEGER,                         -- if it was too large: at least this
        PRIMARY KEY (key, way)
    ) WITHOUT ROWID""",
]


class Clone(NamedTuple):
    """A clone's row in the index."""

    key: str
    url: str
    size: int
    is_whole: bool
    fetched_at: float
    failed_at: float
    uses: int
    used_at: float | None


class BadUrl(NamedTuple):
    """A URL that failed, and is not tried again for a while."""

    key: str
    way: str
    url: str
    cause: str
    failures: int
    until: float
    size: int | None


class RepoIndex:
    """The index of a cache. Each call has a connection of its own, so threads and forks share nothing."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def clone(self, key: str) -> Clone | None:
        with self._open() as db:
            return db.row(Clone, f"SELECT {', '.join(Clone._fields)} FROM clones WHERE key = :key", key=key)

    def clones(self) -> list[Clone]:
        """All clones, the least used first."""
        with self._open() as db:
            return db.rows(Clone, f"SELECT {', '.join(Clone._fields)} FROM clones ORDER BY rank")

    def total_size(self) -> int:
        with self._open() as db:
            return int(db.value("SELECT size FROM total"))

    def put(self, key: str, url: str, size: int, fetched_at: float) -> None:
        with self._writing() as db:
            db.run(
                """INSERT INTO clones (key, url, size, is_whole, fetched_at)
                VALUES (:key, :url, :size, true, :at)
                ON CONFLICT (key) DO UPDATE SET size = :size, is_whole = true, fetched_at = :at""",
                key=key,
                url=url,
                size=size,
                at=fetched_at,
            )
            db.run("DELETE FROM bad_urls WHERE key = :key", key=key)

    def note(self, key: str, **values: object) -> None:
        with self._writing() as db:
            changes = ", ".join(f"{name} = :{name}" for name in values)
            db.run(f"UPDATE clones SET {changes} WHERE key = :key", key=key, **values)

    def count_use(self, key: str, now: float) -> None:
        with self._writing() as db:
            rank = rank_after_use(db.value("SELECT rank FROM clones WHERE key = :key", key=key), now)
            update = "UPDATE clones SET uses = uses + 1, used_at = :now, rank = :rank WHERE key = :key"
            db.run(update, key=key, now=now, rank=rank)

    def drop(self, key: str) -> None:
        with self._writing() as db:
            for table in ("clones", "bad_urls"):
                db.run(f"DELETE FROM {table} WHERE key = :key", key=key)

    def bad_urls(self, key: str | None = None) -> list[BadUrl]:
        with self._open() as db:
            condition = "true" if key is None else "key = :key"
            return db.rows(
                BadUrl, f"SELECT {', '.join(BadUrl._fields)} FROM bad_urls WHERE {condition}", key=key
            )

    def put_bad(self, bad: BadUrl) -> None:
        with self._writing() as db:
            db.run(
                f"REPLACE INTO bad_urls VALUES ({', '.join(f':{name}' for name in bad._fields)})",
                **bad._asdict(),
            )

    def drop_expired(self, now: float) -> int:
        with self._writing() as db:
            return db.run("DELETE FROM bad_urls WHERE until < :now", now=now)

    @contextmanager
    def _writing(self) -> Iterator[Sqlite]:
        with self._open() as db, db.transaction():
            yield db

    @contextmanager
    def _open(self) -> Iterator[Sqlite]:
        try:
            with closing(Sqlite.connect(self._path, create=True, write=True)) as db:
                db.run("PRAGMA busy_timeout = 60000")
                # Syncing would cost more than all the rest of a use. A kill cannot harm the file.
                db.run("PRAGMA synchronous = OFF")
                if db.value("PRAGMA user_version") != _VERSION:
                    self._create(db)
                yield db
        except StoreError as error:
            if getattr(error.__cause__, "sqlite_errorname", "") not in ("SQLITE_NOTADB", "SQLITE_CORRUPT"):
                raise
            # Each clone is taken in again at its next use.
            self._path.replace(self._path.with_suffix(".damaged"))
            raise StoreError(
                f"the index {self._path} was damaged, and has been set aside: try again"
            ) from None

    def _create(self, db: Sqlite) -> None:
        with db.transaction():
            version = db.value("PRAGMA user_version")
            if version > _VERSION or (version == 0 and db.tables()):
                raise StoreError(f"{self._path} belongs to another program, or to a newer crawlproj")
            for statement in _TABLES if version == 0 else ():
                db.run(statement)
            db.run(f"PRAGMA user_version = {_VERSION}")
