"""Checks the pages of results that a complete run has not reached, as a deleted product is unlisted too."""

import asyncio
from collections.abc import Iterator
from contextlib import suppress

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.http.request import NO_CALLBACK

from crawlproj.addon.collector import Results
from crawlproj.addon.replay_rules import has_credentials
from crawlproj.addon.spider_records import note_own_access
from crawlproj.common.http import Outcome, outcome_of
from crawlproj.errors import CrawlError
from crawlproj.extensions import Component
from crawlproj.store.thread import StoreThread

_MOST_PAGES = 500
_AT_ONCE = 8
_ACCESS_KEYS = frozenset({"proxy", "cookiejar", "bindaddress", "http_user"})


class UnreachedPages(Component):
    """The Scrapy extension that does so after the spider has closed, which therefore notices nothing."""

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self._has_own_access = False
        # Under JOBDIR, an earlier part of the crawl may have reached them.
        if not crawler.settings.get("JOBDIR"):
            crawler.signals.connect(self._note_access, signals.request_scheduled)
            crawler.signals.connect(self._check_all, signals.spider_closed)

    def _note_access(self, request: Request) -> None:
        """A bare request would lack this one's key, and get a 404; or its proxy, and give the user away."""
        has_passed_middlewares = "retry_times" in request.meta or "redirect_times" in request.meta
        if request.method == "GET" and not (self._has_own_access or has_passed_middlewares):
            has_meta = not _ACCESS_KEYS.isdisjoint(request.meta)
            self._has_own_access = (
                has_meta or bool(request.cookies) or has_credentials(dict(request.headers.items()))
            )

    async def _check_all(self, reason: str) -> None:
        results, store = Results.of(self._crawler), StoreThread.of(self._crawler)
        with suppress(CrawlError):
            needs_access = await store.transact(note_own_access, store.db, results.name, self._has_own_access)
            if reason == "finished" and not needs_access:
                pages = iter(await results.unreached_pages(_MOST_PAGES))
                await asyncio.gather(*(self._check(results, pages) for _ in range(_AT_ONCE)))

    async def _check(self, results: Results, pages: Iterator[tuple[bytes, str]]) -> None:
        for page, url in pages:
            # A page that fails in any way is not known to be gone.
            with suppress(Exception):
                request = Request(url, NO_CALLBACK)
                # Otherwise the result came from a POST or the like.
                if results.page_of(request) == page:
                    response = await self._crawler.engine.download_async(request)
                    if outcome_of(response.status) is Outcome.DEAD:
                        results.coverage.completed(page)
