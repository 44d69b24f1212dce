"""Takes due URLs from the store's frontier, for one process."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace

from crawlproj.common.urls import host_of
from crawlproj.crawl.run import Run
from crawlproj.fetching.hosts import Host
from crawlproj.fetching.meta import MetaKey
from crawlproj.fetching.requests import Access
from crawlproj.logins.sessions import Sessions
from crawlproj.sites.frontier import Claim, give_back
from crawlproj.sites.registry import Site, wanted_in_english
from crawlproj.store.thread import StoreThread

CLAIM = MetaKey[Claim]("crawl_claim")
REFETCH_URL = MetaKey[str]("crawl_reopens")
"""A URL whose cookie gate this request has opened."""
_MOST_CLAIMS = 2048
_MOST_CLAIMS_AT_ONCE = 64
# A slow pipeline holds the crawl back. A crawl that is stopped has to wait for these pages.
_MOST_IN_PIPELINES = 24


class Claims:
    """The frontier as the event loop uses it. A claim ends when its visit or skip is committed."""

    def __init__(self, store: StoreThread, run: Run, sessions: Sessions) -> None:
        self.site_ids: dict[str, list[int]] = {}
        """For each origin, the sites that have URLs due on it."""
        self._store = store
        self._run = run
        self._sessions = sessions
        self._giving_up: dict[int, asyncio.Task[None]] = {}
        self._at_once = _MOST_CLAIMS_AT_ONCE

    def share_among(self, origins: int) -> None:
        self._at_once = min(_MOST_CLAIMS_AT_ONCE, _MOST_CLAIMS // max(1, origins))

    async def take(
        self, origin: str, site_ids: list[int], answered: list[str], *, one_at_a_time: bool
    ) -> tuple[set[str], list[Claim]]:
        """Returns the `answered` URLs that are still claimed, and new claims.

        `one_at_a_time` takes one at a time among all processes, as a `Crawl-delay` asks.
        """
        return await self._store.transact(self._take, origin, site_ids, answered, one_at_a_time)

    async def give_back(self, claims: list[Claim]) -> None:
        await self._store.transact(give_back, self._store.db, self._run.run_id, [each.url for each in claims])

    @asynccontextmanager
    async def turn_at(self, host: Host) -> AsyncIterator[None]:
        """Under a `Crawl-delay`, makes a request that is no page wait its turn among all processes."""
        frontier, hold = self._run.frontier, None
        while host.crawl_delay and not host.long_pause and hold is None:
            await asyncio.sleep(min(host.pause_left + 0.002, 1) if host.pause_left else 0.05)
            hold = await self._store.transact(lambda: frontier.hold_host(host.name, time.time()))
        try:
            yield
        finally:
            if hold is not None:
                await self._store.transact(frontier.end_hold, hold)

    async def accesses_to(self, origin: str, site_ids: list[int]) -> list[tuple[Site, Access]]:
        """Those of the sites that are let in, each with how it asks for the origin's robots.txt."""
        due = await self._store.transact(self._run.sites, site_ids)
        sites = [site for site in due if await self.is_let_in(site, origin)]
        trusts = self._run.frontier.trusts_any
        trusted = await self._store.transact(lambda: any(trusts(origin, site) for site in sites))
        return [(site, Access(trusted, credentials=site.credentials_for(f"{origin}/"))) for site in sites]

    async def is_let_in(self, site: Site, origin: str) -> bool:
        """Logs in if that is still to do. A site whose credentials do not work is given up."""
        if problem := await self._sessions.problem_with(site.credentials_for(f"{origin}/")):
            await self.give_up_on(site.site_id, problem)
        return not problem

    def give_up_on(self, site_id: int, cause: str) -> asyncio.Task[None]:
        if site_id not in self._giving_up:
            noting = self._store.transact(self._run.frontier.give_up_on, site_id, cause)
            self._giving_up[site_id] = asyncio.create_task(noting)
        return self._giving_up[site_id]

    async def probe_page(self, origin: str) -> Claim | None:
        return await self._store.transact(self._run.frontier.probe_page, origin, self.site_ids[origin])

    def _take(
        self, origin: str, site_ids: list[int], answered: list[str], one_at_a_time: bool
    ) -> tuple[set[str], list[Claim]]:
        frontier, now = self._run.frontier, time.time()
        uncommitted = set(frontier.still_claimed(answered) if answered else ())
        if len(uncommitted) > _MOST_IN_PIPELINES or (
            one_at_a_time and not frontier.is_our_turn(host_of(origin), now)
        ):
            return uncommitted, []
        claims = frontier.claim(origin, site_ids, 1 if one_at_a_time else self._at_once, now)
        return uncommitted, self._with_languages(claims) if claims else []

    def _with_languages(self, claims: list[Claim]) -> list[Claim]:
        english = wanted_in_english(self._store.db, [claim.url for claim in claims])
        return [
            replace(claim, access=replace(claim.access, asks_for_english=True))
            if claim.url in english
            else claim
            for claim in claims
        ]
