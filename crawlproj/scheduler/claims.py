"""The URLs that this process has claimed, and its budget of pages."""

import math
import time
from collections.abc import Callable
from typing import NamedTuple

from crawlproj.extensions.memory import Memory
from crawlproj.store.frontier import Claim, release_claims
from crawlproj.store.records import Record, Skip, Visit
from crawlproj.store.runs import Run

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

    def __init__(self, memory: Memory, run: Run, max_pages: int | None) -> None:
        self.pages_left = math.inf if max_pages is None else max_pages
        self.share = _MOST_CLAIMS_AT_ONCE
        """How many URLs to claim at a time."""
        self.site_ids: dict[str, list[int]] = {}
        """For each origin, the sites that have URLs due on it."""
        self._memory = memory
        self._run = run
        self._held: dict[str, Settle] = {}
        memory.claimed = self._held.keys()
        memory.listeners.append(self._recorded)

    def share_among(self, lanes: int) -> None:
        self.share = min(_MOST_CLAIMS_AT_ONCE, _MOST_CLAIMS // max(1, lanes))

    async def take(self, origin: str, when_settled: Settle, *, in_turn: bool) -> list[Claim]:
        limit = int(min(1 if in_turn else self.share, self.pages_left))
        if not limit:
            return []
        self.pages_left -= limit
        claims = await self._memory.call(self._claim, origin, limit, in_turn)
        self.pages_left += limit - len(claims)
        self._held.update((claim.url, when_settled) for claim in claims)
        return claims

    async def release(self, claims: list[Claim]) -> None:
        self.pages_left += len(claims)
        for claim in claims:
            del self._held[claim.url]
        await self._memory.call(release_claims, self._memory.db, [claim.url for claim in claims])

    async def terms_of(self, origin: str) -> Terms:
        return await self._memory.call(self._terms_of, origin)

    async def good_page(self, origin: str) -> Claim | None:
        return await self._memory.call(self._run.frontier.good_page, origin, self.site_ids[origin])

    def _claim(self, origin: str, limit: int, in_turn: bool) -> list[Claim]:
        frontier, now = self._run.frontier, time.time()
        if in_turn and not frontier.is_our_turn(origin, now):
            return []
        return frontier.claim(origin, self.site_ids[origin], limit, now)

    def _terms_of(self, origin: str) -> Terms:
        sites = self._run.sites(self.site_ids[origin])
        return Terms(
            any(origin in site.scope.origins for site in sites),
            any(self._run.frontier.trusts_any(origin, site) for site in sites),
            next(filter(None, (site.logins.get(origin) for site in sites)), None),
        )

    def _recorded(self, record: Record) -> None:
        if isinstance(record, Visit | Skip) and (settle := self._held.pop(record.url, None)):
            self.pages_left += isinstance(record, Skip)
            settle(record)
