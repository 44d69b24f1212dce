"""The SQL behind the link reports."""

from collections.abc import Iterator
from typing import NamedTuple

from crawlproj.sites.link_graph import IS_A_STYLE_SHEET, REDIRECT_TARGET
from crawlproj.sites.registry import IS_CRAWLED
from crawlproj.sites.scope import LinkKind, Role
from crawlproj.store.database import Database, batch
from crawlproj.store.urls import IS_LIVE

_IS_VISITED = """(SELECT 1 FROM site_urls WHERE url_id = urls.url_id AND due_at IS NOT NULL
    AND (:site IS NULL OR site_id = :site) LIMIT 1) IS NOT NULL"""
_IS_A_SHEET_IN_USE = f"""(SELECT {IS_A_STYLE_SHEET} FROM copies WHERE url_id = urls.url_id) AND {_IS_VISITED}
    AND EXISTS (SELECT 1 FROM links AS use WHERE use.target_id = urls.url_id)"""
_FROM_REFERRER = f"""kind != {LinkKind.REDIRECT} AND urls.url_id = source_id
    AND ({IS_LIVE} AND {IS_CRAWLED} OR kind = {LinkKind.ASSET} AND {_IS_A_SHEET_IN_USE})"""
_IS_READ = "(names IS NOT NULL AND coalesce(anchors.digest, '') = coalesce(copies.digest, ''))"


class Answer(NamedTuple):
    """The last visit to a URL that gave no page."""

    url: str
    status_code: int | None
    error: str | None
    blocked: str | None
    target: str | None
    is_start: bool
    was_visited: bool


class Holder(NamedTuple):
    """A live page of one site, with the packed details of its links if those were read."""

    url: str
    status_code: int
    content_type: str | None
    digest: str
    site_id: int
    revision: int
    is_read: bool
    details: str | None


class Target(NamedTuple):
    """A visited URL that a fragment leads to, with its packed anchors if those were read."""

    url: str
    status_code: int | None
    content_type: str | None
    digest: str | None
    names: str | None
    location: str | None
    location_fragment: str | None


class Orphan(NamedTuple):
    """A live page that no chain of links reaches."""

    url: str
    status_code: int | None


def answers_other_than_pages(db: Database, site_id: int | None) -> Iterator[Answer]:
    """The URLs that failed, redirect or are blocked, among those that a site still visits."""
    return db.stream(
        Answer,
        f"""SELECT url, status_code, error, blocked, {REDIRECT_TARGET}, EXISTS (
            SELECT 1 FROM starts WHERE url_id = urls.url_id AND start_id = urls.url_id
                AND (:site IS NULL OR site_id = :site)), mtime IS NOT NULL
        FROM urls WHERE (blocked IS NOT NULL OR coalesce(status_code, 0) NOT BETWEEN 200 AND 299) AND EXISTS (
            SELECT 1 FROM site_urls WHERE url_id = urls.url_id AND due_at IS NOT NULL
                AND (mtime IS NOT NULL OR blocked IS NOT NULL OR role = '{Role.CHECK}'))
            AND NOT EXISTS (SELECT 1 FROM doubts WHERE url_id = urls.url_id AND loss = 'moved')""",
        site=site_id,
    )


def link_holders(db: Database, site_id: int | None) -> Iterator[Holder]:
    """The pages that may hold fragments or malformed links."""
    return db.stream(
        Holder,
        f"""SELECT url, copies.status_code, copies.content_type, copies.digest, site_id, revision,
            {_IS_READ}, details
        FROM site_urls CROSS JOIN sites USING (site_id) CROSS JOIN urls USING (url_id)
        CROSS JOIN copies USING (url_id) LEFT JOIN anchors USING (url_id)
        WHERE role = '{Role.CRAWL}' AND (:site IS NULL OR site_id = :site) AND {IS_LIVE}
            AND (details IS NOT NULL OR NOT {_IS_READ})""",
        site=site_id,
    )


def targets_at(db: Database, urls: list[str], site_id: int | None) -> list[Target]:
    """Those of the URLs that the site visits."""
    return db.rows(
        Target,
        f"""SELECT url, urls.status_code, urls.content_type, copies.digest,
            CASE WHEN {_IS_READ} THEN names END,
            CASE WHEN urls.status_code >= 300 THEN {REDIRECT_TARGET} END, location_fragment
        FROM urls LEFT JOIN copies USING (url_id) LEFT JOIN anchors USING (url_id)
        WHERE url IN {batch("urls", "url")} AND blocked IS NULL AND {_IS_VISITED}""",
        urls=urls,
        site=site_id,
    )


def count_nofollow(db: Database, site_id: int | None) -> int:
    """How many URLs are left out because only nofollow links lead to them, and no site asks for them."""
    count: int = db.value(
        f"""SELECT count(DISTINCT url_id) FROM site_urls AS own
        WHERE role = '{Role.NOFOLLOW}' AND (:site IS NULL OR site_id = :site)
            AND NOT EXISTS (SELECT 1 FROM site_urls WHERE url_id = own.url_id AND due_at IS NOT NULL)""",
        site=site_id,
    )
    return count


def referrers(db: Database, url: str, site_id: int | None, most: int | None = None) -> list[str]:
    """The live, crawled pages and the style sheets that link to the URL or embed it."""
    found = db.column(
        f"""SELECT DISTINCT url FROM links CROSS JOIN urls
        WHERE target_id = (SELECT url_id FROM urls WHERE url = :url) AND {_FROM_REFERRER}
        LIMIT {most or "ALL"}""",
        url=url,
        site=site_id,
    )
    return sorted(found)


def with_referrers(db: Database, urls: list[str], site_id: int | None) -> set[str]:
    """Those of the URLs that have any."""
    query = f"""SELECT url FROM urls AS target WHERE url IN {batch("urls", "url")}
        AND EXISTS (SELECT 1 FROM links CROSS JOIN urls
            WHERE target_id = target.url_id AND {_FROM_REFERRER})"""
    return set(db.column(query, urls=urls, site=site_id))


def orphans(db: Database, site_id: int | None) -> Iterator[Orphan]:
    return db.stream(
        Orphan,
        f"""WITH RECURSIVE reached(url_id) AS (
            SELECT start_id FROM starts WHERE :site IS NULL OR site_id = :site
            UNION
            SELECT target_id FROM reached JOIN links ON source_id = reached.url_id
        )
        SELECT url, status_code FROM urls
        WHERE url_id IN (SELECT url_id FROM urls EXCEPT SELECT url_id FROM reached) AND {IS_LIVE}
        AND {IS_CRAWLED}
        ORDER BY urls.url""",
        site=site_id,
    )
