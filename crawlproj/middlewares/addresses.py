"""Keeps the public web from leading a crawl into a private network."""

import asyncio
import time
from contextlib import suppress
from typing import Any, Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.exceptions import CannotResolveHostError, IgnoreRequest
from scrapy.resolver import dnscache
from scrapy.utils.datatypes import LocalCache
from scrapy.utils.httpobj import urlparse_cached
from twisted.internet.interfaces import IResolutionReceiver
from zope.interface import implementer

from crawlproj.common.urls import is_private
from crawlproj.fetching.failures import RequestBlocked
from crawlproj.fetching.meta import TRUSTED
from crawlproj.store.visits import Block


class PrivateAddressMiddleware:
    """Resolves each request's host, and blocks a private address unless the request is trusted.

    Scrapy's cache keeps a name for good, so this also looks it up again: when it is old, or a download fails.
    """

    def __init__(self, timeout: float, max_age: float) -> None:
        self._timeout = timeout
        self._max_age = max_age
        self._fresh_until: LocalCache[str, float] = LocalCache(dnscache.limit)
        self._lookups: dict[str, asyncio.Future[list[Any]]] = {}

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler.settings.getfloat("DNS_TIMEOUT"), crawler.settings.getfloat("CRAWL_DNS_MAX_AGE"))

    async def process_request(self, request: Request) -> None:
        host = urlparse_cached(request).hostname
        if not host:
            return
        private = await self._is_private(host)
        # A proxy may know names that this machine does not.
        if private is None and not request.meta.get("proxy"):
            raise CannotResolveHostError(host)
        if private and TRUSTED.get(request) is False:
            raise RequestBlocked(host, "is on a private network", Block.PRIVATE)
        # A redirect inherits this, so the trust ends at the first public host.
        TRUSTED.set(request, bool(private))

    def process_exception(self, request: Request, exception: Exception) -> None:
        if not isinstance(exception, IgnoreRequest):
            self._fresh_until.pop(urlparse_cached(request).hostname or "", None)

    async def _is_private(self, host: str) -> bool | None:
        with suppress(ValueError):
            return is_private(host)
        addresses = await self._addresses(host) if _is_well_formed(host) else []
        return all(is_private(address.host) for address in addresses) if addresses else None

    async def _addresses(self, host: str) -> list[Any]:
        """A host's addresses. Requests share a lookup, so no second answer can replace the one checked."""
        cached = dnscache.get(host)
        if isinstance(cached, list) and time.monotonic() < self._fresh_until.get(host, 0):
            return cached
        lookup = self._lookups.get(host) or self._look_up(host)
        await asyncio.wait([lookup], timeout=self._timeout)
        return lookup.result() if lookup.done() else []

    def _look_up(self, host: str) -> asyncio.Future[list[Any]]:
        from twisted.internet import reactor

        lookup = self._lookups[host] = asyncio.get_running_loop().create_future()
        # The old answer stays cached until it is replaced, or a connection would make an unchecked lookup.
        resolver: Any = getattr(reactor.nameResolver, "original_resolver", reactor.nameResolver)
        lookup.add_done_callback(lambda _: self._keep(host, resolver is not reactor.nameResolver))
        resolver.resolveHostName(_Receiver(lookup), host)
        return lookup

    def _keep(self, host: str, has_cache: bool) -> None:
        addresses = self._lookups.pop(host).result()
        if addresses and has_cache:
            # The connection is made from this cache.
            dnscache[host] = [address for address in addresses if not is_private(address.host)] or addresses
            self._fresh_until[host] = time.monotonic() + self._max_age


def _is_well_formed(host: str) -> bool:
    """Whether no label of a host name is empty or too long. Twisted's resolver never answers for one."""
    return all(0 < len(label) < 64 for label in host.removesuffix(".").split("."))


@implementer(IResolutionReceiver)
class _Receiver:
    def __init__(self, result: asyncio.Future[list[Any]]) -> None:
        self._result = result
        self._addresses: list[Any] = []

    def resolutionBegan(self, resolutionInProgress: object) -> None:
        pass

    def addressResolved(self, address: Any) -> None:
        self._addresses.append(address)

    def resolutionComplete(self) -> None:
        self._result.set_result(self._addresses)
