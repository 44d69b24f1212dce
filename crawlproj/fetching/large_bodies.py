"""Bounds the memory that bodies take: a large one arrives in a file, and waits there for its turn.

Pausing its connection would do without the file, but the wait would count toward `DOWNLOAD_TIMEOUT`.
"""

import asyncio
from tempfile import SpooledTemporaryFile

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response
from scrapy.responsetypes import responsetypes

from crawlproj.fetching.meta import MetaKey

LARGE_BODY = 2 * 1024 * 1024
"""A body up to this size never waits. `CONCURRENT_REQUESTS` bounds how many there are."""
_BUDGET = 16 * 1024 * 1024
_POLL_SECONDS = 0.01


class Spool:
    """A body as it arrives. It stands in for the `BytesIO` of Scrapy's reader, and gives that a small one."""

    def __init__(self) -> None:
        self._file = SpooledTemporaryFile(LARGE_BODY)  # noqa: SIM115
        self._size = 0
        self._error: OSError | None = None

    @property
    def is_large(self) -> bool:
        return self._size > LARGE_BODY

    def write(self, data: bytes) -> None:
        self._size += len(data)
        try:
            self._file.write(data)
        except OSError as error:
            # Twisted would log it and go on with the next bytes.
            self._error = error

    def getvalue(self) -> bytes:
        return b"" if self.is_large else self.read()

    def read(self) -> bytes:
        if self._error:
            raise self._error
        self._file.seek(0)
        return self._file.read()

    def close(self) -> None:
        self._file.close()


class BodyBudget:
    """The large bodies that are in memory. Each counts until the spider and the pipelines are done."""

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self._sizes: dict[Request, int] = {}
        self._queue = asyncio.Lock()

    async def admit(self, request: Request) -> None:
        """Waits for room. The body takes all of it until `settle`, as it may be compressed."""
        if request in self._sizes:
            return
        async with self._queue:
            while self._in_use() >= _BUDGET:
                await asyncio.sleep(_POLL_SECONDS)
            self._sizes[request] = _BUDGET

    def settle(self, request: Request, size: int) -> None:
        if request in self._sizes:
            self._sizes[request] = size

    def _in_use(self) -> int:
        # No signal says that a response has been dealt with.
        slot = self._crawler.engine._slot
        self._sizes = {each: size for each, size in self._sizes.items() if slot and each in slot.inprogress}
        return sum(self._sizes.values())


BODY_BUDGET = MetaKey[BodyBudget]("crawl_body_budget")
"""What a request's body counts against, if it is large."""


def with_body(response: Response, body: bytes, *flags: str) -> Response:
    """The response with another body and other flags, in the class that fits that body."""
    kind = responsetypes.from_args(headers=response.headers, url=response.url, body=body)
    return kind(
        response.url,
        status=response.status,
        headers=response.headers,
        body=body,
        flags=list(flags),
        certificate=response.certificate,
        ip_address=response.ip_address,
        protocol=response.protocol,
    )
