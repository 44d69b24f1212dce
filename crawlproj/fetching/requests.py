"""Requests whose answer is awaited, in place of a callback."""

import asyncio

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response
from twisted.python.failure import Failure

from crawlproj.common.http import REDIRECT_STATUSES

_ALL_BUT_REDIRECTS = frozenset(range(1000)) - REDIRECT_STATUSES


async def run_errand(crawler: Crawler, request: Request) -> Response | BaseException:
    """The request waits for its host like any other, and is retried, but no spider hears of it."""
    return await await_answer(crawler, request.replace(meta=request.meta | {"dont_cache": True}))


async def await_answer(crawler: Crawler, request: Request) -> Response | BaseException:
    """Redirects are followed, and any other status is an answer."""
    waiting: list[asyncio.Future[Response | BaseException]] = [asyncio.get_running_loop().create_future()]

    def answered(answer: Response | BaseException) -> None:
        # The request may be kept for long, and must not keep the body through its callback.
        if waiting and not (result := waiting.pop()).done():
            result.set_result(answer)

    def failed(failure: Failure) -> None:
        answered(failure.value or RuntimeError())

    flags = {"allow_offsite": True, "handle_httpstatus_list": _ALL_BUT_REDIRECTS}
    errand = request.replace(callback=answered, errback=failed, dont_filter=True, meta=request.meta | flags)
    crawler.engine.crawl(errand)
    return await waiting[0]
