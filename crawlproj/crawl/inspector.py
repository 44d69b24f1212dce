"""Holds an answer that may be a stand-in against the stored copy and the site's error page."""

from dataclasses import replace
from hashlib import sha256
from http import HTTPStatus
from typing import NamedTuple

import orjson

from crawlproj.changes.documents import reading_of
from crawlproj.common.http import Outcome
from crawlproj.common.text import json_text
from crawlproj.common.urls import origin_of
from crawlproj.content import pool
from crawlproj.content.document import Source
from crawlproj.content.extraction import is_readable
from crawlproj.content.filters import WHOLE_PAGE
from crawlproj.content.first_reading import FirstReading
from crawlproj.content.html import is_html
from crawlproj.content.stand_ins import SHORT, Impression, impressions_of
from crawlproj.crawl.stored_pages import StoredPages
from crawlproj.sites.frontier import Claim
from crawlproj.store.database import Database
from crawlproj.store.thread import StoreThread
from crawlproj.store.visits import IN_PLACE_OF_THE_PAGE, PackedDocument, Replacement, Visit

_LARGEST = 500_000
_FEWEST_WORDS_OF_AN_ERROR_PAGE = 3


class _ErrorPage(NamedTuple):
    title: str
    page_hash: str


def failed(visit: Visit, stand_in: str) -> Visit:
    """The visit as a failure, which leaves the stored copy and links as they are."""
    error = f"it answers with {stand_in}{IN_PLACE_OF_THE_PAGE}"
    return Visit(visit.url, visit.time, error=error, private=visit.private, was_claimed=visit.was_claimed)


class Inspector:
    """Inspects one process's answers. Without a store, it has only the answer itself to go by."""

    def __init__(self, store: StoreThread | None, stored: StoredPages, *, accepts: bool) -> None:
        self._store = store
        self._stored = stored
        self._accepts = accepts
        self._error_pages: dict[str, _ErrorPage | None] = {}
        self._has_met_an_error_page: set[str] = set()

    async def inspect(self, visit: Visit, claim: Claim, source: Source, first: FirstReading | None) -> Visit:
        """A 2xx visit as what it really is: a failure, a dead page, a replaced page, or what it seems."""
        error_page = await self._error_page(claim)
        has_its_title = first and error_page and first.title == error_page.title
        is_suspect = first is None or first.may_be_a_stand_in or has_its_title
        # A body that has been believed once stays believed.
        if (
            len(source.body) > _LARGEST
            or not is_suspect
            or (visit.copy and claim.digest and visit.copy.digest == claim.digest)
        ):
            return visit
        visit, found = await self._impressions(visit, claim, source)
        if not found:
            return visit
        new, old = found[0], next(iter(found[1:]), None)
        if new.is_challenge:
            return failed(visit, "a bot challenge")
        is_error_page = error_page and error_page.page_hash == new.page_hash and not claim.is_start
        is_as_before = old and (old.page_hash == new.page_hash or old.says_not_found)
        if first and (new.says_not_found or is_error_page) and not (is_as_before or self._accepts):
            error = f"it answers {visit.status_code} with an error page"
            return replace(failed(visit, ""), status_code=int(HTTPStatus.NOT_FOUND), error=error)
        return _beside_the_old(visit, claim, new, old) if claim.digest and not self._accepts else visit

    async def _impressions(
        self, visit: Visit, claim: Claim, source: Source
    ) -> tuple[Visit, list[Impression]]:
        """Those of the answer and of the stored copy, whose document is kept for the comparison to come."""
        old = await self._stored.source(claim)
        sources = [source, *([old] if old and is_readable(old.content_type, old.body) else [])]
        is_whole = claim.filter == WHOLE_PAGE
        packed = visit.documents[0].zstd if visit.documents and is_whole else None
        if not (
            found := await pool.call(impressions_of, sources, await self._stored.template(claim), packed)
        ):
            return visit, []
        if old and claim.digest and is_whole and sources[1:]:
            document = PackedDocument(
                claim.digest, reading_of(claim.url, old.content_type, WHOLE_PAGE), found[1]
            )
            visit = replace(visit, documents=(*visit.documents, document))
        return visit, found[0]

    async def inspect_error(self, visit: Visit, claim: Claim, source: Source) -> Visit:
        """Sees through a challenge that refuses, and learns the origin's error page from its first 404."""
        origin = origin_of(claim.request_url)
        is_first = (
            visit.outcome is Outcome.DEAD and origin not in self._has_met_an_error_page and claim.wants_body
        )
        is_wanted = is_first or (visit.outcome is Outcome.REFUSED and claim.digest)
        if not (is_wanted and len(source.body) <= _LARGEST and is_html(source.content_type, source.body)):
            return visit
        if is_first:
            self._has_met_an_error_page.add(origin)
        if not (found := await pool.call(impressions_of, [source], await self._stored.template(claim))):
            return visit
        (answer,), _ = found
        if is_first and self._store and _FEWEST_WORDS_OF_AN_ERROR_PAGE <= len(answer.words) <= SHORT:
            error_page = _ErrorPage(answer.title, answer.page_hash)
            if await self._store.transact(_set_error_page, self._store.db, origin, error_page, source.body):
                self._error_pages[origin] = error_page
        return failed(visit, "a bot challenge") if answer.is_challenge else visit

    async def _error_page(self, claim: Claim) -> _ErrorPage | None:
        origin = origin_of(claim.request_url)
        if self._store and claim.wants_body and origin not in self._error_pages:
            self._error_pages.setdefault(
                origin, await self._store.read(_error_page_of, self._store.db, origin)
            )
        return self._error_pages.get(origin)


def _beside_the_old(visit: Visit, claim: Claim, new: Impression, old: Impression | None) -> Visit:
    """Without `old`, the stored copy is a PDF or the like."""
    if not (new.replaces(old) if old else len(new.words) <= SHORT):
        return visit
    if new.has_login_form and not (old and old.has_login_form):
        return failed(visit, "a login form")
    old_hash = old.text_hash if old else claim.digest or ""
    return replace(
        visit,
        replacement=Replacement(
            new.likeness(old) if old else new.text_hash, old_hash, not old or new.may_be_an_outage(old)
        ),
    )


def _error_page_of(db: Database, origin: str) -> _ErrorPage | None:
    text = db.value("SELECT error_page FROM origins WHERE origin = :origin", origin=origin)
    return _ErrorPage(*orjson.loads(text)) if text else None


def _set_error_page(db: Database, origin: str, error_page: _ErrorPage, body: bytes) -> bool:
    """Some servers send their home page, or their app's one page, with every 404. That is no error page."""
    return bool(
        db.run(
            """UPDATE origins SET error_page = :page WHERE origin = :origin
            AND NOT EXISTS (SELECT 1 FROM copies JOIN starts USING (url_id) WHERE digest = :digest)""",
            origin=origin,
            page=json_text(error_page),
            digest=sha256(body).hexdigest(),
        )
    )
