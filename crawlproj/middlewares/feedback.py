"""Tells the scheduler how each attempt went, so that it can pace the host and notice an outage."""

import time

from scrapy import Request
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response

from crawlproj.common.http import Outcome, header_value, outcome_of
from crawlproj.fetching import meta
from crawlproj.fetching.failures import describe
from crawlproj.fetching.pacing import retry_after


class FeedbackMiddleware:
    """It sits next to the downloader, where it sees every answer and every exception first."""

    def process_response(self, request: Request, response: Response) -> Response:
        if turn := request.meta.get(meta.SLOT):
            if outcome_of(response.status) is Outcome.FAILED:
                turn.failed(asked_wait(response))
                _tell_lane(request, f"it answers {response.status}")
            else:
                turn.answered(request.meta.get("download_latency", 0))
                _tell_lane(request, None)
        return response

    def process_exception(self, request: Request, exception: Exception) -> None:
        if turn := request.meta.get(meta.SLOT):
            if isinstance(exception, IgnoreRequest):
                turn.unused()
            else:
                turn.failed(None)
                _tell_lane(request, describe(exception))


def asked_wait(response: Response) -> float | None:
    if outcome_of(response.status) is not Outcome.FAILED:
        return None
    asked, date = (header_value(response.headers, name) for name in ("Retry-After", "Date"))
    return retry_after(asked, date, time.time())


def _tell_lane(request: Request, failure: str | None) -> None:
    if lane := request.meta.get(meta.LANE):
        lane.attempted(request.url, failure, request.meta[meta.SLOT].began)
