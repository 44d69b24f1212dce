"""Scrapy's retries, with backoff, jitter and `Retry-After`."""

import asyncio
import random
import time

from scrapy import Request
from scrapy.downloadermiddlewares import retry
from scrapy.http import Response

from crawlproj.fetching import meta
from crawlproj.fetching.failures import CUT_OFF
from crawlproj.fetching.pacing import LONGEST_WAIT, retry_delay
from crawlproj.middlewares.feedback import asked_wait


class RetryMiddleware(retry.RetryMiddleware):
    async def process_response(self, request: Request, response: Response) -> Request | Response:  # type: ignore[override]
        wait = asked_wait(response) or 0
        if wait > LONGEST_WAIT:
            return response
        if (
            "dataloss" in response.flags
            and meta.BODY_LIMIT in request.meta
            and not request.meta.get("dont_retry")
        ):
            again = self._retry(request, CUT_OFF) or response
        else:
            again = super().process_response(request, response)
        return await _after_a_rest(again, response, wait) if isinstance(again, Request) else response

    async def process_exception(self, request: Request, exception: Exception) -> Request | None:  # type: ignore[override]
        again = super().process_exception(request, exception)
        return await _after_a_rest(again, exception, 0) if isinstance(again, Request) else None


async def _after_a_rest(request: Request, failure: Response | Exception, at_least: float) -> Request:
    delay = max(at_least, retry_delay(request.meta["retry_times"], random.random()))
    if meta.SLOT in request.meta:
        # Asleep here, it would count against `CONCURRENT_REQUESTS`.
        request.meta[meta.NOT_BEFORE] = time.time() + delay
        request.meta[meta.LAST_FAILURE] = failure
    else:
        await asyncio.sleep(delay)
    return request
