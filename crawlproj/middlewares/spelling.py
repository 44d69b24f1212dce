"""Gets the pages of a server that insists on its own spelling of a URL, such as `%7E` for `~`."""

from scrapy import Request
from scrapy.http import Response

from crawlproj.common.http import REDIRECT_STATUSES
from crawlproj.common.urls import insisted_spelling
from crawlproj.crawl.claims import CLAIM


class SpellingMiddleware:
    """Follows a page's redirect to other escapes on the spot. As a visit, it would lead to its own row."""

    def process_response(self, request: Request, response: Response) -> Request | Response:
        if response.status not in REDIRECT_STATUSES or not CLAIM.get(request):
            return response
        # The new URL is no identity, so this happens once at most.
        spelled = insisted_spelling(request.url, response.headers.get("Location") or b"")
        return request.replace(url=spelled) if spelled else response
