"""Notes what each callback makes of its page."""

from collections.abc import AsyncIterator
from typing import Any, Self
from weakref import WeakKeyDictionary

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.http import Response
from twisted.python.failure import Failure

from crawlproj.addon import trail
from crawlproj.addon.results import Results
from crawlproj.extensions.memory import Memory
from crawlproj.rules.outcomes import Outcome, outcome_of
from crawlproj.rules.replay import Use
from crawlproj.store.replies import Reading

PREVIOUS_PAGE = "crawl_previous_page"
"""In meta: the page that led to this one, if the same callback reads both."""


class CallbackMiddleware:
    """It sits next to the spider, so only what reaches a callback passes its input."""

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self._memory = Memory.of(crawler)
        self._results = Results.of(crawler)
        self._trails: WeakKeyDictionary[Response, list[Reading]] = WeakKeyDictionary()
        crawler.signals.connect(self._doubt, signals.spider_error)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    def process_spider_input(self, response: Response) -> None:
        assert response.request
        self._trails[response] = trail.take(response.request)

    async def process_spider_output(
        self, response: Response, result: AsyncIterator[Any]
    ) -> AsyncIterator[Any]:
        source, use = response.request, Use.LEAF
        assert source
        try:
            async for output in result:
                if isinstance(output, Request):
                    use = Use.HUB if output.method == "GET" and use is not Use.FORM else Use.FORM
                    self._link(source, output)
                yield output
        except Exception:
            self._failed(response, use)
            raise
        if response in self._trails:
            trail.mark(self._memory, self._trails.pop(response), use)
            if outcome_of(response.status) is Outcome.PAGE:
                self._results.readings.heard_out(self._results.page_of(source))

    def process_spider_exception(self, response: Response, exception: Exception) -> None:
        self._failed(response, Use.HUB)

    def _failed(self, response: Response, use: Use) -> None:
        if response in self._trails:
            trail.mark(self._memory, self._trails.pop(response), Use.HUB if use is Use.LEAF else use)
            self._doubt(response)

    def _doubt(self, response: Response | Failure | None) -> None:
        source: Request | None = getattr(response, "request", None)
        self._results.readings.doubt(
            self._results.page_of(source), source.meta.get(PREVIOUS_PAGE) if source else None
        )

    def _link(self, source: Request, request: Request) -> None:
        """Spiders copy meta from one request to the next."""
        trail.drop(request)
        request.meta.pop(PREVIOUS_PAGE, None)
        if self._reader_of(request) == self._reader_of(source):
            request.meta[PREVIOUS_PAGE] = self._results.page_of(source)

    def _reader_of(self, request: Request) -> object:
        """A `CrawlSpider` has one callback for all of its rules."""
        assert self._crawler.spider
        return request.callback or self._crawler.spider.parse, request.meta.get("rule")
