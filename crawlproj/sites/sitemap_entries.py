"""The SQL for what each site's sitemaps listed when they were last read."""

import json
import time
from dataclasses import dataclass
from typing import NamedTuple

from crawlproj.common.batches import batches
from crawlproj.fetching.validators import Validators
from crawlproj.sites.due import is_announcement
from crawlproj.sites.planner import Planner
from crawlproj.sites.traps import is_trap
from crawlproj.store.database import Database, batch, seconds
from crawlproj.store.urls import add_urls

_ENTRIES_AT_ONCE = 5000


class KnownSitemap(NamedTuple):
    """A sitemap file as it was last read. `children` are the files that it names, if it is an index."""

    validators: Validators
    children: list[str]


class _Entry(NamedTuple):
    url_id: int
    url: str
    visited_at: float | None
    sitemap_id: int | None
    lastmod: float | None


@dataclass(frozen=True, slots=True)
class StoredSitemaps:
    """One site's sitemap files and entries in the store, as one run updates them."""

    db: Database
    planner: Planner
    site_id: int
    started_at: float

    @property
    def _nowhere(self) -> int:
        """The `sitemap_id` of the site's entries that their file has dropped."""
        return -self.site_id

    def known(self, url: str) -> KnownSitemap | None:
        of_file = "FROM sitemaps WHERE site_id = :site AND url = :url"
        validators = self.db.row(
            Validators, f"SELECT {', '.join(Validators._fields)} {of_file}", site=self.site_id, url=url
        )
        children = self.db.value(f"SELECT children {of_file}", site=self.site_id, url=url)
        return KnownSitemap(validators, json.loads(children)) if validators else None

    def save(self, url: str, file: KnownSitemap, dates: dict[str, float | None] | None) -> None:
        """Stores a file's validators and its entries' dates. Without `dates`, its content is as before."""
        sitemap_id = self._id_of(url)
        values = file.validators._asdict() | {"children": json.dumps(file.children)}
        assignments = ", ".join(f"{name} = :{name}" for name in values)
        self.db.run(f"UPDATE sitemaps SET {assignments} WHERE sitemap_id = :id", id=sitemap_id, **values)
        if dates is None:
            return
        site = self.planner.sites.get(self.site_id)
        urls = [each for each in dates if site.scope.would_crawl(each) and not is_trap(each)]
        missing = set(self.db.column("SELECT url_id FROM hints WHERE sitemap_id = :id", id=sitemap_id))
        for some in batches(urls, _ENTRIES_AT_ONCE):
            missing -= self._take_in(sitemap_id, {each: dates[each] for each in some})
        # Another file of the index may list them now, so they have not left until all are read.
        self.db.run(
            f"""UPDATE hints SET sitemap_id = :nowhere WHERE site_id = :site
            AND url_id IN {batch("ids", "id")}""",
            nowhere=self._nowhere,
            site=self.site_id,
            ids=list(missing),
        )

    def complete(self, urls: list[str]) -> None:
        """Drops what these sitemaps do not list. Call it only if they are all, and each was read well."""
        dropped = self.db.column(
            f"SELECT sitemap_id FROM sitemaps WHERE site_id = :site AND url NOT IN {batch('urls', 'url')}",
            site=self.site_id,
            urls=urls,
        )
        self.db.run(f"DELETE FROM sitemaps WHERE sitemap_id IN {batch('ids', 'id')}", ids=dropped)
        left = self.db.column(
            f"SELECT url_id FROM hints WHERE sitemap_id IN {batch('ids', 'id')}",
            ids=[self._nowhere, *dropped],
        )
        self.db.run(
            f"""UPDATE hints SET sitemap_id = NULL, lastmod = NULL, moves = 0, moved_at = :now
            WHERE site_id = :site AND url_id IN {batch("ids", "id")}""",
            now=self.started_at,
            site=self.site_id,
            ids=left,
        )
        self.planner.set_due_times(left)

    def _id_of(self, url: str) -> int:
        find = "SELECT sitemap_id FROM sitemaps WHERE site_id = :site AND url = :url"
        add = "INSERT INTO sitemaps (site_id, url) VALUES (:site, :url) RETURNING sitemap_id"
        return int(
            self.db.value(find, site=self.site_id, url=url) or self.db.value(add, site=self.site_id, url=url)
        )

    def _take_in(self, sitemap_id: int, dates: dict[str, float | None]) -> set[int]:
        add_urls(self.db, dates, planned=True)
        entries = self.db.rows(
            _Entry,
            f"""SELECT urls.url_id, url, {seconds("mtime")}, sitemap_id, lastmod
            FROM urls LEFT JOIN hints ON hints.url_id = urls.url_id AND site_id = :site
            WHERE url IN {batch("urls", "url")}""",
            site=self.site_id,
            urls=list(dates),
        )
        news = [
            (entry.url_id, date, self._moved_at(entry, date))
            for entry in entries
            if _takes_over(entry, sitemap_id, date := _to_the_millisecond(dates[entry.url]))
        ]
        self.db.run(
            f"""INSERT INTO hints (url_id, site_id, sitemap_id, lastmod, moves, moved_at)
            SELECT url_id, :site, :sitemap, lastmod, CASE WHEN moved_at IS NULL THEN 0 ELSE 1 END, moved_at
            FROM {batch("news", "url_id", "lastmod", "moved_at")} AS given WHERE true
            ON CONFLICT (url_id, site_id) DO UPDATE SET sitemap_id = excluded.sitemap_id,
                lastmod = excluded.lastmod, moves = hints.moves + excluded.moves,
                moved_at = coalesce(excluded.moved_at, hints.moved_at)""",
            site=self.site_id,
            sitemap=sitemap_id,
            news=news,
        )
        self.planner.set_due_times([url_id for url_id, _, moved in news if moved])
        self.planner.classifier.adopt(
            self.planner.sites.get(self.site_id), [entry.url_id for entry in entries], are_listed=True
        )
        return {entry.url_id for entry in entries}

    def _moved_at(self, entry: _Entry, date: float | None) -> float | None:
        """When a new date announced a change. A visit earlier in this run has seen it, unless it is later."""
        now = time.time()
        if date is None or not is_announcement(entry.lastmod, date, entry.visited_at, now):
            return None
        return date if self.started_at < date <= now else self.started_at


def _takes_over(entry: _Entry, sitemap_id: int, date: float | None) -> bool:
    """Whether a file's date replaces the stored one. Where two files differ, the later date holds."""
    if entry.sitemap_id == sitemap_id:
        return date != entry.lastmod
    return (entry.sitemap_id or 0) <= 0 or (date or 0) >= (entry.lastmod or 0)


def _to_the_millisecond(date: float | None) -> float | None:
    """Rounds a date, as SQLite gives only fifteen digits back."""
    return None if date is None else round(date, 3)


def count_listed(db: Database, site_id: int) -> int:
    query = "SELECT count(*) FROM sitemaps CROSS JOIN hints USING (sitemap_id) WHERE sitemaps.site_id = :site"
    return int(db.value(query, site=site_id))
