"""Tells the readings of answers that no callback will: failures, moves, and pages that are gone."""

from contextlib import suppress
from http import HTTPStatus
from typing import Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response

from crawlproj.addon import trail
from crawlproj.addon.results import Results
from crawlproj.parsing.links import location_target
from crawlproj.rules.outcomes import BROKEN, Outcome, outcome_of

_FOR_GOOD = (HTTPStatus.MOVED_PERMANENTLY, HTTPStatus.PERMANENT_REDIRECT)


class AnswerMiddleware:
    def __init__(self, results: Results) -> None:
        self._readings = results.readings
        self._page_of = results.page_of

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(Results.of(crawler))

    def process_response(self, request: Request, response: Response) -> Response:
        page, outcome = self._page_of(request), outcome_of(response.status)
        self._readings.answered(page)
        if outcome is Outcome.DEAD:
            self._readings.heard_out(page)
        elif outcome in BROKEN:
            self._readings.unanswered(page, trail.previous_page(request))
        elif response.status in _FOR_GOOD and (
            target := location_target(request.url, response.headers.get("Location") or b"")
        ):
            with suppress(ValueError):
                self._readings.moved(page, self._page_of(request.replace(url=target)))
        return response

    def process_exception(self, request: Request, exception: Exception) -> None:
        if not isinstance(exception, IgnoreRequest):
            self._readings.unanswered(self._page_of(request), trail.previous_page(request))
