"""`scrapy crawl site`: starts, resumes or refreshes a crawl."""

import time
from collections.abc import AsyncIterator
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

from scrapy import Item, Request, Spider
from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response
from twisted.python.failure import Failure

from crawlproj.common.http import Outcome
from crawlproj.crawl.responses import links_of, visit_of
from crawlproj.crawl.workers import Worker
from crawlproj.errors import UsageError
from crawlproj.extensions.tuning import drop_idle_components
from crawlproj.fetching import meta
from crawlproj.fetching.failures import RequestBlocked, describe
from crawlproj.items import LinkItem, ResponseItem
from crawlproj.middlewares.cookie_gate import CookieGates
from crawlproj.notify.apprise_channel import check_target
from crawlproj.sites.frontier import Claim
from crawlproj.sites.managing import NOTHING_TO_CRAWL, named_site
from crawlproj.sites.options import Job
from crawlproj.sites.traps import is_trap, links_below, possible_originals
from crawlproj.store.copies import is_copy_of_any
from crawlproj.store.opening import LEAVE_STORE_ALONE, require_store
from crawlproj.store.thread import StoreThread
from crawlproj.store.visits import Skip, Visit

# A body this small is read even when nobody wants it, which keeps the connection open.
_SMALL_BODY = 64 * 1024


class SiteSpider(Spider):
    """It makes no request of its own: its items fill the store, and the scheduler hands it what is due."""

    name = "site"

    def __init__(self, _job: str | None = None, _worker: Worker | None = None, **options: object) -> None:
        super().__init__(_job=_job)
        self.job = Job.read(options)
        self.worker = _worker or Worker()
        if self.job.workers != self.worker.size:
            raise UsageError("workers=N needs the crawl command, on a system that can fork")
        if self.job.notify:
            check_target(self.job.notify)
        self.target = named_site(self.job)
        self._gates = CookieGates()
        self._trap_hashes: set[int] = set()

    @classmethod
    def from_crawler(cls, crawler: Crawler, *args: Any, **kwargs: Any) -> Self:
        spider = super().from_crawler(crawler, *args, **kwargs)
        if not crawler.settings.getbool(LEAVE_STORE_ALONE):
            drop_idle_components(crawler.settings)
            if spider.target is None:
                require_store(crawler.settings, NOTHING_TO_CRAWL)
        return spider

    def request_for(self, claim: Claim) -> Request:
        return Request(
            claim.request_url,
            callback=self.parse,
            errback=self._failed,
            headers={"Authorization": claim.login} if claim.login else None,
            dont_filter=True,
            meta={
                meta.CLAIM: claim,
                meta.TRUSTED: claim.trusted,
                meta.BODY_LIMIT: self.settings.getint("DOWNLOAD_MAXSIZE")
                if claim.wants_body
                else _SMALL_BODY,
                "verbatim_url": True,
                "dont_redirect": True,
                "handle_httpstatus_all": True,
                # The scheduler has applied robots.txt to the claim.
                "dont_obey_robotstxt": True,
            },
        )

    async def parse(self, response: Response, **_: Any) -> AsyncIterator[Item]:
        # `scrapy parse` calls this for a request of its own.
        claim = response.meta.get(meta.CLAIM) or Claim(
            response.url, response.url, wants_body=True, trusted=False
        )
        visit = visit_of(response, claim, self._now())
        if found := links_of(response, claim, visit):
            links, assets = map(self._without_traps, found)
            links = await self._without_echoes(visit, claim.request_url, links)
            if visit.outcome is Outcome.REDIRECT and links and self._opens_gate(response, claim, links[0]):
                visit = replace(visit, reopens=links[0])
            yield LinkItem(source=claim.url, links=links, assets=assets)
        yield ResponseItem.of(visit)

    def _failed(self, failure: Failure) -> list[Item]:
        claim: Claim = failure.request.meta[meta.CLAIM]  # type: ignore[attr-defined]
        error = failure.value
        assert error
        assert self._store
        if isinstance(error, IgnoreRequest):
            self._store.record(
                Skip(claim.url, self._now(), error.block if isinstance(error, RequestBlocked) else None)
            )
            return []
        return [ResponseItem.of(Visit(claim.url, self._now(), error=describe(error)))]

    def _without_traps(self, urls: list[str]) -> list[str]:
        return self._leave_out(urls, set(filter(is_trap, urls)))

    async def _without_echoes(self, visit: Visit, url: str, links: list[str]) -> list[str]:
        store = self._store
        if not (store and visit.copy and (originals := possible_originals(url, links))):
            return links
        is_echo = await store.transact(is_copy_of_any, store.db, visit.copy, originals)
        return self._leave_out(links, set(links_below(url, links))) if is_echo else links

    def _leave_out(self, urls: list[str], traps: set[str]) -> list[str]:
        if not traps:
            return urls
        unseen = set(map(hash, traps)) - self._trap_hashes
        self._trap_hashes |= unseen
        self.crawler.stats.inc_value("left_out/trap", len(unseen))
        return [url for url in urls if url not in traps]

    def _opens_gate(self, response: Response, claim: Claim, target: str) -> bool:
        """A redirect to itself has had its second try in the middleware."""
        sets_cookie = "Set-Cookie" in response.headers
        return target != claim.request_url and self._gates.opens(
            claim.request_url, target, sets_cookie=sets_cookie
        )

    def _now(self) -> float:
        return self._store.now() if self._store else time.time()

    @cached_property
    def _store(self) -> StoreThread | None:
        return self.crawler.get_extension(StoreThread)
