"""Requests that the scheduler makes for itself."""

import asyncio

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response
from twisted.python.failure import Failure

from crawlproj.rules.outcomes import REDIRECT_STATUSES

_ALL_BUT_REDIRECTS = frozenset(range(1000)) - REDIRECT_STATUSES


async def run_errand(crawler: Crawler, request: Request) -> Response | BaseException:
    """The request waits for its host like any other, and is retried, but no spider hears of it."""
    result: asyncio.Future[Response | BaseException] = asyncio.get_running_loop().create_future()

    def answered(response: Response) -> None:
        if not result.done():
            result.set_result(response)

    def failed(failure: Failure) -> None:
        if not result.done():
            result.set_result(failure.value or RuntimeError())

    flags = {"dont_cache": True, "allow_offsite": True, "handle_httpstatus_list": _ALL_BUT_REDIRECTS}
    errand = request.replace(callback=answered, errback=failed, dont_filter=True, meta=request.meta | flags)
    crawler.engine.crawl(errand)
    return await result
