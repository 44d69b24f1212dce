"""Two middlewares that note which pages a spider has read in full, and what its callbacks yielded."""

from collections.abc import AsyncIterator
from contextlib import suppress
from http import HTTPStatus
from typing import Any, Self
from weakref import WeakKeyDictionary

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response
from twisted.python.failure import Failure

from crawlproj.addon import request_notes
from crawlproj.addon.collector import Results
from crawlproj.addon.options import SavingSpider
from crawlproj.addon.replay_rules import Use
from crawlproj.addon.stored_responses import ResponseUse
from crawlproj.common.http import BROKEN, Outcome, outcome_of
from crawlproj.common.urls import location_target
from crawlproj.extensions import Component

_FOR_GOOD = (HTTPStatus.MOVED_PERMANENTLY, HTTPStatus.PERMANENT_REDIRECT)


class OutcomeMiddleware:
    """The downloader middleware that notes what no callback sees: failures, moves and pages that are gone."""

    def __init__(self, results: Results) -> None:
        self._coverage = results.coverage
        self._page_of = results.page_of

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(Results.of(crawler))

    def process_response(self, request: Request, response: Response) -> Response:
        page, outcome = self._page_of(request), outcome_of(response.status)
        self._coverage.answered(page)
        if outcome is Outcome.DEAD:
            self._coverage.completed(page)
        elif outcome in BROKEN:
            self._coverage.unanswered(page, request_notes.previous_page(request))
        elif response.status in _FOR_GOOD and (
            target := location_target(request.url, response.headers.get("Location") or b"")
        ):
            with suppress(ValueError):
                self._coverage.moved(page, self._page_of(request.replace(url=target)))
        return response

    def process_exception(self, request: Request, exception: Exception) -> None:
        if not isinstance(exception, IgnoreRequest):
            self._coverage.unanswered(self._page_of(request), request_notes.previous_page(request))


class CallbackMiddleware(Component):
    """The spider middleware that notes what each callback does. It sits next to the spider."""

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self._results = Results.of(crawler)
        self._unread: WeakKeyDictionary[Response, tuple[list[ResponseUse], bytes | None]] = (
            WeakKeyDictionary()
        )
        crawler.signals.connect(self._doubt, signals.spider_error)

    def process_spider_input(self, response: Response) -> None:
        assert response.request
        self._unread[response] = request_notes.hand_over(response.request)

    async def process_spider_output(
        self, response: Response, result: AsyncIterator[Any]
    ) -> AsyncIterator[Any]:
        source = response.request
        use = Use.LEAF if isinstance(self._crawler.spider, SavingSpider) else Use.EMPTY
        assert source
        page, reader = self._results.page_of(source), self._reader_of(source)
        changed_source = None if "cached" in response.flags else response.url
        try:
            async for output in result:
                if isinstance(output, Request):
                    use = Use.HUB if output.method == "GET" and use is not Use.FORM else Use.FORM
                    previous_page = page if self._reader_of(output) == reader else None
                    request_notes.begin(output, previous_page, changed_source)
                    self._results.hubs.add(request_notes.callback_name(source))
                elif output is not None:
                    use = {Use.EMPTY: Use.LEAF, Use.LEAF: Use.LIST}.get(use, use)
                yield output
        except Exception:
            self._failed(response, use)
            raise
        if noted := self._unread.pop(response, None):
            request_notes.mark(self._results.record, noted[0], use)
            if outcome_of(response.status) is Outcome.PAGE:
                self._results.coverage.completed(page, noted[1])
                self._results.coverage.empty.update([page] * (use is Use.EMPTY))

    def process_spider_exception(self, response: Response, exception: Exception) -> None:
        self._failed(response, Use.HUB)

    def _failed(self, response: Response, use: Use) -> None:
        if noted := self._unread.pop(response, None):
            answers, previous_page = noted
            request_notes.mark(self._results.record, answers, use if use is Use.FORM else Use.HUB)
            self._results.coverage.doubt(self._results.page_of(response.request), previous_page)

    def _doubt(self, response: Response | Failure | None) -> None:
        self._results.mark_as_failed(getattr(response, "request", None))

    def _reader_of(self, request: Request) -> object:
        """What reads a request's response: its callback, and in a `CrawlSpider` its rule."""
        assert self._crawler.spider
        return request.callback or self._crawler.spider.parse, request.meta.get("rule")
