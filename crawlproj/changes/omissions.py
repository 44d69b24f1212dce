"""Keeps the table `omissions` up to date: the pages that are no documents of a site.

Whatever may change them raises the site's `page_revision` above its `omissions_as_of`. The row of a page
that has gone stays, so that its loss and its return are no news either.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from hashlib import sha256
from typing import NamedTuple

from crawlproj.changes.documents import Documents, StoredPage, started_ahead
from crawlproj.changes.kinds import Kind
from crawlproj.changes.omission_rules import (
    Candidate,
    Reason,
    duplicates,
    naming_another,
    possible_duplicates,
)
from crawlproj.changes.stored_tags import read_stored_tags
from crawlproj.changes.versions import Snapshot
from crawlproj.common.text import json_text, short_hash
from crawlproj.common.urls import origin_of_row
from crawlproj.content.blocks import text_of, words_of
from crawlproj.content.document import EXTRACTOR_VERSION, Document
from crawlproj.content.template import Template
from crawlproj.sites.link_graph import redirect_target
from crawlproj.sites.registry import Site, Sites
from crawlproj.sites.scope import MAX_REDIRECTS, Role
from crawlproj.sites.starts import start_says
from crawlproj.sites.templates import Known, templates_of
from crawlproj.store.database import Database, batch, seconds
from crawlproj.store.urls import IS_LIVE
from crawlproj.store.visits import Block, Visit

_SAVED_AT_ONCE = 100
_IS_AVAILABLE = f"coalesce({IS_LIVE} AND blocked IS DISTINCT FROM '{Block.ROBOTS}', false)"
_COPIES = f"""site_urls CROSS JOIN urls USING (url_id) CROSS JOIN copies USING (url_id)
    WHERE site_id = :site AND due_at IS NOT NULL AND role = '{Role.CRAWL}' AND heading IS NOT NULL"""
_OF_PAGE = "url_id = urls.url_id AND site_id = :site"
_CANDIDATES = f"""SELECT urls.url_id, url, {_IS_AVAILABLE},
        (SELECT 1 FROM starts WHERE url_id = urls.url_id AND site_id + 0 = :site LIMIT 1) IS NOT NULL,
        NOT EXISTS (SELECT 1 FROM omissions WHERE {_OF_PAGE})
            AND NOT EXISTS (SELECT 1 FROM pending WHERE {_OF_PAGE} AND kind = '{Kind.NEW}'),
        noindex, canonical, heading, digest, copies.content_type, coalesce(copies.size, 0)"""


class _Omission(NamedTuple):
    url_id: int
    reason: str


class _Since(NamedTuple):
    url_id: int
    pending_id: int


class _Count(NamedTuple):
    reason: str
    pages: int


class _Content(NamedTuple):
    digest: str
    reading: str
    hash: str


def update_omissions(db: Database) -> None:
    """Brings all sites' omissions up to date. Call it outside any transaction: it makes its own."""
    for site_id in sites_with_due_omissions(db):
        for _ in omission_steps(db, site_id):
            pass


def sites_with_due_omissions(db: Database) -> list[int]:
    return db.column("SELECT site_id FROM sites WHERE page_revision > omissions_as_of")


def omission_steps(db: Database, site_id: int) -> Iterator[None]:
    """Brings one site's omissions up to date. The caller may stop at any step, and they then stay due."""
    if not _due(db, site_id):
        return
    yield from read_stored_tags(db)
    if due := _due(db, site_id):
        yield from _Update(db, Sites(db).get(site_id), due).steps()


def omitted_ids(db: Database, site_id: int, url_ids: list[int]) -> dict[int, int]:
    """The omitted ones of the pages. A duplicate comes with its last finding as a document."""
    query = f"""SELECT url_id, CASE WHEN reason = '{Reason.DUPLICATE}' THEN after_pending ELSE 0 END
        FROM omissions WHERE url_id IN {batch("ids", "id")} AND site_id = :site"""
    return dict(db.rows(_Since, query, ids=url_ids, site=site_id))


def unvisited_twins(db: Database, visits: Sequence[Visit], run_id: int | None) -> list[str]:
    """The pages that equal one which these visits change, and that the run has not visited.

    They have most likely changed too, and would otherwise pass for documents with the old content. Call it
    before the visits are written.
    """
    bodies = [(visit.url, visit.copy.digest) for visit in visits if visit.copy and visit.copy.digest]
    if not bodies:
        return []
    twins = db.column(
        f"""SELECT DISTINCT url FROM (
            SELECT DISTINCT site_id, hash FROM {batch("bodies", "url", "body")} AS given
            CROSS JOIN urls USING (url) CROSS JOIN copies USING (url_id) CROSS JOIN contents USING (digest)
            WHERE digest != given.body AND hash != ''
        ) AS changed
        CROSS JOIN contents USING (site_id, hash) CROSS JOIN copies USING (digest)
        CROSS JOIN urls USING (url_id)
        WHERE {seconds("mtime")} < (SELECT started_at - 0.001 FROM runs WHERE run_id = :run)""",
        bodies=bodies,
        run=run_id,
    )
    return list(set(twins).difference(visit.url for visit in visits))


def count_omissions(db: Database, site_ids: list[int]) -> dict[str, int]:
    """How many live pages each rule leaves out of these sites."""
    query = f"""SELECT reason, count(DISTINCT url_id) FROM omissions CROSS JOIN urls USING (url_id)
        WHERE site_id IN {batch("ids", "id")} AND {_IS_AVAILABLE} GROUP BY reason"""
    return dict(db.rows(_Count, query, ids=site_ids))


def _due(db: Database, site_id: int) -> int:
    """The revision of the site's pages, or 0 if its omissions are as new as that."""
    query = "SELECT page_revision FROM sites WHERE site_id = :site AND page_revision > omissions_as_of"
    return int(db.value(query, site=site_id) or 0)


class _Update:
    """One working out of a site's omissions. It holds the write lock only to store what it has found."""

    def __init__(self, db: Database, site: Site, due: int) -> None:
        self._db = db
        self._site = site
        self._due = due
        self._documents = Documents(db, keeps=True)
        self._templates = templates_of(db, site.site_id)
        self._contents: dict[str, _Content] = {}
        self._stored_contents = {
            each.digest: each
            for each in db.rows(
                _Content,
                "SELECT digest, reading, hash FROM contents WHERE site_id = :site",
                site=site.site_id,
            )
        }

    def steps(self) -> Iterator[None]:
        obeys_tags = self._site.options.robots_tags
        obeys_noindex = obeys_tags and not start_says(self._db, self._site.site_id, "noindex")
        pages = self._candidates(with_canonicals=obeys_tags)
        reasons = {
            page.url_id: Reason.NOINDEX
            for page in pages
            if obeys_noindex and page.noindex and not page.is_named
        }
        live = {page.url: page for page in pages if page.is_live and page.url_id not in reasons}
        reasons |= {page.url_id: Reason.CANONICAL for page in naming_another(live, self._site_size())}
        alike = possible_duplicates(page for page in live.values() if page.url_id not in reasons)
        yield from self._read_contents(alike)
        hashes = {digest: each.hash for digest, each in self._contents.items()}
        canonicals = {page.canonical for page in live.values() if page.canonical}
        reasons |= {page.url_id: Reason.DUPLICATE for page in duplicates(alike, hashes, canonicals)}
        with self._db.transaction():
            # Another process may have stored a later result meanwhile.
            if self._db.run(
                "UPDATE sites SET omissions_as_of = :due WHERE site_id = :site AND omissions_as_of < :due",
                due=self._due,
                site=self._site.site_id,
            ):
                self._save(reasons)
                self._save_contents()

    def _candidates(self, *, with_canonicals: bool) -> list[Candidate]:
        """The pages that are a start, have a tag or share a heading, and their canonical pages."""
        pages = self._db.rows(
            Candidate,
            f"""{_CANDIDATES} FROM {_COPIES} AND (noindex OR canonical != url OR depth = 0 OR EXISTS (
                SELECT 1 FROM copies AS other
                WHERE other.heading = copies.heading AND other.url_id != copies.url_id))""",
            site=self._site.site_id,
        )
        end_of = cache(self._end_of_redirects)
        pages = [
            page._replace(canonical=end_of(page.canonical) if page.canonical and with_canonicals else None)
            for page in pages
        ]
        named = {page.canonical for page in pages if page.canonical} - {page.url for page in pages}
        query = f"""{_CANDIDATES}
            FROM urls CROSS JOIN copies USING (url_id) CROSS JOIN site_urls USING (url_id)
            WHERE url IN {batch("urls", "url")} AND site_id + 0 = :site AND role = '{Role.CRAWL}'
                AND heading IS NOT NULL"""
        return pages + self._db.rows(Candidate, query, site=self._site.site_id, urls=list(named))

    def _site_size(self) -> int:
        query = f"SELECT count(*) FROM {_COPIES} AND NOT coalesce(noindex, false) AND {_IS_AVAILABLE}"
        return int(self._db.value(query, site=self._site.site_id))

    def _end_of_redirects(self, url: str) -> str:
        for _ in range(MAX_REDIRECTS):
            if not (target := redirect_target(self._db, url)):
                break
            url = target
        return url

    def _read_contents(self, pages: list[Candidate]) -> Iterator[None]:
        """Hashes the content of each distinct body, unless it is known under this filter and template."""
        unread = []
        for page in {each.digest: each for each in sorted(pages, reverse=True)}.values():
            view = (
                page.url,
                self._site.filter_for(page.url),
                self._template(origin_of_row(page.url)).fingerprint,
            )
            reading = short_hash(repr((*view, EXTRACTOR_VERSION)))
            if (stored := self._stored_contents.get(page.digest)) and stored.reading == reading:
                self._contents[page.digest] = stored
            else:
                unread.append((page, reading))
        started = started_ahead(unread, lambda each: self._start(each[0]))
        for count, ((page, reading), document) in enumerate(started, 1):
            content = _content_hash(document(), self._template(origin_of_row(page.url)))
            self._contents[page.digest] = _Content(page.digest, reading, content)
            # They are hashed again whenever the template changes, as it does in every first crawl.
            if count % _SAVED_AT_ONCE == 0 or count == len(unread):
                with self._db.transaction():
                    self._documents.save_extracted()
            yield

    def _start(self, page: Candidate) -> Callable[[], Document]:
        snapshot = Snapshot(page.digest, page.content_type, None, 0)
        return self._documents.start(StoredPage(page.url, snapshot, self._site.filter_for(page.url)))

    def _template(self, origin: str) -> Template:
        return self._templates.get(origin, Known()).template

    def _save(self, reasons: dict[int, Reason]) -> None:
        site_id = self._site.site_id
        old = dict(
            self._db.rows(
                _Omission, "SELECT url_id, reason FROM omissions WHERE site_id = :site", site=site_id
            )
        )
        self._db.run(
            f"""DELETE FROM omissions WHERE url_id IN {batch("ids", "id")} AND site_id + 0 = :site
            AND NOT EXISTS (SELECT 1 FROM urls WHERE url_id = omissions.url_id AND NOT {_IS_AVAILABLE})""",
            ids=[url_id for url_id in old if url_id not in reasons],
            site=site_id,
        )
        self._db.run(
            f"""INSERT INTO omissions (url_id, site_id, reason, after_pending)
            SELECT url_id, :site, reason, (SELECT coalesce(max(pending_id), 0) FROM pending)
            FROM {batch("rows", "url_id", "reason")} AS given
            CROSS JOIN urls USING (url_id)
            WHERE true ON CONFLICT (url_id, site_id) DO UPDATE SET reason = excluded.reason""",
            rows=[(url_id, reason) for url_id, reason in reasons.items() if old.get(url_id) != reason],
            site=site_id,
        )

    def _save_contents(self) -> None:
        old, new = set(self._stored_contents.values()), set(self._contents.values())
        self._db.run(
            f"DELETE FROM contents WHERE site_id = :site AND digest IN {batch('digests', 'digest')}",
            digests=[each.digest for each in old - new],
            site=self._site.site_id,
        )
        self._db.run(
            f"""INSERT INTO contents (site_id, digest, reading, hash)
            SELECT :site, digest, reading, hash FROM {batch("rows", *_Content._fields)} AS given
            WHERE true ON CONFLICT DO NOTHING""",
            rows=list(map(tuple, new - old)),
            site=self._site.site_id,
        )


def _content_hash(document: Document, template: Template) -> str:
    """A hash of the title and the content, with its images and links. Empty for a page without text."""
    blocks = [(document.blocks or [])[at] for at in template.divide(document).content]
    if not any(text_of(block).strip() for block in blocks):
        return ""
    return sha256(json_text([document.title, *map(words_of, blocks)]).encode()).hexdigest()[:32]
