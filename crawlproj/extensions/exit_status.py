"""Decides a crawl's exit code, which Scrapy leaves at 0 after almost any failure."""

import asyncio
import logging

from scrapy import signals
from scrapy.crawler import Crawler
from twisted.python.failure import Failure

from crawlproj.common.text import cause_of
from crawlproj.errors import CrawlError, IncompleteError, OutputError, ProgramError
from crawlproj.extensions import Component

logger = logging.getLogger(__name__)

_INTERRUPTIONS = ("shutdown", "closespider_", "memusage_exceeded")


class ExitStatus(Component):
    """The Scrapy extension that collects a crawl's failures, and can stop the crawl for one."""

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self.runs_until_stopped = False
        """Whether a signal is the crawl's proper end, and no interruption."""
        self._failure: CrawlError | None = None
        self._incomplete_because: list[str] = []
        self._close_reason = "shutdown"
        self._is_open = False
        self._must_stop = False
        self._closing: asyncio.Task[None] | None = None
        crawler.signals.connect(self._started, signals.engine_started)
        crawler.signals.connect(self._closed, signals.spider_closed)
        crawler.signals.connect(self._code_failed, signals.spider_error)
        crawler.signals.connect(self._code_failed, signals.item_error)

    @property
    def error(self) -> CrawlError | None:
        """The one thing to tell the user, if all did not go well."""
        if self._failure:
            return self._failure
        if any(name.startswith("feedexport/failed_count/") for name in self._crawler.stats.get_stats()):
            return OutputError("the items could not be exported")
        is_proper_end = self.runs_until_stopped and self._close_reason == "shutdown"
        if self._close_reason.startswith(_INTERRUPTIONS) and not is_proper_end:
            return interruption(self._close_reason)
        if self._incomplete_because:
            first, *others = self._incomplete_because
            return IncompleteError(f"incomplete: {first}" + (f" (and {len(others)} more)" if others else ""))
        return None

    def mark_incomplete(self, cause: str) -> None:
        self._incomplete_because.append(cause)

    def fail(self, error: BaseException) -> None:
        """Notes an error without stopping the crawl. The first error is the one that counts."""
        self._failure = self._failure or as_crawl_error(error)

    def stop(self, error: BaseException) -> None:
        self.fail(error)
        self.interrupt()

    def interrupt(self) -> None:
        self._must_stop = True
        self._close_if_due()

    def _started(self) -> None:
        self._is_open = True
        self._close_if_due()

    def _close_if_due(self) -> None:
        if self._must_stop and self._is_open and self._closing is None:
            self._closing = asyncio.create_task(
                self._crawler.engine.close_spider_async(reason="failed" if self._failure else "shutdown")
            )

    def _closed(self, reason: str) -> None:
        self._is_open = False
        self._close_reason = reason

    def _code_failed(self, failure: Failure) -> None:
        assert failure.value
        self.fail(failure.value)


def interruption(reason: str) -> IncompleteError:
    return IncompleteError(f"interrupted ({reason}); the same command carries on")


def as_crawl_error(error: BaseException) -> CrawlError:
    if isinstance(error, CrawlError):
        return error
    logger.debug("The program failed", exc_info=error)
    return ProgramError(f"the program failed with {cause_of(error)} (-L DEBUG shows where)")
