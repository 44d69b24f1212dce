"""The loop that polls the due feeds and sends what is new, once or until it is stopped."""

import asyncio
import logging
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any, Self

from scrapy import Spider, signals
from scrapy.crawler import Crawler

from crawlproj.common.text import counted, program
from crawlproj.common.user_input import switch
from crawlproj.errors import CrawlError, UsageError
from crawlproj.extensions import NOTICE
from crawlproj.extensions.exit_status import ExitStatus
from crawlproj.extensions.tuning import drop_idle_components
from crawlproj.feeds.polling import Poller
from crawlproj.items import EntryItem
from crawlproj.logins.sessions import refuse_global_credentials
from crawlproj.notify.apprise_channel import AppriseChannel
from crawlproj.notify.sender import Channel, Sender
from crawlproj.sites.options import own_arguments
from crawlproj.store.heartbeats import Heartbeat
from crawlproj.store.opening import require_store
from crawlproj.store.thread import StoreThread

logger = logging.getLogger(__name__)

_BUSY_TICK_SECONDS = 0.1
_IDLE_TICK_SECONDS = 0.5


class PollingSpider(Spider):
    """The base of the `feeds` spider and of the gateway's."""

    def __init__(self, _job: str | None = None, watch: object = "0", **others: object) -> None:
        super().__init__(_job=_job)
        if unknown := own_arguments(others):
            raise UsageError(
                f"unknown option {next(iter(unknown))[:20]}: the feeds spider takes only watch=1"
            )
        try:
            self.is_watching = switch(str(watch))
        except ValueError as error:
            raise UsageError(f"bad option watch={watch}: {error}") from None
        self.senders: list[Sender] = []
        self._heartbeat: Heartbeat | None = None

    @classmethod
    def from_crawler(cls, crawler: Crawler, *args: Any, **kwargs: Any) -> Self:
        spider = super().from_crawler(crawler, *args, **kwargs)
        refuse_global_credentials(crawler.settings)
        drop_idle_components(crawler.settings)
        if not spider.is_watching:
            require_store(crawler.settings, f"no feed is known yet: add one with {program()} feeds add URL")
        crawler.signals.connect(spider._leave, signals.spider_closed)
        crawler.signals.connect(spider._allow_stopping, signals.spider_opened)
        return spider

    def channels(self) -> list[Channel]:
        return [AppriseChannel()]

    async def start(self) -> AsyncIterator[EntryItem]:
        try:
            await self._join()
            async for item in self._work():
                yield item
        except Exception as error:
            ExitStatus.of(self.crawler).stop(error)

    def _allow_stopping(self) -> None:
        ExitStatus.of(self.crawler).runs_until_stopped = self.is_watching

    async def _join(self) -> None:
        store = self._store = StoreThread.of(self.crawler)
        if self.is_watching:
            store.db.longest_wait = store.db.longest_outage = float("inf")
        heartbeat = await store.transact(Heartbeat, store.db, None, store.now())
        self._poller = Poller(self.crawler, heartbeat.worker_id)
        self.senders = [
            Sender(store, heartbeat.worker_id, channel, retries=self.is_watching)
            for channel in self.channels()
        ]
        self._heartbeat = heartbeat
        store.stay_open()

    async def _work(self) -> AsyncIterator[EntryItem]:
        assert self._heartbeat
        store, poller, started_at = self._store, self._poller, self._store.now()
        while True:
            for item in poller.take_items():
                yield item
            if self.is_watching:
                store.follow_clock_back()
            await store.transact(self._heartbeat.beat, store.now())
            await poller.start_on_due(store.now() if self.is_watching else started_at)
            for sender in self.senders:
                await sender.start()
            is_busy = (
                poller.is_busy
                or self._heartbeat.is_waiting_for_others
                or any(each.is_busy for each in self.senders)
            )
            if not (is_busy or self.is_watching):
                self._report()
                return
            await asyncio.sleep(_BUSY_TICK_SECONDS if is_busy else _IDLE_TICK_SECONDS)

    def _report(self) -> None:
        counts, sent = self._poller.counts, sum(sender.sent for sender in self.senders)
        for name, count in counts.items():
            self.crawler.stats.set_value(f"feeds/{name}", count)
        logger.log(NOTICE, "%s", _summary(counts, sent))
        exit_status = ExitStatus.of(self.crawler)
        if counts["failed"]:
            exit_status.mark_incomplete(f"{counted(counts['failed'], 'feed')} failed")
        for failure in (failure for sender in self.senders for failure in sender.failures):
            exit_status.mark_incomplete(failure)

    async def _leave(self) -> None:
        if self._heartbeat is None:
            return
        self._poller.stop()
        for sender in self.senders:
            await sender.stop()
        with suppress(CrawlError):
            await self._store.transact(self._heartbeat.stop)
        await self._store.close()


def _summary(counts: Counter[str], sent: int) -> str:
    messages = f"Sent {counted(sent, 'message')}."
    if not counts["polled"]:
        return f"Polled 0 feeds: none was due. {messages} {program()} feeds refresh makes them due now."
    failed = f", of which {counts['failed']:,} failed" if counts["failed"] else ""
    found = f"{counts['new']:,} new {'entry' if counts['new'] == 1 else 'entries'}"
    if counts["old"]:
        found += f", {counted(counts['old'], 'old one')} marked as seen"
    return f"Polled {counted(counts['polled'], 'feed')}{failed}: {found}. {messages}"
