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
from crawlproj.fetching.failures import CUT_OFF, Refusal, describe
from crawlproj.fetching.host_records import store_robots, stored_robots
from crawlproj.fetching.hosts import Hosts
from crawlproj.fetching.pacing import LONGEST_WAIT
from crawlproj.fetching.requests import run_errand
from crawlproj.fetching.robots_txt import Robots, robots_text
from crawlproj.store.thread import Memory
from crawlproj.store.visits import Block

_MOST_REDIRECTS = 10
_RETRY_AFTER_SECONDS = 10


@dataclass(frozen=True, slots=True)
class Permission:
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

    def refusal(self, host: str) -> Refusal:
        if self.is_private:
            return Refusal(host, "is on a private network", Block.PRIVATE)
        if self.rules is None:
            return Refusal(host, f"cannot be reached: {self.failure}", Block.ROBOTS_FAILING)
        return Refusal(host, "forbids it in robots.txt", Block.ROBOTS)


class RobotsReader:
    def __init__(self, crawler: Crawler, memory: Memory, hosts: Hosts) -> None:
        self._crawler = crawler
        self._memory = memory
        self._hosts = hosts
        self._user_agent = (
            crawler.settings.get("ROBOTSTXT_USER_AGENT") or crawler.settings.get("USER_AGENT") or ""
        )
        self._readings: dict[str, asyncio.Task[Permission]] = {}

    def permission(self, origin: str, *, trusted: bool, login: str | None = None) -> asyncio.Task[Permission]:
        if origin not in self._readings or _is_outdated(self._readings[origin], trusted=trusted):
            self._readings[origin] = asyncio.create_task(self._read(origin, trusted, login))
        return self._readings[origin]

    def close(self) -> None:
        for reading in self._readings.values():
            reading.cancel()

    async def _read(self, origin: str, trusted: bool, login: str | None) -> Permission:
        if not self._crawler.settings.getbool("ROBOTSTXT_OBEY"):
            return Permission(self._rules(origin, ""))
        answer = await run_errand(self._crawler, self._request(origin, trusted, login))
        if isinstance(answer, Refusal) and answer.block is Block.PRIVATE and answer.host == host_of(origin):
            return Permission(None, str(answer), is_private=True)
        failure = _failure_of(answer)
        if failure is None:
            text = robots_text(answer.body) if isinstance(answer, Response) and answer.status < 300 else ""
            await self._memory.call(store_robots, self._memory.db, origin, text)
            is_private = isinstance(answer, Response) and bool(answer.meta.get(meta.TRUSTED))
            return Permission(self._rules(origin, text), came_from_private=is_private)
        last_good = await self._memory.call(stored_robots, self._memory.db, origin)
        rules = None if last_good is None else self._rules(origin, last_good)
        return Permission(rules, failure, had_answer=isinstance(answer, Response | Refusal))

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


def _is_outdated(reading: asyncio.Task[Permission], *, trusted: bool) -> bool:
    """A watcher runs for months."""
    if not reading.done() or reading.cancelled() or reading.exception():
        return False
    permission = reading.result()
    if permission.is_private and trusted:
        return True
    return time.monotonic() - permission.read_at > (_RETRY_AFTER_SECONDS if permission.rules is None else DAY)


def _failure_of(answer: Response | BaseException) -> str | None:
    """A 4xx, or redirects that lead nowhere, are no failure: they say that there are no rules."""
    if isinstance(answer, Refusal):
        return f"robots.txt: {answer}"
    if not isinstance(answer, Response):
        return None if isinstance(answer, IgnoreRequest) else describe(answer)
    if outcome_of(answer.status) is Outcome.FAILED:
        return f"robots.txt answers {answer.status}"
    if answer.status == HTTPStatus.OK and {"dataloss", "download_stopped"} & set(answer.flags):
        return f"robots.txt: {CUT_OFF}"
    return None
