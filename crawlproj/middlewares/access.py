"""Whether a request goes out, and as whom."""

from scrapy import Request
from scrapy.http import Response

from crawlproj.common.urls import parse_address
from crawlproj.fetching import meta


class RefusalMiddleware:
    """The scheduler cannot call an errback, so it marks what it refuses and sends it this far."""

    def process_request(self, request: Request) -> Response | None:
        refusal, last_failure = (
            request.meta.pop(meta.REFUSAL, None),
            request.meta.pop(meta.LAST_FAILURE, None),
        )
        if refusal is None:
            return None
        # A retry that is refused ends as its last attempt did.
        request.meta["dont_retry"] = True
        if isinstance(last_failure, Response):
            return last_failure
        raise last_failure or refusal


class LoginMiddleware:
    """Moves a password from the URL, where logs would show it, to a header for that origin."""

    def process_request(self, request: Request) -> Request | None:
        if "@" not in request.url or "@" not in request.url.split("/", 3)[2]:
            return None
        address = parse_address(request.url)
        replaced = request.replace(url=address.url, dont_filter=True)
        if address.login:
            replaced.headers["Authorization"] = address.login
        return replaced
