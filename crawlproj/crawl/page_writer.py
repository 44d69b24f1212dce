"""Writes a batch of visits, with all that follows from them: copies, links, changes and due times."""

from collections.abc import Iterable

from crawlproj.changes import doubts
from crawlproj.changes.documents import add_documents
from crawlproj.changes.findings import record_findings
from crawlproj.changes.frames import add_frames
from crawlproj.changes.omissions import unvisited_twins
from crawlproj.common.http import Outcome
from crawlproj.sites import frontier
from crawlproj.sites.anchor_records import record_anchors, record_locations, want_anchors_behind
from crawlproj.sites.link_graph import PageLinks, replace_links
from crawlproj.sites.planner import Planner
from crawlproj.sites.registry import revise_pages_at
from crawlproj.sites.scope import LinkKind
from crawlproj.sites.variant_records import record_yields
from crawlproj.store import copies, urls
from crawlproj.store.database import Database
from crawlproj.store.thread import Writer
from crawlproj.store.visits import Skip, Visit

PageRecord = Visit | PageLinks | Skip


class PageWriter(Writer[PageRecord]):
    """Writes pages. A page's row, copy, links, findings and claim are committed together or not at all."""

    def __init__(self, db: Database) -> None:
        self.planner = Planner(db)
        self.run_id: int | None = None
        self.worker_id: int | None = None
        self._db = db

    def write(self, records: list[PageRecord]) -> None:
        visits = {each.url: each for each in records if isinstance(each, Visit)}
        links = {each.source: each for each in records if isinstance(each, PageLinks)}
        for url in self._void(visits.values()):
            del visits[url]
            links.pop(url, None)
        refetches = [visit.refetch_url for visit in visits.values() if visit.refetch_url]
        refetches += copies.expire_if_retagged(self._db, list(visits.values()))
        if doubted := self._keep_aside(list(visits.values()), links):
            visits = {url: visit for url, visit in visits.items() if url not in doubted}
            links = {url: page for url, page in links.items() if url not in doubted}
        self._write_pages(list(visits.values()), list(links.values()))
        if refetches:
            frontier.make_due(self._db, refetches)
        if skips := [each for each in records if isinstance(each, Skip)]:
            urls.record_blocks(self._db, skips)
            frontier.put_off(self._db, skips)
            frontier.give_back(self._db, self.run_id, [skip.url for skip in skips])

    def believe(self, doubted: list[str]) -> None:
        """Writes answers that were kept aside."""
        self._write_pages(*doubts.take_back(self._db, doubted))

    def _void(self, visits: Iterable[Visit]) -> list[str]:
        """The URLs whose visits must not be written.

        A worker that was suspended has lost its claims, and another may have stored a later answer. And no
        site would be told of a page that its options have left out since it was claimed.
        """
        claimed = [visit.url for visit in visits if visit.was_claimed]
        held = frontier.held_claims(self._db, claimed, self.worker_id) if claimed else {}
        if unwanted := [url for url, is_wanted in held.items() if not is_wanted]:
            frontier.give_back(self._db, self.run_id, unwanted)
        return [url for url in claimed if not held.get(url)]

    def _keep_aside(self, visits: list[Visit], links: dict[str, PageLinks]) -> set[str]:
        """Of an answer that is in doubt, only the row is written."""
        if self.run_id is None:
            return set()
        if doubted := doubts.keep_aside(self._db, visits, links, self.run_id):
            urls.record_visits(self._db, [visit for visit in visits if visit.url in doubted])
            record_locations(self._db, [visit for visit in visits if visit.url in doubted])
            self._end_claims(list(doubted))
        return doubted

    def _write_pages(self, visits: list[Visit], links: list[PageLinks]) -> None:
        if visits:
            targets = {page.source: url for page in links for url in page.targets.get(LinkKind.REDIRECT, [])}
            if twins := unvisited_twins(self._db, visits, self.run_id):
                frontier.make_due(self._db, twins)
            # Findings first: they need the old state, and keep the bodies that the new copies let go of.
            record_findings(self._db, self.planner.sites, visits, targets, self.run_id)
            urls.record_visits(self._db, visits)
            copies.record_copies(self._db, visits)
            doubts.drop_doubts(self._db, [each.url for each in visits if each.outcome is not Outcome.FAILED])
            add_documents(self._db, [each for visit in visits for each in visit.documents])
            add_frames(self._db, [visit.frames for visit in visits if visit.frames])
            record_yields(self._db, visits)
            if answered := [visit.url for visit in visits if not visit.not_modified]:
                revise_pages_at(self._db, answered)
            self._end_claims([visit.url for visit in visits])
        if links:
            self.planner.follow_links(replace_links(self._db, links))
        # Last, as it needs the links, and may make a page due again.
        record_locations(self._db, visits)
        record_anchors(self._db, {visit.url: visit.anchors for visit in visits if visit.copy})
        want_anchors_behind(self._db, [visit.url for visit in visits if visit.outcome is Outcome.REDIRECT])

    def _end_claims(self, visited: list[str]) -> None:
        frontier.release_claims(self._db, visited)
        self.planner.follow_mtimes()
