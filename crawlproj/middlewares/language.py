"""Lets a site answer in its own language."""

from typing import Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured
from scrapy.settings import SETTINGS_PRIORITIES

from crawlproj.fetching.meta import ANY_LANGUAGE


class LanguageMiddleware:
    """Takes Scrapy's default `Accept-Language` off a request. A user's own default headers stay."""

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        if crawler.settings.getpriority("DEFAULT_REQUEST_HEADERS") != SETTINGS_PRIORITIES["default"]:
            raise NotConfigured
        return cls()

    def process_request(self, request: Request) -> None:
        if ANY_LANGUAGE.get(request):
            request.headers.pop("Accept-Language", None)
