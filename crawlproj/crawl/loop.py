"""A run's main loop: it looks for origins with due URLs, and keeps a crawl going for each."""

import asyncio
import time

from crawlproj.common.urls import origin_of
from crawlproj.crawl.origin import OriginCrawl, RunContext
from crawlproj.crawl.run import Run
from crawlproj.crawl.sitemap_reader import SitemapReader, SitemapReport
from crawlproj.crawl.workers import ChildWorker, Worker
from crawlproj.fetching.host_records import Pause, current_pauses
from crawlproj.sites.registry import Site

_MOST_ORIGINS_AT_ONCE = 256
_POLL_SECONDS = 0.1
_SHORTEST_SLEEP_SECONDS = 0.015
_EAGER_SECONDS = 0.5


class CrawlLoop:
    """Polls the store several times a second, and starts the `OriginCrawl`s and sitemap readers."""

    def __init__(self, run: Run, context: RunContext, worker: Worker) -> None:
        self.origins: dict[str, OriginCrawl] = {}
        self.given_up: dict[str, str] = {}
        """The origins that this process has stopped asking, and why."""
        self.sitemap_report = SitemapReport(run.sites_without_sitemaps)
        self._scopes_read_for: dict[int, list[str]] = {}
        self._sitemap_readers: set[asyncio.Task[None]] = set()
        self._worker = worker
        self._run = run
        self._last_worked_at = time.monotonic()
        self._context = context
        self._running: set[OriginCrawl] = set()

    async def run(self) -> None:
        """Returns when nothing is due any more, in this process's hands or another's."""
        await self._context.store.in_turns(self._retime_some)
        async with asyncio.TaskGroup() as tasks:
            await self._start_on_sitemaps(tasks)
            while True:
                was_busy = self._worker.others_are_working or bool(self._running or self._sitemap_readers)
                if not self._sitemap_readers:
                    self._worker.sitemaps_are_read()
                due, pauses, cost = await self._context.store.transact(self._poll_store)
                self._context.hosts.obey(pauses)
                self._context.claims.site_ids.update(due)
                idle = self._idle_crawls(list(due))
                if was_busy or idle:
                    self._start(idle, tasks)
                    await self._sleep(at_least=10 * cost)
                elif not await self._find_more_work(tasks):
                    return

    def give_up_on(self, causes: dict[str, str]) -> None:
        """Stops asking the origins that another worker has given up on."""
        for origin, cause in causes.items():
            self._crawl_of(origin).state.stop(cause)

    def engine_is_idle(self) -> None:
        for crawl in self._running:
            crawl.engine_is_idle()

    async def _find_more_work(self, tasks: asyncio.TaskGroup) -> bool:
        """Whether there is more to do, because a start URL has led to another folder or origin."""
        replanned = await self._context.store.transact(self._run.replan_revised_sites)
        return replanned or await self._start_on_sitemaps(tasks)

    async def _start_on_sitemaps(self, tasks: asyncio.TaskGroup) -> bool:
        """Starts on the sitemaps that this run has not read, if there are any. Only the lead worker does."""
        if isinstance(self._worker, ChildWorker):
            return False
        unread = await self._context.store.transact(self._unread_sitemaps)
        for site, prefixes in unread:
            self._scopes_read_for[site.site_id] = prefixes
            reader = SitemapReader(site, self._run.stored_sitemaps(site), self._context, self.sitemap_report)
            reading = tasks.create_task(reader.read(sorted(set(map(origin_of, prefixes)))))
            self._sitemap_readers.add(reading)
            reading.add_done_callback(self._sitemap_readers.discard)
        return bool(unread)

    def _unread_sitemaps(self) -> list[tuple[Site, list[str]]]:
        sites = [] if self._run.frontier.pages_left() == 0 else self._run.sites()
        given_up = self._run.frontier.sites_given_up()
        sites = [site for site in sites if site.site_id not in given_up]
        found = ((site, sorted(site.scope.prefixes)) for site in sites if site.has_sitemaps)
        return [(site, scope) for site, scope in found if scope != self._scopes_read_for.get(site.site_id)]

    async def _sleep(self, at_least: float) -> None:
        """Sleeps until the next poll, which comes sooner when this process has just run out of work."""
        await asyncio.sleep(max(at_least, _SHORTEST_SLEEP_SECONDS))
        until = time.monotonic() + _POLL_SECONDS
        while (now := time.monotonic()) < until and (
            self._running or now - self._last_worked_at > _EAGER_SECONDS
        ):
            await asyncio.sleep(_SHORTEST_SLEEP_SECONDS)

    def _retime_some(self) -> bool:
        self._run.catch_up(time.time())
        return self._run.retime_some()

    def _poll_store(self) -> tuple[dict[str, list[int]], list[Pause], float]:
        """The due origins, the pauses, and the seconds of work that it took to find them."""
        began, now, frontier = time.thread_time(), time.time(), self._run.frontier
        self._run.catch_up(now)
        due = {} if frontier.pages_left() == 0 else frontier.due_origins()
        return due, current_pauses(self._context.store.db, now), time.thread_time() - began

    def _idle_crawls(self, origins: list[str]) -> list[OriginCrawl]:
        ours = (crawl for crawl in map(self._crawl_of, origins) if crawl.host.connections)
        idle = [crawl for crawl in ours if crawl not in self._running]
        for crawl in idle:
            crawl.state.stop(crawl.host.long_pause)
        return [crawl for crawl in idle if not crawl.state.stopped_by]

    def _crawl_of(self, origin: str) -> OriginCrawl:
        if origin not in self.origins:
            self.origins[origin] = OriginCrawl(origin, self._context)
        return self.origins[origin]

    def _start(self, crawls: list[OriginCrawl], tasks: asyncio.TaskGroup) -> None:
        ready = [crawl for crawl in crawls if not crawl.host.pause_left]
        for crawl in ready[: _MOST_ORIGINS_AT_ONCE - len(self._running)]:
            self._running.add(crawl)
            tasks.create_task(self._run_crawl(crawl))
        self._context.claims.share_among(len(self._running))

    async def _run_crawl(self, crawl: OriginCrawl) -> None:
        if await crawl.run():
            self._last_worked_at = time.monotonic()
        self._running.remove(crawl)
        if crawl.state.stopped_by:
            self.given_up[crawl.origin] = crawl.state.stopped_by
