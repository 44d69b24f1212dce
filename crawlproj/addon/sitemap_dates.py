"""Notes the dates in a `SitemapSpider`'s sitemaps, so that a page whose date has moved is downloaded."""

from collections.abc import Iterable, Iterator
from typing import Any

from scrapy import Spider
from scrapy.spiders import SitemapSpider

from crawlproj.common.urls import identity


class SitemapDates:
    """The `lastmod` of the pages that are yet to be asked for. Other spiders have none."""

    def __init__(self, spider: Spider) -> None:
        self._dates: dict[str | None, str] = {}
        if isinstance(spider, SitemapSpider):
            # It is the one public method that sees the entries.
            own_filter = spider.sitemap_filter
            spider.sitemap_filter = lambda entries: self._noting(own_filter(entries))  # type: ignore[method-assign]

    def pop(self, url: str) -> str | None:
        return self._dates.pop(url, None)

    def _noting(self, entries: Iterable[dict[str, Any]]) -> Iterator[dict[str, Any]]:
        for entry in entries:
            if entry.get("lastmod") and entry.get("loc"):
                self._dates[identity(entry["loc"])] = ascii(entry["lastmod"])
            yield entry
