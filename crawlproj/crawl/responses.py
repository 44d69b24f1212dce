"""Turns a response into the visit and the links that are stored."""

import logging
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from http import HTTPStatus
from typing import NamedTuple
from zlib import crc32

from scrapy.http import Response

from crawlproj.changes.documents import UNREADABLE, reading_of
from crawlproj.changes.frames import frame_reading_of
from crawlproj.common import http
from crawlproj.common.http import Outcome, header_value
from crawlproj.common.text import printable
from crawlproj.common.urls import origin_of, resolve
from crawlproj.content import pool
from crawlproj.content.anchors import UNREAD, may_have_anchors, read_anchors
from crawlproj.content.css_links import is_style_sheet, sheet_links
from crawlproj.content.document import Source
from crawlproj.content.extraction import is_text
from crawlproj.content.features import Features
from crawlproj.content.first_reading import Earlier, FirstReading, Refresh, instant_refresh, read_first
from crawlproj.content.frames import has_frames
from crawlproj.content.html import is_html, is_rendered
from crawlproj.content.html_links import refresh_target, trimmed
from crawlproj.content.stand_ins import has_a_challenge, leads_to_login
from crawlproj.content.tags import tags_of
from crawlproj.crawl.answers import (
    RENDERED,
    fault_in,
    has_new_body,
    location_of,
    loss_in,
    source_of,
    visit_of,
)
from crawlproj.crawl.inspector import Inspector, failed
from crawlproj.crawl.shells import Shells
from crawlproj.crawl.stored_pages import StoredPages
from crawlproj.fetching.hosts import ORIGIN_STATE
from crawlproj.fetching.meta import MetaKey
from crawlproj.fetching.rendering import Render, RenderingError
from crawlproj.sites.frontier import Claim
from crawlproj.sites.variants import SeenFeatures, pattern_of
from crawlproj.store.thread import StoreThread
from crawlproj.store.visits import (
    IN_PLACE_OF_THE_PAGE,
    NOT_RENDERED,
    PackedDocument,
    PackedFrames,
    Replacement,
    VariantYield,
    Visit,
)

logger = logging.getLogger(__name__)


_Clean = Callable[[Response], Response]
_UNCLEANED = MetaKey[tuple[bytes, _Clean]]("crawl_uncleaned")
"""A body with its tokens, which its scripts may need, and how to take them out of what they write."""
_SHORT_TEXT = 2000
_STAND_INS_UNTIL_STOP = 50


class Links(NamedTuple):
    """Where a page leads, and what it embeds."""

    links: list[str]
    assets: list[str]
    nofollow: Sequence[str] = ()
    """Those of the links that say `rel=nofollow`."""


class ResponseReader:
    """Reads one process's responses."""

    def __init__(
        self, store: StoreThread | None, shells: Shells | None, agent: str, *, accepts: bool
    ) -> None:
        """With `accepts`, an empty body, a login or a page that says "not found" is taken as it is."""
        self._accepts = accepts
        self._agent = agent
        self._shells = shells
        self._stored = StoredPages(store)
        self._inspector = Inspector(store, self._stored, accepts=accepts)
        self._seen = SeenFeatures()
        self._stand_ins_in_a_row: Counter[str] = Counter()

    async def read(
        self, response: Response, claim: Claim, now: float, clean: _Clean | None = None
    ) -> tuple[Visit, Links | None]:
        """The visit, and the page's links. None: this answer leaves the stored links as they are.

        `clean` takes a session's tokens out of a body. Raises NoBrowserError or CrawlEndingError.
        """
        is_unread = response.status == http.NOT_MODIFIED and claim.stored and claim.stored.may_be_a_shell
        if is_unread and self._shells and (shell := await self._shells.stored_shell(claim)):
            response = response.replace(
                status=200, headers={"Content-Type": shell.content_type}, body=shell.body
            )
        if clean and response.request:
            _UNCLEANED.set(response.request, (response.body, clean))
        return await self._read(clean(response) if clean else response, claim, now)

    async def _read(self, response: Response, claim: Claim, now: float) -> tuple[Visit, Links | None]:
        visit, found = visit_of(response, claim, now), None
        if fault := fault_in(response, visit) or (not self._accepts and loss_in(response, claim, visit)):
            visit = failed(visit, fault)
        elif visit.outcome is Outcome.REDIRECT:
            found = Links(list(filter(None, [location_of(response, claim)])), [])
            location = response.headers.get("Location") or b""
            visit = replace(visit, location_fragment=_fragment_in(location.decode(errors="replace")))
        elif visit.copy:
            visit, found = await self._read_page(response, claim, visit)
            if visit.copy and not visit.anchors:
                visit, found = await _read_file(response, claim, visit, found)
        elif visit.status_code and not visit.not_modified and (source := source_of(response, claim, visit)):
            visit = await self._inspector.inspect_error(visit, claim, source)
        self._stop_at_a_wall(response, claim, visit)
        if visit.outcome is Outcome.DEAD:
            found = Links([], [])
        return visit, None if visit.outcome is Outcome.FAILED else found

    async def _read_page(self, response: Response, claim: Claim, visit: Visit) -> tuple[Visit, Links | None]:
        refresh, source = header_value(response.headers, "Refresh") or "", source_of(response, claim, visit)
        if source and is_html(visit.content_type, source.body):
            return await self._read_html(response, claim, visit, source, refresh)
        visit = await self._inspect_file(self._with_tags(visit, claim, None), claim, source)
        return self._after_refresh(visit, claim, Links([], []), refresh, _instant_target(claim, refresh))

    async def _read_html(
        self, response: Response, claim: Claim, visit: Visit, source: Source, refresh: str
    ) -> tuple[Visit, Links | None]:
        earlier = await self._earlier(claim, source) if has_new_body(claim, visit) else None
        is_variant, was_a_shell = self._is_new_variant(claim), is_rendered(claim.content_type)
        first = await pool.call(
            read_first, source, earlier, is_variant, self._agent, was_a_shell, claim.wants_body
        )
        visit = self._with_tags(visit, claim, first)
        if not first:
            _warn(claim, UNREADABLE.warning)
            return replace(visit, anchors=UNREAD), None
        target = _instant_target(claim, refresh) or first.refresh
        is_plain = not (target or RENDERED in response.flags)
        if is_plain and (read := await self._read_shell(response, claim, visit, first)):
            return read
        visit = _unrendered(visit, claim) if is_plain and first.is_shell else visit
        visit = replace(
            visit, anchors=first.anchors, is_known_redirect=_is_stored_refresh(claim, visit, first)
        )
        visit = self._with_reading(visit, claim, first, earlier)
        if not target or target.url == claim.request_url:
            # A shell replaces its rendered copy because of an option, so it is not held against it.
            held_against = replace(claim, digest=None) if visit.is_baseline else claim
            visit = await self._inspector.inspect(visit, held_against, source, first)
        found = Links(first.links, first.assets, first.tags.nofollow_links)
        return self._after_refresh(visit, claim, found, refresh, target)

    async def _inspect_file(self, visit: Visit, claim: Claim, source: Source | None) -> Visit:
        """Notes whether an answer that is no HTML may be a stand-in, and what it brings as a variant."""
        has_changed, is_a_text = has_new_body(claim, visit), is_text(visit.content_type)
        if visit.copy and has_changed and "html" in http.media_type(claim.content_type) and not is_a_text:
            # A server that has lost its PHP sends the same source for every page.
            return replace(visit, replacement=Replacement(visit.copy.digest or "", claim.digest or "", True))
        if source and has_changed and is_a_text and len(source.body) < _SHORT_TEXT:
            return await self._inspector.inspect(visit, claim, source, None)
        if source and self._is_new_variant(claim):
            return self._with_yield(visit, claim, Features([crc32(source.body)], crc32(source.body)))
        return visit

    def _after_refresh(
        self, visit: Visit, claim: Claim, found: Links, refresh: str, target: Refresh | None
    ) -> tuple[Visit, Links | None]:
        """A refresh without a delay makes the page a redirect, and any other adds a link."""
        if target and target.url != claim.request_url:
            may_be_lost = claim.is_live and not self._accepts
            if may_be_lost and leads_to_login(claim.request_url, target.url, is_temporary=True):
                return failed(visit, "a redirect to a login"), None
            return _as_redirect(visit, target.reference), Links([target.url], [])
        if (later := refresh_target(refresh)) and (url := resolve(claim.request_url, later)):
            found = found._replace(links=list(dict.fromkeys([*found.links, url])))
        return visit, found if visit.copy and visit.copy.body is not None else Links([], [])

    async def _earlier(self, claim: Claim, source: Source) -> Earlier:
        is_comparable = claim.content_type == source.content_type and has_frames(claim.filter)
        stored = await self._stored.source(claim) if is_comparable else None
        return Earlier(stored, await self._stored.template(claim))

    async def _read_shell(
        self, response: Response, claim: Claim, visit: Visit, first: FirstReading
    ) -> tuple[Visit, Links | None] | None:
        """None: the page is read as it came."""
        if self._shells and _is_to_be_rendered(claim, first, response.body):
            return await self._read_rendered(self._shells, response, claim, visit)
        # Without scripts to show it, a route is only a place in its page.
        is_route = claim.page_url != claim.request_url
        return (_as_redirect(visit, ""), Links([claim.request_url], [])) if is_route else None

    async def _read_rendered(
        self, shells: Shells, response: Response, claim: Claim, visit: Visit
    ) -> tuple[Visit, Links | None]:
        body, clean = _UNCLEANED.get(response) or (response.body, None)
        try:
            rendered, request_error = await shells.render(response.replace(body=body), claim)
        except RenderingError as error:
            return _failed_to_render(visit, str(error)), None
        is_first = bool(await shells.stored_shell(claim))
        rendered = clean(rendered) if clean else rendered
        rendered.flags.append(RENDERED)
        result, found = await self._read(
            rendered, replace(claim, digest=None) if is_first else claim, visit.time
        )
        if request_error and result.replacement and result.replacement.may_be_an_outage:
            return _failed_to_render(visit, request_error), None
        return replace(result, is_baseline=is_first), found

    def _is_new_variant(self, claim: Claim) -> bool:
        is_first_visit = claim.site_id is not None and claim.wants_body and claim.digest is None
        return is_first_visit and bool(pattern_of(claim.url)) and self._seen.is_worth_a_look(claim.url)

    def _with_tags(self, visit: Visit, claim: Claim, first: FirstReading | None) -> Visit:
        if not ((copy := visit.copy) and copy.digest):
            return visit
        html = first.tags if first else None
        return visit.with_tags(tags_of(claim.page_url, copy.headers, copy.digest, html, self._agent))

    def _with_reading(
        self, visit: Visit, claim: Claim, first: FirstReading, earlier: Earlier | None
    ) -> Visit:
        digest = visit.copy and visit.copy.digest
        if first.frames and earlier and digest and claim.digest:
            reading = frame_reading_of(claim.url, visit.content_type, claim.filter, earlier.template)
            return replace(visit, frames=PackedFrames(digest, reading, claim.digest, *first.frames))
        if first.packed and digest:
            reading = reading_of(claim.url, visit.content_type, claim.filter)
            return replace(visit, documents=(PackedDocument(digest, reading, first.packed),))
        _warn(claim, first.warning)
        return self._with_yield(visit, claim, first.features) if first.features else visit

    def _with_yield(self, visit: Visit, claim: Claim, features: Features) -> Visit:
        assert claim.site_id
        is_new = self._seen.add(claim.url, features.hashes)
        return replace(visit, variant_yield=VariantYield(claim.site_id, is_new, features.signature))

    def _stop_at_a_wall(self, response: Response, claim: Claim, visit: Visit) -> None:
        """Stops asking an origin that gives nothing but stand-ins. The rest of its pages stay due."""
        origin = origin_of(claim.request_url)
        if not (visit.error or "").endswith(IN_PLACE_OF_THE_PAGE):
            self._stand_ins_in_a_row.pop(origin, None)
            return
        self._stand_ins_in_a_row[origin] += 1
        if self._stand_ins_in_a_row[origin] >= _STAND_INS_UNTIL_STOP and (
            state := ORIGIN_STATE.get(response)
        ):
            state.stop(f"keeps failing: {visit.error}")


async def _read_file(
    response: Response, claim: Claim, visit: Visit, found: Links | None
) -> tuple[Visit, Links | None]:
    """Adds what an answer holds that was not read as a page: a style sheet's assets, or wanted anchors."""
    source = source_of(response, claim, visit)
    if source and is_style_sheet(visit.content_type):
        assets = await pool.call(sheet_links, source)
        return visit, None if assets is None else Links(found.links if found else [], assets)
    if claim.wants_anchors and may_have_anchors(claim.url, visit.content_type):
        anchors = await pool.call(read_anchors, source, True) if source else None
        return replace(visit, anchors=anchors or UNREAD), found
    return visit, found


def _instant_target(claim: Claim, refresh: str) -> Refresh | None:
    url = resolve(claim.request_url, reference) if (reference := instant_refresh(refresh)) else None
    return Refresh(url, reference) if url and reference else None


def _is_to_be_rendered(claim: Claim, first: FirstReading, body: bytes) -> bool:
    if claim.render is Render.NEVER or not claim.wants_body:
        return False
    may_show_a_route = claim.page_url != claim.request_url and b"<script" in body.lower()
    is_wanted = claim.render is Render.ALWAYS or may_show_a_route
    return first.is_shell or (is_wanted and not has_a_challenge(body))


def _unrendered(visit: Visit, claim: Claim) -> Visit:
    """A shell keeps no validators, so that it is read again once its site is rendered."""
    assert visit.copy
    copy = replace(visit.copy, etag=None, last_modified=None)
    return replace(visit, copy=copy, is_baseline=is_rendered(claim.content_type))


def _failed_to_render(visit: Visit, cause: str) -> Visit:
    return replace(failed(visit, ""), error=NOT_RENDERED + cause)


def _is_stored_refresh(claim: Claim, visit: Visit, first: FirstReading) -> bool:
    """Whether the answer is a refresh, and the store holds these very bytes as a live page."""
    is_refresh = first.refresh is not None and first.refresh.url != claim.request_url
    return is_refresh and claim.is_live and bool(visit.copy and claim.digest == visit.copy.digest)


def _as_redirect(visit: Visit, reference: str) -> Visit:
    """A page that refreshes to another at once is a redirect, and a permanent one to search engines."""
    return replace(
        visit,
        status_code=int(HTTPStatus.MOVED_PERMANENTLY),
        copy=None,
        documents=(),
        frames=None,
        variant_yield=None,
        anchors=None,
        location_fragment=_fragment_in(reference),
    )


def _fragment_in(reference: str) -> str:
    return "".join(trimmed(reference).partition("#")[1:]).replace("\0", "%00")


def _warn(claim: Claim, warning: str | None) -> None:
    if warning:
        logger.warning("%s", printable(f"On {claim.url}, {warning}."))
