"""Crawls one origin: claims its due URLs, sends their requests, and stops when it is down."""

import asyncio
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response
from twisted.python.failure import Failure

from crawlproj.common.http import Outcome, outcome_of
from crawlproj.common.text import cause_of
from crawlproj.common.urls import host_of
from crawlproj.content.anchors import may_have_anchors
from crawlproj.content.css_links import is_style_sheet
from crawlproj.crawl.claims import CLAIM, Claims
from crawlproj.crawl.recorder import PageRecorder
from crawlproj.fetching.failures import CUT_OFF, describe
from crawlproj.fetching.hosts import ORIGIN_STATE, HostQueues, OriginState
from crawlproj.fetching.meta import BODY_LIMIT_BY_TYPE
from crawlproj.fetching.requests import build_request, fetch
from crawlproj.fetching.robots import RobotsPolicy, RobotsReader
from crawlproj.logins.client import SessionError
from crawlproj.sites.frontier import Claim
from crawlproj.store.thread import StoreThread
from crawlproj.store.visits import Block, Skip, Visit

# Requests that are sent but on no connection, such as those that wait for a retry.
_SPARE_REQUESTS = 8
# A longer Crawl-delay is waited out by the crawl loop, which comes by less exactly.
_SHORT_PAUSE = 1.0
_POLL_SECONDS = 0.1
# A body this small is read even when nobody wants it, which keeps the connection open.
_LARGEST_READ_IN_A_CHECK = 16 << 20
_SMALL_BODY = 64 * 1024


@dataclass(frozen=True, slots=True)
class RunContext:
    """The parts of a run that its origins and sitemap readers share."""

    crawler: Crawler
    store: StoreThread
    recorder: PageRecorder
    hosts: HostQueues
    robots: RobotsReader
    claims: Claims
    callback: Callable[[Claim, Response | BaseException], Any]
    """The spider's method that turns a response, or an error, into items."""


class OriginCrawl:
    """A run's work on one origin.

    A claimed URL is first waiting, then sent, then answered. Only the store says when its visit has been
    committed, and which new URLs that has brought.
    """

    def __init__(self, origin: str, context: RunContext) -> None:
        self.origin = origin
        self.host = context.hosts[host_of(origin)]
        self.state = OriginState()
        self._context = context
        self._policies: dict[int | None, RobotsPolicy] = {}
        """By site, as each reads robots.txt with its own credentials and proxy."""
        self._waiting: deque[Claim] = deque()
        self._sent: set[str] = set()
        self._answered: set[str] = set()
        self._maybe_dropped: set[str] = set()
        self._last_claim_size = 0

    @property
    def problem(self) -> str | None:
        """Why the origin was not crawled in full, also if its due URLs ran out before it was stopped."""
        outage = self.state.outage
        if self.state.stopped_by or not outage.last_failure:
            return self.state.stopped_by
        robots_failed = any(policy.failure for policy in self._policies.values())
        is_down = not outage.has_answered and (robots_failed or outage.is_suspected)
        return self.host.long_pause or (f"cannot be reached: {outage.last_failure}" if is_down else None)

    async def run(self) -> bool:
        """Crawls until there is nothing to claim for now. Returns whether there was anything."""
        await self._read_robots()
        if not self._policies:
            return False
        state, has_claimed = self.state, False
        while not state.stopped_by:
            state.changed.clear()
            if state.outage.is_suspected and (self._waiting or (state.outage.is_stalled and self._sent)):
                await self._check_for_outage()
            elif await self._claim_more():
                has_claimed = True
            elif self._waiting or self._sent or self._answered or state.changed.is_set():
                await self._wait_for_change()
            else:
                return has_claimed
        unsent, self._waiting = list(self._waiting), deque()
        await self._context.claims.give_back(unsent)
        await self._wait_until(lambda: not self._sent)
        return True

    def engine_is_idle(self) -> None:
        """Notes that no request or item is under way, so one that never reached the store was dropped."""
        self._answered |= self._sent
        self._maybe_dropped |= self._answered
        self._sent.clear()
        self._send_more()
        self.state.changed.set()

    async def _read_robots(self) -> None:
        """Reads it for the due sites that have not yet. A failure stops only the sites that it befalls."""
        claims, policies = self._context.claims, self._policies
        unread = [site_id for site_id in claims.site_ids[self.origin] if site_id not in policies]
        accesses = await claims.accesses_to(self.origin, unread) if unread else []
        readings = [(site, self._context.robots.policy(self.origin, access)) for site, access in accesses]
        policies.update({site.site_id: await reading for site, reading in readings})
        has_rules = any(each.rules is not None for each in policies.values())
        was_read = not all(each.failure for each in policies.values())
        for site, _ in accesses:
            policy = policies[site.site_id]
            is_needed = self.origin in site.scope.origins or self.host.long_pause
            if not policy.failure or policy.is_private or not is_needed:
                continue
            cause = self.host.long_pause or f"cannot be reached: {policy.failure}"
            if not has_rules:
                self.state.stop(cause)
            elif was_read and not site.is_list:
                # Others get through, so the fault lies with this site's proxy or credentials.
                await claims.give_up_on(site.site_id, cause)
                del policies[site.site_id]

    async def _claim_more(self) -> bool:
        has_delay = bool(self.host.crawl_delay)
        if len(self._waiting) > self._last_claim_size // 2 or (has_delay and (self._waiting or self._sent)):
            return False
        if has_delay and self.host.pause_left < _SHORT_PAUSE:
            await asyncio.sleep(self.host.pause_left + 0.005)
        context, answered, maybe_dropped = self._context, set(self._answered), set(self._maybe_dropped)
        site_ids = [each for each in context.claims.site_ids[self.origin] if each in self._policies]
        uncommitted, claims = await context.claims.take(
            self.origin, site_ids, list(answered), one_at_a_time=has_delay
        )
        self._answered -= answered - (uncommitted - maybe_dropped)
        self._maybe_dropped &= self._answered
        dropped, self._last_claim_size = uncommitted & maybe_dropped, len(claims)
        for url in dropped:
            context.recorder.record(Skip(url, context.store.now()))
        for claim in claims:
            if (policy := self._policies[claim.site_id]).allows(claim.request_url):
                self._waiting.append(claim)
            else:
                context.recorder.record(_unsent(claim, policy, context.store.now()))
        self._send_more()
        return bool(claims)

    def _send_more(self) -> None:
        context, state, room = self._context, self.state, self.host.limit.maximum + _SPARE_REQUESTS
        while (
            self._waiting and len(self._sent) < room and not (state.outage.is_suspected or state.stopped_by)
        ):
            claim = self._waiting.popleft()
            try:
                request = self._request_for(claim)
            except ValueError as error:
                context.recorder.record(Visit(claim.url, context.store.now(), error=cause_of(error)))
                continue
            request.callback = request.errback = partial(self._take_answer, claim)
            CLAIM.set(request, claim)
            self._sent.add(claim.url)
            context.crawler.engine.crawl(request)

    def _request_for(self, claim: Claim) -> Request:
        largest = self._context.crawler.settings.getint("DOWNLOAD_MAXSIZE")
        request = build_request(
            claim.request_url,
            claim.access,
            validators=claim.stored.validators if claim.stored else None,
            body_limit=largest if claim.wants_body else _SMALL_BODY,
            # robots.txt has been applied to the claim, and each redirect is a visit of its own.
            meta={"dont_obey_robotstxt": True, "dont_redirect": True, "handle_httpstatus_all": True},
        )
        if not claim.wants_body:
            BODY_LIMIT_BY_TYPE.set(request, partial(_limit_of_a_check, claim))
        ORIGIN_STATE.set(request, self.state)
        return request

    def _take_answer(self, claim: Claim, result: Response | Failure) -> Any:
        """The callback and errback of every page: it makes room for the next, and hands on to the spider."""
        answer = result if isinstance(result, Response) else result.value or RuntimeError()
        if claim.url in self._sent and (cause := _failure_of(answer)):
            # This failure is final, even where there are no retries.
            self.state.failed(claim.url, cause, time.time())
        if isinstance(answer, SessionError) and claim.site_id:
            self._context.claims.give_up_on(claim.site_id, str(answer))
        self._sent.discard(claim.url)
        self._answered.add(claim.url)
        self._context.recorder.set_when_recorded(claim.url, self.state.changed)
        if self._waiting:
            self.state.stop(self.host.long_pause)
        self._send_more()
        self.state.changed.set()
        return self._context.callback(claim, answer)

    async def _check_for_outage(self) -> None:
        """Asks for a page that worked before. If it still does, only a corner of the site is broken."""
        probe_page, outage = await self._context.claims.probe_page(self.origin), self.state.outage
        if probe_page and all(each.allows(probe_page.request_url) for each in self._policies.values()):
            answer = await fetch(self._context.crawler, self._request_for(probe_page).replace(priority=1))
            is_up = isinstance(answer, Response) and outcome_of(answer.status) is not Outcome.FAILED
        else:
            await self._wait_until(lambda: not (self._sent and outage.is_suspected) or outage.is_stalled)
            is_up = False
        if outage.is_suspected and not is_up:
            self.state.stop(self.host.long_pause or f"keeps failing: {outage.last_failure}")
        self._send_more()

    async def _wait_for_change(self) -> None:
        """Waits for an answer or its record. With nothing to send, it soon looks for new URLs anyway."""
        if self._waiting or not self._answered:
            await self.state.changed.wait()
            return
        with suppress(TimeoutError):
            async with asyncio.timeout(_POLL_SECONDS):
                await self.state.changed.wait()

    async def _wait_until(self, condition: Callable[[], bool]) -> None:
        while not condition():
            self.state.changed.clear()
            await self.state.changed.wait()


def _unsent(claim: Claim, policy: RobotsPolicy, now: float) -> Visit | Skip:
    """The record of a URL that robots.txt, or the failure to read that, keeps us from asking for."""
    if policy.rules is not None:
        return Skip(claim.url, now, Block.ROBOTS)
    if not policy.had_answer:
        # The origin is only linked to, and a link to a host that is not there is broken.
        return Visit(claim.url, now, error=policy.failure)
    return Skip(claim.url, now, Block.PRIVATE if policy.is_private else Block.ROBOTS_FAILING)


def _failure_of(answer: Response | BaseException) -> str | None:
    if not isinstance(answer, Response):
        return None if isinstance(answer, IgnoreRequest) else describe(answer)
    if outcome_of(answer.status) is Outcome.FAILED:
        return f"it answers {answer.status}"
    return CUT_OFF if "dataloss" in answer.flags else None


def _limit_of_a_check(claim: Claim, content_type: str | None) -> int:
    """A check needs no body, but for a style sheet's assets, and the anchors that links lead to."""
    is_read = is_style_sheet(content_type) or (
        claim.wants_anchors and may_have_anchors(claim.url, content_type)
    )
    return _LARGEST_READ_IN_A_CHECK if is_read else _SMALL_BODY
