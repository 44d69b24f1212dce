"""Fetches each origin's robots.txt before anything else, and again daily in a long run (RFC 9309)."""

import asyncio
import time
from collections import defaultdict
from dataclasses import dataclass, field, replace
from http import HTTPStatus

from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response
from scrapy.settings import BaseSettings

from crawlproj.common.http import Outcome, outcome_of
from crawlproj.common.times import DAY
from crawlproj.common.urls import host_of
from crawlproj.fetching.credentials import Credentials
from crawlproj.fetching.failures import CUT_OFF, RequestBlocked, describe
from crawlproj.fetching.host_records import store_robots, stored_robots
from crawlproj.fetching.hosts import HostQueues
from crawlproj.fetching.meta import TRUSTED
from crawlproj.fetching.pacing import LONGEST_WAIT, CrawlDelays
from crawlproj.fetching.requests import Access, build_request, fetch
from crawlproj.fetching.robots_txt import Robots, product_token, robots_text
from crawlproj.store.thread import StoreThread
from crawlproj.store.visits import Block

_MOST_REDIRECTS = 10
_RETRY_AFTER_SECONDS = 10


@dataclass(frozen=True, slots=True)
class RobotsPolicy:
    """What may be fetched from one origin, as its robots.txt says or as follows from failing to read that."""

    rules: Robots | None
    """None: nothing may be fetched."""
    failure: str | None = None
    """Why robots.txt could not be read in this run."""
    had_answer: bool = True
    is_private: bool = False
    """The origin is on a private network, and was refused for that."""
    came_from_private: bool = False
    read_at: float = field(default_factory=time.monotonic)

    def allows(self, url: str) -> bool:
        return self.rules is not None and self.rules.allows(url)

    def blocked(self, host: str) -> RequestBlocked:
        if self.is_private:
            return RequestBlocked(host, "is on a private network", Block.PRIVATE)
        if self.rules is None:
            return RequestBlocked(host, f"cannot be reached: {self.failure}", Block.ROBOTS_FAILING)
        return RequestBlocked(host, "forbids it in robots.txt", Block.ROBOTS)


class RobotsReader:
    """Reads and caches each origin's robots.txt. The store keeps the last good copy for when it fails."""

    def __init__(self, crawler: Crawler, hosts: HostQueues) -> None:
        self._crawler = crawler
        self._store = StoreThread.of(crawler)
        self._hosts = hosts
        self._user_agent = robots_name(crawler.settings)
        self._readings: dict[tuple[str, Credentials | None], asyncio.Task[RobotsPolicy]] = {}
        self._first: dict[str, tuple[asyncio.Task[RobotsPolicy], Access]] = {}
        """For each origin, the reading that those with other credentials wait for."""
        self._delays: defaultdict[str, CrawlDelays] = defaultdict(CrawlDelays)

    def policy(self, origin: str, access: Access) -> asyncio.Task[RobotsPolicy]:
        """The origin's policy, read once for each set of credentials, as a stranger may get a 401."""
        key = _key(origin, access)
        if key in self._readings and not _is_outdated(self._readings[key], trusted=access.trusted):
            return self._readings[key]
        first = self._first.get(origin)
        if first and not _is_outdated(first[0], trusted=access.trusted):
            self._readings[key] = asyncio.create_task(self._read_after(*first, origin, access))
        else:
            self._readings[key] = asyncio.create_task(self._read(origin, access))
            self._first[origin] = self._readings[key], access
        return self._readings[key]

    def close(self) -> None:
        for reading in self._readings.values():
            reading.cancel()

    async def _read_after(
        self, first: asyncio.Task[RobotsPolicy], first_access: Access, origin: str, access: Access
    ) -> RobotsPolicy:
        """Reads it with further credentials, unless the first reading shows that the host is slow or down."""
        policy = await first
        # Each reading would take a page's turn, and under a long delay a run has only one.
        is_slow = policy.rules is not None and policy.rules.crawl_delay > 0
        is_down = not policy.had_answer and _proxy_of(access) == _proxy_of(first_access)
        return policy if is_slow or is_down else await self._read(origin, access)

    async def _read(self, origin: str, access: Access) -> RobotsPolicy:
        if not self._crawler.settings.getbool("ROBOTSTXT_OBEY"):
            return RobotsPolicy(self._rules(origin, access, ""))
        request = build_request(
            f"{origin}/robots.txt",
            access,
            body_limit=self._crawler.settings.getint("DOWNLOAD_MAXSIZE"),
            meta={"dont_obey_robotstxt": True, "redirect_ttl": _MOST_REDIRECTS},
        )
        answer = await fetch(self._crawler, request)
        if (
            isinstance(answer, RequestBlocked)
            and answer.block is Block.PRIVATE
            and answer.host == host_of(origin)
        ):
            return RobotsPolicy(None, str(answer), is_private=True)
        failure = _failure_of(answer)
        if failure is None:
            text = robots_text(answer.body) if isinstance(answer, Response) and answer.status < 300 else ""
            await self._store.transact(store_robots, self._store.db, origin, text)
            is_private = isinstance(answer, Response) and bool(TRUSTED.get(answer))
            return RobotsPolicy(self._rules(origin, access, text), came_from_private=is_private)
        last_good = await self._store.transact(stored_robots, self._store.db, origin)
        rules = None if last_good is None else self._rules(origin, access, last_good)
        return RobotsPolicy(rules, failure, had_answer=isinstance(answer, Response | RequestBlocked))

    def _rules(self, origin: str, access: Access, text: str) -> Robots:
        rules = Robots(text, self._user_agent)
        host = self._hosts[host_of(origin)]
        delays = self._delays[host.name]
        delays.read(_key(origin, access), rules.crawl_delay, time.monotonic())
        host.crawl_delay = delays.longest
        # Reading the file was a request too. A long delay would then leave no run a page.
        if 0 < rules.crawl_delay < LONGEST_WAIT:
            self._hosts.pause(host, rules.crawl_delay)
        return rules


def robots_name(settings: BaseSettings) -> str:
    """The name by which robots.txt and a page's robots tags address this crawler. It may be empty."""
    return product_token(settings.get("ROBOTSTXT_USER_AGENT") or settings.get("USER_AGENT") or "")


def _key(origin: str, access: Access) -> tuple[str, Credentials | None]:
    """Sites whose credentials differ only in their start page are shown the same file."""
    credentials = access.credentials
    return origin, credentials and replace(credentials, home=f"{credentials.origin}/")


def _proxy_of(access: Access) -> str | None:
    return access.credentials.proxy if access.credentials else None


def _is_outdated(reading: asyncio.Task[RobotsPolicy], *, trusted: bool) -> bool:
    """Whether robots.txt must be read again: after a day, or sooner if it could not be read.

    A feed watcher runs for months, so one reading is not enough.
    """
    if not reading.done() or reading.cancelled() or reading.exception():
        return False
    policy = reading.result()
    if policy.is_private and trusted:
        return True
    return time.monotonic() - policy.read_at > (_RETRY_AFTER_SECONDS if policy.rules is None else DAY)


def _failure_of(answer: Response | BaseException) -> str | None:
    """Why robots.txt could not be read. A 4xx, or endless redirects, only mean that there are no rules."""
    if isinstance(answer, RequestBlocked):
        return f"robots.txt: {answer}"
    if not isinstance(answer, Response):
        return None if isinstance(answer, IgnoreRequest) else describe(answer)
    if outcome_of(answer.status) is Outcome.FAILED:
        return f"robots.txt answers {answer.status}"
    if answer.status == HTTPStatus.OK and {"dataloss", "download_stopped"} & set(answer.flags):
        return f"robots.txt: {CUT_OFF}"
    return None
