"""Queues visits for the store, and counts them in Scrapy's stats."""

import asyncio
from functools import cached_property
from typing import Self

from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured

from crawlproj.common.http import BROKEN, Outcome
from crawlproj.crawl.page_writer import PageRecord, PageWriter
from crawlproj.extensions import Component
from crawlproj.store.opening import LEAVE_STORE_ALONE
from crawlproj.store.thread import StoreThread
from crawlproj.store.visits import Skip, Visit


class PageRecorder(Component):
    """The Scrapy extension that takes a crawl's visits, links and skipped URLs to the `PageWriter`."""

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self._awaited: dict[str, asyncio.Event] = {}

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        if crawler.settings.getbool(LEAVE_STORE_ALONE):
            raise NotConfigured
        return cls(crawler)

    @cached_property
    def writer(self) -> PageWriter:
        return PageWriter(self._store.db)

    @cached_property
    def _store(self) -> StoreThread:
        return StoreThread.of(self._crawler)

    def record(self, record: PageRecord) -> None:
        """Records that are given without an `await` between them are committed together."""
        self._store.record(self.writer, record, size=record.body_size if isinstance(record, Visit) else 0)
        if isinstance(record, Visit | Skip) and (event := self._awaited.pop(record.url, None)):
            event.set()
        if isinstance(record, Skip):
            self._crawler.stats.inc_value(f"left_out/{record.block}" if record.block else "visits/put_off")
        if isinstance(record, Visit):
            self._crawler.stats.inc_value("visits/checked")
            self._crawler.stats.inc_value(f"visits/{_kind_of(record)}")

    def set_when_recorded(self, url: str, event: asyncio.Event) -> None:
        """Has an event set once a URL's visit or skip is queued, so that the next transaction writes it."""
        self._awaited[url] = event

    def counts(self) -> dict[str, int]:
        stats = self._crawler.stats.get_stats()
        return {name: number for name, number in stats.items() if name.startswith(("visits/", "left_out/"))}


def _kind_of(visit: Visit) -> str:
    if visit.not_modified:
        return "not_modified"
    if visit.outcome in BROKEN:
        return "broken"
    if visit.outcome is Outcome.REDIRECT:
        return "redirected"
    if visit.copy is None or visit.copy.body is not None:
        return "downloaded"
    return "working" if visit.copy.checked_only else "too_large"
