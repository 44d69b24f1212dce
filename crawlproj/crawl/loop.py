"""Feeds the engine from the store: one lane for each origin that has due URLs."""

import asyncio
import time

from crawlproj.common.urls import origin_of
from crawlproj.crawl.origin import OriginCrawl, RunContext
from crawlproj.crawl.run import Run
from crawlproj.crawl.sitemap_reader import SitemapReader, SitemapReport
from crawlproj.crawl.workers import ChildWorker, Worker
from crawlproj.fetching.host_records import Pause, current_pauses
from crawlproj.sites.registry import Site

_MOST_LANES = 256
_LOOK_AGAIN_SECONDS = 0.1
_SHORTEST_REST_SECONDS = 0.015
_EAGER_SECONDS = 0.5


class CrawlLoop:
    def __init__(self, run: Run, context: RunContext, worker: Worker) -> None:
        self.lanes: dict[str, OriginCrawl] = {}
        self.given_up: dict[str, str] = {}
        """The origins that this process has stopped asking, and why."""
        self.sitemap_report = SitemapReport(run.sites_without_sitemaps)
        self._scopes_read_for: dict[int, list[str]] = {}
        self._readings: set[asyncio.Task[None]] = set()
        self._worker = worker
        self._run = run
        self._last_worked_at = time.monotonic()
        self._context = context
        self._running: set[OriginCrawl] = set()

    async def feed(self) -> None:
        """Returns when nothing is due any more, in this process's hands or another's."""
        async with asyncio.TaskGroup() as tasks:
            await self._start_on_sitemaps(tasks)
            while True:
                was_busy = self._worker.others_are_working or bool(self._running or self._readings)
                if not self._readings:
                    self._worker.sitemaps_are_read()
                refunds = self._context.claims.take_refunds()
                due, pauses, cost = await self._context.store.transact(self._look_around, refunds)
                self._context.hosts.obey(pauses)
                self._context.claims.site_ids.update(due)
                lanes = self._idle_lanes(list(due))
                if was_busy or lanes:
                    self._start(lanes, tasks)
                    await self._rest(at_least=10 * cost)
                elif not await self._find_more_work(tasks):
                    return

    def give_up_on(self, problems: dict[str, str]) -> None:
        """As another worker has."""
        for origin, problem in problems.items():
            self._lane(origin).stop(problem)

    def skip_lost_requests(self) -> None:
        for lane in self._running:
            lane.skip_lost_requests()

    async def _find_more_work(self, tasks: asyncio.TaskGroup) -> bool:
        """A start URL may have led to another folder or origin meanwhile."""
        replanned = await self._context.store.transact(self._run.replan_revised_sites)
        return replanned or await self._start_on_sitemaps(tasks)

    async def _start_on_sitemaps(self, tasks: asyncio.TaskGroup) -> bool:
        """Returns whether there are any that this run has not read. The leader reads them for all."""
        if isinstance(self._worker, ChildWorker):
            return False
        unread = await self._context.store.transact(self._unread_sitemaps)
        for site, prefixes in unread:
            self._scopes_read_for[site.site_id] = prefixes
            reader = SitemapReader(site, self._run.sitemap_round(site), self._context, self.sitemap_report)
            reading = tasks.create_task(reader.read(sorted(set(map(origin_of, prefixes)))))
            self._readings.add(reading)
            reading.add_done_callback(self._readings.discard)
        return bool(unread)

    def _unread_sitemaps(self) -> list[tuple[Site, list[str]]]:
        sites = (
            [site for site in self._run.sites() if site.has_sitemaps] if self._run.pages_left() != 0 else []
        )
        found = ((site, sorted(site.scope.prefixes)) for site in sites)
        return [
            (site, prefixes)
            for site, prefixes in found
            if prefixes != self._scopes_read_for.get(site.site_id)
        ]

    async def _rest(self, at_least: float) -> None:
        """Less long when this process has nothing to do, as at the start and the end of a run."""
        await asyncio.sleep(max(at_least, _SHORTEST_REST_SECONDS))
        rest_until = time.monotonic() + _LOOK_AGAIN_SECONDS
        while time.monotonic() < rest_until and (self._running or self._is_only_waiting()):
            await asyncio.sleep(_SHORTEST_REST_SECONDS)

    def _is_only_waiting(self) -> bool:
        """For a pause to end, or for another process's slow page."""
        return time.monotonic() - self._last_worked_at > _EAGER_SECONDS

    def _look_around(self, refunds: int) -> tuple[dict[str, list[int]], list[Pause], float]:
        """The due origins, the pauses, and the seconds of work that it took to find them."""
        began, now = time.thread_time(), time.time()
        self._run.catch_up(now)
        self._run.add_to_pages_left(refunds)
        due = {} if self._run.pages_left() == 0 else self._run.frontier.due_origins()
        return due, current_pauses(self._context.store.db, now), time.thread_time() - began

    def _idle_lanes(self, origins: list[str]) -> list[OriginCrawl]:
        idle = [
            lane for lane in map(self._lane, origins) if lane.host.connections and lane not in self._running
        ]
        for lane in idle:
            lane.stop_for_a_long_pause()
        return [lane for lane in idle if not lane.stopped_by]

    def _lane(self, origin: str) -> OriginCrawl:
        if origin not in self.lanes:
            self.lanes[origin] = OriginCrawl(origin, self._context)
        return self.lanes[origin]

    def _start(self, lanes: list[OriginCrawl], tasks: asyncio.TaskGroup) -> None:
        ready = [lane for lane in lanes if not lane.host.pause_left]
        for lane in ready[: _MOST_LANES - len(self._running)]:
            self._running.add(lane)
            tasks.create_task(self._drive(lane))
        self._context.claims.share_among(len(self._running))

    async def _drive(self, lane: OriginCrawl) -> None:
        if await lane.run():
            self._last_worked_at = time.monotonic()
        self._running.remove(lane)
        if lane.stopped_by:
            self.given_up[lane.origin] = lane.stopped_by
