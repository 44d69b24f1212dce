"""The spider to compare with: Scrapy's own `CrawlSpider`, which follows every link and stores nothing."""

from collections.abc import Iterator
from typing import Any

from scrapy.http import Response
from scrapy.linkextractors import LinkExtractor
from scrapy.spiders import CrawlSpider, Rule


class StockSpider(CrawlSpider):
    name = "stock"
    rules = (Rule(LinkExtractor(), callback="parse_page", follow=True),)

    def __init__(self, url: str, **options: Any) -> None:
        super().__init__(start_urls=[url], allowed_domains=["127.0.0.1"], **options)

    def parse_page(self, response: Response) -> Iterator[dict[str, object]]:
        yield {"url": response.url, "status": response.status, "size": len(response.body)}
