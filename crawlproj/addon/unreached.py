"""Checks the pages of results that a complete run has not reached, as a deleted product is unlisted too."""

import asyncio
from contextlib import suppress

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import DontCloseSpider
from scrapy.http.request import NO_CALLBACK

from crawlproj.addon.collector import Results
from crawlproj.common.http import Outcome, outcome_of
from crawlproj.extensions import Component

_MOST_PAGES = 500
_AT_ONCE = 8


class UnreachedPages(Component):
    """The Scrapy extension that does so once the spider is idle. No callback sees the answers."""

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self._checking: asyncio.Task[None] | None = None
        # Under JOBDIR, an earlier part of the crawl may have reached them.
        if not crawler.settings.get("JOBDIR"):
            crawler.signals.connect(self._stay_open, signals.spider_idle)
            crawler.signals.connect(self._stop, signals.spider_closed)

    def _stay_open(self) -> None:
        if self._checking is None:
            self._checking = asyncio.create_task(self._check_all())
            self._checking.add_done_callback(self._wake_engine)
        if not self._checking.done():
            raise DontCloseSpider

    def _wake_engine(self, _: object) -> None:
        """It would look again only after five seconds, and has no public way to be woken."""
        if slot := self._crawler.engine._slot:
            slot.nextcall.schedule()

    def _stop(self) -> None:
        if self._checking:
            self._checking.cancel()

    async def _check_all(self) -> None:
        results = Results.of(self._crawler)
        pages = iter(await results.unreached_pages(_MOST_PAGES))

        async def check_some() -> None:
            for page, url in pages:
                if await self._is_dead(results, page, url):
                    results.coverage.completed(page)

        await asyncio.gather(*(check_some() for _ in range(_AT_ONCE)))

    async def _is_dead(self, results: Results, page: bytes, url: str) -> bool:
        # A page that fails in any way is not known to be gone.
        with suppress(Exception):
            request = Request(url, NO_CALLBACK)
            # Otherwise the result came from a POST or the like.
            if results.page_of(request) == page:
                response = await self._crawler.engine.download_async(request)
                return outcome_of(response.status) is Outcome.DEAD
        return False
