"""A run's work on one origin: claim its due URLs, hand them out, and notice when it is down."""

import asyncio
from collections import deque
from typing import TYPE_CHECKING

from scrapy.http import Response

from crawlproj.rules.outcomes import Outcome, outcome_of
from crawlproj.rules.urls import host_of
from crawlproj.scheduler import meta
from crawlproj.scheduler.errands import run_errand
from crawlproj.scheduler.robots import Permission
from crawlproj.store.frontier import Claim
from crawlproj.store.records import Block, Skip, Visit
from crawlproj.text import cause_of

if TYPE_CHECKING:
    from crawlproj.scheduler.feeder import Feeder

_FAILURES_THAT_RAISE_DOUBT = 8
# Requests that are out but on no connection: being parsed, or resting before a retry.
_SPARE_REQUESTS = 8
# A longer Crawl-delay is waited out by the feeder, which comes by less exactly.
_SHORT_PAUSE = 1.0


class Lane:
    def __init__(self, feeder: "Feeder", origin: str) -> None:
        self.origin = origin
        self.host = feeder.hosts[host_of(origin)]
        self.site_ids: list[int] = []
        self.problem: str | None = None
        """Why the run has stopped asking this origin."""
        self.has_answered = False
        self.has_failed = False
        self._feeder = feeder
        self._permission: Permission | None = None
        self._waiting: deque[Claim] = deque()
        self._out: dict[str, Claim] = {}
        self._failures_in_a_row = 0
        self._last_failure = ""
        self._changed = asyncio.Event()

    @property
    def outage(self) -> str | None:
        """Why the origin counts as down, though it had too few due URLs to be given up on."""
        robots_failed = self._permission and self._permission.failure
        return self._last_failure if robots_failed and self.has_failed and not self.has_answered else None

    async def run(self) -> None:
        """Returns when there is nothing to claim for now. The feeder runs it again as more falls due."""
        permission = self._permission = self._permission or await self._read_robots()
        while not self.problem:
            self._changed.clear()
            if self._failures_in_a_row >= _FAILURES_THAT_RAISE_DOUBT:
                await self._settle_doubt()
            elif await self._claim_more(permission) or self._changed.is_set():
                continue
            elif self._waiting or self._out:
                await self._changed.wait()
            else:
                return
        await self._give_back()

    def settled(self, record: Visit | Skip) -> None:
        if self._out.pop(record.url, None) and isinstance(record, Visit):
            if record.outcome is Outcome.FAILED:
                self._failures_in_a_row += 1
                self.has_failed = True
                self._last_failure = record.error or f"it answers {record.status_code}"
            else:
                self._failures_in_a_row = 0
                self.has_answered = True
        self.notice_long_pause()
        self._hand_out()
        self._changed.set()

    def notice_long_pause(self, *, has_due_urls: bool = False) -> None:
        if has_due_urls or self._waiting:
            self.problem = self.problem or self.host.long_pause

    def skip_lost_requests(self) -> None:
        """For when the engine is idle: whatever is still out was dropped by some component."""
        for url in list(self._out):
            self._feeder.memory.record(Skip(url, self._feeder.memory.now()))

    async def _read_robots(self) -> Permission:
        terms = await self._feeder.terms_of(self.origin, self.site_ids)
        permission = await self._feeder.robots.permission(
            self.origin, trusted=terms.trusted, login=terms.login
        )
        if permission.rules is None and not permission.is_private and (terms.is_own or self.host.long_pause):
            self.problem = self.host.long_pause or f"cannot be reached: {permission.failure}"
        return permission

    async def _claim_more(self, permission: Permission) -> bool:
        in_hand = len(self._waiting) + len(self._out)
        if len(self._waiting) > self._feeder.share // 2 or (self.host.crawl_delay and in_hand):
            return False
        if self.host.crawl_delay and self.host.pause_left < _SHORT_PAUSE:
            await asyncio.sleep(self.host.pause_left + 0.005)
        claims = await self._feeder.claim(self)
        for claim in claims:
            if permission.allows(claim.request_url):
                self._waiting.append(claim)
            else:
                self._feeder.memory.record(self._without_asking(claim, permission))
        self._hand_out()
        return bool(claims)

    def _without_asking(self, claim: Claim, permission: Permission) -> Visit | Skip:
        now = self._feeder.memory.now()
        if permission.rules is None and not permission.had_answer:
            # The origin is only linked to, and a link to a host that is not there is broken.
            return Visit(claim.url, now, error=permission.failure)
        return Skip(claim.url, now, Block.PRIVATE if permission.is_private else Block.ROBOTS)

    def _hand_out(self) -> None:
        while (
            self._waiting
            and len(self._out) < self.host.window.largest + _SPARE_REQUESTS
            and self._failures_in_a_row < _FAILURES_THAT_RAISE_DOUBT
            and not self.problem
        ):
            claim = self._waiting.popleft()
            try:
                request = self._feeder.spider.request_for(claim)
            except ValueError as error:
                failed = Visit(claim.url, self._feeder.memory.now(), error=cause_of(error))
                asyncio.get_running_loop().call_soon(self._feeder.memory.record, failed)
            else:
                self._feeder.crawler.engine.crawl(request)
            self._out[claim.url] = claim

    async def _settle_doubt(self) -> None:
        """Many failures in a row are a broken corner of the site if a page that worked still does."""
        probe = await self._feeder.good_page(self.origin, self.site_ids)
        answer = None
        if probe and self._permission and self._permission.allows(probe.request_url):
            request = self._feeder.spider.request_for(probe)
            del request.meta[meta.CLAIM]
            answer = await run_errand(self._feeder.crawler, request)
        if isinstance(answer, Response) and outcome_of(answer.status) is not Outcome.FAILED:
            self._failures_in_a_row = 0
        self._hand_out()
        if self._failures_in_a_row >= _FAILURES_THAT_RAISE_DOUBT:
            self.problem = self.host.long_pause or f"keeps failing: {self._last_failure}"

    async def _give_back(self) -> None:
        unasked = list(self._waiting)
        self._waiting.clear()
        await self._feeder.release(unasked)
        while self._out:
            self._changed.clear()
            await self._changed.wait()
