"""`scrapy crawl site`: starts, resumes or refreshes a crawl."""

import time
from collections.abc import AsyncIterator, Callable
from functools import cached_property, partial
from typing import Any, Self

from scrapy import Item, Spider
from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response

from crawlproj.content.tags import OWN_AGENT
from crawlproj.crawl.recorder import PageRecorder
from crawlproj.crawl.responses import Links, ResponseReader
from crawlproj.crawl.scheduler import ChildScheduler, LeadScheduler
from crawlproj.crawl.shells import Shells
from crawlproj.crawl.workers import ChildWorker, Worker
from crawlproj.errors import UsageError
from crawlproj.extensions.tuning import drop_idle_components
from crawlproj.fetching.failures import RequestBlocked, describe
from crawlproj.fetching.rendering import CrawlEndingError, NoBrowserError
from crawlproj.fetching.requests import Access
from crawlproj.fetching.robots import robots_name
from crawlproj.items import LinkItem, ResponseItem, VisitedPage
from crawlproj.logins.actions import acts
from crawlproj.logins.sessions import Sessions, refuse_global_credentials
from crawlproj.logins.tokens import acting_links, without_tokens
from crawlproj.notify.apprise_channel import check_target
from crawlproj.sites.frontier import Claim
from crawlproj.sites.managing import NOTHING_TO_CRAWL, named_site
from crawlproj.sites.options import Job
from crawlproj.sites.traps import is_trap, links_below, possible_originals
from crawlproj.store.copies import is_copy_of_any
from crawlproj.store.opening import LEAVE_STORE_ALONE, require_store
from crawlproj.store.thread import StoreThread
from crawlproj.store.visits import Block, Skip, Visit


class SiteSpider(Spider):
    """The `site` spider. It makes no request of its own: its scheduler hands it the due URLs' responses."""

    name = "site"

    def __init__(
        self,
        _job: str | None = None,
        _worker: Worker | None = None,
        _site_ids: list[int] | None = None,
        **options: object,
    ) -> None:
        super().__init__(_job=_job)
        self.job = Job.read(options)
        self.worker = _worker or Worker()
        if self.job.workers != self.worker.share.workers:
            raise UsageError("workers=N needs the crawl command")
        if self.job.notify:
            check_target(self.job.notify)
        self.site = named_site(self.job)
        self.site_ids = _site_ids
        self._left_out_hashes: set[int] = set()

    @classmethod
    def from_crawler(cls, crawler: Crawler, *args: Any, **kwargs: Any) -> Self:
        spider = super().from_crawler(crawler, *args, **kwargs)
        if not crawler.settings.getbool(LEAVE_STORE_ALONE):
            refuse_global_credentials(crawler.settings)
            scheduler = ChildScheduler if isinstance(spider.worker, ChildWorker) else LeadScheduler
            crawler.settings.set("SCHEDULER", scheduler, priority="spider")
            # A page's links must reach the store with its visit, or the run would end before them.
            crawler.settings.set("CONCURRENT_ITEMS", 1, priority="cmdline")
            drop_idle_components(crawler.settings)
            if spider.site is None:
                require_store(crawler.settings, NOTHING_TO_CRAWL)
        return spider

    async def parse(self, response: Response, **_: Any) -> AsyncIterator[Item]:
        """The callback for `scrapy parse`, which makes a request of its own."""
        async for item in self._items(Claim(response.url, response.url, True, Access()), response):
            yield item

    def read(self, claim: Claim, answer: Response | BaseException) -> Any:
        """The items for a claimed URL's response, or for the error that came in its place."""
        if isinstance(answer, Response):
            return self._items(claim, answer)
        if not isinstance(answer, IgnoreRequest):
            visit = Visit(claim.url, self._now(), error=describe(answer), was_claimed=True)
            return [ResponseItem.of(VisitedPage(visit))]
        block = answer.block if isinstance(answer, RequestBlocked) else None
        PageRecorder.of(self.crawler).record(Skip(claim.url, self._now(), block))
        return []

    async def _items(self, claim: Claim, response: Response) -> AsyncIterator[Item]:
        credentials = claim.access.credentials
        session = Sessions.of(self.crawler)[credentials] if credentials and credentials.has_session else None
        clean = partial(without_tokens, secrets=session.secrets) if session else None
        try:
            visit, found = await self._read_response(response, claim, clean)
        except (NoBrowserError, CrawlEndingError) as error:
            block = Block.BROWSER if isinstance(error, NoBrowserError) else None
            PageRecorder.of(self.crawler).record(Skip(claim.url, self._now(), block))
            return
        page = VisitedPage(visit)
        if found:
            links, assets = map(self._without_traps, (found.links, found.assets))
            if session:
                marked = acting_links(response.replace(body=visit.copy.body) if visit.copy else response)
                links, assets = (self._without_actions(urls, marked) for urls in (links, assets))
            page.nofollow = found.nofollow
            links = await self._without_echoes(page.visit, claim.request_url, links)
            yield LinkItem(source=claim.url, links=links, assets=assets).of_page(page)
        yield ResponseItem.of(page)

    async def _read_response(
        self, response: Response, claim: Claim, clean: Callable[[Response], Response] | None
    ) -> tuple[Visit, Links | None]:
        return await self._reader.read(response, claim, self._now(), clean)

    def _without_traps(self, urls: list[str]) -> list[str]:
        return self._leave_out(urls, set(filter(is_trap, urls)))

    def _without_actions(self, urls: list[str], marked: set[str]) -> list[str]:
        return self._leave_out(urls, {url for url in urls if url in marked or acts(url)}, "action")

    async def _without_echoes(self, visit: Visit, url: str, links: list[str]) -> list[str]:
        store = self._store
        if not (store and visit.copy and (originals := possible_originals(url, links))):
            return links
        is_echo = await store.transact(is_copy_of_any, store.db, visit.copy, originals)
        return self._leave_out(links, set(links_below(url, links))) if is_echo else links

    def _leave_out(self, urls: list[str], unwanted: set[str], reason: str = "trap") -> list[str]:
        if not unwanted:
            return urls
        unseen = set(map(hash, unwanted)) - self._left_out_hashes
        self._left_out_hashes |= unseen
        self.crawler.stats.inc_value(f"left_out/{reason}", len(unseen))
        return [url for url in urls if url not in unwanted]

    def _now(self) -> float:
        return self._store.now() if self._store else time.time()

    @cached_property
    def _reader(self) -> ResponseReader:
        agent = robots_name(self.crawler.settings) or OWN_AGENT
        shells = Shells(self.crawler, self._store, accepts=self.job.accept) if self._store else None
        return ResponseReader(self._store, shells, agent, accepts=self.job.accept)

    @cached_property
    def _store(self) -> StoreThread | None:
        return self.crawler.get_extension(StoreThread)
