"""Sends a page's requests through Scrapy, where the rules for every other request apply to them."""

import asyncio
from collections.abc import Callable, Hashable
from typing import NamedTuple

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.http import Response

from crawlproj.common.http import Outcome, header_text, outcome_of
from crawlproj.fetching.failures import CUT_OFF, RequestBlocked, describe
from crawlproj.fetching.meta import MetaKey
from crawlproj.fetching.requests import fetch
from crawlproj.store.visits import Block

ON_SENDING = MetaKey[Callable[[Request], None]]("crawl_on_sending")
"""Called when the request has waited for its host, and is sent."""
_CACHED_BYTES = 64 * 1024 * 1024
_CACHED_FILES = 2000
_OF_THE_TRANSFER = ("content-length", "content-encoding", "transfer-encoding", "connection", "alt-svc")


class Answer(NamedTuple):
    """A response as the browser is given it. Without a status, there was none."""

    status: int | None
    headers: dict[str, str]
    body: bytes
    failure: str | None
    is_outage: bool
    """Whether the failure may pass by itself."""


class Downloads:
    """Downloads for all pages of a run, and keeps the scripts and styles that were used last."""

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self._cache: dict[Hashable, asyncio.Task[Answer]] = {}
        self._sizes: dict[Hashable, int] = {}
        crawler.signals.connect(self._note_sending, signals.request_reached_downloader)

    def start(self, request: Request) -> asyncio.Task[Answer]:
        return asyncio.create_task(self._download(request))

    def start_once(self, key: Hashable, request: Request, *, keeps_outage: bool) -> asyncio.Task[Answer]:
        """Like `start`, but all who give the same key share one download."""
        task = self._cache.pop(key, None) or asyncio.create_task(self._keep(key, request, keeps_outage))
        self._cache[key] = task
        return task

    async def _keep(self, key: Hashable, request: Request, keeps_outage: bool) -> Answer:
        answer = await self._download(request)
        if answer.is_outage and not keeps_outage:
            del self._cache[key]
            return answer
        self._sizes[key] = len(answer.body)
        while len(self._sizes) > _CACHED_FILES or sum(self._sizes.values()) > _CACHED_BYTES:
            oldest = next(each for each in self._cache if each in self._sizes)
            del self._cache[oldest], self._sizes[oldest]
        return answer

    async def _download(self, request: Request) -> Answer:
        # Redirects are followed here, as Playwright would not show us the next hop.
        response = await fetch(self._crawler, request)
        if not isinstance(response, Response):
            is_rule = isinstance(response, RequestBlocked) and response.block in (Block.ROBOTS, Block.PRIVATE)
            return Answer(None, {}, b"", describe(response), not is_rule)
        outcome = outcome_of(response.status)
        if outcome is Outcome.PAGE and {"dataloss", "download_stopped"} & set(response.flags):
            cause = CUT_OFF if "dataloss" in response.flags else "it is larger than DOWNLOAD_MAXSIZE"
            return Answer(None, {}, b"", cause, True)
        failure = None if outcome is Outcome.PAGE else f"it answers {response.status}"
        status = None if outcome is Outcome.REDIRECT else response.status
        return Answer(status, headers_of(response), response.body, failure, outcome is Outcome.FAILED)

    def _note_sending(self, request: Request) -> None:
        if callback := ON_SENDING.get(request):
            callback(request)


def headers_of(response: Response) -> dict[str, str]:
    """The headers to give the browser."""
    headers = {
        header_text(name).lower(): ("\n" if name == b"Set-Cookie" else ", ").join(map(header_text, values))
        for name, values in response.headers.items()
    }
    # Where this header is missing, Playwright would let any origin read the answer.
    headers.setdefault("access-control-allow-origin", "none")
    return {name: value for name, value in headers.items() if name not in _OF_THE_TRANSFER}
