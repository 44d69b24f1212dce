"""An item pipeline that fills `repo_path` from `repo_url`."""

import asyncio
import logging
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from contextvars import ContextVar
from typing import Any

from itemadapter import ItemAdapter
from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.http import Response
from scrapy.utils.httpobj import urlparse_cached

from crawlproj.common.urls import is_private
from crawlproj.errors import CrawlError
from crawlproj.extensions import Component
from crawlproj.repos.access import Reach
from crawlproj.repos.cache import RepoCache

logger = logging.getLogger(__name__)

_CLONES_AT_ONCE = 4
# A later pipeline may return another object, but the item's signal is sent from the same task.
_use: ContextVar[ExitStack | None] = ContextVar("use", default=None)


class RepoPipeline(Component):
    """Clones each item's repository, and keeps it in use until the item has passed all later pipelines."""

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self._cache = RepoCache.from_settings(crawler.settings)
        self._threads = ThreadPoolExecutor(_CLONES_AT_ONCE, "repos")
        self._reach = Reach.NETWORK
        self._private_hosts = {"localhost"}
        crawler.signals.connect(self._note_source, signals.response_received)
        for signal in (signals.item_scraped, signals.item_dropped, signals.item_error):
            crawler.signals.connect(self._release, signal)

    async def process_item(self, item: Any) -> Any:
        fields = ItemAdapter(item)
        if url := fields.get("repo_url"):
            # An item without the field fails here, before the work.
            fields["repo_path"] = None
            _use.set(use := ExitStack())
            fields["repo_path"] = await self._path_of(str(url), use)
        return item

    def close_spider(self) -> None:
        self._threads.shutdown(wait=False)

    async def _path_of(self, url: str, use: ExitStack) -> str | None:
        getting = self._threads.submit(use.enter_context, self._cache.use(url, self._reach))
        result = asyncio.wrap_future(getting)
        # A crawl that is told to stop waits for its items, and these would wait for every clone.
        while not (await asyncio.wait([result], timeout=1))[0]:
            if not self._crawler.crawling:
                self._cache.stop()
        try:
            return str(result.result())
        except CrawlError as error:
            self._crawler.stats.inc_value("repos/failed")
            logger.warning("%s", error)
            return None

    def _note_source(self, response: Response, request: Request) -> None:
        """Notes a public page. It counts for all items, as a pipeline is not told an item's page."""
        host = urlparse_cached(request).hostname or "localhost"
        # A stored page has no address, and a proxy's says nothing.
        address = None if request.meta.get("proxy") else response.ip_address
        with suppress(ValueError):
            if is_private(str(address or host)):
                self._private_hosts.add(host)
        if host not in self._private_hosts:
            self._reach = Reach.PUBLIC

    async def _release(self) -> None:
        if use := _use.get():
            await asyncio.to_thread(use.close)
