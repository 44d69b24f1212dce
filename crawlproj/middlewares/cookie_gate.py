"""Pages behind a redirect that only sets a cookie."""

from dataclasses import dataclass

from scrapy import Request
from scrapy.http import Response

from crawlproj.common.http import REDIRECT_STATUSES, TEMPORARY_REDIRECT_STATUSES
from crawlproj.common.urls import location_target, origin_of
from crawlproj.fetching import meta
from crawlproj.sites.frontier import Claim
from crawlproj.sites.scope import MAX_REDIRECTS

_DETOUR = "crawl_detour"
_LONGEST_DETOUR = 5

_REMEMBERED_REDIRECTS = 10_000


@dataclass(slots=True)
class _Detour:
    first_answer: Response
    steps: int = 0


class CookieGateMiddleware:
    """Follows a redirect on the spot when it is likely to come straight back with a cookie.

    That is a redirect to itself that sets one, or a temporary redirect of a page that was last read
    with cookies, which no run keeps. If it does not come back, the first answer stands.
    """

    def process_response(self, request: Request, response: Response) -> Request | Response:
        claim: Claim | None = request.meta.get(meta.CLAIM)
        detour: _Detour | None = request.meta.get(_DETOUR)
        if claim is None or (detour and request.url == claim.request_url):
            return response
        target = _target_within_origin(request, response)
        if detour is None and target and _is_gate(claim, response, target):
            response.request = request
            detour = _Detour(response)
        if detour is None:
            return response
        if target is None or detour.steps == _LONGEST_DETOUR:
            return detour.first_answer
        detour.steps += 1
        return request.replace(
            url=target, meta=request.meta | {_DETOUR: detour, "dont_obey_robotstxt": False}
        )

    def process_exception(self, request: Request, exception: Exception) -> Response | None:
        detour: _Detour | None = request.meta.get(_DETOUR)
        if detour is None or request.url == request.meta[meta.CLAIM].request_url:
            return None
        # It passes this middleware again, where the detour's last step ends it.
        detour.steps = _LONGEST_DETOUR
        return detour.first_answer


def _target_within_origin(request: Request, response: Response) -> str | None:
    location = response.headers.get("Location") if response.status in REDIRECT_STATUSES else None
    target = location_target(request.url, location) if location else None
    return target if target and origin_of(target) == origin_of(request.url) else None


def _is_gate(claim: Claim, response: Response, target: str) -> bool:
    if target == claim.request_url:
        return "Set-Cookie" in response.headers
    return claim.needed_cookies and response.status in TEMPORARY_REDIRECT_STATUSES


class CookieGates:
    """Watches a run's redirects for a round trip that set a cookie on the way."""

    def __init__(self) -> None:
        self._redirects: dict[str, tuple[str, bool]] = {}
        self._tried_again: set[str] = set()

    def opens(self, url: str, target: str, *, sets_cookie: bool) -> bool:
        """Note a redirect, and say whether its target deserves a second visit. Each URL gets one."""
        self._redirects[url] = (target, sets_cookie)
        if len(self._redirects) > _REMEMBERED_REDIRECTS:
            del self._redirects[next(iter(self._redirects))]
        if target in self._tried_again or not self._returns_with_cookie(target):
            return False
        self._tried_again.add(target)
        return True

    def _returns_with_cookie(self, start: str) -> bool:
        url, got_cookie = start, False
        for _ in range(MAX_REDIRECTS):
            if url not in self._redirects:
                break
            url, sets_cookie = self._redirects[url]
            got_cookie |= sets_cookie
            if url == start:
                return got_cookie
        return False
