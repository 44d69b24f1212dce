"""The SQL for which pages belong in an export. An outage drops none of them."""

from collections.abc import Iterator
from typing import NamedTuple

from crawlproj.changes.versions import Snapshot
from crawlproj.sites.scope import Role
from crawlproj.store.database import Database, batch, seconds
from crawlproj.store.urls import DEFINITE_STATUS, IS_LIVE
from crawlproj.store.visits import Block

IS_NOT_OMITTED = """NOT EXISTS (SELECT 1 FROM omissions
    WHERE omissions.url_id = site_urls.url_id AND omissions.site_id = site_urls.site_id)"""
"""SQL, for a row of `site_urls`."""
# A row that a program or a person wrote has no copy, and belongs to no site.
_BELONGS = f"""{IS_LIVE} AND blocked IS DISTINCT FROM '{Block.ROBOTS}' AND (
    :site IS NULL AND copies.url_id IS NULL OR EXISTS (
        SELECT 1 FROM site_urls WHERE site_urls.url_id = urls.url_id AND role = '{Role.CRAWL}'
        AND (:site IS NULL OR site_id = :site) AND {{}}))"""
_IS_CRAWLED = _BELONGS.format("true")
_IS_DOCUMENT = _BELONGS.format(IS_NOT_OMITTED)
_TABLES = "urls LEFT JOIN copies ON copies.url_id = urls.url_id"
_STORED = "CASE WHEN copies.url_id IS NULL THEN urls.{0} ELSE copies.{0} END".format
_PAGES = f"""SELECT url, {DEFINITE_STATUS}, {_STORED("content_type")}, {_STORED("size")},
    {seconds("ctime")}, {seconds("mtime")}, digest, downloaded_at, headers FROM {_TABLES}"""


class Page(NamedTuple):
    """A page whose last definite answer was 2xx."""

    url: str
    status_code: int
    content_type: str | None
    size: int | None
    ctime: float | None
    mtime: float | None
    digest: str | None
    """None, like the fields below, where the row was not written by a crawl."""
    downloaded_at: float | None
    headers: str | None

    @property
    def snapshot(self) -> Snapshot | None:
        return (
            Snapshot(self.digest, self.content_type, self.size, self.downloaded_at or 0)
            if self.digest
            else None
        )


class _Url(NamedTuple):
    url: str


def crawled_pages(db: Database, site_id: int | None) -> Iterator[Page]:
    """The live pages that a site still crawls, or that any does, whether or not they are documents."""
    return db.stream(Page, f"{_PAGES} WHERE {_IS_CRAWLED} ORDER BY urls.url_id", site=site_id)


def corpus_pages(db: Database, site_id: int | None) -> Iterator[Page]:
    """Those of the crawled pages that are documents."""
    return db.stream(Page, f"{_PAGES} WHERE {_IS_DOCUMENT} ORDER BY urls.url_id", site=site_id)


def corpus_urls(db: Database, site_id: int | None) -> Iterator[str]:
    query = f"SELECT url FROM {_TABLES} WHERE {_IS_DOCUMENT} ORDER BY urls.url_id"
    return (row.url for row in db.stream(_Url, query, site=site_id))


def corpus_pages_at(db: Database, site_id: int | None, urls: list[str]) -> dict[str, Page]:
    """Those of the URLs that are documents."""
    query = f"{_PAGES} WHERE url IN {batch('urls', 'url')} AND {_IS_DOCUMENT}"
    return {page.url: page for page in db.rows(Page, query, site=site_id, urls=urls)}


def has_copy(db: Database, url: str) -> bool:
    return bool(db.value("SELECT 1 FROM urls JOIN copies USING (url_id) WHERE url = :url", url=url))
