"""Scrapy extensions and tuning that belong to no one feature."""

import logging
from typing import Self

from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured

NOTICE = 25
"""The log level of what a person at a terminal should see: more than warnings, less than Scrapy's INFO."""
logging.addLevelName(NOTICE, "NOTICE")


class Component:
    """The base of this project's extensions, middlewares and pipelines that are built from the crawler."""

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    @classmethod
    def of(cls, crawler: Crawler) -> Self:
        """The crawler's extension of this class. Without one, NotConfigured turns the caller off."""
        if (extension := crawler.get_extension(cls)) is None:
            raise NotConfigured
        return extension
