"""Skips recently seen URLs by their `mtime`. Under the add-on, its replay takes this place."""

import time
from datetime import timedelta

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest
from scrapy.settings import BaseSettings

from crawlproj.common.times import CLOCK_SLACK, parse_duration
from crawlproj.common.urls import identity
from crawlproj.crawl.claims import CLAIM
from crawlproj.errors import UsageError
from crawlproj.extensions import Component
from crawlproj.sites.due import due_at
from crawlproj.sites.options import DEFAULT_MAX_AGE
from crawlproj.store.thread import StoreThread
from crawlproj.store.urls import last_visit_of


class FreshnessMiddleware(Component):
    """Drops a GET of a user's own spider while its URL is younger than its maximum age."""

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self._store = StoreThread.of(crawler)
        self._max_age = default_max_age(crawler.settings)

    async def process_request(self, request: Request) -> None:
        # A claimed URL is due by the same rule, under its site's `max_age`.
        is_exempt = CLAIM.get(request) or request.method != "GET" or request.meta.get("dont_cache")
        if not is_exempt and await self._is_fresh(request):
            self._crawler.stats.inc_value("freshness/skipped")
            raise IgnoreRequest(f"{request.url} was seen recently")

    async def _is_fresh(self, request: Request) -> bool:
        last = await self._store.transact(last_visit_of, self._store.db, identity(request.url) or request.url)
        now = time.time()
        return (last.time or 0) <= now + CLOCK_SLACK and due_at(
            last, max_age_of(request, self._max_age)
        ) > now


def default_max_age(settings: BaseSettings, unset: float = DEFAULT_MAX_AGE) -> float:
    try:
        return _seconds(settings.get("CRAWL_MAX_AGE"), unset)
    except ValueError as error:
        raise UsageError(f"bad setting CRAWL_MAX_AGE: {error}") from None


def max_age_of(request: Request, default: float) -> float:
    """The seconds in a request's `meta["max_age"]`, or else the default. Raises ValueError."""
    return _seconds(request.meta.get("max_age"), default)


def _seconds(age: object, default: float) -> float:
    if age is None:
        return default
    return parse_duration(str(age.total_seconds() if isinstance(age, timedelta) else age))
