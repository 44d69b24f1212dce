"""Follows each item through the project's pipelines, and holds back those that were delivered before."""

from contextlib import suppress
from contextvars import ContextVar
from typing import Any, Self

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import DropItem
from scrapy.http import Response
from twisted.python.failure import Failure

from crawlproj.addon.collector import Results, plain
from crawlproj.addon.options import emits_only_changes
from crawlproj.addon.result_rules import Marks
from crawlproj.addon.result_tables import was_emitted
from crawlproj.errors import CrawlError
from crawlproj.store.thread import StoreThread

# A pipeline may return another object, but the item's signal is sent from the same task.
_yielded: ContextVar[Marks | None] = ContextVar("yielded", default=None)


class EmitPipeline:
    """It comes first, and so sees the item as the spider yielded it."""

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self._store = StoreThread.of(crawler)
        self._results = Results.of(crawler)
        self._only_changes = emits_only_changes(crawler.settings)
        crawler.signals.connect(self._scraped, signals.item_scraped)
        crawler.signals.connect(self._dropped, signals.item_dropped)
        crawler.signals.connect(self._failed, signals.item_error)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    async def process_item(self, item: Any) -> Any:
        marks = None
        # Whatever is wrong with the item, a pipeline may yet put it right.
        with suppress(Exception):
            marks = self._results.shape.marks_of(plain(item))
        _yielded.set(marks)
        if marks and self._only_changes and await self._was_emitted(marks):
            self._crawler.stats.inc_value("results/held_back")
            raise DropItem("an earlier run delivered it", log_level="DEBUG")
        return item

    async def _was_emitted(self, marks: Marks) -> bool:
        assert self._crawler.spider
        with suppress(CrawlError):
            return await self._store.read(
                was_emitted, self._store.db, self._crawler.spider.name, marks.digest
            )
        return False

    async def _scraped(self, item: Any, response: Response | Failure | None) -> None:
        marks, source = _yielded.get(), _source_of(response)
        went_well = await self._results.take(item, source=source, yielded=marks)
        if marks and went_well:
            self._results.emitted(marks)
        elif marks:
            self._results.sighted(marks, source)

    async def _dropped(self, response: Response | Failure | None) -> None:
        if marks := _yielded.get():
            self._results.sighted(marks, _source_of(response))
            await self._store.wait_for_room()
        else:
            self._results.mistrust(_source_of(response))

    async def _failed(self, response: Response | Failure | None) -> None:
        self._results.mistrust(_source_of(response))
        await self._dropped(response)


def _source_of(response: Response | Failure | None) -> Request | None:
    """An errback's items come with its failure, and those of `start()` with nothing."""
    return getattr(response, "request", None)
