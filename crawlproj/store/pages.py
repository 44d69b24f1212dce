"""The live pages: those whose last definite answer was 2xx, so an outage drops none."""

from collections.abc import Iterator
from typing import NamedTuple

from crawlproj.rules.scope import Role
from crawlproj.store.database import Database, seconds
from crawlproj.store.urls import DEFINITE_STATUS
from crawlproj.store.versions import Snapshot

IS_LIVE = f"""{DEFINITE_STATUS} BETWEEN 200 AND 299 AND NOT urls.by_spider
    AND NOT EXISTS (SELECT 1 FROM copies WHERE copies.url_id = urls.url_id AND checked_only)"""
IS_CRAWLED = f"""EXISTS (SELECT 1 FROM site_urls WHERE site_urls.url_id = urls.url_id
    AND role = '{Role.CRAWL}' AND (:site IS NULL OR site_id = :site))"""
"""SQL: the site with the id `:site`, or any if that is NULL, crawls this row of `urls`."""


class Page(NamedTuple):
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


def stored_snapshot(db: Database, url: str) -> Snapshot | None:
    return db.row(
        Snapshot,
        """SELECT digest, copies.content_type, copies.size, downloaded_at
        FROM urls JOIN copies USING (url_id) WHERE url = :url AND digest IS NOT NULL""",
        url=url,
    )


def crawling_site_ids(db: Database, url: str) -> list[int]:
    return db.column(
        """SELECT site_id FROM urls JOIN site_urls USING (url_id) WHERE url = :url AND role = :crawl
        ORDER BY site_id""",
        url=url,
        crawl=Role.CRAWL,
    )
