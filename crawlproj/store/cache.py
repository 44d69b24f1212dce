"""The `urls` table, offered to any program."""

import sqlite3
import time
from collections.abc import Iterable, Mapping
from typing import Any

from crawlproj.common.http import NOT_MODIFIED, header_text, parse_length
from crawlproj.common.urls import identity
from crawlproj.store import copies, urls
from crawlproj.store.database import Database
from crawlproj.store.dialects.sqlite import Sqlite
from crawlproj.store.schema import migrate
from crawlproj.store.visits import Visit


class StoreView:
    """Looks up what a store knows."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def lookup(self, url: str) -> urls.KnownUrl | None:
        """The URL's row, under this spelling or the one that a crawl gives it."""
        return urls.look_up(self._database, url) or urls.look_up(self._database, identity(url) or url)

    def body(self, url: str) -> bytes | None:
        """The body of the URL's last 2xx answer to a crawl."""
        known = self.lookup(url)
        return copies.stored_body(self._database, known.url) if known else None


class Cache(StoreView):
    """The public class for the `urls` table. Each call commits, and URLs are stored as given."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        super().__init__(Sqlite(connection, "on this connection", is_shared=True))
        self.db = connection
        self._database.is_patient = lambda: False

    def initdb(self) -> None:
        """Create the tables, or bring them up to date."""
        migrate(self._database)

    def store_links(self, links: Iterable[str]) -> None:
        """Add the unknown URLs, and leave the known ones alone."""
        if isinstance(links, str):
            raise TypeError("store_links takes a list of URLs, not one URL")
        with self._database.transaction():
            urls.add_urls(self._database, links)

    def store_response(
        self, url: str, status_code: int | None = None, headers: Mapping[Any, Any] | None = None
    ) -> None:
        """Note a visit that was made just now."""
        found = {header_text(name).lower(): _last_value(value) for name, value in (headers or {}).items()}
        size = parse_length(found.get("content-length"))
        status = None if status_code is None else int(status_code)
        visit = Visit(url, time.time(), status, found.get("content-type"), size, status == NOT_MODIFIED)
        with self._database.transaction():
            urls.record_visits(self._database, [visit])


def _last_value(value: object) -> str | None:
    """A header's value. Scrapy's headers hold a list of values under each name."""
    if isinstance(value, list):
        value = value[-1] if value else None
    return None if value is None else header_text(value)
