"""The SQL that stores each page's anchors, and the fragments of its links and redirects."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from crawlproj.content.anchors import may_have_anchors
from crawlproj.sites.frontier import make_due
from crawlproj.sites.link_graph import REDIRECT_TARGET
from crawlproj.store.copies import drop_validators
from crawlproj.store.database import Database, batch
from crawlproj.store.urls import IDS_OF_URLS
from crawlproj.store.visits import PackedAnchors, Visit


class _Checked(NamedTuple):
    url: str
    content_type: str | None


def record_locations(db: Database, visits: Sequence[Visit]) -> None:
    """Stores the fragments that redirects name."""
    rows = [(each.url, each.location_fragment) for each in visits if each.location_fragment is not None]
    if rows:
        db.run(
            f"""INSERT INTO anchors (url_id, location_fragment)
            SELECT url_id, fragment FROM {batch("rows", "url", "fragment")} AS given
            CROSS JOIN urls USING (url) WHERE true
            ON CONFLICT (url_id) DO UPDATE SET location_fragment = excluded.location_fragment""",
            rows=rows,
        )


def record_anchors(db: Database, pages: Mapping[str, PackedAnchors | None]) -> None:
    """Stores what was read in the present copies of these URLs. None: nothing was."""
    if read := [(url, each.names, each.details) for url, each in pages.items() if each]:
        db.run(
            f"""INSERT INTO anchors (url_id, digest, names, details)
            SELECT url_id, digest, names, details FROM {batch("rows", "url", "names", "details")} AS given
            CROSS JOIN urls USING (url) CROSS JOIN copies USING (url_id) WHERE true ON CONFLICT (url_id)
            DO UPDATE SET digest = excluded.digest, names = excluded.names, details = excluded.details""",
            rows=read,
        )
    if unread := [url for url, each in pages.items() if not each]:
        db.run(f"UPDATE anchors SET names = NULL, details = NULL WHERE url_id IN {IDS_OF_URLS}", urls=unread)
    _want_anchors(db, list({url for each in pages.values() if each for url in each.targets}))
    _fetch_again(db, unread)


def want_anchors_behind(db: Database, redirects: list[str]) -> None:
    """Passes the need for anchors on from these URLs to where they redirect."""
    _want_anchors(db, _wanted_through_redirects(db, redirects))


def _want_anchors(db: Database, urls: list[str]) -> None:
    """Notes that fragments lead to these URLs, so that a check reads them whole. A copy needs no note."""
    while urls and (
        new := db.column(
            f"""SELECT url FROM urls WHERE url IN {batch("urls", "url")}
            AND (SELECT 1 FROM copies WHERE url_id = urls.url_id AND digest IS NOT NULL
                AND urls.status_code < 300) IS NULL
            AND (SELECT 1 FROM anchors WHERE url_id = urls.url_id AND is_wanted) IS NULL""",
            urls=urls,
        )
    ):
        db.run(
            f"""INSERT INTO anchors (url_id, is_wanted) SELECT url_id, true FROM urls
            WHERE url IN {batch("urls", "url")} ON CONFLICT (url_id) DO UPDATE SET is_wanted = true""",
            urls=new,
        )
        _fetch_again(db, new)
        urls = _wanted_through_redirects(db, new)


def _wanted_through_redirects(db: Database, urls: list[str]) -> list[str]:
    query = f"""SELECT {REDIRECT_TARGET} FROM urls CROSS JOIN anchors USING (url_id)
        WHERE url IN {batch("urls", "url")} AND is_wanted AND status_code >= 300"""
    return list(filter(None, db.column(query, urls=urls))) if urls else []


def _fetch_again(db: Database, urls: list[str]) -> None:
    """Makes those pages due whose check was cut short before it was known that their anchors are wanted."""
    query = f"""SELECT url, copies.content_type FROM urls
        CROSS JOIN anchors USING (url_id) CROSS JOIN copies USING (url_id) WHERE url IN {batch("urls", "url")}
        AND is_wanted AND names IS NULL AND checked_only AND urls.status_code < 300"""
    checked = db.rows(_Checked, query, urls=urls) if urls else []
    if again := [page.url for page in checked if may_have_anchors(*page)]:
        drop_validators(db, again)
        make_due(db, again)
