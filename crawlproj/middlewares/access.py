"""The first two middlewares: one stops blocked requests, and one takes passwords out of URLs."""

from scrapy import Request
from scrapy.http import Response

from crawlproj.common.urls import has_userinfo, parse_address
from crawlproj.fetching.failures import BLOCKED
from crawlproj.fetching.meta import LAST_FAILURE


class BlockedRequestMiddleware:
    """Raises the error that the scheduler has marked a request with, as a scheduler cannot call errbacks."""

    def process_request(self, request: Request) -> Response | None:
        blocked, last_failure = BLOCKED.pop(request), LAST_FAILURE.pop(request)
        if blocked is None:
            return None
        # A retry that is blocked ends as its last attempt did.
        request.meta["dont_retry"] = True
        if isinstance(last_failure, Response):
            return last_failure
        raise last_failure or blocked


class LoginMiddleware:
    """Moves a password from the URL, where logs would show it, to a header for that origin."""

    def process_request(self, request: Request) -> Request | None:
        if not has_userinfo(request.url):
            return None
        address = parse_address(request.url)
        moved = request.replace(url=address.url, dont_filter=True)
        if address.login:
            moved.headers["Authorization"] = address.login
        return moved
