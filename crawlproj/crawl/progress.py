"""The progress bar that a terminal gets."""

import asyncio
import logging
import sys
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import TYPE_CHECKING, Self

from scrapy import signals
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured
from scrapy.utils.log import get_scrapy_root_handler

from crawlproj.crawl.summary import run_began, run_ended
from crawlproj.errors import CrawlError

if TYPE_CHECKING:
    import rich.progress

_REFRESH_SECONDS = 0.2


class Progress:
    """The Scrapy extension that shows the bar during a run."""

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self._on_screen = ExitStack()
        crawler.signals.connect(self._show, run_began)
        crawler.signals.connect(self._hide, run_ended)
        crawler.signals.connect(self._hide, signals.engine_stopped)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        if not (sys.stderr.isatty() and crawler.settings.getbool("LOG_ENABLED")):
            raise NotConfigured
        return cls(crawler)

    def _show(self, count_due: Callable[[], Awaitable[int]]) -> None:
        bar = self._on_screen.enter_context(_bar())
        self._on_screen.enter_context(_log_above_the_bar())
        self._on_screen.callback(asyncio.create_task(self._follow(bar, count_due)).cancel)

    def _hide(self) -> None:
        self._on_screen.close()

    async def _follow(self, bar: "rich.progress.Progress", count_due: Callable[[], Awaitable[int]]) -> None:
        task = bar.add_task("", total=0, broken=0)
        stats = self._crawler.stats
        with suppress(CrawlError):
            while True:
                asked_at = time.monotonic()
                checked, broken = stats.get_value("visits/checked", 0), stats.get_value("visits/broken", 0)
                bar.update(
                    task, completed=checked, total=checked + await count_due(), broken=broken, refresh=True
                )
                # Counting a large frontier takes a while, and must not crowd out the crawl.
                await asyncio.sleep(max(_REFRESH_SECONDS, 5 * (time.monotonic() - asked_at)))


def _bar() -> "rich.progress.Progress":
    from rich.console import Console
    from rich.progress import BarColumn, TimeElapsedColumn
    from rich.progress import Progress as Bar

    return Bar(
        "Crawling",
        BarColumn(),
        "{task.completed:,} of {task.total} URLs found so far, {task.fields[broken]:,} broken",
        TimeElapsedColumn(),
        console=Console(stderr=True, markup=False, highlight=False),
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
    )


@contextmanager
def _log_above_the_bar() -> Iterator[None]:
    """Sends the log through rich's `sys.stderr` for a while, as the log handler holds the old stream."""
    handler = get_scrapy_root_handler()
    if not isinstance(handler, logging.StreamHandler) or isinstance(handler, logging.FileHandler):
        yield
        return
    terminal = handler.stream
    handler.setStream(sys.stderr)
    try:
        yield
    finally:
        handler.setStream(terminal)
