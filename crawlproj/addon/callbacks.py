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


class CallbackMiddleware:
    """It sits next to the spider, so only what reaches a callback passes its input."""

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self._memory = Memory.of(crawler)
        self._results = Results.of(crawler)
        self._unread: WeakKeyDictionary[Response, tuple[list[Reading], bytes | None]] = WeakKeyDictionary()
        crawler.signals.connect(self._doubt, signals.spider_error)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    def process_spider_input(self, response: Response) -> None:
        assert response.request
        self._unread[response] = trail.hand_over(response.request)

    async def process_spider_output(
        self, response: Response, result: AsyncIterator[Any]
    ) -> AsyncIterator[Any]:
        source, use = response.request, Use.LEAF
        assert source
        page, reader = self._results.page_of(source), self._reader_of(source)
        try:
            async for output in result:
                if isinstance(output, Request):
                    use = Use.HUB if output.method == "GET" and use is not Use.FORM else Use.FORM
                    trail.begin(output, page if self._reader_of(output) == reader else None)
                yield output
        except Exception:
            self._failed(response, use)
            raise
        if noted := self._unread.pop(response, None):
            trail.mark(self._memory, noted[0], use)
            if outcome_of(response.status) is Outcome.PAGE:
                self._results.readings.heard_out(page)

    def process_spider_exception(self, response: Response, exception: Exception) -> None:
        self._failed(response, Use.HUB)

    def _failed(self, response: Response, use: Use) -> None:
        if noted := self._unread.pop(response, None):
            answers, previous_page = noted
            trail.mark(self._memory, answers, Use.HUB if use is Use.LEAF else use)
            self._results.readings.doubt(self._results.page_of(response.request), previous_page)

    def _doubt(self, response: Response | Failure | None) -> None:
        self._results.mistrust(getattr(response, "request", None))

    def _reader_of(self, request: Request) -> object:
        """A `CrawlSpider` has one callback for all of its rules."""
        assert self._crawler.spider
        return request.callback or self._crawler.spider.parse, request.meta.get("rule")
