"""What an answer says without its body being read: its visit, where it leads, and whether it is the page."""

from dataclasses import replace
from http import HTTPStatus

from scrapy.http import Response

from crawlproj.common import http
from crawlproj.common.http import Outcome, header_value
from crawlproj.common.urls import location_target, route_in
from crawlproj.content.document import Source
from crawlproj.content.stand_ins import leads_to_login
from crawlproj.content.tags import robots_header
from crawlproj.crawl.claims import REFETCH_URL
from crawlproj.fetching.failures import CUT_OFF
from crawlproj.fetching.meta import TRUSTED
from crawlproj.fetching.validators import Validators
from crawlproj.sites.frontier import Claim
from crawlproj.store.visits import Copy, Visit

# No request asks for a range, so a part is no answer either.
_NOT_THE_PAGE = (HTTPStatus.ACCEPTED, HTTPStatus.PARTIAL_CONTENT, HTTPStatus.PROXY_AUTHENTICATION_REQUIRED)
_CHALLENGE_HEADERS = ("cf-mitigated", "x-amzn-waf-action", "x-vercel-mitigated")
RENDERED = "rendered"
"""The flag of a response that the browser made."""


def visit_of(response: Response, claim: Claim, now: float) -> Visit:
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


def has_new_body(claim: Claim, visit: Visit) -> bool:
    """Whether the page has a stored copy, and the answer's body differs from it."""
    return bool(visit.copy and visit.copy.body is not None and claim.digest not in (None, visit.copy.digest))


def fault_in(response: Response, visit: Visit) -> str | None:
    """What shows, without reading the body, that an answer is not the page."""
    if visit.status_code is None or visit.not_modified:
        return None
    if any(name in response.headers for name in _CHALLENGE_HEADERS):
        return "a bot challenge"
    if response.status in _NOT_THE_PAGE:
        return f"status {response.status}"
    return None


def loss_in(response: Response, claim: Claim, visit: Visit) -> str | None:
    """Like `fault_in`, for answers that could be the truth, though they seldom are."""
    if visit.copy and visit.copy.body is not None and (not response.body or response.body.isspace()):
        # A file may well be empty, and a 204 is.
        is_a_page = "html" in http.media_type(visit.content_type) and response.status == HTTPStatus.OK
        return "an empty body" if has_new_body(claim, visit) or (is_a_page and claim.digest is None) else None
    target = location_of(response, claim) if visit.outcome is Outcome.REDIRECT and claim.is_live else None
    is_temporary = response.status in http.TEMPORARY_REDIRECT_STATUSES
    is_login = target and leads_to_login(claim.page_url, target, is_temporary=is_temporary)
    return "a redirect to a login" if is_login else None


def location_of(response: Response, claim: Claim) -> str | None:
    location = response.headers.get("Location")
    target = location_target(claim.request_url, location) if location else None
    if not (target and location):
        return None
    if RENDERED in response.flags:
        return target + route_in(location.decode())
    # As in a browser, a route outlasts a server's redirect that names no fragment.
    return target if b"#" in location else target + route_in(claim.url)


def source_of(response: Response, claim: Claim, visit: Visit) -> Source | None:
    has_body = "download_stopped" not in response.flags
    return Source(claim.page_url, visit.content_type, response.body, claim.filter) if has_body else None
