"""The SQL that says whether a site itself is in a bad state, whatever its last run made of it."""

from collections.abc import Mapping
from typing import NamedTuple

from crawlproj.common.text import counted
from crawlproj.sites.registry import Site
from crawlproj.sites.scope import Role
from crawlproj.store.database import Database, batch
from crawlproj.store.urls import IS_IN_TROUBLE
from crawlproj.store.visits import IN_PLACE_OF_THE_PAGE

_FEWEST_BROKEN_LINKS = 10
_CRAWLED = f"site_id = :site AND role = '{Role.CRAWL}' AND due_at IS NOT NULL"
_IS_FAILING = f"{IS_IN_TROUBLE} AND failures > 0 AND {_CRAWLED}"
_MOST_URLS_TO_COMPARE = 2000


class _Failing(NamedTuple):
    urls: int
    pages: int
    """Those that have had a page, or that the user named."""


class _Unmatched(NamedTuple):
    url: str
    selectors: str


def quickest_join(db: Database, site_id: int, indexed_condition: str) -> str:
    """SQL that joins a site's URLs to the rows of `urls` in a partial index, starting from the fewer.

    SQLite keeps the written order. Always starting from the index would read it once for each small site.
    """
    known = db.value(
        """SELECT count(*) FROM (
            SELECT 1 FROM site_urls WHERE site_id = :site AND due_at IS NOT NULL LIMIT :most) AS known""",
        site=site_id,
        most=_MOST_URLS_TO_COMPARE,
    )
    has_more = f"SELECT 1 FROM urls WHERE {indexed_condition} LIMIT 1 OFFSET :known"
    if known < _MOST_URLS_TO_COMPARE and db.value(has_more, known=known):
        return "site_urls CROSS JOIN urls USING (url_id)"
    return "urls CROSS JOIN site_urls USING (url_id)"


def widespread_problem(db: Database, site: Site) -> str | None:
    """What is wrong with most of the site, if anything is."""
    return _mostly_failing(db, site) or _mostly_unmatched(db, site)


def wall_around(db: Database, site: Site) -> str | None:
    """The words for it, if most of the site answers with a stand-in."""
    walled = f"{_failing_rows(db, site)} AND error LIKE '%{IN_PLACE_OF_THE_PAGE}'"
    count = db.value(f"SELECT count(*) {walled}", site=site.site_id)
    if not count or 2 * count <= (visited := _count_visited(db, site, 2 * count)):
        return None
    error = db.value(f"SELECT min(error) {walled}", site=site.site_id)
    return f"fails on {count:,} of {counted(visited, 'page')}: {error}"


def set_unmatched(db: Database, site: Site, is_unmatched: Mapping[str, bool]) -> None:
    """Notes, by URL, whether the site's `select` has found nothing in the page."""
    db.run(
        f"""INSERT INTO hints (url_id, site_id, unmatched) SELECT url_id, :site, unmatched
        FROM {batch("rows", "url", "unmatched")} AS given CROSS JOIN urls USING (url) WHERE true
        ON CONFLICT (url_id, site_id) DO UPDATE SET unmatched = excluded.unmatched""",
        site=site.site_id,
        rows=[(url, selectors_of(site, url) if each else None) for url, each in is_unmatched.items()],
    )


def selectors_of(site: Site, url: str) -> str:
    content_filter = site.filter_for(url)
    return (content_filter.select or "") + (content_filter.select_json or "")


def _failing_rows(db: Database, site: Site) -> str:
    return f"FROM {quickest_join(db, site.site_id, IS_IN_TROUBLE)} WHERE {_IS_FAILING}"


def _mostly_failing(db: Database, site: Site) -> str | None:
    """A dead page that no link or sitemap names any more has been taken down on purpose."""
    (failing,) = db.rows(
        _Failing,
        f"""SELECT count(*), count(*) FILTER (WHERE EXISTS (SELECT 1 FROM copies WHERE url_id = urls.url_id)
            OR EXISTS (SELECT 1 FROM starts WHERE url_id = urls.url_id AND site_id = :site))
        {_failing_rows(db, site)} AND (depth = 0 OR coalesce(status_code, 0) NOT IN (404, 410)
            OR EXISTS (SELECT 1 FROM links WHERE target_id = urls.url_id)
            OR EXISTS (SELECT 1 FROM hints
                WHERE url_id = urls.url_id AND site_id = :site AND sitemap_id > 0))""",
        site=site.site_id,
    )
    count = failing.urls if failing.urls >= _FEWEST_BROKEN_LINKS else failing.pages
    if not count or 2 * count <= (visited := _count_visited(db, site, 2 * count)):
        return None
    if visited == 1:
        return "its only page is dead or failing"
    return f"{failing.urls:,} of {counted(visited, 'page')} are dead or failing"


def _mostly_unmatched(db: Database, site: Site) -> str | None:
    has_select = site.options.select or site.options.select_json
    selecting = [url for url in site.filters if selectors_of(site, url)]
    if not (has_select or selecting):
        return None
    rows = db.rows(
        _Unmatched,
        f"""SELECT url, unmatched FROM site_urls CROSS JOIN hints USING (url_id, site_id)
        CROSS JOIN urls USING (url_id) WHERE {_CRAWLED} AND unmatched IS NOT NULL""",
        site=site.site_id,
    )
    count = sum(selectors == selectors_of(site, url) for url, selectors in rows)
    is_page = "status_code BETWEEN 200 AND 299"
    pages = _count_visited(db, site, 2 * count, is_page) if has_select else len(selecting)
    return f"select finds nothing on {count:,} of {counted(pages, 'page')}" if 2 * count > pages else None


def _count_visited(db: Database, site: Site, most: int, condition: str = "true") -> int:
    """Counting stops at `most`, as a large and healthy site would take long."""
    query = f"""SELECT count(*) FROM (SELECT 1 FROM site_urls CROSS JOIN urls USING (url_id)
        WHERE {_CRAWLED} AND mtime IS NOT NULL AND {condition} LIMIT :most) AS visited"""
    return int(db.value(query, site=site.site_id, most=most))
