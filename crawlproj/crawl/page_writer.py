"""Writes a batch of visits, with all that follows from them: copies, links, changes and due times."""

from crawlproj.changes.documents import add_documents
from crawlproj.changes.findings import record_findings
from crawlproj.sites import frontier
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
        self._db = db

    def write(self, records: list[PageRecord]) -> None:
        visits, links = _latest(records)
        # No site would be told that such a page is new, now or when it is wanted again.
        if unwanted := frontier.no_longer_wanted(self._db, [visit.url for visit in visits]):
            frontier.give_back(self._db, self.run_id, unwanted)
            visits = [visit for visit in visits if visit.url not in unwanted]
            links = [page for page in links if page.source not in unwanted]
        if visits:
            self._write_visits(visits, links)
        if links:
            self.planner.follow_links(replace_links(self._db, links))
        if reopened := [visit.refetch_url for visit in visits if visit.refetch_url]:
            frontier.make_due(self._db, reopened)
        if skips := [each for each in records if isinstance(each, Skip)]:
            urls.record_blocks(self._db, skips)
            frontier.put_off(self._db, skips)
            frontier.give_back(self._db, self.run_id, [skip.url for skip in skips])

    def _write_visits(self, visits: list[Visit], links: list[PageLinks]) -> None:
        targets = {page.source: url for page in links for url in page.targets.get(LinkKind.REDIRECT, [])}
        # Findings first: they need the old state, and keep the bodies that the new copies let go of.
        record_findings(self._db, self.planner.sites, visits, targets, self.run_id)
        urls.record_visits(self._db, visits)
        copies.record_copies(self._db, visits)
        add_documents(self._db, [visit.document for visit in visits if visit.document])
        frontier.release_claims(self._db, [visit.url for visit in visits])
        self.planner.follow_mtimes()


def _latest(records: list[PageRecord]) -> tuple[list[Visit], list[PageLinks]]:
    """The last visit and the last links of each URL."""
    visits = {each.url: each for each in records if isinstance(each, Visit)}
    links = {each.source: each for each in records if isinstance(each, PageLinks)}
    return list(visits.values()), list(links.values())
