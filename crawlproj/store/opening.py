"""Opens the store at a location: a file's path, or a `postgresql://` URL."""

import os
import re
from contextlib import closing
from pathlib import Path

from crawlproj.errors import CrawlError, MissingExtraError, StoreError, UsageError
from crawlproj.rules.file_names import absolute_path
from crawlproj.store.database import Database
from crawlproj.store.dialects.sqlite import Sqlite
from crawlproj.store.schema import MIGRATIONS, migrate, version_of

_SERVER_SCHEMES = ("postgresql://", "postgres://")


def open_store(location: str | Path) -> Database:
    """To crawl with. It is created or upgraded, and anything that is no store is left as it was."""
    db = _connect(str(location), create=True, write=True)
    # Two processes must not both set up a new store.
    with db.exclusively("opening"):
        db.prepare_to_crawl()
        if version_of(db) < len(MIGRATIONS):
            migrate(db)
    return db


def open_existing(location: str | Path, *, to_write: bool) -> Database:
    """For the commands that report on a store. They never create one."""
    db = open_to_look(str(location), to_write=to_write)
    if db is None:
        raise StoreError(f"there is no store at {name_of(str(location))}: run a crawl first, or set CRAWL_DB")
    if version_of(db) < len(MIGRATIONS):
        raise StoreError(f"the store {db.name} is in an older format: run a crawl first")
    return db


def open_to_look(location: str, *, to_write: bool = False) -> Database | None:
    """A store of any age, or None if there is none."""
    if not _is_url(location) and not os.path.lexists(absolute_path(location)):
        return None
    db = _connect(location, create=False, write=to_write)
    if "urls" in db.tables():
        return db
    db.close()
    return None


def name_of(location: str) -> str:
    """The location without a password."""
    if not _is_url(location):
        return str(absolute_path(location))
    with closing(_connect(location, create=False, write=False)) as db:
        return db.name


def _connect(location: str, *, create: bool, write: bool) -> Database:
    db = (
        _connect_to_server(location)
        if _is_url(location)
        else Sqlite.connect(absolute_path(location), create=create, write=write)
    )
    try:
        version_of(db)
    except CrawlError:
        db.close()
        raise
    return db


def _connect_to_server(url: str) -> Database:
    if not url.startswith(_SERVER_SCHEMES):
        raise UsageError("a store is a file's path or a postgresql:// URL, and no other kind of URL")
    try:
        from crawlproj.store.dialects.postgresql import Postgresql
    except ImportError:
        raise MissingExtraError("a PostgreSQL store", "'psycopg[binary]'") from None
    return Postgresql(url)


def _is_url(location: str) -> bool:
    """Also what was meant as one, which must not become a file that has a password in its name."""
    return "://" in location or bool(re.match(r"postgres(ql)?:|(.*\s)?(password|dbname|host)=", location))
