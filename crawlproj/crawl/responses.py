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
from crawlproj.common.urls import location_target, origin_of, resolve, route_in
from crawlproj.content import pool
from crawlproj.content.anchors import UNREAD, may_have_anchors, read_anchors
from crawlproj.content.css_links import is_style_sheet, sheet_links
from crawlproj.content.document import Source
from crawlproj.content.extraction import is_text
from crawlproj.content.features import Features
from crawlproj.content.first_reading import Earlier, FirstReading, instant_refresh, read_first
from crawlproj.content.frames import has_frames
from crawlproj.content.html import is_html, is_rendered
from crawlproj.content.html_links import refresh_target, trimmed
from crawlproj.content.stand_ins import has_a_challenge, leads_to_login
from crawlproj.content.tags import robots_header, tags_of
from crawlproj.crawl.claims import REFETCH_URL
from crawlproj.crawl.inspector import Inspector, failed
from crawlproj.crawl.shells import Shells
from crawlproj.crawl.stored_pages import StoredPages
from crawlproj.fetching.failures import CUT_OFF
from crawlproj.fetching.hosts import ORIGIN_STATE
from crawlproj.fetching.meta import TRUSTED, MetaKey
from crawlproj.fetching.rendering import Render, RenderingError
from crawlproj.fetching.validators import Validators
from crawlproj.sites.frontier import Claim
from crawlproj.sites.variants import SeenFeatures, pattern_of
from crawlproj.store.thread import StoreThread
from crawlproj.store.visits import (
    IN_PLACE_OF_THE_PAGE,
    NOT_RENDERED,
    Copy,
    PackedDocument,
    PackedFrames,
    Replacement,
    VariantYield,
    Visit,
)

logger = logging.getLogger(__name__)


# No request asks for a range, so a part is no answer either.
_NOT_THE_PAGE = (HTTPStatus.ACCEPTED, HTTPStatus.PARTIAL_CONTENT, HTTPStatus.PROXY_AUTHENTICATION_REQUIRED)
_CHALLENGE_HEADERS = ("cf-mitigated", "x-amzn-waf-action", "x-vercel-mitigated")
_RENDERED = "rendered"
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
        visit, found = _visit_of(response, claim, now), None
        if fault := _fault_in(response, visit) or (not self._accepts and _loss_in(response, claim, visit)):
            visit = failed(visit, fault)
        elif visit.outcome is Outcome.REDIRECT:
            found = Links(list(filter(None, [_location_of(response, claim)])), [])
            location = response.headers.get("Location") or b""
            visit = replace(visit, location_fragment=_fragment_in(location.decode(errors="replace")))
        elif visit.copy:
            visit, found = await self._read_page(response, claim, visit, visit.copy)
            if visit.copy and not visit.anchors:
                visit, found = await _read_file(response, claim, visit, found)
        elif visit.status_code and not visit.not_modified and (source := _source_of(response, claim, visit)):
            visit = await self._inspector.inspect_error(visit, claim, source)
        self._stop_at_a_wall(response, claim, visit)
        if visit.outcome is Outcome.DEAD:
            found = Links([], [])
        return visit, None if visit.outcome is Outcome.FAILED else found

    async def _read_page(
        self, response: Response, claim: Claim, visit: Visit, copy: Copy
    ) -> tuple[Visit, Links | None]:
        found, refresh = Links([], []), header_value(response.headers, "Refresh") or ""
        has_changed = claim.digest not in (None, copy.digest) and copy.body is not None
        is_variant = self._is_new_variant(claim)
        target = resolve(claim.request_url, reference) if (reference := instant_refresh(refresh)) else None
        visit = self._with_tags(visit, claim, None)
        if (source := _source_of(response, claim, visit)) and is_html(visit.content_type, source.body):
            earlier = await self._earlier(claim, source) if has_changed else None
            was_a_shell = is_rendered(claim.content_type)
            first = await pool.call(
                read_first, source, earlier, is_variant, self._agent, was_a_shell, claim.wants_body
            )
            if not first:
                _warn(claim, UNREADABLE.warning)
                return replace(visit, anchors=UNREAD), None
            is_plain = not (target or first.refreshes_to or _RENDERED in response.flags)
            if is_plain and (read := await self._read_shell(response, claim, visit, first)):
                return read
            visit = _unrendered(visit, claim) if is_plain and first.is_shell else visit
            visit = replace(
                visit, anchors=first.anchors, is_known_redirect=_is_stored_refresh(claim, copy, first)
            )
            visit = self._with_reading(self._with_tags(visit, claim, first), claim, first, earlier)
            found = Links(first.links, first.assets, first.tags.nofollow_links)
            reference = reference if target else first.refresh_reference
            target = target or first.refreshes_to
            if target in (None, claim.request_url):
                # A shell replaces its rendered copy because of an option, so it is not held against it.
                held_against = replace(claim, digest=None) if visit.is_baseline else claim
                visit = await self._inspector.inspect(visit, held_against, source, first)
        elif (
            has_changed and "html" in http.media_type(claim.content_type) and not is_text(visit.content_type)
        ):
            # A server that has lost its PHP sends the same source for every page.
            visit = replace(visit, replacement=Replacement(copy.digest or "", claim.digest or "", True))
        elif source and has_changed and is_text(visit.content_type) and len(source.body) < _SHORT_TEXT:
            visit = await self._inspector.inspect(visit, claim, source, None)
        elif source and is_variant:
            visit = self._with_yield(visit, claim, Features([crc32(source.body)], crc32(source.body)))
        if target and target != claim.request_url:
            is_login = (
                claim.is_live
                and not (self._accepts or visit.is_known_redirect)
                and leads_to_login(claim.request_url, target, is_temporary=True)
            )
            visit = (
                failed(visit, "a redirect to a login") if is_login else _as_redirect(visit, reference or "")
            )
            return visit, Links([target], [])
        if (later := refresh_target(refresh)) and (url := resolve(claim.request_url, later)):
            found = found._replace(links=list(dict.fromkeys([*found.links, url])))
        return visit, found if copy.body is not None else Links([], [])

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
        rendered.flags.append(_RENDERED)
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
    source = _source_of(response, claim, visit)
    if source and is_style_sheet(visit.content_type):
        assets = await pool.call(sheet_links, source)
        return visit, None if assets is None else Links(found.links if found else [], assets)
    if claim.wants_anchors and may_have_anchors(claim.url, visit.content_type):
        anchors = await pool.call(read_anchors, source, True) if source else None
        return replace(visit, anchors=anchors or UNREAD), found
    return visit, found


def _visit_of(response: Response, claim: Claim, now: float) -> Visit:
    visit = Visit(claim.url, now, was_claimed=claim.site_id is not None)
    if "dataloss" in response.flags:
        return replace(visit, error=CUT_OFF)
    if response.status == http.NOT_MODIFIED and (stored := claim.stored):
        return replace(
            visit,
            status_code=stored.status_code,
            content_type=stored.content_type,
            size=stored.size,
            not_modified=True,
            robots_header=robots_header(http.kept_headers(dict(response.headers.items()))),
        )
    has_body = "download_stopped" not in response.flags
    is_page = http.outcome_of(response.status) is Outcome.PAGE
    return replace(
        visit,
        status_code=response.status,
        content_type=header_value(response.headers, "Content-Type"),
        size=len(response.body)
        if has_body
        else http.parse_length(header_value(response.headers, "Content-Length")),
        copy=_copy_of(response, claim, now, has_body=has_body) if is_page else None,
        private=TRUSTED.get(response),
        refetch_url=REFETCH_URL.get(response),
    )


def _copy_of(response: Response, claim: Claim, now: float, *, has_body: bool) -> Copy:
    assert response.request
    return Copy(
        http.kept_headers(dict(response.headers.items())),
        *Validators.of(response.headers, now)[:2],
        body=response.body if has_body and claim.wants_body else None,
        checked_only=not claim.wants_body,
        with_cookies="Cookie" in response.request.headers,
    )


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


def _fault_in(response: Response, visit: Visit) -> str | None:
    """What shows, without reading the body, that an answer is not the page."""
    if visit.status_code is None or visit.not_modified:
        return None
    if any(name in response.headers for name in _CHALLENGE_HEADERS):
        return "a bot challenge"
    if response.status in _NOT_THE_PAGE:
        return f"status {response.status}"
    return None


def _loss_in(response: Response, claim: Claim, visit: Visit) -> str | None:
    """The same for answers that could be the truth, though they seldom are."""
    if visit.copy and visit.copy.body is not None and (not response.body or response.body.isspace()):
        # A file may well be empty, and a 204 is.
        is_a_page = "html" in http.media_type(visit.content_type) and response.status == HTTPStatus.OK
        had_content = claim.digest not in (None, visit.copy.digest)
        return "an empty body" if had_content or (is_a_page and claim.digest is None) else None
    target = _location_of(response, claim) if visit.outcome is Outcome.REDIRECT and claim.is_live else None
    is_temporary = response.status in http.TEMPORARY_REDIRECT_STATUSES
    is_login = target and leads_to_login(claim.page_url, target, is_temporary=is_temporary)
    return "a redirect to a login" if is_login else None


def _location_of(response: Response, claim: Claim) -> str | None:
    location = response.headers.get("Location")
    target = location_target(claim.request_url, location) if location else None
    if not (target and location):
        return None
    if _RENDERED in response.flags:
        return target + route_in(location.decode())
    # As in a browser, a route outlasts a server's redirect that names no fragment.
    return target if b"#" in location else target + route_in(claim.url)


def _source_of(response: Response, claim: Claim, visit: Visit) -> Source | None:
    has_body = "download_stopped" not in response.flags
    return Source(claim.page_url, visit.content_type, response.body, claim.filter) if has_body else None


def _is_stored_refresh(claim: Claim, copy: Copy, first: FirstReading) -> bool:
    """Whether the answer is a refresh, and the store holds these very bytes as a live page."""
    is_refresh = first.refreshes_to not in (None, claim.request_url)
    return is_refresh and claim.is_live and claim.digest == copy.digest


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
