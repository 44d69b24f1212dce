"""The URLs that this process has claimed, within the run's `max_pages`."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import NamedTuple

from crawlproj.common.urls import host_of
from crawlproj.crawl.run import Run
from crawlproj.fetching.hosts import Host
from crawlproj.sites.frontier import Claim, release_claims
from crawlproj.store.thread import StoreThread
from crawlproj.store.visits import Skip, Visit

Settle = Callable[[Visit | Skip], None]

_MOST_CLAIMS = 2048
_MOST_CLAIMS_AT_ONCE = 64


class Terms(NamedTuple):
    is_own: bool
    """The origin belongs to a site, and is not merely linked to."""
    trusted: bool
    login: str | None


class Claims:
    """Every claim ends in a visit, a skip or a release."""

    def __init__(self, store: StoreThread, run: Run) -> None:
        self._refunds = 0
        self._share = _MOST_CLAIMS_AT_ONCE
        """How many URLs to claim at a time."""
        self.site_ids: dict[str, list[int]] = {}
        """For each origin, the sites that have URLs due on it."""
        self._store = store
        self._run = run
        self._held: dict[str, Settle] = {}
        store.claimed = self._held.keys()
        store.listeners.append(self._recorded)

    def share_among(self, lanes: int) -> None:
        self._share = min(_MOST_CLAIMS_AT_ONCE, _MOST_CLAIMS // max(1, lanes))

    def take_refunds(self) -> int:
        """The claims that ended without a request, and so go back to `max_pages`."""
        refunds, self._refunds = self._refunds, 0
        return refunds

    async def take(self, origin: str, when_settled: Settle, *, in_turn: bool) -> list[Claim]:
        claims = await self._store.transact(self._claim, origin, self.take_refunds(), in_turn)
        self._held.update((claim.url, when_settled) for claim in claims)
        return claims

    async def release(self, claims: list[Claim]) -> None:
        self._refunds += len(claims)
        for claim in claims:
            del self._held[claim.url]
        await self._store.transact(release_claims, self._store.db, [claim.url for claim in claims])

    @asynccontextmanager
    async def turn_for_errand(self, host: Host) -> AsyncIterator[None]:
        """Under a `Crawl-delay`, a request that is no page waits its turn among all processes too."""
        frontier, hold = self._run.frontier, None
        while host.crawl_delay and not host.long_pause and hold is None:
            await asyncio.sleep(min(host.pause_left + 0.002, 1) if host.pause_left else 0.05)
            hold = await self._store.transact(lambda: frontier.hold_host(host.name, time.time()))
        yield
        if hold is not None:
            await self._store.transact(frontier.end_hold, hold)

    async def terms_of(self, origin: str) -> Terms:
        return await self._store.transact(self._terms_of, origin)

    async def good_page(self, origin: str) -> Claim | None:
        return await self._store.transact(self._run.frontier.good_page, origin, self.site_ids[origin])

    def _claim(self, origin: str, refunds: int, in_turn: bool) -> list[Claim]:
        self._run.add_to_pages_left(refunds)
        frontier, now, left = self._run.frontier, time.time(), self._run.pages_left()
        if in_turn and not frontier.is_our_turn(host_of(origin), now):
            return []
        limit = 1 if in_turn else self._share
        claims = frontier.claim(
            origin, self.site_ids[origin], limit if left is None else min(limit, left), now
        )
        if left is not None:
            self._run.add_to_pages_left(-len(claims))
        return claims

    def _terms_of(self, origin: str) -> Terms:
        sites = self._run.sites(self.site_ids[origin])
        return Terms(
            any(origin in site.scope.origins for site in sites),
            any(self._run.frontier.trusts_any(origin, site) for site in sites),
            next(filter(None, (site.logins.get(origin) for site in sites)), None),
        )

    def _recorded(self, record: object) -> None:
        if isinstance(record, Visit | Skip) and (settle := self._held.pop(record.url, None)):
            self._refunds += isinstance(record, Skip)
            settle(record)
