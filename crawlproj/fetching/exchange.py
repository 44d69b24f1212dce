"""Mends how Scrapy's HTTP handler writes a request and reads its response.

Neither Scrapy nor Twisted has a public hook for any of this.
"""

import re
from contextlib import suppress
from copy import copy
from typing import Any

from scrapy import Request
from scrapy.core.downloader.handlers import http11
from scrapy.crawler import Crawler
from scrapy.http import Response
from twisted.internet.defer import Deferred
from twisted.web.http_headers import InvalidHeaderName

from crawlproj.fetching.large_bodies import Spool

_PATH_AND_QUERY = re.compile(r"[^/]*//[^/?#]*([^#]*)")


class HttpHandler(http11.HTTP11DownloadHandler):
    """Scrapy's handler, which here sends a URL as it is spelled and reads headers as a browser does."""

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self._pool._factory = _Factory

    async def download(self, request: Request, spool: Spool | None) -> Response:
        """Downloads a request. With a spool, the body is written to that."""
        handler: Any = copy(self)
        handler._pool = _Exchange(self._pool, _target_of(request.url), spool)
        response: Response = await handler.download_request(request)
        return response


def _target_of(url: str) -> bytes:
    found = _PATH_AND_QUERY.match(url.strip())
    target = found[1] if found else ""
    return (target if target.startswith("/") else f"/{target}").encode()


class _Exchange:
    """One request's way to the wire. Twisted's agent takes it for the pool, and then for the connection."""

    persistent = True

    def __init__(self, pool: Any, target: bytes, spool: Spool | None) -> None:
        self._pool = pool
        self._target = target
        self._spool = spool

    def getConnection(self, key: object, endpoint: object) -> Deferred[Any]:
        connecting: Deferred[Any] = self._pool.getConnection(key, endpoint)
        return connecting.addCallback(self._connected)

    def request(self, request: Any) -> Deferred[Any]:
        # Twisted takes the URL apart and joins it again, which turns `/q?` into `/q`, and on Python 3.12
        # `//x` into `////x`. A proxy is sent the whole URL, untouched.
        if request.uri.startswith(b"/"):
            request.uri = self._target
        answering: Deferred[Any] = self._connection.request(request)
        return answering.addCallback(self._with_spool) if self._spool else answering

    def _connected(self, connection: Any) -> "_Exchange":
        self._connection = connection
        return self

    def _with_spool(self, response: Any) -> Any:
        spool = self._spool

        def deliver_body(reader: Any) -> None:
            del response.deliverBody
            reader._bodybuf = spool
            response.deliverBody(reader)

        response.deliverBody = deliver_body
        return response


class _Parser(http11._LenientHTTPClientParser):
    # A content security policy can be far longer than Twisted's 16 KiB.
    MAX_LENGTH = 256 * 1024

    def lineReceived(self, line: bytes) -> None:
        continues_nothing = line.startswith((b" ", b"\t")) and self._partialHeader is None
        if not continues_nothing:
            super().lineReceived(line)

    def headerReceived(self, name: bytes, value: bytes) -> None:
        with suppress(InvalidHeaderName):
            super().headerReceived(name.rstrip(b" \t"), value)  # type: ignore[no-untyped-call]


class _Protocol(http11._LenientHTTP11ClientProtocol):
    def request(self, request: Any) -> Deferred[Any]:
        answering = super().request(request)
        # The parser's class is fixed in Twisted, so Scrapy swaps it in this way too.
        self._parser.__class__ = _Parser
        return answering


class _Factory(http11._LenientHTTP11ClientFactory):
    def buildProtocol(self, addr: object) -> _Protocol:
        return _Protocol(self._quiescentCallback)  # type: ignore[no-untyped-call]
