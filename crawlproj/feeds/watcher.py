import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any, Self

from scrapy import Spider, signals
from scrapy.crawler import Crawler

from crawlproj.common.text import counted, program
from crawlproj.common.user_input import switch
from crawlproj.errors import CrawlError, UsageError
from crawlproj.extensions import NOTICE
from crawlproj.extensions.exit_status import Verdict
from crawlproj.extensions.tuning import drop_idle_components
from crawlproj.feeds.polling import Poller
from crawlproj.items import EntryItem
from crawlproj.notify.apprise_channel import AppriseChannel
from crawlproj.notify.sender import Channel, Courier
from crawlproj.store.heartbeats import Worker
from crawlproj.store.opening import require_store
from crawlproj.store.thread import Memory

logger = logging.getLogger(__name__)

_BUSY_TICK_SECONDS = 0.1
_IDLE_TICK_SECONDS = 0.5


class FeedsSpider(Spider):
    def __init__(self, _job: str | None = None, watch: object = "0", **others: object) -> None:
        super().__init__(_job=_job)
        if others:
            raise UsageError(f"unknown option {next(iter(others))[:20]}: the feeds spider takes only watch=1")
        try:
            self.is_watching = switch(str(watch))
        except ValueError as error:
            raise UsageError(f"bad option watch={watch}: {error}") from None
        self.couriers: list[Courier] = []
        self._worker: Worker | None = None

    @classmethod
    def from_crawler(cls, crawler: Crawler, *args: Any, **kwargs: Any) -> Self:
        spider = super().from_crawler(crawler, *args, **kwargs)
        drop_idle_components(crawler.settings)
        if not spider.is_watching:
            require_store(crawler.settings, f"no feed is known yet: add one with {program()} feeds add URL")
        crawler.signals.connect(spider._leave, signals.spider_closed)
        return spider

    def channels(self) -> list[Channel]:
        return [AppriseChannel()]

    async def start(self) -> AsyncIterator[EntryItem]:
        try:
            await self._join()
            async for item in self._work():
                yield item
        except Exception as error:
            Verdict.of(self.crawler).stop(error)

    async def _join(self) -> None:
        memory = self._memory = Memory.of(self.crawler)
        if self.is_watching:
            memory.db.longest_wait = memory.db.longest_outage = float("inf")
        worker = await memory.call(Worker, memory.db, None, memory.now())
        self._poller = Poller(self.crawler, worker.worker_id)
        self.couriers = [
            Courier(memory, worker.worker_id, channel, retries=self.is_watching)
            for channel in self.channels()
        ]
        self._worker = worker
        memory.outlive_the_spider()

    async def _work(self) -> AsyncIterator[EntryItem]:
        assert self._worker
        memory, poller, started_at = self._memory, self._poller, self._memory.now()
        while True:
            for item in poller.take_items():
                yield item
            await memory.call(self._worker.look_around, memory.now())
            await poller.start_on_due(memory.now() if self.is_watching else started_at)
            for courier in self.couriers:
                await courier.set_out()
            is_busy = (
                poller.is_busy or self._worker.has_suspects or any(each.is_busy for each in self.couriers)
            )
            if not (is_busy or self.is_watching):
                self._report()
                return
            await asyncio.sleep(_BUSY_TICK_SECONDS if is_busy else _IDLE_TICK_SECONDS)

    def _report(self) -> None:
        counts, sent = self._poller.counts, sum(courier.sent for courier in self.couriers)
        for name, count in counts.items():
            self.crawler.stats.set_value(f"feeds/{name}", count)
        found = f"{counts['new']:,} new, {counts['failed']:,} failing"
        polled = f"Polled {counted(counts['polled'], 'feed')}: {found}."
        nothing = f"Polled 0 feeds: none was due. {program()} feeds refresh makes them due."
        logger.log(NOTICE, "%s Sent %s.", polled if counts["polled"] else nothing, counted(sent, "message"))
        verdict = Verdict.of(self.crawler)
        if counts["failed"]:
            verdict.fall_short(f"{counted(counts['failed'], 'feed')} failed")
        for failure in (failure for courier in self.couriers for failure in courier.failures):
            verdict.fall_short(failure)

    async def _leave(self) -> None:
        if self._worker is None:
            return
        self._poller.stop()
        for courier in self.couriers:
            await courier.come_home()
        with suppress(CrawlError):
            await self._memory.call(self._worker.leave)
        await self._memory.close()
