"""`notify=`: one digest for each site whose run found changes."""

import asyncio
from contextlib import suppress
from typing import Self

from scrapy.crawler import Crawler

from crawlproj.errors import CrawlError
from crawlproj.extensions import tally
from crawlproj.extensions.memory import Memory
from crawlproj.extensions.verdict import Verdict
from crawlproj.notify.courier import Courier
from crawlproj.notify.services import AppriseChannel
from crawlproj.reports.archive import Archive
from crawlproj.reports.digests import Digest, digest_of
from crawlproj.store import outbox, subscribers
from crawlproj.store.changes import last_seq
from crawlproj.store.database import Database
from crawlproj.store.subscribers import SiteSubscriber
from crawlproj.store.workers import Worker

_TICK_SECONDS = 0.1


class Digests:
    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        crawler.signals.connect(self._send, tally.run_finished)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    async def _send(self, site_ids: list[int]) -> None:
        memory = Memory.of(self._crawler)
        with suppress(CrawlError):
            if found := await memory.read(subscribers.site_subscribers, memory.db, site_ids):
                for subscriber in found:
                    seq, digest = await memory.read(_news_for, memory.db, subscriber)
                    await memory.call(_post, memory.db, subscriber, seq, digest)
                await self._deliver(memory, site_ids)

    async def _deliver(self, memory: Memory, site_ids: list[int]) -> None:
        worker = await memory.call(Worker, memory.db, None, memory.now())
        courier = Courier(memory, worker.worker_id, AppriseChannel(), retries=False)
        while True:
            await memory.call(worker.look_around, memory.now())
            await courier.set_out(site_ids)
            if not (courier.is_busy or worker.has_suspects):
                break
            await asyncio.sleep(_TICK_SECONDS)
        await memory.call(worker.leave)
        for failure in courier.failures:
            Verdict.of(self._crawler).fall_short(failure)


def _news_for(db: Database, subscriber: SiteSubscriber) -> tuple[int, Digest | None]:
    """Until the site's first run has finished, all is new and nothing is news."""
    seq = last_seq(db)
    if subscriber.told_to is None:
        return seq, None
    return seq, digest_of(Archive(db), subscriber.site, subscriber.told_to, seq)


def _post(db: Database, subscriber: SiteSubscriber, seq: int, digest: Digest | None) -> None:
    if subscribers.advance(db, subscriber, seq) and digest:
        outbox.post(db, subscriber.subscriber_id, *digest)
