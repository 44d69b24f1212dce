"""A download handler that limits how many idle connections stay open."""

import asyncio
from dataclasses import dataclass

from scrapy import Request
from scrapy.core.downloader.handlers.base import BaseDownloadHandler
from scrapy.core.downloader.handlers.http11 import HTTP11DownloadHandler
from scrapy.crawler import Crawler
from scrapy.http import Response
from scrapy.utils.httpobj import urlparse_cached
from scrapy.utils.misc import build_from_crawler

# There is a handler for each scheme, and a process may usually open 1,024 files.
_MOST_CONNECTIONS = 192


@dataclass(slots=True)
class _Pool:
    handler: HTTP11DownloadHandler
    in_use: int = 0
    size: int = 0
    """The most connections that it has had in use at once, and so may keep."""


class BoundedHttpHandler(BaseDownloadHandler):
    """Gives each server a stock HTTP handler of its own, and closes those that were used least recently.

    Twisted keeps every idle connection for four minutes, so a thousand hosts use up a process's files.
    """

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self._pools: dict[str, _Pool] = {}
        self._size = 0

    async def download_request(self, request: Request) -> Response:
        server = urlparse_cached(request).netloc
        pool = self._pools.pop(server, None) or _Pool(build_from_crawler(HTTP11DownloadHandler, self.crawler))
        self._pools[server] = pool
        pool.in_use += 1
        try:
            if pool.in_use > pool.size:
                pool.size, self._size = pool.size + 1, self._size + 1
                await self._close_idle_pools()
            return await pool.handler.download_request(request)
        finally:
            pool.in_use -= 1

    async def close(self) -> None:
        await asyncio.gather(*(pool.handler.close() for pool in self._pools.values()))

    async def _close_idle_pools(self) -> None:
        while self._size > _MOST_CONNECTIONS:
            oldest = next((server for server, pool in self._pools.items() if not pool.in_use), None)
            if oldest is None:
                return
            pool = self._pools.pop(oldest)
            self._size -= pool.size
            await pool.handler.close()
