"""Prints each page's text with Crawlee, for `benchmarks.rendering`: URL browser|adaptive CHROMIUM"""

import asyncio
import sys
from typing import Any

from crawlee import ConcurrencySettings
from crawlee.crawlers import AdaptivePlaywrightCrawler, PlaywrightCrawler
from crawlee.storage_clients import MemoryStorageClient


async def _in_browser(context: Any) -> None:
    await context.page.wait_for_selector("main p")
    print(context.request.url, await context.page.inner_text("main p"))
    await context.enqueue_links()


async def _adaptively(context: Any) -> None:
    """In a shell that was only downloaded it finds nothing, and Crawlee then uses the browser."""
    paragraph = await context.query_selector_one("main p")
    print(context.request.url, paragraph.css("::text").get())
    await context.enqueue_links()


async def main(url: str, kind: str, chromium: str) -> None:
    browser = {"browser_launch_options": {"executable_path": chromium, "chromium_sandbox": False}}
    # As many pages at once as crawlproj renders, from the start.
    four = ConcurrencySettings(min_concurrency=4, desired_concurrency=4, max_concurrency=4)
    common = {"concurrency_settings": four, "storage_client": MemoryStorageClient()}
    if kind == "browser":
        crawler = PlaywrightCrawler(request_handler=_in_browser, **browser, **common)
    else:
        crawler = AdaptivePlaywrightCrawler.with_parsel_static_parser(
            request_handler=_adaptively, playwright_crawler_specific_kwargs=browser, **common
        )
    await crawler.run([url])


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
