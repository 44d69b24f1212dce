"""Gets pages past cookie gates: redirects that only set a cookie, and then lead back to the page."""

from dataclasses import dataclass

from scrapy import Request
from scrapy.http import Response

from crawlproj.common.http import REDIRECT_STATUSES, TEMPORARY_REDIRECT_STATUSES
from crawlproj.common.urls import location_target, origin_of
from crawlproj.crawl.claims import CLAIM, REFETCH_URL
from crawlproj.fetching.meta import MetaKey
from crawlproj.fetching.validators import CONDITIONAL_HEADERS
from crawlproj.sites.frontier import Claim
from crawlproj.sites.scope import MAX_REDIRECTS

_REMEMBERED_REDIRECTS = 10_000
_LONGEST_DETOUR = 5


class RedirectLoops:
    """Tells a cookie gate from an endless loop, by the redirects that a run has seen."""

    def __init__(self) -> None:
        self._redirects: dict[str, tuple[str, bool]] = {}
        self._tried_again: set[tuple[str, bool]] = set()

    def opens_gate(self, url: str, target: str, *, sets_cookie: bool) -> bool:
        """Notes a redirect, and says whether it closes a loop that set a cookie. A gate opens once."""
        self._redirects[url] = (target, sets_cookie)
        if len(self._redirects) > _REMEMBERED_REDIRECTS:
            del self._redirects[next(iter(self._redirects))]
        # A page may set a second cookie itself, after a gate elsewhere has set the first.
        gate = (target, url == target)
        if gate in self._tried_again or not self._returns_with_cookie(target):
            return False
        self._tried_again.add(gate)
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


@dataclass(slots=True)
class _Detour:
    """Redirects that are being followed for a page, and the page's own answer in case they do not return."""

    request: Request
    response: Response
    steps: int = 0


_DETOUR = MetaKey[_Detour]("crawl_detour")


class CookieGateMiddleware:
    """Has a page asked for again once its redirects have led back to it with a cookie.

    Each redirect is usually a visit of its own. But a page that was last read with cookies, which no run
    keeps, would be logged as moved meanwhile, so its temporary redirect is followed on the spot.
    """

    def __init__(self) -> None:
        self._loops = RedirectLoops()

    def process_response(self, request: Request, response: Response) -> Request | Response:
        claim, detour = CLAIM.get(request), _DETOUR.get(request)
        if claim is None or (detour and request.url == claim.request_url):
            return response
        location = response.headers.get("Location") if response.status in REDIRECT_STATUSES else None
        target = location_target(request.url, location) if location else None
        if detour is None and target and self._starts_detour(request, response, claim, target):
            response.request = request
            detour = _Detour(request, response)
        return _next_step(detour, claim, target) if detour else response

    def process_exception(self, request: Request, exception: Exception) -> Response | None:
        detour = _DETOUR.get(request)
        if detour is None or request.url == detour.request.url:
            return None
        # It passes this middleware again, where the detour's last step ends it.
        detour.steps = _LONGEST_DETOUR
        return detour.response

    def _starts_detour(self, request: Request, response: Response, claim: Claim, target: str) -> bool:
        if self._loops.opens_gate(claim.request_url, target, sets_cookie="Set-Cookie" in response.headers):
            if target == claim.request_url:
                return True
            # That page's visit is over, so it becomes due again.
            REFETCH_URL.set(request, target)
        return claim.needed_cookies and response.status in TEMPORARY_REDIRECT_STATUSES


def _next_step(detour: _Detour, claim: Claim, target: str | None) -> Request | Response:
    if not target or origin_of(target) != origin_of(claim.request_url) or detour.steps == _LONGEST_DETOUR:
        return detour.response
    detour.steps += 1
    step = detour.request.replace(url=target, meta=detour.request.meta | {"dont_obey_robotstxt": False})
    _DETOUR.set(step, detour)
    for name in CONDITIONAL_HEADERS if target != claim.request_url else ():
        step.headers.pop(name, None)
    return step
