"""Runs a chain on the engine, for `scrapy launch` and for Python programs."""

from typing import Any

from scrapy.crawler import AsyncCrawlerProcess, CrawlerProcessBase
from scrapy.settings import Settings

from crawlproj.chain.element import Element
from crawlproj.chain.elements.sinks import FileOutput
from crawlproj.chain.running import OpenedElements, check_chain
from crawlproj.chain.spider import ChainSpider
from crawlproj.cli.crawling import crawl_to_end, prepare_settings
from crawlproj.errors import IncompleteError


def launch(chain: Element, **settings: Any) -> None:
    """Runs a chain, once in a process. Raises a `CrawlError` where the command would not exit 0."""
    merged = Settings()
    merged.setmodule("crawlproj.settings", priority="project")
    merged.setdict(settings, priority="cmdline")
    prepare_settings(merged)
    check_chain(chain)
    run_chain(AsyncCrawlerProcess(merged), chain)


def run_chain(process: CrawlerProcessBase, chain: Element) -> None:
    crawler = process.create_crawler(ChainSpider)
    with OpenedElements(chain) as lifetime:
        try:
            crawl_to_end(process, crawler, {"chain": chain})
        except IncompleteError:
            if isinstance(crawler.spider, ChainSpider) and crawler.spider.has_reached_end:
                lifetime.reached_end(had_failures=True)
            raise
        lifetime.reached_end(had_failures=False)
    if paths := [
        str(each.path) for each in chain.walk() if isinstance(each, FileOutput) and each.is_withheld
    ]:
        raise IncompleteError(f"nothing was found for {', '.join(paths)}, so nothing was written there")
