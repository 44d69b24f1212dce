"""The `site` spider's scheduler: it begins a run, crawls what is due in the store, and ends the run."""

import asyncio
import logging
import time
from abc import abstractmethod
from contextlib import suppress
from functools import partial
from typing import Any, Protocol, cast, runtime_checkable

from scrapy import signals
from scrapy.crawler import Crawler
from scrapy.exceptions import DontCloseSpider
from scrapy.http import Response
from scrapy.utils.defer import deferred_from_coro
from twisted.internet.defer import Deferred

from crawlproj.changes.digests import send_digests
from crawlproj.changes.pending import sites_with_pending
from crawlproj.common.text import counted, printable
from crawlproj.common.times import HOUR
from crawlproj.crawl.assigned import begin_assigned
from crawlproj.crawl.claims import Claims
from crawlproj.crawl.deciding import decide_pending
from crawlproj.crawl.judging import Judge
from crawlproj.crawl.loop import CrawlLoop
from crawlproj.crawl.origin import RunContext
from crawlproj.crawl.outages import note_outages
from crawlproj.crawl.recorder import PageRecorder
from crawlproj.crawl.report import ProblemKind, RunReport, report_on
from crawlproj.crawl.run import Run
from crawlproj.crawl.summary import run_began, run_ended
from crawlproj.crawl.workers import ChildWorker, LeadWorker, Worker, WorkerStats
from crawlproj.errors import CrawlError, UsageError
from crawlproj.extensions import NOTICE
from crawlproj.extensions.exit_status import ExitStatus
from crawlproj.fetching.scheduler import HostScheduler
from crawlproj.logins.sessions import Sessions
from crawlproj.sites.frontier import Claim
from crawlproj.sites.managing import SiteStarts, remembered_sites
from crawlproj.sites.options import Job
from crawlproj.sites.registry import site_names
from crawlproj.store.opening import store_location

logger = logging.getLogger(__name__)

_SEND_STATS_EVERY_SECONDS = 0.1
_LONGEST_WAIT_FOR_VERDICTS = 6 * HOUR


@runtime_checkable
class StoreDrivenSpider(Protocol):
    """A spider that makes no requests of its own, and is handed the responses for due URLs."""

    job: Job
    site: SiteStarts | None
    """None: every remembered site."""
    site_ids: list[int] | None
    """The sites that a service has assigned to the run."""
    worker: Worker

    def read(self, claim: Claim, answer: Response | BaseException) -> Any: ...


class SiteScheduler(HostScheduler):
    """A `HostScheduler` that also takes one process through a run, with requests made from the store."""

    _run: Run

    def __init__(self, crawler: Crawler) -> None:
        self._spider = cast(StoreDrivenSpider, crawler.spider)
        super().__init__(crawler, self._spider.worker.share)
        self._recorder = PageRecorder.of(crawler)
        self._exit_status = ExitStatus.of(crawler)
        Sessions.of(crawler).accepts = self._spider.job.accept
        self._loop: CrawlLoop | None = None
        self._task: asyncio.Task[None] | None = None
        crawler.signals.connect(self._stay_open, signals.spider_idle)

    def start(self) -> None:
        self._task = asyncio.create_task(self._crawl())
        self._task.add_done_callback(lambda _: self.wake_engine())

    def close(self, reason: str) -> Deferred[None]:
        super().close(reason)
        return deferred_from_coro(self._close(finished=reason == "finished"))

    @abstractmethod
    async def _begin(self) -> Run: ...

    def _announce(self) -> None:
        """Tells others that the run has begun."""

    async def _work(self, loop: CrawlLoop) -> None:
        await loop.run()

    @abstractmethod
    async def _end(self, loop: CrawlLoop, *, finished: bool) -> None: ...

    async def _crawl(self) -> None:
        try:
            run = self._run = await self._begin()
            self._spider.worker.share.sitemap_hosts = run.info.sitemap_hosts
            self.hosts.recount_connections()
            parts = (self.crawler, self.store, self._recorder, self.hosts, self.robots)
            context = RunContext(
                *parts, Claims(self.store, run, Sessions.of(self.crawler)), self._spider.read
            )
            self._loop = CrawlLoop(run, context, self._spider.worker)
            self._announce()
            await self._work(self._loop)
        except ExceptionGroup as errors:
            self._exit_status.stop(errors.exceptions[0])
        except Exception as error:
            self._exit_status.stop(error)

    def _stay_open(self) -> None:
        if not (self._task and self._task.done()):
            if self._loop:
                self._loop.engine_is_idle()
            raise DontCloseSpider

    async def _close(self, *, finished: bool) -> None:
        if self._task:
            self._task.cancel()
            await asyncio.wait([self._task])
        if self._loop:
            with suppress(CrawlError):
                await self._end(self._loop, finished=finished)

    def _final_stats(self, loop: CrawlLoop) -> WorkerStats:
        """This worker's stats. Call it only once the store's thread has nothing left to write."""
        crawls, writer = loop.origins, self._recorder.writer
        unreached = {
            origin: why for origin, why in loop.sitemap_report.unreached.items() if origin not in crawls
        }
        return WorkerStats(
            self._recorder.counts(),
            unreached | {origin: crawl.problem for origin, crawl in crawls.items() if crawl.problem},
            {origin for origin, crawl in crawls.items() if crawl.state.outage.has_answered},
            dict(writer.planner.classifier.role_counts),
            self._run.frontier.barren_variants,
        )


class LeadScheduler(SiteScheduler):
    """The scheduler of a run's first or only process. It begins the run, and reports for all workers."""

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self._list_error: UsageError | None = None
        self._notes: list[str] = []
        self._holds: dict[int, str] = {}

    async def _begin(self) -> Run:
        store, job = self.store, self._spider.job
        if self._spider.site_ids is not None:
            return await begin_assigned(store, self._recorder.writer, self._spider.site_ids, job)
        if self._spider.site:
            sites = [self._spider.site]
        else:
            names = await store.transact(site_names, store.db)
            sites, self._list_error = remembered_sites(names, job)
            if paused := sum(name.is_paused for name in names):
                logger.log(NOTICE, "Leaving out %s.", counted(paused, "paused site"))
        # The run begins once it has the store to itself, so what others did before is in its past.
        return await store.transact(
            lambda: Run.begin(store.db, self._recorder.writer, sites, job, store.now())
        )

    def _announce(self) -> None:
        if isinstance(worker := self._spider.worker, LeadWorker):
            worker.launch(self._run.info, self._take_message, self.hosts.recount_connections)
        count_due = partial(self.store.transact, self._run.frontier.count_due)
        self.crawler.signals.send_catch_log(run_began, count_due=count_due)

    async def _work(self, loop: CrawlLoop) -> None:
        """Crawls, and decides what to log at the end and every few hours before."""
        crawling = asyncio.create_task(self._crawl_and_judge(loop))
        try:
            is_done = False
            while not is_done:
                await asyncio.wait([crawling], timeout=_LONGEST_WAIT_FOR_VERDICTS)
                if is_done := crawling.done():
                    crawling.result()
                self._notes += await self._decide()
        finally:
            crawling.cancel()
            await asyncio.wait([crawling])

    async def _crawl_and_judge(self, loop: CrawlLoop) -> None:
        """A doubt that is believed may bring new links, and one that is not may need other pages asked."""
        store = self.store
        judge = Judge(store.db, self._recorder.writer, self._run, accepts=self._spider.job.accept)
        await loop.run()
        while await store.transact(judge.judge):
            while await store.transact(judge.believe_some):
                pass
            await loop.run()
        await store.transact(judge.mark_holds)
        self._holds = judge.holds
        self._notes += judge.notes

    async def _decide(self) -> list[str]:
        has_checked = self.crawler.stats.get_value("visits/checked")
        if has_checked or await self.store.transact(sites_with_pending, self.store.db):
            return await decide_pending(self.store, store_location(self.crawler.settings), self._run)
        return []

    async def _close(self, *, finished: bool) -> None:
        await super()._close(finished=finished)
        if self._list_error:
            self._exit_status.fail(self._list_error)

    async def _end(self, loop: CrawlLoop, *, finished: bool) -> None:
        worker, store, run = self._spider.worker, self.store, self._run
        others = await worker.stop_children() if isinstance(worker, LeadWorker) else []
        await store.transact(self._end_run, finished=finished)
        if finished:
            await store.in_turns(run.retime_some)
        report = await store.transact(
            report_on, run, [self._final_stats(loop), *others], self._spider.job, self._holds
        )
        report.notes.extend(dict.fromkeys(self._notes + loop.sitemap_report.notes))
        checked = self.crawler.stats.get_value("visits/checked", 0)
        await store.transact(run.note_outcome, checked, report.problem_of_each_site())
        self._publish(report)
        if finished:
            await store.transact(note_outages, store.db, run.info, report.problems, self._holds)
            await send_digests(self.crawler, run.info.site_ids)

    def _end_run(self, *, finished: bool) -> None:
        """It is one transaction, or a service would find the request open and the site free."""
        self._run.end(time.time(), finished=finished)
        if finished:
            self._run.close_requests(self._spider.job)

    def _take_message(self, before: WorkerStats, message: WorkerStats | CrawlError) -> None:
        if isinstance(message, CrawlError):
            self._exit_status.stop(message)
            return
        for name, count in message.counts.items():
            self.crawler.stats.inc_value(name, count - before.counts.get(name, 0))
        assert self._loop
        self._loop.give_up_on(message.failed_origins)

    def _publish(self, report: RunReport) -> None:
        for role, count in report.left_out.items():
            self.crawler.stats.set_value(f"left_out/{role}", count)
        for kind, count in report.changes.items():
            self.crawler.stats.set_value(f"changes/{kind}", count)
        for problem in report.problems:
            if problem.kind is ProblemKind.DEAD_START:
                logger.warning("%s", printable(f"The start URL {problem}."))
            elif problem.makes_run_incomplete:
                self._exit_status.mark_incomplete(str(problem))
        self.crawler.signals.send_catch_log(run_ended, report=report)


class ChildScheduler(SiteScheduler):
    """The scheduler of a further worker. It joins the lead worker's run, and sends it its stats."""

    _sending: asyncio.Task[None]

    @property
    def _worker(self) -> ChildWorker:
        assert isinstance(self._spider.worker, ChildWorker)
        return self._spider.worker

    def start(self) -> None:
        super().start()
        self._sending = asyncio.create_task(self._keep_sending_stats())

    async def _begin(self) -> Run:
        store = self.store
        return await store.transact(
            lambda: Run.join(store.db, self._recorder.writer, self._worker.run, store.now())
        )

    async def _end(self, loop: CrawlLoop, *, finished: bool) -> None:
        await self.store.transact(self._run.leave)
        self._sending.cancel()
        self._worker.send(self._final_stats(loop))

    async def _keep_sending_stats(self) -> None:
        while True:
            self._worker.send(WorkerStats(self._recorder.counts(), self._loop.given_up if self._loop else {}))
            if self._worker.must_stop:
                self._exit_status.interrupt()
            await asyncio.sleep(_SEND_STATS_EVERY_SECONDS)
