"""Takes a store-driven spider through one run."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from scrapy.crawler import Crawler

from crawlproj.errors import CrawlError, UsageError
from crawlproj.extensions import tally
from crawlproj.extensions.memory import Memory
from crawlproj.extensions.verdict import Verdict
from crawlproj.scheduler.feeder import Feeder, StoreDrivenSpider
from crawlproj.scheduler.hosts import Hosts
from crawlproj.scheduler.review import Review, review
from crawlproj.scheduler.robots import RobotsReader
from crawlproj.scheduler.targets import remembered_targets
from crawlproj.store.runs import Run, Target
from crawlproj.store.sites import site_names


class Driver:
    def __init__(
        self, crawler: Crawler, spider: StoreDrivenSpider, hosts: Hosts, robots: RobotsReader
    ) -> None:
        self._crawler = crawler
        self._memory = Memory.of(crawler)
        self._verdict = Verdict.of(crawler)
        self._spider = spider
        self._make_feeder = partial(Feeder, crawler, spider, hosts=hosts, robots=robots)
        self._list_error: UsageError | None = None
        self._started: tuple[Run, Feeder] | None = None
        self._task: asyncio.Task[None] | None = None

    @property
    def is_done(self) -> bool:
        return bool(self._task and self._task.done())

    def start(self, when_done: Callable[[], None]) -> None:
        self._task = asyncio.create_task(self._drive())
        self._task.add_done_callback(lambda _: when_done())

    def skip_lost_requests(self) -> None:
        if self._started:
            self._started[1].skip_lost_requests()

    async def close(self, *, finished: bool) -> None:
        if self._task:
            self._task.cancel()
            await asyncio.wait([self._task])
        if self._started:
            run, feeder = self._started
            with suppress(CrawlError):
                await self._memory.call(run.end, time.time() if finished else None)
                self._report(await self._memory.call(review, run, self._memory.writer, feeder.lanes))
        if self._list_error:
            self._verdict.fail(self._list_error)

    async def _drive(self) -> None:
        try:
            targets = await self._targets()
            memory = self._memory
            # The run begins once it has the store to itself, so what others did before is in its past.
            run = await memory.call(
                lambda: Run(memory.db, memory.writer, targets, self._spider.job, memory.now())
            )
            feeder = self._make_feeder(run)
            self._started = run, feeder
            count_due = partial(memory.call, run.frontier.count_due)
            self._crawler.signals.send_catch_log(tally.run_began, count_due=count_due)
            await feeder.feed()
        except ExceptionGroup as errors:
            self._verdict.stop(errors.exceptions[0])
        except Exception as error:
            self._verdict.stop(error)

    async def _targets(self) -> list[Target]:
        if self._spider.target:
            return [self._spider.target]
        sites = await self._memory.call(site_names, self._memory.db)
        targets, self._list_error = remembered_targets(sites, self._spider.job)
        return targets

    def _report(self, found: Review) -> None:
        for role, count in found.left_out.items():
            self._crawler.stats.set_value(f"left_out/{role}", count)
        for kind, count in found.changes.items():
            self._crawler.stats.set_value(f"changes/{kind}", count)
        for shortfall in found.shortfalls:
            self._verdict.fall_short(shortfall)
        # The verdict names the first shortfall.
        notes = [f"{shortfall}." for shortfall in found.shortfalls[1:]] + found.notes
        self._crawler.signals.send_catch_log(tally.run_ended, report=tally.RunReport(found.still_due, notes))
