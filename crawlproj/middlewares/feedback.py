"""Reports how each download went, so that its host can be paced and an outage noticed."""

import time

from scrapy import Request
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response

from crawlproj.common.http import Outcome, header_value, outcome_of
from crawlproj.fetching.failures import describe
from crawlproj.fetching.hosts import SLOT
from crawlproj.fetching.pacing import retry_after


class FeedbackMiddleware:
    """Frees a request's connection slot. It sits next to the downloader, and so sees every attempt."""

    def process_response(self, request: Request, response: Response) -> Response:
        if slot := SLOT.get(request):
            if outcome_of(response.status) is Outcome.FAILED:
                slot.failed(f"it answers {response.status}", asked_wait(response))
            else:
                slot.answered(request.meta.get("download_latency", 0))
        return response

    def process_exception(self, request: Request, exception: Exception) -> None:
        if slot := SLOT.get(request):
            if isinstance(exception, IgnoreRequest):
                slot.unused()
            else:
                slot.failed(describe(exception))


def asked_wait(response: Response) -> float | None:
    """The seconds that a failed response asks for with `Retry-After`."""
    if outcome_of(response.status) is not Outcome.FAILED:
        return None
    asked, date = (header_value(response.headers, name) for name in ("Retry-After", "Date"))
    return retry_after(asked, date, time.time())
