"""The `site` spider as a link check runs it."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

from scrapy.crawler import Crawler
from scrapy.http import Response

from crawlproj.common.http import Outcome
from crawlproj.content.anchors import unpack_details, with_details
from crawlproj.content.document import Source
from crawlproj.content.first_reading import FirstReading
from crawlproj.content.tags import OWN_AGENT
from crawlproj.crawl.inspector import Inspector
from crawlproj.crawl.responses import Links, ResponseReader
from crawlproj.crawl.scheduler import LeadScheduler
from crawlproj.crawl.shells import Shells
from crawlproj.linkcheck.plan import Plan
from crawlproj.sites.frontier import Claim
from crawlproj.spiders.site import SiteSpider
from crawlproj.store.visits import PackedAnchors, Visit


@dataclass
class Tally:
    """What a check has met, beyond what the store holds."""

    pages: int = 0
    """Those whose links were read."""
    asked: set[str] = field(default_factory=set)
    """The links to other hosts, with and without their fragments. They are noted only for a cache."""
    cached: set[str] = field(default_factory=set)
    """The URLs that were not asked for, as they worked recently."""
    notes: list[str] = field(default_factory=list)
    """The crawl's advice."""


class CheckingScheduler(LeadScheduler):
    """It learns no template and logs no change, as nobody will read the store again."""

    async def _decide(self) -> list[str]:
        return []


class CheckingSpider(SiteSpider):
    """It takes a folder's files as they are, and follows each page's links as the plan revises them."""

    def __init__(self, plan: Plan, tally: Tally, **options: Any) -> None:
        super().__init__(**options)
        self.plan = plan
        self._tally = tally

    @classmethod
    def from_crawler(cls, crawler: Crawler, *args: Any, **kwargs: Any) -> Self:
        spider = super().from_crawler(crawler, *args, **kwargs)
        crawler.settings.set("SCHEDULER", CheckingScheduler, priority="cmdline")
        return spider

    async def _read_response(
        self, response: Response, claim: Claim, clean: Callable[[Response], Response] | None
    ) -> tuple[Visit, Links | None]:
        folder = self.plan.targets.folder_at(claim.url)
        if folder is None:
            visit, found = await super()._read_response(response, claim, clean)
        else:
            visit, found = await self._file_reader.read(response, claim, self._now())
        if not found:
            return visit, found
        if visit.outcome is Outcome.REDIRECT:
            return visit, Links([self.plan.targets.asked_for(each, claim.url) for each in found.links], [])
        # A file that is only linked to gives just its anchors. An embedded style sheet is part of a page.
        if folder and claim.wants_body and folder.find(claim.url) not in folder.checked:
            return replace(visit, anchors=visit.anchors and PackedAnchors(visit.anchors.names)), Links([], [])
        self._tally.pages += bool(claim.wants_body and visit.anchors)
        return self._revised(visit, found) if self.plan.revises_links else (visit, found)

    def _revised(self, visit: Visit, found: Links) -> tuple[Visit, Links]:
        """The page with its links as they are to be asked for, and without those that need no request."""
        fragments: dict[str, list[str]] = {}
        if visit.anchors and visit.anchors.details:
            details = unpack_details(visit.anchors.details)
            for written, names in details.fragments.items():
                url = self.plan.targets.asked_for(written, visit.url)
                if not self.plan.targets.is_own(url):
                    names = [name for name in names if self._is_to_check(f"{url}#{name}")]
                if names:
                    fragments.setdefault(url, []).extend(names)
            visit = replace(visit, anchors=with_details(visit.anchors, details._replace(fragments=fragments)))

        def revised(written: list[str]) -> list[str]:
            urls = dict.fromkeys(self.plan.targets.asked_for(each, visit.url) for each in written)
            return [url for url in urls if self._is_to_check(url, has_fragments=url in fragments)]

        return visit, Links(revised(found.links), revised(found.assets), found.nofollow)

    def _is_to_check(self, link: str, *, has_fragments: bool = False) -> bool:
        cache = self.plan.cache
        if self.plan.targets.is_own(link):
            return True
        if self.plan.is_offline or cache is None:
            return not self.plan.is_offline
        if cache.works(link) and not has_fragments:
            self._tally.cached.add(link.partition("#")[0])
            return False
        self._tally.asked.add(link)
        return True

    def _without_traps(self, urls: list[str]) -> list[str]:
        """A folder has an end, however its paths repeat."""
        folder_at = self.plan.targets.folder_at
        on_the_web = super()._without_traps([url for url in urls if not folder_at(url)])
        return [*filter(folder_at, urls), *on_the_web]

    async def _without_echoes(self, visit: Visit, url: str, links: list[str]) -> list[str]:
        return links if self.plan.targets.folder_at(url) else await super()._without_echoes(visit, url, links)

    @cached_property
    def _file_reader(self) -> ResponseReader:
        assert self._store
        return _FileReader(Shells(self.crawler, self._store, accepts=True))


class _FileInspector(Inspector):
    """A file is never a stand-in, though it may be a site's error page or its login form."""

    async def inspect(self, visit: Visit, claim: Claim, source: Source, first: FirstReading | None) -> Visit:
        return visit


class _FileReader(ResponseReader):
    def __init__(self, shells: Shells) -> None:
        super().__init__(None, shells, OWN_AGENT, accepts=True)
        self._inspector = _FileInspector(None, self._stored, accepts=True)

    def _is_new_variant(self, claim: Claim) -> bool:
        return False
