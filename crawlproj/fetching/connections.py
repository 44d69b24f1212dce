"""The download handler. It bounds the idle connections, and the large bodies in memory."""

import asyncio
from contextlib import closing
from dataclasses import dataclass

from scrapy import Request
from scrapy.core.downloader.handlers.base import BaseDownloadHandler
from scrapy.crawler import Crawler
from scrapy.http import Response
from scrapy.resolver import dnscache
from scrapy.utils.httpobj import urlparse_cached
from scrapy.utils.misc import build_from_crawler

from crawlproj.common.urls import is_private
from crawlproj.fetching.exchange import HttpHandler
from crawlproj.fetching.failures import RequestBlocked
from crawlproj.fetching.large_bodies import BODY_BUDGET, Spool, with_body
from crawlproj.fetching.meta import TRUSTED
from crawlproj.store.visits import Block

# There is a handler for each scheme, and a process may usually open 1,024 files.
_MOST_CONNECTIONS = 192


@dataclass(slots=True)
class _Pool:
    handler: HttpHandler
    in_use: int = 0
    size: int = 0
    """The most connections that it has had in use at once, and so may keep."""


class BoundedHttpHandler(BaseDownloadHandler):
    """Gives each server an HTTP handler of its own, and closes those that were used least recently.

    Twisted keeps every idle connection for four minutes, so a thousand hosts use up a process's files.
    """

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self._pools: dict[tuple[str, frozenset[str]], _Pool] = {}
        self._size = 0

    async def download_request(self, request: Request) -> Response:
        if (budget := BODY_BUDGET.get(request)) is None:
            return await self._download(request, None)
        with closing(Spool()) as spool:
            response = await self._download(request, spool)
            if not spool.is_large or {"download_stopped", "dataloss"} & set(response.flags):
                return response
            await budget.admit(request)
            return with_body(response, spool.read(), *response.flags)

    async def close(self) -> None:
        await asyncio.gather(*(pool.handler.close() for pool in self._pools.values()))

    async def _download(self, request: Request, spool: Spool | None) -> Response:
        # With new addresses a name gets a new pool, as a connection in steady use would never close.
        server = urlparse_cached(request).netloc, _addresses_for(request)
        pool = self._pools.pop(server, None) or _Pool(build_from_crawler(HttpHandler, self.crawler))
        self._pools[server] = pool
        pool.in_use += 1
        try:
            if pool.in_use > pool.size:
                pool.size, self._size = pool.size + 1, self._size + 1
                await self._close_idle_pools()
            _refuse_if_turned_private(request)
            return await pool.handler.download(request, spool)
        finally:
            pool.in_use -= 1

    async def _close_idle_pools(self) -> None:
        while self._size > _MOST_CONNECTIONS:
            oldest = next((server for server, pool in self._pools.items() if not pool.in_use), None)
            if oldest is None:
                return
            pool = self._pools.pop(oldest)
            self._size -= pool.size
            await pool.handler.close()


def _addresses_for(request: Request) -> frozenset[str]:
    """The addresses that a new connection would be made to. There are none for a literal one."""
    cached = dnscache.get(urlparse_cached(request).hostname or "")
    return frozenset(address.host for address in cached) if isinstance(cached, list) else frozenset()


def _refuse_if_turned_private(request: Request) -> None:
    """The name may have been looked up again, for another request, since this one's was checked."""
    if TRUSTED.get(request) is False and any(map(is_private, _addresses_for(request))):
        raise RequestBlocked(
            urlparse_cached(request).hostname or "", "is on a private network", Block.PRIVATE
        )
