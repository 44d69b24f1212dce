"""Turns a response into the visit and the links that are stored."""

from scrapy.http import Response

from crawlproj.common.http import NOT_MODIFIED, Outcome, header_value, kept_headers, outcome_of, parse_length
from crawlproj.common.urls import location_target, resolve
from crawlproj.content.html import is_html, parse_html
from crawlproj.content.html_links import asset_links, page_links, refresh_target
from crawlproj.crawl.claims import REFETCH_URL
from crawlproj.fetching.failures import CUT_OFF
from crawlproj.fetching.meta import TRUSTED
from crawlproj.fetching.validators import Validators
from crawlproj.sites.frontier import Claim
from crawlproj.store.visits import Copy, Visit


def visit_of(response: Response, claim: Claim, now: float) -> Visit:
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


def links_of(response: Response, claim: Claim, visit: Visit) -> tuple[list[str], list[str]] | None:
    """The page's links and assets, or None if this answer leaves the stored ones as they are."""
    if visit.outcome is Outcome.REDIRECT:
        location = response.headers.get("Location")
        target = location_target(claim.request_url, location) if location else None
        return [target] if target else [], []
    if visit.copy and visit.copy.body is not None:
        return _links_in(response, claim.request_url, visit.content_type)
    return ([], []) if visit.copy or visit.outcome is Outcome.DEAD else None


def _links_in(response: Response, url: str, content_type: str | None) -> tuple[list[str], list[str]]:
    links, assets = [], []
    if is_html(content_type, response.body):
        document = parse_html(url, content_type, response.body)
        links, assets = page_links(document), asset_links(document)
    refresh = refresh_target(header_value(response.headers, "Refresh") or "")
    if refresh and (target := resolve(url, refresh)) and target not in links:
        links.append(target)
    return links, assets


def _copy_of(response: Response, claim: Claim, now: float, *, has_body: bool) -> Copy:
    assert response.request
    return Copy(
        kept_headers(dict(response.headers.items())),
        *Validators.of(response.headers, now)[:2],
        body=response.body if has_body and claim.wants_body else None,
        checked_only=not claim.wants_body,
        with_cookies="Cookie" in response.request.headers,
    )
