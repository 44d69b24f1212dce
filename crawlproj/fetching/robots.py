"""Each origin's robots.txt, read before anything else, and daily in a long run (RFC 9309)."""

import asyncio
import time
from dataclasses import dataclass, field
from http import HTTPStatus

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response

from crawlproj.common.http import Outcome, outcome_of
from crawlproj.common.times import DAY
from crawlproj.common.urls import host_of
from crawlproj.fetching import meta
from crawlproj.fetching.failures import CUT_OFF, RequestBlocked, describe
from crawlproj.fetching.host_records import store_robots, stored_robots
from crawlproj.fetching.hosts import HostQueues
from crawlproj.fetching.pacing import LONGEST_WAIT
from crawlproj.fetching.requests import run_errand
from crawlproj.fetching.robots_txt import Robots, robots_text
from crawlproj.store.thread import StoreThread
from crawlproj.store.visits import Block

_MOST_REDIRECTS = 10
_RETRY_AFTER_SECONDS = 10


@dataclass(frozen=True, slots=True)
class RobotsPolicy:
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

    def refusal(self, host: str) -> RequestBlocked:
        if self.is_private:
            return RequestBlocked(host, "is on a private network", Block.PRIVATE)
        if self.rules is None:
            return RequestBlocked(host, f"cannot be reached: {self.failure}", Block.ROBOTS_FAILING)
        return RequestBlocked(host, "forbids it in robots.txt", Block.ROBOTS)


class RobotsReader:
    def __init__(self, crawler: Crawler, store: StoreThread, hosts: HostQueues) -> None:
        self._crawler = crawler
        self._store = store
        self._hosts = hosts
        self._user_agent = (
            crawler.settings.get("ROBOTSTXT_USER_AGENT") or crawler.settings.get("USER_AGENT") or ""
        )
        self._readings: dict[str, asyncio.Task[RobotsPolicy]] = {}

    def policy(self, origin: str, *, trusted: bool, login: str | None = None) -> asyncio.Task[RobotsPolicy]:
        if origin not in self._readings or _is_outdated(self._readings[origin], trusted=trusted):
            self._readings[origin] = asyncio.create_task(self._read(origin, trusted, login))
        return self._readings[origin]

    def close(self) -> None:
        for reading in self._readings.values():
            reading.cancel()

    async def _read(self, origin: str, trusted: bool, login: str | None) -> RobotsPolicy:
        if not self._crawler.settings.getbool("ROBOTSTXT_OBEY"):
            return RobotsPolicy(self._rules(origin, ""))
        answer = await run_errand(self._crawler, self._request(origin, trusted, login))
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
            is_private = isinstance(answer, Response) and bool(answer.meta.get(meta.TRUSTED))
            return RobotsPolicy(self._rules(origin, text), came_from_private=is_private)
        last_good = await self._store.transact(stored_robots, self._store.db, origin)
        rules = None if last_good is None else self._rules(origin, last_good)
        return RobotsPolicy(rules, failure, had_answer=isinstance(answer, Response | RequestBlocked))

    def _request(self, origin: str, trusted: bool, login: str | None) -> Request:
        return Request(
            f"{origin}/robots.txt",
            headers={"Authorization": login} if login else None,
            meta={
                "dont_obey_robotstxt": True,
                "redirect_ttl": _MOST_REDIRECTS,
                meta.TRUSTED: trusted,
                meta.BODY_LIMIT: self._crawler.settings.getint("DOWNLOAD_MAXSIZE"),
            },
        )

    def _rules(self, origin: str, text: str) -> Robots:
        rules = Robots(text, self._user_agent)
        host = self._hosts[host_of(origin)]
        host.crawl_delay = max(host.crawl_delay, rules.crawl_delay)
        # Reading the file was a request too. A long delay would then leave no run a page.
        if 0 < rules.crawl_delay < LONGEST_WAIT:
            self._hosts.pause(host, rules.crawl_delay)
        return rules


def _is_outdated(reading: asyncio.Task[RobotsPolicy], *, trusted: bool) -> bool:
    """A watcher runs for months."""
    if not reading.done() or reading.cancelled() or reading.exception():
        return False
    policy = reading.result()
    if policy.is_private and trusted:
        return True
    return time.monotonic() - policy.read_at > (_RETRY_AFTER_SECONDS if policy.rules is None else DAY)


def _failure_of(answer: Response | BaseException) -> str | None:
    """A 4xx, or redirects that lead nowhere, are no failure: they say that there are no rules."""
    if isinstance(answer, RequestBlocked):
        return f"robots.txt: {answer}"
    if not isinstance(answer, Response):
        return None if isinstance(answer, IgnoreRequest) else describe(answer)
    if outcome_of(answer.status) is Outcome.FAILED:
        return f"robots.txt answers {answer.status}"
    if answer.status == HTTPStatus.OK and {"dataloss", "download_stopped"} & set(answer.flags):
        return f"robots.txt: {CUT_OFF}"
    return None
