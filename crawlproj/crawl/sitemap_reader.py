"""Reads a site's sitemaps once a run, beside the crawl."""

import asyncio
from dataclasses import dataclass, field, replace

from scrapy.http import Response

from crawlproj.common.http import Outcome, outcome_of
from crawlproj.common.urls import host_of, origin_of, resolve
from crawlproj.crawl.origin import RunContext
from crawlproj.fetching.meta import TRUSTED
from crawlproj.fetching.pacing import LONGEST_WAIT
from crawlproj.fetching.requests import Access, DownloadError, revalidate
from crawlproj.fetching.robots_txt import Robots
from crawlproj.fetching.validators import Validators
from crawlproj.sites.registry import Site
from crawlproj.sites.sitemap_entries import KnownSitemap, StoredSitemaps
from crawlproj.sites.sitemap_files import MAX_SITEMAP_SIZE, BadSitemapError, NoSitemapError, read_sitemap

MAX_INDEX_DEPTH = 4
MAX_SITEMAPS = 10_000
_FAILURES_IN_A_ROW = 5


class _GiveUpError(Exception):
    """The rest of the site's sitemaps are not asked for in this run."""


class _OutageError(BadSitemapError):
    """A sitemap got no answer, or one that says "not now"."""


@dataclass(slots=True)
class SitemapReport:
    """What went wrong with the sitemaps of a run's sites."""

    sites_without: set[int]
    """Those of which no sitemap was read well."""
    notes: list[str] = field(default_factory=list)
    unreached: dict[str, str] = field(default_factory=dict)
    """Origins where neither robots.txt nor a sitemap answered."""


class SitemapReader:
    """Downloads one site's sitemaps and indexes, and stores the URLs and dates that they list."""

    def __init__(
        self, site: Site, stored: StoredSitemaps, context: RunContext, report: SitemapReport
    ) -> None:
        self._site = site
        self._stored = stored
        self._context = context
        self._report = report
        self._asked: set[str] = set()
        self._read_well: list[str] = []
        self._is_whole = True
        self._failures_in_a_row = 0
        self._has_had_answer = False

    async def read(self, origins: list[str]) -> None:
        try:
            for origin in origins:
                await self._read_origin(origin)
        except _GiveUpError as cause:
            self._report.notes.append(f"Stopped reading the sitemaps of {self._site.name}: {cause}.")
            self._is_whole = False
        if not self._read_well:
            self._report.sites_without.add(self._site.site_id)
        if self._is_whole and self._read_well:
            await self._context.store.transact(self._stored.complete, self._read_well)

    async def _read_origin(self, origin: str) -> None:
        trusted, host = self._site.scope.names_host_of(origin), self._context.hosts[host_of(origin)]
        if host.long_pause or not await self._context.claims.is_let_in(self._site, origin):
            self._is_whole = False
            return
        policy = await self._context.robots.policy(origin, self._access(f"{origin}/", trusted))
        # Under a long delay a run has one request, which a page needs more.
        if policy.rules is None or host.crawl_delay >= LONGEST_WAIT:
            self._is_whole = False
        else:
            await self._read_named(origin, policy.rules, trusted, policy.came_from_private)
        # The session may have turned out to be over.
        if (
            await self._context.claims.is_let_in(self._site, origin)
            and policy.failure
            and not self._has_had_answer
        ):
            self._report.unreached[origin] = f"cannot be reached: {policy.failure}"

    async def _read_named(self, origin: str, rules: Robots, trusted: bool, is_private: bool) -> None:
        named = [url for text in rules.sitemaps if (url := resolve(f"{origin}/", text))]
        for url in named:
            await self._read(url, [], trusted=trusted if origin_of(url) == origin else is_private)
        if not named and rules.allows(guess := f"{origin}/sitemap.xml"):
            await self._read(guess, [], trusted=trusted, is_guess=True)

    async def _read(self, url: str, indexes: list[str], *, trusted: bool, is_guess: bool = False) -> None:
        if url in indexes:
            self._report.notes.append(f"Refused the sitemap {url}: its index leads back to it.")
        if url in self._asked:
            return
        if len(indexes) > MAX_INDEX_DEPTH or len(self._asked) >= MAX_SITEMAPS:
            raise _GiveUpError(
                f"its indexes nest more than {MAX_INDEX_DEPTH} deep, or name over {MAX_SITEMAPS:,} files"
            )
        self._asked.add(url)
        known = await self._context.store.transact(self._stored.known, url)
        try:
            children, is_private = await self._revalidate(
                url, known or KnownSitemap(Validators(), []), trusted
            )
        except BadSitemapError as error:
            self._failed(url, error, was_known=known is not None, is_guess=is_guess)
            return
        self._read_well.append(url)
        self._failures_in_a_row = 0
        for child in children:
            is_at_home = trusted and origin_of(child) == origin_of(url)
            await self._read(child, [*indexes, url], trusted=is_private or is_at_home)

    def _failed(self, url: str, error: BadSitemapError, *, was_known: bool, is_guess: bool) -> None:
        never_listed_any = isinstance(error, NoSitemapError) and not was_known
        self._is_whole &= never_listed_any
        # That a site has nothing at the usual place is no news.
        if not (never_listed_any and is_guess):
            self._report.notes.append(f"Refused the sitemap {url}: {error}.")
        self._failures_in_a_row = self._failures_in_a_row + 1 if isinstance(error, _OutageError) else 0
        if self._failures_in_a_row == _FAILURES_IN_A_ROW:
            raise _GiveUpError(f"{_FAILURES_IN_A_ROW} in a row failed")

    async def _revalidate(self, url: str, known: KnownSitemap, trusted: bool) -> tuple[list[str], bool]:
        """Reads one file if it has changed. Returns the sitemaps that it names, and whether it is private."""
        response, validators = await self._download(url, known.validators, trusted)
        children, dates = known.children, None
        if validators.digest != known.validators.digest:
            sitemap = await asyncio.to_thread(read_sitemap, response.url, response.body)
            if sitemap.is_plain_text and self._site.scope.origins.isdisjoint(map(origin_of, sitemap.dates)):
                raise NoSitemapError("it is no sitemap of this site")
            children, dates = (list(sitemap.dates), {}) if sitemap.is_index else ([], sitemap.dates)
        if validators != known.validators:
            await self._context.store.transact(
                self._stored.save, url, KnownSitemap(validators, children), dates
            )
        return children, bool(TRUSTED.get(response))

    def _access(self, url: str, trusted: bool) -> Access:
        return Access(trusted=trusted, credentials=self._site.credentials_for(url))

    async def _download(self, url: str, known: Validators, trusted: bool) -> tuple[Response, Validators]:
        context = self._context
        access = replace(self._access(url, trusted), asks_for_english=self._site.asks_for_english)
        try:
            async with context.claims.turn_at(context.hosts[host_of(url)]):
                found = await revalidate(context.crawler, url, access, known, MAX_SITEMAP_SIZE)
        except DownloadError as error:
            if error.is_outage:
                raise _OutageError(str(error)) from None
            self._has_had_answer |= error.status is not None
            is_absent = error.status and outcome_of(error.status) is not Outcome.PAGE
            raise (NoSitemapError if is_absent else BadSitemapError)(str(error)) from None
        self._has_had_answer = True
        return found
