"""The spider that keeps the engine running for a chain."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import aclosing
from typing import Any, Self

from scrapy.crawler import Crawler

from crawlproj.addon import Addon
from crawlproj.addon.collector import Results
from crawlproj.addon.options import SavingSpider
from crawlproj.chain.calling import call
from crawlproj.chain.element import Element
from crawlproj.chain.elements.sinks import Print, SaveResult
from crawlproj.chain.empty_ends import why_ends_are_empty
from crawlproj.chain.graph import Chain
from crawlproj.chain.values import BEGINNING, Failure, Value
from crawlproj.common.text import counted, printable
from crawlproj.extensions.exit_status import ExitStatus
from crawlproj.extensions.tuning import drop_idle_components

logger = logging.getLogger(__name__)


class ChainSpider(SavingSpider):
    """Runs one chain, with the add-on for its pages and results."""

    name = "launch"

    def __init__(self, chain: Element) -> None:
        super().__init__()
        self.result_projects = sorted({each.project for each in chain.walk() if isinstance(each, SaveResult)})
        self.failures = 0
        self.has_reached_end = False
        self._chain = Chain(chain, Print()) if chain.ports else chain
        self._running: asyncio.Task[None] | None = None

    @classmethod
    def from_crawler(cls, crawler: Crawler, *args: Any, **kwargs: Any) -> Self:
        crawler.settings.setdefault_in_component_priority_dict("ADDONS", Addon, 100)
        drop_idle_components(crawler.settings)
        return super().from_crawler(crawler, *args, **kwargs)

    async def start(self) -> AsyncIterator[Any]:
        """Runs the chain. The engine does not go idle before this ends."""
        for element in self._chain.walk():
            element.crawler = self.crawler
        self._running = asyncio.create_task(self._run())
        try:
            await self._running
        except Exception as error:
            ExitStatus.of(self.crawler).stop(error)
        return
        yield

    def closed(self, reason: str) -> None:
        if self._running:
            self._running.cancel()

    async def _run(self) -> None:
        async with aclosing(call(self._chain, Value(BEGINNING))) as outputs:
            async for output in outputs:
                if isinstance(output, Failure):
                    self._report(output)
        self.has_reached_end = True
        if self.failures:
            ExitStatus.of(self.crawler).mark_incomplete(f"{counted(self.failures, 'input')} failed")
        else:
            for cause in why_ends_are_empty(self._chain):
                logger.warning("%s", printable(cause))

    def _report(self, failure: Failure) -> None:
        self.failures += 1
        logger.error("%s", failure)
        if failure.half_read and failure.half_read.request:
            Results.of(self.crawler).mark_as_failed(failure.half_read.request)
