"""Runs one crawl to its end, for the commands that crawl."""

import asyncio
import gc
from typing import Any

from scrapy import signals
from scrapy.crawler import AsyncCrawlerProcess, Crawler, CrawlerProcessBase

from crawlproj.errors import UsageError
from crawlproj.extensions.verdict import Verdict, as_crawl_error, interruption


def crawl_to_end(
    process: CrawlerProcessBase | None,
    crawler: Crawler,
    options: dict[str, Any],
    *,
    hears_signals: bool = True,
) -> None:
    """Raises the `CrawlError` that the user should be told, if there is one."""
    if not isinstance(process, AsyncCrawlerProcess):
        raise UsageError("this project needs Scrapy's default asyncio reactor")
    crawling = process.crawl(crawler, **options)
    crawler.signals.connect(_spare_the_collector, signals.engine_started)
    process.start(install_signal_handlers=hears_signals)
    _raise_what_ended(crawling)
    if error := Verdict.of(crawler).error:
        raise error


def _spare_the_collector() -> None:
    """What exists by now lives until the end, and most of what a page makes dies with it."""
    gc.freeze()
    gc.set_threshold(20_000)


def _raise_what_ended(crawling: asyncio.Task[None]) -> None:
    if crawling.cancelled():
        raise interruption("shutdown")
    if crawling.done() and (error := crawling.exception()):
        raise as_crawl_error(error)
