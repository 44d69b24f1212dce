"""The SQL for doubts: answers that are kept aside, while the page's copy, links and export stay."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import orjson

from crawlproj.changes.bad_days import Doubt, Loss
from crawlproj.common.http import BROKEN, Outcome
from crawlproj.common.text import json_text
from crawlproj.sites.link_graph import PageLinks
from crawlproj.sites.scope import LinkKind, Role
from crawlproj.store.copies import add_bodies, body_with_digest, drop_if_unused
from crawlproj.store.database import Database, batch, batch_by_url, seconds, shuffled, timestamp
from crawlproj.store.urls import IDS_OF_URLS, IS_LIVE
from crawlproj.store.visits import Copy, Tags, Visit

_LOSSES = {Outcome.DEAD: Loss.GONE, Outcome.REDIRECT: Loss.MOVED, Outcome.REFUSED: Loss.FORBIDDEN}
_VISIT_FIELDS = ("time", "status_code", "content_type", "size", "error", "private")
_CRAWLED = f"site_id = :site AND role = '{Role.CRAWL}'"


class KnownPage(NamedTuple):
    """A live page of a site that is in no doubt."""

    url: str
    visited_at: float
    is_failing: bool


class _LivePage(NamedTuple):
    url: str
    visited_at: float | None
    digest: str | None
    """Of an earlier doubt's body."""


class _Answer(NamedTuple):
    url: str
    answer: str
    digest: str | None


def keep_aside(
    db: Database, visits: Sequence[Visit], links: Mapping[str, PageLinks], run_id: int
) -> set[str]:
    """Makes a doubt of each visit that would cost a live page, and returns their URLs."""
    losing = {visit.url: visit for visit in visits if _may_be_a_loss(visit)}
    live = _live_pages(db, list(losing)) if losing else []
    if not live:
        return set()
    copies = [copy for page in live if (copy := losing[page.url].copy)]
    add_bodies(db, {copy.digest: copy.body for copy in copies if copy.digest and copy.body is not None})
    is_same = "doubts.loss = excluded.loss AND doubts.text_hash = excluded.text_hash"
    db.run(
        f"""INSERT INTO doubts (url_id, answer, digest, loss, text_hash, old_text_hash,
            first_at, last_at, run_id, runs, held)
        SELECT url_id, answer, digest, loss, text_hash, old_text_hash, time, time, :run, 1, false
        FROM {batch_by_url("rows", "answer", "digest", "loss", "text_hash", "old_text_hash", "time")} AS given
        WHERE true ON CONFLICT (url_id) DO UPDATE SET answer = excluded.answer, digest = excluded.digest,
            loss = excluded.loss, text_hash = excluded.text_hash, old_text_hash = excluded.old_text_hash,
            first_at = CASE WHEN {is_same} AND doubts.first_at < excluded.first_at THEN doubts.first_at
                ELSE excluded.first_at END,
            runs = CASE WHEN NOT ({is_same}) THEN 1
                WHEN doubts.run_id = excluded.run_id THEN doubts.runs ELSE doubts.runs + 1 END,
            last_at = excluded.last_at, run_id = excluded.run_id""",
        rows=[_row_of(losing[page.url], links.get(page.url), page.visited_at) for page in live],
        run=run_id,
    )
    drop_if_unused(db, [page.digest for page in live if page.digest])
    return {page.url for page in live}


def _may_be_a_loss(visit: Visit) -> bool:
    return bool(visit.replacement) or (visit.outcome in _LOSSES and not visit.is_known_redirect)


def drop_doubts(db: Database, urls: list[str]) -> None:
    digests = db.column(f"SELECT digest FROM doubts WHERE url_id IN {IDS_OF_URLS}", urls=urls)
    if digests:
        db.run(f"DELETE FROM doubts WHERE url_id IN {IDS_OF_URLS}", urls=urls)
        drop_if_unused(db, list(filter(None, digests)))


def take_back(db: Database, urls: list[str]) -> tuple[list[Visit], list[PageLinks]]:
    """The visits and links that were kept aside, to be written as if they had just come."""
    query = f"""SELECT url, answer, digest FROM urls CROSS JOIN doubts USING (url_id)
        WHERE url IN {batch("urls", "url")}"""
    visits, links, earlier = [], [], []
    for url, answer, digest in db.rows(_Answer, query, urls=urls):
        fields, copy, targets, visited_at = orjson.loads(answer)
        if copy:
            copy = Copy(
                [tuple(each) for each in copy[0]],
                copy[1],
                copy[2],
                body_with_digest(db, digest or ""),
                False,
                copy[3],
                Tags(*copy[4]) if copy[4:] and copy[4] else None,
            )
        visits.append(Visit(url, **dict(zip(_VISIT_FIELDS, fields, strict=True)), copy=copy))
        links += [] if targets is None else [PageLinks(url, {LinkKind(kind): urls for kind, urls in targets})]
        earlier.append((url, visited_at, visits[-1].outcome in BROKEN))
    # The row has already counted the visit.
    db.run(
        f"""UPDATE urls SET mtime = {timestamp("given.time")},
            failures = CASE WHEN given.broken AND failures > 0 THEN failures - 1 ELSE failures END
        FROM {batch("rows", "url", "time", "broken")} AS given WHERE urls.url = given.url""",
        rows=earlier,
    )
    return visits, links


def sites_in_doubt(db: Database) -> list[int]:
    return db.column(
        f"""SELECT DISTINCT site_id FROM doubts CROSS JOIN site_urls USING (url_id)
        WHERE role = '{Role.CRAWL}' ORDER BY site_id"""
    )


def doubts_of(db: Database, site_id: int) -> list[Doubt]:
    return db.rows(
        Doubt,
        f"""SELECT url, loss, text_hash, old_text_hash, first_at, last_at, runs, held,
            coalesce({seconds("mtime")}, 0), EXISTS (
            SELECT 1 FROM hints WHERE url_id = doubts.url_id AND site_id = :site
                AND moved_at IS NOT NULL AND coalesce(sitemap_id, 0) <= 0)
        FROM doubts CROSS JOIN site_urls USING (url_id) CROSS JOIN urls USING (url_id)
        WHERE {_CRAWLED} ORDER BY last_at, doubts.url_id""",
        site=site_id,
    )


def is_held(db: Database, site_id: int) -> bool:
    """Whether any of a site's answers were held back on a bad day."""
    query = f"SELECT 1 FROM doubts CROSS JOIN site_urls USING (url_id) WHERE held AND {_CRAWLED} LIMIT 1"
    return bool(db.value(query, site=site_id))


def known_pages(db: Database, site_id: int) -> Iterator[KnownPage]:
    """The pages that can vouch for a site, in an order that has nothing to do with their sections."""
    return db.stream(
        KnownPage,
        f"""SELECT url, coalesce({seconds("mtime")}, 0), failures > 0
        FROM site_urls CROSS JOIN urls USING (url_id) CROSS JOIN copies USING (url_id)
        WHERE {_CRAWLED} AND due_at IS NOT NULL AND {IS_LIVE} AND blocked IS NULL
            AND NOT EXISTS (SELECT 1 FROM doubts WHERE url_id = urls.url_id)
        ORDER BY {shuffled("urls.url_id")}, urls.url_id""",
        site=site_id,
    )


def mark_as_held(db: Database, urls: list[str]) -> None:
    db.run(f"UPDATE doubts SET held = true WHERE url_id IN {IDS_OF_URLS} AND NOT held", urls=urls)


def _live_pages(db: Database, urls: list[str]) -> list[_LivePage]:
    # SQLite 3.35 would turn an EXISTS here into a scan of all copies.
    return db.rows(
        _LivePage,
        f"""SELECT url, {seconds("mtime")}, (SELECT digest FROM doubts WHERE url_id = urls.url_id) FROM urls
        WHERE url IN {batch("urls", "url")} AND {IS_LIVE}
            AND (SELECT 1 FROM copies CROSS JOIN site_urls USING (url_id)
                WHERE copies.url_id = urls.url_id AND role = '{Role.CRAWL}' LIMIT 1) IS NOT NULL""",
        urls=urls,
    )


def _row_of(visit: Visit, links: PageLinks | None, visited_at: float | None) -> tuple[Any, ...]:
    copy, replacement = visit.copy, visit.replacement
    answer = [
        [getattr(visit, name) for name in _VISIT_FIELDS],
        copy
        and [copy.headers, copy.etag, copy.last_modified, copy.with_cookies, copy.tags and list(copy.tags)],
        links and list(links.targets.items()),
        visited_at,
    ]
    if replacement:
        loss = (Loss.REPLACED if replacement.may_be_an_outage else Loss.REWRITTEN), *replacement[:2]
    else:
        loss = _LOSSES[visit.outcome], "", ""
    return visit.url, json_text(answer), copy and copy.digest, *loss, visit.time
