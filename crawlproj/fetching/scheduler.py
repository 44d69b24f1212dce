"""Scrapy's scheduler interface."""

import asyncio
import time
from contextlib import suppress
from functools import partial
from typing import Self

from scrapy import Request, Spider, signals
from scrapy.core.scheduler import BaseScheduler
from scrapy.crawler import Crawler
from scrapy.dupefilters import BaseDupeFilter
from scrapy.exceptions import DontCloseSpider
from scrapy.utils.defer import deferred_from_coro
from scrapy.utils.misc import build_from_crawler, load_object
from twisted.internet.defer import Deferred

from crawlproj.common.urls import host_of, identity, origin_of
from crawlproj.crawl.scheduler import ChildRun, LeadRun, StoreDrivenSpider, driver_for
from crawlproj.crawl.workers import Worker
from crawlproj.errors import CrawlError, UsageError
from crawlproj.fetching import meta
from crawlproj.fetching.host_records import current_pauses
from crawlproj.fetching.hosts import HostQueues
from crawlproj.fetching.robots import RobotsPolicy, RobotsReader
from crawlproj.store.thread import StoreThread

_READ_PAUSES_EVERY_SECONDS = 5
# An idle engine looks for work every five seconds, or when it is given a request.
_WAKE_UP = Request("http://wake-up.invalid/", dont_filter=True, meta={"allow_offsite": True})


class Scheduler(BaseScheduler):
    """Requests that a spider makes itself wait in memory, under the same robots.txt and pace."""

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self._store = StoreThread.of(crawler)
        worker = crawler.spider.worker if isinstance(crawler.spider, StoreDrivenSpider) else Worker()
        self._hosts = HostQueues(crawler, self._store, worker, self._wake_engine)
        self._robots = RobotsReader(crawler, self._store, self._hosts)
        self._seen: BaseDupeFilter = build_from_crawler(
            load_object(crawler.settings["DUPEFILTER_CLASS"]), crawler
        )
        self._driver: LeadRun | ChildRun | None = None
        self._following: asyncio.Task[None] | None = None
        self._held_back = 0
        self._is_open = False
        crawler.signals.connect(self._start, signals.engine_started)
        crawler.signals.connect(self._stay_while_driven, signals.spider_idle)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        if crawler.settings.get("JOBDIR"):
            raise UsageError("JOBDIR has no use here: the store is what lets a crawl carry on")
        return cls(crawler)

    def open(self, spider: Spider) -> None:
        self._is_open = True
        if isinstance(spider, StoreDrivenSpider):
            self._driver = driver_for(self._crawler, spider, self._hosts, self._robots)

    def close(self, reason: str) -> Deferred[None]:
        self._is_open = False
        return deferred_from_coro(self._close(reason))

    def has_pending_requests(self) -> bool:
        return bool(self._held_back or len(self._hosts))

    def enqueue_request(self, request: Request) -> bool:
        if request is _WAKE_UP:
            return True
        # A retry or a redirect carries the meta of the request that it replaces.
        if turn := request.meta.pop(meta.SLOT, None):
            turn.unused()
        if not request.dont_filter and self._seen.request_seen(request):
            assert self._crawler.spider
            self._seen.log(request, self._crawler.spider)
            return False
        if (wait := request.meta.pop(meta.NOT_BEFORE, 0) - time.time()) > 0:
            self._held_back += 1
            asyncio.get_running_loop().call_later(wait, self._let_go, request)
        elif not request.meta.get("dont_obey_robotstxt") and (url := identity(request.url)):
            self._held_back += 1
            policy = self._robots.policy(origin_of(url), trusted=request.meta.get(meta.TRUSTED, True))
            policy.add_done_callback(partial(self._apply_robots, request, url))
        else:
            self._hosts.push(request)
        return True

    def next_request(self) -> Request | None:
        return self._hosts.pop()

    async def _close(self, reason: str) -> None:
        if self._following:
            self._following.cancel()
        self._robots.close()
        self._seen.close(reason)
        if self._driver:
            await self._driver.close(finished=reason == "finished")

    async def _start(self) -> None:
        await self._read_pauses()
        if self._driver and self._is_open:
            self._driver.start(when_done=self._wake_engine)
        elif self._is_open:
            self._following = asyncio.create_task(self._follow_pauses())

    async def _read_pauses(self) -> None:
        with suppress(CrawlError):
            self._hosts.obey(await self._store.transact(current_pauses, self._store.db, time.time()))

    async def _follow_pauses(self) -> None:
        """Other processes are asked to wait too. For a site, the feeder looks."""
        while True:
            await asyncio.sleep(_READ_PAUSES_EVERY_SECONDS)
            await self._read_pauses()

    def _stay_while_driven(self) -> None:
        if self._driver and not self._driver.is_done:
            self._driver.skip_lost_requests()
            raise DontCloseSpider

    def _apply_robots(self, request: Request, url: str, reading: asyncio.Task[RobotsPolicy]) -> None:
        was_read = not (reading.cancelled() or reading.exception())
        policy = reading.result() if was_read else RobotsPolicy(None, "the run is ending")
        if not policy.allows(url):
            self._crawler.stats.inc_value("robotstxt/forbidden")
            request.meta[meta.REFUSAL] = policy.refusal(host_of(url))
        self._let_go(request)

    def _let_go(self, request: Request) -> None:
        self._held_back -= 1
        self._hosts.push(request)
        self._wake_engine()

    def _wake_engine(self) -> None:
        if self._is_open:
            self._crawler.engine.crawl(_WAKE_UP)
