"""Feeds the engine from the store: one lane for each origin that has due URLs."""

import asyncio
import math
import time
from typing import NamedTuple, Protocol, runtime_checkable

from scrapy import Request
from scrapy.crawler import Crawler

from crawlproj.extensions.memory import Memory
from crawlproj.rules.options import Job
from crawlproj.scheduler.hosts import Hosts
from crawlproj.scheduler.lanes import Lane
from crawlproj.scheduler.robots import RobotsReader
from crawlproj.store.frontier import Claim, release_claims
from crawlproj.store.hosts import current_pauses
from crawlproj.store.records import Record, Skip, Visit
from crawlproj.store.runs import Run, Target

_MOST_LANES = 256
_MOST_CLAIMS = 2048
_MOST_CLAIMS_A_LANE = 64
_LOOK_AGAIN_SECONDS = 0.1


@runtime_checkable
class StoreDrivenSpider(Protocol):
    """A spider that is handed the due URLs of remembered sites."""

    job: Job
    target: Target | None
    """None: every remembered site."""

    def request_for(self, claim: Claim) -> Request: ...


class Terms(NamedTuple):
    is_own: bool
    """The origin belongs to a site, and is not merely linked to."""
    trusted: bool
    login: str | None


class Feeder:
    def __init__(
        self, crawler: Crawler, spider: StoreDrivenSpider, run: Run, hosts: Hosts, robots: RobotsReader
    ) -> None:
        self.crawler = crawler
        self.spider = spider
        self.hosts = hosts
        self.robots = robots
        self.memory = Memory.of(crawler)
        self.lanes: dict[str, Lane] = {}
        self._run = run
        self._running: set[Lane] = set()
        self._lane_of_claim: dict[str, Lane] = {}
        self._pages_left = math.inf if spider.job.max_pages is None else spider.job.max_pages
        self.memory.listeners.append(self._recorded)

    @property
    def share(self) -> int:
        """How many URLs a lane claims at a time."""
        return min(_MOST_CLAIMS_A_LANE, _MOST_CLAIMS // max(1, len(self._running)))

    async def feed(self) -> None:
        """Returns when nothing is due any more, in this process's hands or another's."""
        async with asyncio.TaskGroup() as tasks:
            while True:
                was_busy = bool(self._running)
                due, cost = await self._look_around()
                lanes = [
                    lane
                    for origin, site_ids in due.items()
                    if not (lane := self._lane(origin, site_ids)).problem
                ]
                if not was_busy and not (lanes and self._pages_left):
                    if not await self.memory.call(self._run.replan_revised_sites):
                        return
                    continue
                for lane in filter(self._may_start, lanes):
                    self._running.add(lane)
                    tasks.create_task(self._drive(lane))
                await asyncio.sleep(max(_LOOK_AGAIN_SECONDS, 10 * cost))

    def skip_lost_requests(self) -> None:
        for lane in self._running:
            lane.skip_lost_requests()

    async def claim(self, lane: Lane) -> list[Claim]:
        limit = int(min(self.share, self._pages_left))
        if not limit:
            return []
        self._pages_left -= limit
        claims = await self.memory.call(
            self._claim, lane.origin, lane.site_ids, limit, bool(lane.host.crawl_delay)
        )
        self._pages_left += limit - len(claims)
        self._lane_of_claim |= {claim.url: lane for claim in claims}
        self.memory.claimed.update(claim.url for claim in claims)
        return claims

    async def release(self, claims: list[Claim]) -> None:
        for claim in claims:
            self._forget_claim(claim.url, refund=True)
        await self.memory.call(release_claims, self.memory.db, [claim.url for claim in claims])

    async def terms_of(self, origin: str, site_ids: list[int]) -> Terms:
        def look_up() -> Terms:
            sites = self._run.sites(site_ids)
            return Terms(
                any(origin in site.scope.origins for site in sites),
                any(self._run.frontier.trusts_any(origin, site) for site in sites),
                next(filter(None, (site.logins.get(origin) for site in sites)), None),
            )

        return await self.memory.call(look_up)

    async def good_page(self, origin: str, site_ids: list[int]) -> Claim | None:
        def look_up() -> Claim | None:
            pages = (self._run.frontier.good_page(origin, site) for site in self._run.sites(site_ids))
            return next(filter(None, pages), None)

        return await self.memory.call(look_up)

    async def _look_around(self) -> tuple[dict[str, list[int]], float]:
        """The due origins, and the seconds of work that it took to find them."""

        def look() -> tuple[dict[str, list[int]], float]:
            began = time.thread_time()
            self._run.worker.look_around(time.time())
            return self._run.frontier.due_origins(), time.thread_time() - began

        pauses, found = await asyncio.gather(
            self.memory.call(current_pauses, self.memory.db, time.time()), self.memory.call(look)
        )
        self.hosts.obey(pauses)
        return found

    def _lane(self, origin: str, site_ids: list[int]) -> Lane:
        lane = self.lanes[origin] = self.lanes.get(origin) or Lane(self, origin)
        lane.site_ids = site_ids
        if lane not in self._running and self._pages_left:
            lane.notice_long_pause(has_due_urls=True)
        return lane

    def _may_start(self, lane: Lane) -> bool:
        has_room = self._pages_left and len(self._running) < _MOST_LANES
        return bool(has_room and lane not in self._running and not lane.host.pause_left)

    async def _drive(self, lane: Lane) -> None:
        await lane.run()
        self._running.remove(lane)

    def _claim(self, origin: str, site_ids: list[int], limit: int, in_turn: bool) -> list[Claim]:
        frontier, sites, now = self._run.frontier, self._run.sites(site_ids), time.time()
        return (
            frontier.claim_in_turn(origin, sites, now)
            if in_turn
            else frontier.claim(origin, sites, limit, now)
        )

    def _recorded(self, record: Record) -> None:
        if isinstance(record, Visit | Skip) and record.url in self._lane_of_claim:
            self._forget_claim(record.url, refund=isinstance(record, Skip)).settled(record)

    def _forget_claim(self, url: str, *, refund: bool) -> Lane:
        self._pages_left += refund
        self.memory.claimed.discard(url)
        return self._lane_of_claim.pop(url)
