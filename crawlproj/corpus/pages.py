"""The live pages, and their rows for JSON Lines and CSV. An outage drops none of them."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from crawlproj.changes.documents import StoredPage, started_ahead
from crawlproj.changes.reader import StoreReader, View
from crawlproj.changes.versions import Snapshot, versions_of
from crawlproj.common.times import iso_time
from crawlproj.content.document import Document
from crawlproj.sites.registry import IS_CRAWLED, Site, id_of
from crawlproj.store.database import Database, seconds
from crawlproj.store.urls import DEFINITE_STATUS, IS_LIVE

CSV_COLUMNS = ("url", "status_code", "content_type", "size", "ctime", "mtime", "title")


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


def live_pages(db: Database, site_id: int | None) -> Iterator[Page]:
    stored = "CASE WHEN copies.url_id IS NULL THEN urls.{0} ELSE copies.{0} END"
    return db.stream(
        Page,
        f"""SELECT url, {DEFINITE_STATUS}, {stored.format("content_type")}, {stored.format("size")},
            {seconds("ctime")}, {seconds("mtime")}, digest, downloaded_at, headers
        FROM urls LEFT JOIN copies USING (url_id)
        WHERE {IS_LIVE} AND (:site IS NULL OR {IS_CRAWLED}) ORDER BY url_id""",
        site=site_id,
    )


def is_live(db: Database, url: str) -> bool:
    return bool(db.value(f"SELECT 1 FROM urls WHERE url = :url AND {IS_LIVE}", url=url))


def page_rows(reader: StoreReader, site: Site | None) -> Iterator[dict[str, object]]:
    def start(page: Page) -> tuple[View, Callable[[], Document]]:
        view = reader.view_of(page.url, site)
        snapshot = last_match(reader, page, view)
        return view, reader.documents.start(
            StoredPage(page.url, snapshot, view.filter)
        ) if snapshot else Document

    for page, (view, finish) in started_ahead(live_pages(reader.db, id_of(site)), start):
        document = finish()
        yield {
            "url": page.url,
            "status_code": page.status_code,
            "content_type": page.content_type,
            "size": page.size,
            "ctime": page.ctime and iso_time(page.ctime),
            "mtime": page.mtime and iso_time(page.mtime),
            "title": document.title or None,
            "text": None if document.is_unmatched else view.template.text_of(document),
        }


def last_match(reader: StoreReader, page: Page, view: View) -> Snapshot | None:
    """The stored copy, or while `select` matches nothing in that, the last version in which it did."""
    if not (view.filter.select or view.filter.select_json):
        return page.snapshot
    snapshots = _newest_first(reader, page)
    return next(
        (each for each in snapshots if not reader.document(page.url, each, view).is_unmatched), page.snapshot
    )


def _newest_first(reader: StoreReader, page: Page) -> Iterator[Snapshot]:
    if page.snapshot:
        yield page.snapshot
        yield from (version.snapshot for version in reversed(versions_of(reader.db, page.url)))
