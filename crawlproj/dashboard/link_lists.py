"""The lists of links that the pages and the API show."""

import threading
from collections.abc import Iterator
from enum import StrEnum

from crawlproj.dashboard.context import RequestContext
from crawlproj.links.report import LinkReport, LinkRow, faulty_links
from crawlproj.sites.registry import page_state
from crawlproj.store.database import Database

MOST_REFERRERS = 1000
"""How many of a link's referrers are counted. One in a footer has as many as the site has pages."""


class Which(StrEnum):
    """The lists of links that can be shown."""

    BROKEN = "broken"
    UNVERIFIED = "unverified"
    REDIRECTS = "redirects"


class KeptFaults:
    """The last result of `faulty_links`, which takes seconds in a large store, while it holds."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._key: object = None
        self._rows: list[LinkRow] = []

    def of(self, db: Database, site_id: int | None) -> list[LinkRow]:
        key = site_id, page_state(db)
        with self._lock:
            if key != self._key:
                self._rows, self._key = faulty_links(db, site_id), key
            return self._rows


def links_of(context: RequestContext, site_id: int | None, which: Which | None) -> Iterator[LinkRow]:
    """The links by URL, by default the broken ones. `completed` adds their referrers."""
    report = LinkReport(context.db, site_id)
    if which is Which.REDIRECTS:
        return report.redirects()
    kept: KeptFaults = context.request.app.state.kept_faults
    return report.failing(kept.of(context.db, site_id), unverified=which is Which.UNVERIFIED)
