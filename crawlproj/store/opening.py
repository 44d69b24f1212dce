"""Finds and opens the store, whose location is a file's path or a `postgresql://` URL."""

import os
import re
from contextlib import closing
from pathlib import Path

from scrapy.settings import BaseSettings
from scrapy.utils.conf import closest_scrapy_cfg

from crawlproj.common.extras import Extra, MissingExtraError
from crawlproj.common.file_names import absolute_path
from crawlproj.errors import CrawlError, StoreError, UsageError
from crawlproj.store.database import Database
from crawlproj.store.dialects.sqlite import Sqlite
from crawlproj.store.migrations import MIGRATIONS
from crawlproj.store.schema import migrate, version_of

_SERVER_SCHEMES = ("postgresql://", "postgres://")

LEAVE_STORE_ALONE = "CRAWL_LEAVE_STORE_ALONE"
"""The setting by which the debugging commands turn off all that needs the store."""


def open_store(location: str | Path) -> Database:
    """Opens a store to write to, and creates or migrates it. Anything that is no store is left as it was."""
    db = _connect(str(location), create=True, write=True)
    # Two processes must not both set up a new store.
    with db.exclusively("opening"):
        db.prepare_to_crawl()
        if version_of(db) < len(MIGRATIONS):
            migrate(db)
    return db


def open_existing(location: str | Path, *, to_write: bool) -> Database:
    """Opens a store for a command that never creates one. One from an earlier release is migrated first."""
    db = open_to_look(str(location), to_write=to_write)
    if db is None:
        raise StoreError(
            f"there is no store at {name_of(str(location))}: add or crawl a site first, or set CRAWL_DB"
        )
    if (version := version_of(db)) == len(MIGRATIONS):
        return db
    db.close()
    if version == 0:
        raise StoreError(f"the store {db.name} holds only a urls table: run a crawl first")
    try:
        open_store(location).close()
    except StoreError as error:
        raise StoreError(f"an earlier release wrote this store, and upgrading it failed: {error}") from None
    return open_existing(location, to_write=to_write)


def open_to_look(location: str, *, to_write: bool = False) -> Database | None:
    """Opens a store of any format version as it is, or returns None if there is none."""
    if not _is_url(location) and not os.path.lexists(absolute_path(location)):
        return None
    db = _connect(location, create=False, write=to_write)
    if "urls" in db.tables():
        return db
    db.close()
    return None


def file_of(location: str) -> Path | None:
    """The path of a SQLite store. None: it is on a server."""
    return None if _is_url(location) else absolute_path(location)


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
        raise MissingExtraError("a PostgreSQL store", Extra.POSTGRESQL) from None
    return Postgresql(url)


def _is_url(location: str) -> bool:
    """Whether a location is a URL, or was meant as one. That must not become a file named for a password."""
    return "://" in location or bool(re.match(r"postgres(ql)?:|(.*\s)?(password|dbname|host)=", location))


def store_location(settings: BaseSettings) -> str:
    named = settings.get("CRAWL_DB") or os.environ.get("CRAWL_DB")
    return str(named or Path(closest_scrapy_cfg()).parent / "data" / "crawl.db")


def require_store(settings: BaseSettings, complaint: str) -> None:
    """Raises UsageError if there is no store, so that a command with nothing to do creates none."""
    location = store_location(settings)
    existing = open_to_look(location)
    if existing is None:
        raise UsageError(f"{complaint} (there is no store at {name_of(location)})")
    existing.close()
