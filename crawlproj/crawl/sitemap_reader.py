"""Reads a site's sitemaps once a run, beside the crawl."""

import asyncio
import json
from dataclasses import dataclass, field
from hashlib import sha256

from scrapy import Request
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response

from crawlproj.common.http import NOT_MODIFIED, Outcome, header_value, outcome_of
from crawlproj.common.urls import host_of, origin_of, resolve
from crawlproj.crawl.origin import RunContext
from crawlproj.fetching import meta
from crawlproj.fetching.failures import CUT_OFF, describe
from crawlproj.fetching.pacing import LONGEST_WAIT
from crawlproj.fetching.requests import run_errand
from crawlproj.fetching.robots_txt import Robots
from crawlproj.fetching.validators import trusts_validators, usable_last_modified, validator_headers
from crawlproj.sites.registry import Site
from crawlproj.sites.sitemap_entries import KnownSitemap, SitemapRound
from crawlproj.sites.sitemap_files import MAX_SITEMAP_SIZE, BadSitemapError, NoSitemapError, read_sitemap

MAX_INDEX_DEPTH = 4
MAX_SITEMAPS = 10_000
_FAILURES_IN_A_ROW = 5


class _GiveUpError(Exception):
    """The rest of the site's sitemaps are not asked for in this run."""


class _OutageError(BadSitemapError):
    """It got no answer, or one that says "not now"."""


@dataclass(slots=True)
class SitemapReport:
    sites_without: set[int]
    """Those of which no sitemap was read well."""
    notes: list[str] = field(default_factory=list)
    unreached: dict[str, str] = field(default_factory=dict)
    """Origins where neither robots.txt nor a sitemap answered."""


class SitemapReader:
    def __init__(
        self, site: Site, sitemap_round: SitemapRound, context: RunContext, report: SitemapReport
    ) -> None:
        self._site = site
        self._round = sitemap_round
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
            await self._context.store.transact(self._round.complete, self._read_well)

    async def _read_origin(self, origin: str) -> None:
        trusted, host = self._site.scope.names_host_of(origin), self._context.hosts[host_of(origin)]
        if host.long_pause:
            self._is_whole = False
            return
        policy = await self._context.robots.policy(
            origin, trusted=trusted, login=self._site.logins.get(origin)
        )
        # Under a long delay a run has one request, which a page needs more.
        if policy.rules is None or host.crawl_delay >= LONGEST_WAIT:
            self._is_whole = False
        else:
            await self._read_named(origin, policy.rules, trusted, policy.came_from_private)
        if policy.failure and not self._has_had_answer:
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
        known = await self._context.store.transact(self._round.known, url)
        try:
            children, is_private = await self._revalidate(url, known or KnownSitemap(), trusted)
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
        """The sitemaps that it names, and whether it came from a private address."""
        store = self._context.store
        response = await self._download(url, known, trusted)
        is_private = bool(response.meta.get(meta.TRUSTED))
        if response.status == NOT_MODIFIED and known.digest:
            return known.child_urls, is_private
        version, dates = _version_of(response, known, store.now()), None
        if version.digest != known.digest:
            sitemap = await asyncio.to_thread(read_sitemap, response.url, response.body)
            if sitemap.is_plain_text and self._site.scope.origins.isdisjoint(map(origin_of, sitemap.dates)):
                raise NoSitemapError("it is no sitemap of this site")
            version = version._replace(children=json.dumps(list(sitemap.dates) if sitemap.is_index else []))
            dates = {} if sitemap.is_index else sitemap.dates
        await store.transact(self._round.remember, url, version, dates)
        return version.child_urls, is_private

    async def _download(self, url: str, known: KnownSitemap, trusted: bool) -> Response:
        context, origin = self._context, origin_of(url)
        is_conditional = known.digest and trusts_validators(url, known.downloaded_at, context.store.now())
        headers = validator_headers(known.etag, known.last_modified) if is_conditional else {}
        if login := self._site.logins.get(origin):
            headers["Authorization"] = login.encode()
        flags = {
            meta.TRUSTED: trusted,
            meta.BODY_LIMIT: MAX_SITEMAP_SIZE,
            "verbatim_url": True,
        }
        async with context.claims.turn_for_errand(context.hosts[host_of(url)]):
            answer = await run_errand(context.crawler, Request(url, headers=headers, meta=flags))
        if not isinstance(answer, Response):
            raise (BadSitemapError if isinstance(answer, IgnoreRequest) else _OutageError)(describe(answer))
        if outcome_of(answer.status) is Outcome.FAILED:
            raise _OutageError(f"it answers {answer.status}")
        self._has_had_answer = True
        return answer


def _version_of(response: Response, known: KnownSitemap, now: float) -> KnownSitemap:
    if outcome_of(response.status) is not Outcome.PAGE:
        raise NoSitemapError(f"it answers {response.status}")
    if "download_stopped" in response.flags:
        raise BadSitemapError(f"it is larger than {MAX_SITEMAP_SIZE >> 20} MiB")
    if "dataloss" in response.flags:
        raise BadSitemapError(CUT_OFF)
    etag, modified = (header_value(response.headers, name) or None for name in ("ETag", "Last-Modified"))
    return KnownSitemap(
        etag, usable_last_modified(modified, now), now, sha256(response.body).hexdigest(), known.children
    )
