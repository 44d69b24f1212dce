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
from crawlproj.crawl.loop import Feeder
from crawlproj.crawl.origin import Shared
from crawlproj.crawl.report import Review, review
from crawlproj.crawl.run import Run
from crawlproj.crawl.summary import RunReport, counts, run_began, run_ended, run_finished
from crawlproj.crawl.workers import Account, Crew, Hand, Leader
from crawlproj.errors import CrawlError, UsageError
from crawlproj.extensions.exit_status import Verdict
from crawlproj.fetching.hosts import Hosts
from crawlproj.fetching.robots import RobotsReader
from crawlproj.sites.frontier import Claim
from crawlproj.sites.managing import Target, remembered_targets
from crawlproj.sites.options import Job
from crawlproj.sites.registry import site_names
from crawlproj.store.thread import Memory

logger = logging.getLogger(__name__)

_ACCOUNT_EVERY_SECONDS = 0.1


@runtime_checkable
class StoreDrivenSpider(Protocol):
    """A spider that is handed the due URLs of remembered sites."""

    job: Job
    target: Target | None
    """None: every remembered site."""
    crew: Crew

    def request_for(self, claim: Claim) -> Request: ...


class _Part(ABC):
    """One process's part in a run."""

    _run: Run
    _feeder: Feeder

    def __init__(
        self, crawler: Crawler, spider: StoreDrivenSpider, hosts: Hosts, robots: RobotsReader
    ) -> None:
        self._crawler = crawler
        self._memory = Memory.of(crawler)
        self._verdict = Verdict.of(crawler)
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
            self._feeder.skip_lost_requests()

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
            self._spider.crew.leaders_hosts = self._run.ticket.sitemap_hosts
            self._hosts.deal_connections()
            claims = Claims(self._memory, self._run)
            shared = Shared(
                self._crawler, self._memory, self._hosts, self._robots, claims, self._spider.request_for
            )
            self._feeder, self._has_begun = Feeder(self._run, shared, self._spider.crew), True
            self._announce()
            await self._feeder.feed()
        except ExceptionGroup as errors:
            self._verdict.stop(errors.exceptions[0])
        except Exception as error:
            self._verdict.stop(error)

    def _final_account(self) -> Account:
        """Only once the store's thread has nothing left to write."""
        lanes, writer = self._feeder.lanes, self._memory.writer
        answered = {origin for origin, lane in lanes.items() if lane.health.has_answered}
        unreached = self._feeder.sitemap_report.unreached
        problems = {origin: problem for origin, problem in unreached.items() if origin not in lanes}
        return Account(
            counts(self._crawler),
            problems | {origin: lane.problem for origin, lane in lanes.items() if lane.problem},
            answered,
            dict(writer.planner.places.tallies),
            writer.idle_selects,
        )


class Driver(_Part):
    """Begins the run, and speaks for all of its workers."""

    _list_error: UsageError | None = None

    async def close(self, *, finished: bool) -> None:
        await super().close(finished=finished)
        if self._list_error:
            self._verdict.fail(self._list_error)

    async def _begin(self) -> Run:
        memory, job, targets = self._memory, self._spider.job, await self._targets()
        # The run begins once it has the store to itself, so what others did before is in its past.
        return await memory.call(lambda: Run.begin(memory.db, memory.writer, targets, job, memory.now()))

    def _announce(self) -> None:
        if isinstance(crew := self._spider.crew, Leader):
            crew.launch(self._run.ticket, self._hear, self._hosts.deal_connections)
        count_due = partial(self._memory.call, self._run.frontier.count_due)
        self._crawler.signals.send_catch_log(run_began, count_due=count_due)

    async def _end(self, *, finished: bool) -> None:
        crew, memory = self._spider.crew, self._memory
        if isinstance(crew, Leader):
            await crew.dismiss()
        await memory.call(self._run.end, time.time(), finished=finished)
        accounts = [self._final_account(), *(crew.accounts if isinstance(crew, Leader) else [])]
        found = await memory.call(review, self._run, memory.writer.planner.sites, accounts)
        checked = self._crawler.stats.get_value("visits/checked", 0)
        await memory.call(self._run.note_outcome, checked, found.problems)
        for dead_start in found.dead_starts:
            logger.warning("%s", printable(f"The start URL {dead_start}."))
        self._report(found)
        if finished:
            await self._crawler.signals.send_catch_log_async(run_finished, site_ids=self._run.ticket.site_ids)

    async def _targets(self) -> list[Target]:
        if self._spider.target:
            return [self._spider.target]
        sites = await self._memory.call(site_names, self._memory.db)
        targets, self._list_error = remembered_targets(sites, self._spider.job)
        return targets

    def _hear(self, before: Account, news: Account | CrawlError) -> None:
        if isinstance(news, CrawlError):
            self._verdict.stop(news)
            return
        for name, count in news.counts.items():
            self._crawler.stats.inc_value(name, count - before.counts.get(name, 0))
        self._feeder.give_up_on(news.problems)

    def _report(self, found: Review) -> None:
        for role, count in found.left_out.items():
            self._crawler.stats.set_value(f"left_out/{role}", count)
        for kind, count in found.changes.items():
            self._crawler.stats.set_value(f"changes/{kind}", count)
        for shortfall in found.shortfalls:
            self._verdict.fall_short(shortfall)
        # The verdict names the first shortfall.
        notes = (
            [f"{shortfall}." for shortfall in found.shortfalls[1:]]
            + found.notes
            + list(dict.fromkeys(self._feeder.sitemap_report.notes))
        )
        report = RunReport(found.still_due, self._spider.job.revisit_all, notes)
        self._crawler.signals.send_catch_log(run_ended, report=report)


class Follower(_Part):
    """Joins the leader's run, and accounts to the leader."""

    _accounting: asyncio.Task[None]

    @property
    def _hand(self) -> Hand:
        assert isinstance(self._spider.crew, Hand)
        return self._spider.crew

    def start(self, when_done: Callable[[], None]) -> None:
        super().start(when_done)
        self._accounting = asyncio.create_task(self._keep_in_touch())

    async def _begin(self) -> Run:
        memory = self._memory
        return await memory.call(lambda: Run(memory.db, memory.writer, self._hand.ticket, memory.now()))

    def _announce(self) -> None:
        """The leader hears of it with the next account."""

    async def _end(self, *, finished: bool) -> None:
        await self._memory.call(self._run.leave)
        self._accounting.cancel()
        self._hand.tell_leader(self._final_account())

    async def _keep_in_touch(self) -> None:
        while True:
            self._hand.tell_leader(
                Account(counts(self._crawler), self._feeder.given_up if self._has_begun else {})
            )
            if self._hand.must_stop:
                self._verdict.interrupt()
            await asyncio.sleep(_ACCOUNT_EVERY_SECONDS)


def driver_for(
    crawler: Crawler, spider: StoreDrivenSpider, hosts: Hosts, robots: RobotsReader
) -> Driver | Follower:
    return (Follower if isinstance(spider.crew, Hand) else Driver)(crawler, spider, hosts, robots)
