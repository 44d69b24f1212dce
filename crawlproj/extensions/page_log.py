"""Scrapy's log lines for each page and item."""

import logging
from typing import Any, Self

from scrapy import logformatter
from scrapy.crawler import Crawler


class LogFormatter(logformatter.LogFormatter):
    """Scrapy builds these records at any log level, only for its handler to drop them."""

    _is_wanted = True

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        formatter = cls()
        formatter._is_wanted = crawler.settings.get("LOG_LEVEL") in ("DEBUG", logging.DEBUG)
        return formatter

    def crawled(self, *args: Any) -> Any:
        return super().crawled(*args) if self._is_wanted else None

    def scraped(self, *args: Any) -> Any:
        return super().scraped(*args) if self._is_wanted else None
