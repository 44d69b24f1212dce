"""Scrapy's retries, with backoff, jitter and `Retry-After`."""

import asyncio
import random
import time

from scrapy import Request
from scrapy.downloadermiddlewares import retry
from scrapy.http import Response

from crawlproj.fetching.failures import CUT_OFF
from crawlproj.fetching.hosts import SLOT
from crawlproj.fetching.meta import BODY_LIMIT, LAST_FAILURE, NOT_BEFORE
from crawlproj.fetching.pacing import LONGEST_WAIT, retry_delay
from crawlproj.middlewares.feedback import asked_wait


class RetryMiddleware(retry.RetryMiddleware):
    """Scrapy's retry middleware, which here also waits before a retry, and retries cut-off bodies."""

    async def process_response(self, request: Request, response: Response) -> Request | Response:  # type: ignore[override]
        wait = asked_wait(response) or 0
        if wait > LONGEST_WAIT:
            return response
        is_cut_off = "dataloss" in response.flags and BODY_LIMIT.get(request) is not None
        if is_cut_off and not request.meta.get("dont_retry"):
            assert self.crawler.spider
            again = retry.get_retry_request(request, spider=self.crawler.spider, reason=CUT_OFF) or response
        else:
            again = super().process_response(request, response)
        return await _delayed(again, response, wait) if isinstance(again, Request) else response

    async def process_exception(self, request: Request, exception: Exception) -> Request | None:  # type: ignore[override]
        again = super().process_exception(request, exception)
        return await _delayed(again, exception, 0) if isinstance(again, Request) else None


async def _delayed(request: Request, failure: Response | Exception, at_least: float) -> Request:
    delay = max(at_least, retry_delay(request.meta["retry_times"], random.random()))
    if SLOT.get(request):
        # Asleep here, it would count against `CONCURRENT_REQUESTS`.
        NOT_BEFORE.set(request, time.time() + delay)
        LAST_FAILURE.set(request, failure)
    else:
        await asyncio.sleep(delay)
    return request
