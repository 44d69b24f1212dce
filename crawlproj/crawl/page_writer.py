"""Writes a batch of visits, with all that follows from them: copies, links, changes and due times."""

from crawlproj.changes.comparison import Comparison, compare
from crawlproj.changes.log import record_changes
from crawlproj.sites import frontier
from crawlproj.sites.change_rates import record_observations
from crawlproj.sites.link_graph import PageLinks, replace_links
from crawlproj.sites.planner import Planner
from crawlproj.sites.scope import LinkKind
from crawlproj.store import copies, urls
from crawlproj.store.database import Database
from crawlproj.store.thread import Writer
from crawlproj.store.visits import Skip, Visit

PageRecord = Visit | PageLinks | Skip


class PageWriter(Writer[PageRecord]):
    """Writes pages. A page's row, copy, links, changes and claim are committed together or not at all."""

    def __init__(self, db: Database) -> None:
        self.planner = Planner(db)
        self.run_id: int | None = None
        self.unmatched_new_pages: list[str] = []
        """New pages on which `select` matches nothing."""
        self._db = db
        self._comparisons: list[Comparison] = []

    def prepare(self, records: list[PageRecord]) -> None:
        visits, links = _latest(records)
        targets = {page.source: url for page in links for url in page.targets.get(LinkKind.REDIRECT, [])}
        self._comparisons = compare(self._db, self.planner.sites, visits, targets) if visits else []

    def write(self, records: list[PageRecord]) -> None:
        visits, links = _latest(records)
        # No site would be told that such a page is new, now or when it is wanted again.
        if unwanted := frontier.no_longer_wanted(self._db, [visit.url for visit in visits]):
            frontier.give_back(self._db, self.run_id, unwanted)
            visits = [visit for visit in visits if visit.url not in unwanted]
            links = [page for page in links if page.source not in unwanted]
        if visits:
            self._write_visits(visits)
        if links:
            self.planner.follow_links(replace_links(self._db, links))
        if reopened := [visit.refetch_url for visit in visits if visit.refetch_url]:
            frontier.make_due(self._db, reopened)
        if skips := [each for each in records if isinstance(each, Skip)]:
            urls.record_blocks(self._db, skips)
            frontier.put_off(self._db, skips)
            frontier.give_back(self._db, self.run_id, [skip.url for skip in skips])

    def _write_visits(self, visits: list[Visit]) -> None:
        comparisons, self._comparisons = self._comparisons, []
        urls.record_visits(self._db, visits)
        # Versions first: they keep the bodies that the new copies let go of.
        record_changes(self._db, comparisons, self.run_id)
        copies.record_copies(self._db, visits)
        if observations := [each for comparison in comparisons for each in comparison.observations]:
            record_observations(self._db, observations)
        frontier.release_claims(self._db, [visit.url for visit in visits])
        self.planner.follow_mtimes()
        self.unmatched_new_pages += [each.visit.url for each in comparisons if each.select_finds_nothing]


def _latest(records: list[PageRecord]) -> tuple[list[Visit], list[PageLinks]]:
    """The last visit and the last links of each URL."""
    visits = {each.url: each for each in records if isinstance(each, Visit)}
    links = {each.source: each for each in records if isinstance(each, PageLinks)}
    return list(visits.values()), list(links.values())
