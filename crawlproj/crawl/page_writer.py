"""Writes what a crawl found, with all that follows from it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from crawlproj.addon.result_tables import (
    EmittedItem,
    Result,
    Sighting,
    record_emitted_items,
    record_results,
    record_sightings,
)
from crawlproj.addon.stored_responses import Fetch, ResponseUse, record_fetches, record_uses
from crawlproj.changes.comparison import Comparison, compare
from crawlproj.changes.log import record_changes
from crawlproj.fetching.host_records import Pause, record_pauses
from crawlproj.sites import frontier
from crawlproj.sites.change_rates import record_observations
from crawlproj.sites.link_graph import PageLinks, replace_links
from crawlproj.sites.planner import Planner
from crawlproj.sites.scope import LinkKind
from crawlproj.store import copies, urls
from crawlproj.store.database import Database
from crawlproj.store.visits import Skip, Visit

Record = Visit | PageLinks | Skip | Pause | Fetch | ResponseUse | Result | Sighting | EmittedItem
# In this order, a batch of each.
_PLAIN_WRITES: dict[type, Callable[[Database, Any], None]] = {
    Pause: record_pauses,
    Fetch: record_fetches,
    ResponseUse: record_uses,
    Sighting: record_sightings,
    Result: record_results,
    EmittedItem: record_emitted_items,
}


class PageWriter:
    def __init__(self, db: Database) -> None:
        self.planner = Planner(db)
        self.run_id: int | None = None
        self.idle_selects: list[str] = []
        """New pages on which `select` matches nothing."""
        self._db = db

    @contextmanager
    def writing(self, records: Sequence[Record]) -> Iterator[None]:
        """One transaction: a page's row, copy, links, changes and claim change together or not at all."""
        visits = list({each.url: each for each in records if isinstance(each, Visit)}.values())
        pages = list({each.source: each for each in records if isinstance(each, PageLinks)}.values())
        targets = {page.source: url for page in pages for url in page.targets.get(LinkKind.REDIRECT, [])}
        comparisons = compare(self._db, self.planner.sites, visits, targets) if visits else []
        with self._db.transaction():
            if visits:
                self._write_visits(visits, comparisons)
            if pages:
                self.planner.follow_links(replace_links(self._db, pages))
            if reopened := [visit.reopens for visit in visits if visit.reopens]:
                frontier.make_due(self._db, reopened)
            if skips := [each for each in records if isinstance(each, Skip)]:
                self._write_skips(skips)
            for kind, write in _PLAIN_WRITES.items():
                if found := [each for each in records if type(each) is kind]:
                    write(self._db, found)
            yield

    def _write_visits(self, visits: list[Visit], comparisons: list[Comparison]) -> None:
        urls.record_visits(self._db, visits)
        # Versions first: they keep the bodies that the new copies let go of.
        record_changes(self._db, comparisons, self.run_id)
        copies.record_copies(self._db, visits)
        if observations := [each for comparison in comparisons for each in comparison.observations]:
            record_observations(self._db, observations)
        frontier.release_claims(self._db, [visit.url for visit in visits])
        self.planner.follow_mtimes()
        self.idle_selects += [each.visit.url for each in comparisons if each.select_is_idle]

    def _write_skips(self, skips: list[Skip]) -> None:
        urls.record_blocks(self._db, skips)
        frontier.put_off(self._db, skips)
        frontier.release_claims(self._db, [skip.url for skip in skips])
