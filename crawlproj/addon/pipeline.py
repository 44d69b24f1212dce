"""Follows each item through a project's pipelines, and drops those that an earlier run emitted."""

from contextlib import suppress
from contextvars import ContextVar
from typing import Any

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import DropItem
from scrapy.http import Response
from twisted.python.failure import Failure

from crawlproj.addon.collector import Results, plain
from crawlproj.addon.options import emits_only_changes, lacks_files
from crawlproj.addon.result_rules import ResultHashes
from crawlproj.addon.result_tables import was_emitted
from crawlproj.errors import CrawlError
from crawlproj.extensions import Component
from crawlproj.store.thread import StoreThread

# A pipeline may return another object, but the item's signal is sent from the same task.
_yielded: ContextVar[ResultHashes | None] = ContextVar("yielded", default=None)


class EmitPipeline(Component):
    """The pipeline behind `CRAWL_EMIT`. It comes first, and so sees each item as the spider yielded it."""

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self._store = StoreThread.of(crawler)
        self._results = Results.of(crawler)
        self._only_changes = emits_only_changes(crawler.settings)
        crawler.signals.connect(self._scraped, signals.item_scraped)
        crawler.signals.connect(self._dropped, signals.item_dropped)
        crawler.signals.connect(self._failed, signals.item_error)

    async def process_item(self, item: Any) -> Any:
        hashes = None
        self._crawler.stats.inc_value("results/seen")
        # Whatever is wrong with the item, a pipeline may yet put it right.
        with suppress(Exception):
            hashes = self._results.identity_rules.hashes_of(plain(item))
        _yielded.set(hashes)
        if hashes and self._only_changes and await self._was_emitted(hashes):
            self._crawler.stats.inc_value("results/held_back")
            raise DropItem("an earlier run delivered it", log_level="DEBUG")
        return item

    async def _was_emitted(self, hashes: ResultHashes) -> bool:
        with suppress(CrawlError):
            return await self._store.read(was_emitted, self._store.db, self._results.name, hashes.digest)
        return False

    async def _scraped(self, item: Any, response: Response | Failure | None) -> None:
        hashes, source = _yielded.get(), _source_of(response)
        went_well = await self._results.take(item, source=source, yielded=hashes)
        # An item whose file failed must come again, or nobody would ask for that file.
        if hashes and went_well and not lacks_files(plain(item), self._crawler.settings):
            self._results.emitted(hashes)
        elif hashes:
            self._results.sighted(hashes, source)

    async def _dropped(self, response: Response | Failure | None) -> None:
        if hashes := _yielded.get():
            self._results.sighted(hashes, _source_of(response))
            await self._store.wait_for_room()
        else:
            self._results.mark_as_failed(_source_of(response))

    async def _failed(self, response: Response | Failure | None) -> None:
        self._results.mark_as_failed(_source_of(response))
        await self._dropped(response)


def _source_of(response: Response | Failure | None) -> Request | None:
    """The request behind an item. An errback's items come with a failure, and those of `start()` alone."""
    return getattr(response, "request", None)
