"""Bodies: stopped at a limit, and decompressed with a check that they are whole."""

from typing import Self

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import StopDownload
from scrapy.http import Headers, Response

from crawlproj.common.compression import DamagedBodyError, decompress
from crawlproj.common.http import Outcome, header_text, header_value, outcome_of
from crawlproj.fetching.large_bodies import BODY_BUDGET, LARGE_BODY, BodyBudget, with_body
from crawlproj.fetching.meta import BODY_LIMIT, BODY_LIMIT_BY_TYPE

_RECEIVED = "crawl_bytes_received"
_LARGEST_STORABLE = 900_000_000


class BodyMiddleware:
    """Applies a request's `BODY_LIMIT`, and sets the response flags `download_stopped` and `dataloss`.

    Scrapy's own limit loses the headers, and its decompression passes a cut-off stream as whole.
    """

    def __init__(self, budget: BodyBudget) -> None:
        self._budget = budget

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        middleware = cls(BodyBudget(crawler))
        crawler.signals.connect(middleware._stop_if_announced_too_long, signals.headers_received)
        crawler.signals.connect(middleware._stop_if_too_long, signals.bytes_received)
        return middleware

    def process_request(self, request: Request) -> None:
        if BODY_LIMIT.get(request) is not None:
            request.meta.update({"download_maxsize": 0, "download_fail_on_dataloss": False, _RECEIVED: 0})
            BODY_BUDGET.set(request, self._budget)

    async def process_response(self, request: Request, response: Response) -> Response:
        if BODY_LIMIT.get(request) is None:
            return response
        plain = await self._plain(request, response)
        self._budget.settle(request, len(plain.body))
        return plain

    async def _plain(self, request: Request, response: Response) -> Response:
        codings = header_text(b",".join(response.headers.pop("Content-Encoding", [])))
        if "download_stopped" in response.flags:
            return with_body(response, b"", "download_stopped")
        if "dataloss" in response.flags:
            return _damaged(response)
        if not codings:
            return response
        try:
            body = await self._decompress(request, response.body, codings)
        except DamagedBodyError:
            return _damaged(response)
        return with_body(response, b"", "download_stopped") if body is None else with_body(response, body)

    async def _decompress(self, request: Request, body: bytes, codings: str) -> bytes | None:
        """A body that turns out to be large waits for its turn, as one that came large does."""
        limit = _limit(request)
        plain = decompress(body, codings, min(limit, LARGE_BODY))
        if plain is not None or limit <= LARGE_BODY:
            return plain
        await self._budget.admit(request)
        return decompress(body, codings, limit)

    def _stop_if_announced_too_long(self, headers: Headers, body_length: object, request: Request) -> None:
        if limit_for := BODY_LIMIT_BY_TYPE.get(request):
            BODY_LIMIT.set(request, limit_for(header_value(headers, "Content-Type")))
        if (
            BODY_LIMIT.get(request) is not None
            and isinstance(body_length, int)
            and body_length > _limit(request)
        ):
            raise StopDownload(fail=False)

    def _stop_if_too_long(self, data: bytes, request: Request) -> None:
        if BODY_LIMIT.get(request) is not None:
            request.meta[_RECEIVED] += len(data)
            if request.meta[_RECEIVED] > _limit(request):
                raise StopDownload(fail=False)


def _limit(request: Request) -> int:
    """The most bytes to download. As with `DOWNLOAD_MAXSIZE`, 0 asks for no limit."""
    return min(BODY_LIMIT.get(request) or _LARGEST_STORABLE, _LARGEST_STORABLE)


def _damaged(response: Response) -> Response:
    """A response without its damaged body. That is a failure only for a page: a 404 stays a 404."""
    is_page = outcome_of(response.status) is Outcome.PAGE
    return with_body(response, b"", "dataloss" if is_page else "download_stopped")
