"""Turns a response into the visit and the links that are stored."""

import asyncio
import logging
from dataclasses import replace
from typing import NamedTuple

from scrapy.http import Response

from crawlproj.changes.documents import UNREADABLE, reading_of
from crawlproj.common.http import NOT_MODIFIED, Outcome, header_value, kept_headers, outcome_of, parse_length
from crawlproj.common.text import printable
from crawlproj.common.urls import location_target, resolve
from crawlproj.content import pool
from crawlproj.content.document import Source
from crawlproj.content.extraction import extract_links
from crawlproj.content.html import is_html
from crawlproj.content.html_links import refresh_target
from crawlproj.crawl.claims import REFETCH_URL
from crawlproj.fetching.failures import CUT_OFF
from crawlproj.fetching.meta import TRUSTED
from crawlproj.fetching.validators import Validators
from crawlproj.sites.frontier import Claim
from crawlproj.store.visits import Copy, PackedDocument, Visit

logger = logging.getLogger(__name__)


class Links(NamedTuple):
    """Where a page leads, and what it embeds."""

    links: list[str]
    assets: list[str]


async def read_page(response: Response, claim: Claim, now: float) -> tuple[Visit, Links | None]:
    """The visit, and the page's links. None: this answer leaves the stored links as they are."""
    visit = _visit_of(response, claim, now)
    if visit.outcome is Outcome.REDIRECT:
        location = response.headers.get("Location")
        target = location_target(claim.request_url, location) if location else None
        return visit, Links([target] if target else [], [])
    if not (visit.copy and visit.copy.body is not None):
        return visit, Links([], []) if visit.copy or visit.outcome is Outcome.DEAD else None
    found: Links | None = Links([], [])
    if is_html(visit.content_type, response.body):
        visit, found = await _extract(visit, visit.copy, claim)
    refresh = refresh_target(header_value(response.headers, "Refresh") or "")
    if found and refresh and (target := resolve(claim.request_url, refresh)) and target not in found.links:
        found.links.append(target)
    return visit, found


def _visit_of(response: Response, claim: Claim, now: float) -> Visit:
    if "dataloss" in response.flags:
        return Visit(claim.url, now, error=CUT_OFF)
    if response.status == NOT_MODIFIED and (stored := claim.stored):
        return Visit(claim.url, now, stored.status_code, stored.content_type, stored.size, not_modified=True)
    has_body = "download_stopped" not in response.flags
    is_page = outcome_of(response.status) is Outcome.PAGE
    return Visit(
        claim.url,
        now,
        response.status,
        header_value(response.headers, "Content-Type"),
        len(response.body) if has_body else parse_length(header_value(response.headers, "Content-Length")),
        copy=_copy_of(response, claim, now, has_body=has_body) if is_page else None,
        private=TRUSTED.get(response),
        refetch_url=REFETCH_URL.get(response),
    )


async def _extract(visit: Visit, copy: Copy, claim: Claim) -> tuple[Visit, Links | None]:
    """Reads an HTML page in the pool. Its text costs more than its links, so only a changed one's is read."""
    assert copy.digest
    source = Source(claim.request_url, visit.content_type, copy.body or b"", claim.filter)
    with_text = claim.digest not in (None, copy.digest)
    found = await asyncio.wrap_future(pool.submit(extract_links, source, with_text))
    document, packed = found or (UNREADABLE, None)
    if document.warning and not packed:
        logger.warning("%s", printable(f"On {claim.url}, {document.warning}."))
    if packed:
        reading = reading_of(claim.url, visit.content_type, claim.filter)
        visit = replace(visit, document=PackedDocument(copy.digest, reading, packed))
    return visit, Links(document.links, document.assets) if found else None


def _copy_of(response: Response, claim: Claim, now: float, *, has_body: bool) -> Copy:
    assert response.request
    return Copy(
        kept_headers(dict(response.headers.items())),
        *Validators.of(response.headers, now)[:2],
        body=response.body if has_body and claim.wants_body else None,
        checked_only=not claim.wants_body,
        with_cookies="Cookie" in response.request.headers,
    )
