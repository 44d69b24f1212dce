"""Takes a store-driven spider through one run."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Protocol, runtime_checkable

from scrapy import Request
from scrapy.crawler import Crawler

from crawlproj.errors import CrawlError, UsageError
from crawlproj.extensions import tally
from crawlproj.extensions.memory import Memory
from crawlproj.extensions.verdict import Verdict
from crawlproj.rules.options import Job
from crawlproj.scheduler.claims import Claims
from crawlproj.scheduler.feeder import Feeder
from crawlproj.scheduler.hosts import Hosts
from crawlproj.scheduler.lanes import Shared
from crawlproj.scheduler.review import Review, review
from crawlproj.scheduler.robots import RobotsReader
from crawlproj.scheduler.targets import remembered_targets
from crawlproj.store.frontier import Claim
from crawlproj.store.runs import Run, Target
from crawlproj.store.sites import site_names


@runtime_checkable
class StoreDrivenSpider(Protocol):
    """A spider that is handed the due URLs of remembered sites."""

    job: Job
    target: Target | None
    """None: every remembered site."""

    def request_for(self, claim: Claim) -> Request: ...


class Driver:
    def __init__(
        self, crawler: Crawler, spider: StoreDrivenSpider, hosts: Hosts, robots: RobotsReader
    ) -> None:
        self._crawler = crawler
        self._memory = Memory.of(crawler)
        self._verdict = Verdict.of(crawler)
        self._spider = spider
        self._hosts = hosts
        self._robots = robots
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
                await self._memory.call(run.end, time.time(), finished=finished)
                self._report(await self._memory.call(review, run, self._memory.writer, feeder.lanes))
        if self._list_error:
            self._verdict.fail(self._list_error)

    async def _drive(self) -> None:
        try:
            run, feeder = self._started = await self._begin()
            count_due = partial(self._memory.call, run.frontier.count_due)
            self._crawler.signals.send_catch_log(tally.run_began, count_due=count_due)
            await feeder.feed()
        except ExceptionGroup as errors:
            self._verdict.stop(errors.exceptions[0])
        except Exception as error:
            self._verdict.stop(error)

    async def _begin(self) -> tuple[Run, Feeder]:
        memory, job, targets = self._memory, self._spider.job, await self._targets()
        # The run begins once it has the store to itself, so what others did before is in its past.
        run = await memory.call(lambda: Run(memory.db, memory.writer, targets, job, memory.now()))
        claims = Claims(memory, run, job.max_pages)
        shared = Shared(self._crawler, memory, self._hosts, self._robots, claims, self._spider.request_for)
        return run, Feeder(run, shared)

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
        self._crawler.signals.send_catch_log(
            tally.run_ended, report=tally.RunReport(found.still_due, self._spider.job.revisit_all, notes)
        )
