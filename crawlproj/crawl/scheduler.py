"""Takes a store-driven spider through one run."""

import asyncio
import logging
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Protocol, runtime_checkable

from scrapy import Request
from scrapy.crawler import Crawler

from crawlproj.common.text import printable
from crawlproj.crawl.claims import Claims
from crawlproj.crawl.loop import CrawlLoop
from crawlproj.crawl.origin import RunContext
from crawlproj.crawl.report import RunReport0, review
from crawlproj.crawl.run import Run
from crawlproj.crawl.summary import RunReport, counts, run_began, run_ended, run_finished
from crawlproj.crawl.workers import ChildWorker, LeadWorker, Worker, WorkerStats
from crawlproj.errors import CrawlError, UsageError
from crawlproj.extensions.exit_status import ExitStatus
from crawlproj.fetching.hosts import HostQueues
from crawlproj.fetching.robots import RobotsReader
from crawlproj.sites.frontier import Claim
from crawlproj.sites.managing import SiteToCrawl, remembered_sites
from crawlproj.sites.options import Job
from crawlproj.sites.registry import site_names
from crawlproj.store.thread import StoreThread

logger = logging.getLogger(__name__)

_ACCOUNT_EVERY_SECONDS = 0.1


@runtime_checkable
class StoreDrivenSpider(Protocol):
    """A spider that is handed the due URLs of remembered sites."""

    job: Job
    target: SiteToCrawl | None
    """None: every remembered site."""
    worker: Worker

    def request_for(self, claim: Claim) -> Request: ...


class _WorkerRun(ABC):
    """One process's part in a run."""

    _run: Run
    _loop: CrawlLoop

    def __init__(
        self, crawler: Crawler, spider: StoreDrivenSpider, hosts: HostQueues, robots: RobotsReader
    ) -> None:
        self._crawler = crawler
        self._store = StoreThread.of(crawler)
        self._exit_status = ExitStatus.of(crawler)
        self._spider = spider
        self._hosts = hosts
        self._robots = robots
        self._has_begun = False
        self._task: asyncio.Task[None] | None = None

    @property
    def is_done(self) -> bool:
        return bool(self._task and self._task.done())

    def start(self, when_done: Callable[[], None]) -> None:
        self._task = asyncio.create_task(self._drive())
        self._task.add_done_callback(lambda _: when_done())

    def skip_lost_requests(self) -> None:
        if self._has_begun:
            self._loop.skip_lost_requests()

    async def close(self, *, finished: bool) -> None:
        if self._task:
            self._task.cancel()
            await asyncio.wait([self._task])
        if self._has_begun:
            with suppress(CrawlError):
                await self._end(finished=finished)

    @abstractmethod
    async def _begin(self) -> Run: ...

    @abstractmethod
    def _announce(self) -> None:
        """The feeder exists, and is about to start."""

    @abstractmethod
    async def _end(self, *, finished: bool) -> None: ...

    async def _drive(self) -> None:
        try:
            self._run = await self._begin()
            self._spider.worker.sitemap_hosts = self._run.info.sitemap_hosts
            self._hosts.deal_connections()
            claims = Claims(self._store, self._run)
            context = RunContext(
                self._crawler, self._store, self._hosts, self._robots, claims, self._spider.request_for
            )
            self._loop, self._has_begun = CrawlLoop(self._run, context, self._spider.worker), True
            self._announce()
            await self._loop.feed()
        except ExceptionGroup as errors:
            self._exit_status.stop(errors.exceptions[0])
        except Exception as error:
            self._exit_status.stop(error)

    def _final_account(self) -> WorkerStats:
        """Only once the store's thread has nothing left to write."""
        lanes, writer = self._loop.lanes, self._store.writer
        answered = {origin for origin, lane in lanes.items() if lane.outage.has_answered}
        unreached = self._loop.sitemap_report.unreached
        problems = {origin: problem for origin, problem in unreached.items() if origin not in lanes}
        return WorkerStats(
            counts(self._crawler),
            problems | {origin: lane.problem for origin, lane in lanes.items() if lane.problem},
            answered,
            dict(writer.planner.classifier.role_counts),
            writer.idle_selects,
        )


class LeadRun(_WorkerRun):
    """Begins the run, and speaks for all of its workers."""

    _list_error: UsageError | None = None

    async def close(self, *, finished: bool) -> None:
        await super().close(finished=finished)
        if self._list_error:
            self._exit_status.fail(self._list_error)

    async def _begin(self) -> Run:
        store, job, targets = self._store, self._spider.job, await self._targets()
        # The run begins once it has the store to itself, so what others did before is in its past.
        return await store.transact(lambda: Run.begin(store.db, store.writer, targets, job, store.now()))

    def _announce(self) -> None:
        if isinstance(worker := self._spider.worker, LeadWorker):
            worker.launch(self._run.info, self._hear, self._hosts.deal_connections)
        count_due = partial(self._store.transact, self._run.frontier.count_due)
        self._crawler.signals.send_catch_log(run_began, count_due=count_due)

    async def _end(self, *, finished: bool) -> None:
        worker, store = self._spider.worker, self._store
        if isinstance(worker, LeadWorker):
            await worker.dismiss()
        await store.transact(self._run.end, time.time(), finished=finished)
        worker_stats = [
            self._final_account(),
            *(worker.worker_stats if isinstance(worker, LeadWorker) else []),
        ]
        found = await store.transact(review, self._run, store.writer.planner.sites, worker_stats)
        checked = self._crawler.stats.get_value("visits/checked", 0)
        await store.transact(self._run.note_outcome, checked, found.problems)
        for dead_start in found.dead_starts:
            logger.warning("%s", printable(f"The start URL {dead_start}."))
        self._report(found)
        if finished:
            await self._crawler.signals.send_catch_log_async(run_finished, site_ids=self._run.info.site_ids)

    async def _targets(self) -> list[SiteToCrawl]:
        if self._spider.target:
            return [self._spider.target]
        sites = await self._store.transact(site_names, self._store.db)
        targets, self._list_error = remembered_sites(sites, self._spider.job)
        return targets

    def _hear(self, before: WorkerStats, news: WorkerStats | CrawlError) -> None:
        if isinstance(news, CrawlError):
            self._exit_status.stop(news)
            return
        for name, count in news.counts.items():
            self._crawler.stats.inc_value(name, count - before.counts.get(name, 0))
        self._loop.give_up_on(news.problems)

    def _report(self, found: RunReport0) -> None:
        for role, count in found.left_out.items():
            self._crawler.stats.set_value(f"left_out/{role}", count)
        for kind, count in found.changes.items():
            self._crawler.stats.set_value(f"changes/{kind}", count)
        for shortfall in found.shortfalls:
            self._exit_status.mark_incomplete(shortfall)
        # The verdict names the first shortfall.
        notes = (
            [f"{shortfall}." for shortfall in found.shortfalls[1:]]
            + found.notes
            + list(dict.fromkeys(self._loop.sitemap_report.notes))
        )
        report = RunReport(found.still_due, self._spider.job.revisit_all, notes)
        self._crawler.signals.send_catch_log(run_ended, report=report)


class ChildRun(_WorkerRun):
    """Joins the leader's run, and accounts to the leader."""

    _accounting: asyncio.Task[None]

    @property
    def _hand(self) -> ChildWorker:
        assert isinstance(self._spider.worker, ChildWorker)
        return self._spider.worker

    def start(self, when_done: Callable[[], None]) -> None:
        super().start(when_done)
        self._accounting = asyncio.create_task(self._keep_in_touch())

    async def _begin(self) -> Run:
        store = self._store
        return await store.transact(lambda: Run(store.db, store.writer, self._hand.info, store.now()))

    def _announce(self) -> None:
        """The leader hears of it with the next account."""

    async def _end(self, *, finished: bool) -> None:
        await self._store.transact(self._run.leave)
        self._accounting.cancel()
        self._hand.tell_leader(self._final_account())

    async def _keep_in_touch(self) -> None:
        while True:
            self._hand.tell_leader(
                WorkerStats(counts(self._crawler), self._loop.given_up if self._has_begun else {})
            )
            if self._hand.must_stop:
                self._exit_status.interrupt()
            await asyncio.sleep(_ACCOUNT_EVERY_SECONDS)


def driver_for(
    crawler: Crawler, spider: StoreDrivenSpider, hosts: HostQueues, robots: RobotsReader
) -> LeadRun | ChildRun:
    return (ChildRun if isinstance(spider.worker, ChildWorker) else LeadRun)(crawler, spider, hosts, robots)
