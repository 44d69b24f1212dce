"""A run's work on one origin: claim its due URLs, hand them out, and notice when it is down."""

import asyncio
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response

from crawlproj.common.http import Outcome, outcome_of
from crawlproj.common.text import cause_of
from crawlproj.common.urls import host_of
from crawlproj.crawl.claims import Claims
from crawlproj.fetching import meta
from crawlproj.fetching.hosts import HostQueues
from crawlproj.fetching.outages import OutageDetector
from crawlproj.fetching.requests import run_errand
from crawlproj.fetching.robots import RobotsPolicy, RobotsReader
from crawlproj.sites.frontier import Claim
from crawlproj.store.thread import StoreThread
from crawlproj.store.visits import Block, Skip, Visit

# Requests that are out but on no connection: being parsed, or resting before a retry.
_SPARE_REQUESTS = 8
# A longer Crawl-delay is waited out by the feeder, which comes by less exactly.
_SHORT_PAUSE = 1.0


@dataclass(frozen=True, slots=True)
class RunContext:
    """What all lanes of a run use."""

    crawler: Crawler
    store: StoreThread
    hosts: HostQueues
    robots: RobotsReader
    claims: Claims
    request_for: Callable[[Claim], Request]


class OriginCrawl:
    def __init__(self, origin: str, context: RunContext) -> None:
        self.origin = origin
        self.host = context.hosts[host_of(origin)]
        self.outage = OutageDetector()
        self.stopped_by: str | None = None
        """Why the run asks this origin for no more."""
        self._context = context
        self._policy: RobotsPolicy | None = None
        self._waiting: deque[Claim] = deque()
        self._last_claim_size = 0
        self._out: set[str] = set()
        self._changed = asyncio.Event()

    @property
    def problem(self) -> str | None:
        """Also for an origin that ran out of due URLs before it could be given up on."""
        failure = self.outage.last_failure
        if self.stopped_by or not failure:
            return self.stopped_by
        if self.host.long_pause:
            return self.host.long_pause
        robots_failed = self._policy and self._policy.failure
        is_down = not self.outage.has_answered and (robots_failed or self.outage.is_in_doubt)
        return f"cannot be reached: {failure}" if is_down else None

    async def run(self) -> bool:
        """Until there is nothing to claim for now. Returns whether there was anything."""
        policy = self._policy = self._policy or await self._read_robots()
        has_claimed = False
        while not self.stopped_by:
            self._changed.clear()
            if self.outage.is_in_doubt and (self._waiting or (self.outage.is_stalled and self._out)):
                await self._settle_doubt(policy)
            elif await self._claim_more(policy):
                has_claimed = True
            elif not (self._waiting or self._out or self._changed.is_set()):
                return has_claimed
            else:
                await self._changed.wait()
        await self._give_back()
        return True

    def attempted(self, url: str, failure: str | None, sent_at: float) -> None:
        if failure is None:
            self.outage.answered()
        else:
            self.outage.failed(url, failure, sent_at=sent_at, now=time.time())
            self._changed.set()

    def stop(self, cause: str) -> None:
        self.stopped_by = self.stopped_by or cause
        self._changed.set()

    def stop_for_a_long_pause(self) -> None:
        self.stopped_by = self.stopped_by or self.host.long_pause

    def skip_lost_requests(self) -> None:
        """For when the engine is idle: whatever is still out was dropped by some component."""
        for url in list(self._out):
            self._context.store.record(Skip(url, self._context.store.now()))

    async def _read_robots(self) -> RobotsPolicy:
        terms = await self._context.claims.terms_of(self.origin)
        policy = await self._context.robots.policy(self.origin, trusted=terms.trusted, login=terms.login)
        if policy.rules is None and not policy.is_private and (terms.is_own or self.host.long_pause):
            self.stopped_by = self.host.long_pause or f"cannot be reached: {policy.failure}"
        return policy

    async def _claim_more(self, policy: RobotsPolicy) -> bool:
        has_delay = bool(self.host.crawl_delay)
        if len(self._waiting) > self._last_claim_size // 2 or (has_delay and (self._waiting or self._out)):
            return False
        if has_delay and self.host.pause_left < _SHORT_PAUSE:
            await asyncio.sleep(self.host.pause_left + 0.005)
        claims = await self._context.claims.take(self.origin, self._settled, in_turn=has_delay)
        self._last_claim_size = len(claims)
        for claim in claims:
            if policy.allows(claim.request_url):
                self._waiting.append(claim)
            else:
                self._context.store.record(self._without_asking(claim, policy))
        self._hand_out()
        return bool(claims)

    def _without_asking(self, claim: Claim, policy: RobotsPolicy) -> Visit | Skip:
        now = self._context.store.now()
        if policy.rules is None and not policy.had_answer:
            # The origin is only linked to, and a link to a host that is not there is broken.
            return Visit(claim.url, now, error=policy.failure)
        if policy.rules is None:
            return Skip(claim.url, now, Block.PRIVATE if policy.is_private else Block.ROBOTS_FAILING)
        return Skip(claim.url, now, Block.ROBOTS)

    def _hand_out(self) -> None:
        room = self.host.limit.largest + _SPARE_REQUESTS
        while self._waiting and len(self._out) < room and not (self.outage.is_in_doubt or self.stopped_by):
            claim, store = self._waiting.popleft(), self._context.store
            self._out.add(claim.url)
            try:
                self._context.crawler.engine.crawl(self._request_for(claim))
            except ValueError as error:
                failed = Visit(claim.url, store.now(), error=cause_of(error))
                asyncio.get_running_loop().call_soon(store.record, failed)

    def _request_for(self, claim: Claim) -> Request:
        request = self._context.request_for(claim)
        request.meta[meta.LANE] = self
        return request

    def _settled(self, record: Visit | Skip) -> None:
        if record.url in self._out and isinstance(record, Visit) and record.outcome is Outcome.FAILED:
            # Its failure is final, even where there are no retries.
            self.attempted(record.url, record.error or f"it answers {record.status_code}", record.time)
        self._out.discard(record.url)
        if self._waiting:
            self.stop_for_a_long_pause()
        self._hand_out()
        self._changed.set()

    async def _settle_doubt(self, policy: RobotsPolicy) -> None:
        """Many failures in a row are a broken corner of the site if a page that worked still does."""
        good_page = await self._context.claims.good_page(self.origin)
        if good_page and policy.allows(good_page.request_url):
            is_up = await self._answers(good_page)
        else:
            await self._wait_until(
                lambda: not (self._out and self.outage.is_in_doubt) or self.outage.is_stalled
            )
            is_up = False
        if self.outage.is_in_doubt and not is_up:
            self.stopped_by = self.host.long_pause or f"keeps failing: {self.outage.last_failure}"
        self._hand_out()

    async def _answers(self, page: Claim) -> bool:
        probe = self._request_for(page).replace(priority=1)
        del probe.meta[meta.CLAIM]
        answer = await run_errand(self._context.crawler, probe)
        return isinstance(answer, Response) and outcome_of(answer.status) is not Outcome.FAILED

    async def _give_back(self) -> None:
        unasked = list(self._waiting)
        self._waiting.clear()
        await self._context.claims.release(unasked)
        await self._wait_until(lambda: not self._out)

    async def _wait_until(self, condition: Callable[[], bool]) -> None:
        while not condition():
            self._changed.clear()
            await self._changed.wait()
