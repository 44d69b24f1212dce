"""The scheduler of every spider in this project: it applies robots.txt, and paces each host."""

import asyncio
import time
from contextlib import suppress
from functools import partial
from typing import Self

from scrapy import Request, signals
from scrapy.core.scheduler import BaseScheduler
from scrapy.crawler import Crawler
from scrapy.dupefilters import BaseDupeFilter
from scrapy.utils.misc import build_from_crawler, load_object
from twisted.internet.defer import Deferred

from crawlproj.common.urls import host_of, identity, origin_of
from crawlproj.errors import CrawlError, UsageError
from crawlproj.fetching.failures import BLOCKED
from crawlproj.fetching.host_records import current_pauses
from crawlproj.fetching.hosts import SLOT, HostQueues
from crawlproj.fetching.meta import NOT_BEFORE
from crawlproj.fetching.pacing import ConnectionShare
from crawlproj.fetching.requests import Access
from crawlproj.fetching.robots import RobotsPolicy, RobotsReader
from crawlproj.store.thread import StoreThread

_READ_PAUSES_EVERY_SECONDS = 5
# An idle engine looks for work every five seconds, or when it is given a request.
_WAKE_UP = Request("http://wake-up.invalid/", dont_filter=True, meta={"allow_offsite": True})


class HostScheduler(BaseScheduler):
    """Keeps requests in memory until robots.txt has been read and their host is ready for them."""

    def __init__(self, crawler: Crawler, share: ConnectionShare | None = None) -> None:
        self.crawler = crawler
        self.store = StoreThread.of(crawler)
        self.hosts = HostQueues(crawler, share or ConnectionShare(), self.wake_engine)
        self.robots = RobotsReader(crawler, self.hosts)
        self._seen: BaseDupeFilter = build_from_crawler(
            load_object(crawler.settings["DUPEFILTER_CLASS"]), crawler
        )
        self._following: asyncio.Task[None] | None = None
        self._held_back = 0
        self._is_open = True
        crawler.signals.connect(self._engine_started, signals.engine_started)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        if crawler.settings.get("JOBDIR"):
            raise UsageError("JOBDIR has no use here: the store is what lets a crawl carry on")
        return cls(crawler)

    def start(self) -> None:
        """Starts the scheduler's work in the background, once the engine runs."""
        self._following = asyncio.create_task(self._follow_pauses())

    def close(self, reason: str) -> Deferred[None] | None:
        self._is_open = False
        if self._following:
            self._following.cancel()
        self.robots.close()
        self._seen.close(reason)
        return None

    def has_pending_requests(self) -> bool:
        return bool(self._held_back or len(self.hosts))

    def enqueue_request(self, request: Request) -> bool:
        if request is _WAKE_UP:
            return True
        # A retry or a redirect carries the meta of the request that it replaces.
        if slot := SLOT.pop(request):
            slot.unused()
        if not request.dont_filter and self._seen.request_seen(request):
            assert self.crawler.spider
            self._seen.log(request, self.crawler.spider)
            return False
        if (wait := (NOT_BEFORE.pop(request) or 0) - time.time()) > 0:
            self._held_back += 1
            asyncio.get_running_loop().call_later(wait, self._queue, request)
        elif not request.meta.get("dont_obey_robotstxt") and (url := identity(request.url)):
            self._held_back += 1
            reading = self.robots.policy(origin_of(url), Access.of(request))
            reading.add_done_callback(partial(self._apply_robots, request, url))
        else:
            self.hosts.push(request)
        return True

    def next_request(self) -> Request | None:
        return self.hosts.pop()

    def wake_engine(self) -> None:
        if self._is_open:
            self.crawler.engine.crawl(_WAKE_UP)

    async def _engine_started(self) -> None:
        await self._read_pauses()
        if self._is_open:
            self.start()

    async def _read_pauses(self) -> None:
        with suppress(CrawlError):
            self.hosts.obey(await self.store.transact(current_pauses, self.store.db, time.time()))

    async def _follow_pauses(self) -> None:
        """Keeps obeying the pauses that hosts ask other processes for."""
        while True:
            await asyncio.sleep(_READ_PAUSES_EVERY_SECONDS)
            await self._read_pauses()

    def _apply_robots(self, request: Request, url: str, reading: asyncio.Task[RobotsPolicy]) -> None:
        was_read = not (reading.cancelled() or reading.exception())
        policy = reading.result() if was_read else RobotsPolicy(None, "the run is ending")
        if not policy.allows(url):
            self.crawler.stats.inc_value("robotstxt/forbidden")
            BLOCKED.set(request, policy.blocked(host_of(url)))
        self._queue(request)

    def _queue(self, request: Request) -> None:
        self._held_back -= 1
        self.hosts.push(request)
        self.wake_engine()
