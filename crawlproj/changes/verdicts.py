"""Decides what to log for pending findings, at the end of a run: a page's change, the site's, or nothing."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain

from crawlproj.changes import pending
from crawlproj.changes.comparison import Comparer
from crawlproj.changes.documents import Documents, started_ahead
from crawlproj.changes.edits import excerpt_of
from crawlproj.changes.kinds import SAYS_NOINDEX, Kind
from crawlproj.changes.log import Entry, add_changes, count_changes
from crawlproj.changes.omissions import omission_steps, omitted_ids
from crawlproj.changes.pending import Pending
from crawlproj.changes.sampling import pages_by_origin, sample_of
from crawlproj.changes.site_edits import SiteEdits
from crawlproj.common.text import counted, json_text
from crawlproj.common.urls import origin_of_row
from crawlproj.content.template_learning import FEWEST_PAGES, learn_template
from crawlproj.sites.change_rates import Observation, record_observations
from crawlproj.sites.frontier import RunInfo
from crawlproj.sites.health import selectors_of, set_unmatched
from crawlproj.sites.registry import Site
from crawlproj.sites.templates import Known, set_history, set_template, templates_of
from crawlproj.store.database import Database

_GROWTH_TO_LEARN_AGAIN = 1.25


@dataclass
class Warnings:
    """What was wrong with the compared bodies: for each cause, how many pages, and one of them."""

    pages: Counter[str] = field(default_factory=Counter)
    examples: dict[str, str] = field(default_factory=dict)

    def add(self, cause: str, url: str) -> None:
        self.pages[cause] += 1
        self.examples.setdefault(cause, url)


class Verdicts:
    """Takes one site's pending findings to the change log.

    It reads many bodies, so give it a connection of its own. It holds the write lock only to store what it
    has worked out. A kill loses no more than that work, and two processes may do it at once.
    """

    def __init__(self, db: Database, site: Site, run: RunInfo, warnings: Warnings) -> None:
        self._db = db
        self._site = site
        self._run_id, self._started_at = run.run_id, run.started_at
        self._warnings = warnings
        self._documents = Documents(db, keeps=True)
        self._last_id = pending.last_pending_id(db)

    def steps(self, now: float, *, has_visited: bool) -> Iterator[None]:
        """Learns, compares and logs. The caller may stop at any step, and the findings then stay pending."""
        yield from omission_steps(self._db, self._site.site_id)
        edited, has_new_pages = set(), False
        for row in self._rows():
            has_new_pages |= row.finding.kind is Kind.NEW
            if row.finding.old:
                edited.add(origin_of_row(row.finding.url))
        known = templates_of(self._db, self._site.site_id)
        may_have_grown = not known or has_new_pages or count_changes(self._db, self._run_id).get(Kind.NEW)
        for origin, pages in self._pages.items() if edited or may_have_grown else ():
            before = known.get(origin, Known())
            is_due = origin in edited or pages >= _GROWTH_TO_LEARN_AGAIN * before.sampled_from
            if is_due and pages >= FEWEST_PAGES:
                self._learn(origin, pages, before)
                yield
        # Pages that differ only in what has just been learned to be template are duplicates.
        yield from omission_steps(self._db, self._site.site_id)
        comparer = Comparer(self._db, self._documents, self._site)
        for rows in pending.pending_of(self._db, self._site.site_id, self._last_id):
            if not (
                uncompared := [row for row in self._news(rows) if not (row.finding.kind or row.comparison)]
            ):
                continue
            comparisons = {}
            for pending_id, comparison in comparer.compare(uncompared):
                comparisons[pending_id] = comparison
                yield
            with self._db.transaction():
                self._documents.save()
                pending.set_comparisons(self._db, comparisons)
        with self._db.transaction():
            self._log(now, has_visited=has_visited)

    @cached_property
    def _pages(self) -> dict[str, int]:
        return pages_by_origin(self._db, self._site.site_id)

    def _rows(self) -> Iterator[Pending]:
        batches = pending.pending_of(self._db, self._site.site_id, self._last_id)
        return chain.from_iterable(map(self._news, batches))

    def _news(self, rows: list[Pending]) -> list[Pending]:
        """The findings of documents, and those by which a page has stopped being one."""
        omitted = omitted_ids(self._db, self._site.site_id, [row.url_id for row in rows])
        return [
            row
            for row in rows
            if (row.url_id in omitted) == (row.finding.detail == SAYS_NOINDEX)
            or (row.finding.old and row.pending_id <= omitted.get(row.url_id, 0))
        ]

    def _learn(self, origin: str, pages: int, before: Known) -> None:
        started = started_ahead(sample_of(self._db, self._site, origin, pages), self._documents.start)
        template = learn_template([document() for _, document in started], pages, before.template)
        with self._db.transaction():
            self._documents.save()
            set_template(self._db, self._site.site_id, origin, template, pages)

    def _log(self, now: float, *, has_visited: bool) -> None:
        known = templates_of(self._db, self._site.site_id)
        by_origin = {origin: SiteEdits(each.history) for origin, each in known.items() if has_visited}
        repeated = pending.repeated_url_ids(self._db, self._site.site_id)
        for row in self._rows():
            origin = origin_of_row(row.finding.url)
            if origin not in by_origin:
                by_origin[origin] = SiteEdits(known.get(origin, Known()).history)
            edits = by_origin[origin]
            if row.comparison and not row.comparison.kind:
                edits.pages = self._pages.get(origin, 0)
                content, frame = row.comparison.content, row.comparison.frame
                edits.count(row.finding.url, content, frame, has_other_findings=row.url_id in repeated)
        for rows in pending.pending_of(self._db, self._site.site_id, self._last_id):
            # An export may have made a page a document since the comparisons. The next run decides on it.
            news = self._news(rows)
            waiting = {row.pending_id for row in news if not (row.finding.kind or row.comparison)}
            news = [row for row in news if row.pending_id not in waiting]
            entries = [self._entry_for(row, by_origin[origin_of_row(row.finding.url)]) for row in news]
            add_changes(self._db, list(filter(None, entries)), self._run_id)
            self._observe(news)
            self._note_unmatched(news)
            pending.remove_pending(self._db, [row for row in rows if row.pending_id not in waiting])
        add_changes(self._db, self._template_entries(list(by_origin.values()), now), self._run_id)
        for origin, edits in by_origin.items():
            if (history := edits.history_after(self._started_at)) != edits.history:
                set_history(self._db, self._site.site_id, origin, history)

    def _entry_for(self, row: Pending, site_edits: SiteEdits) -> Entry | None:
        finding, comparison = row.finding, row.comparison
        if finding.kind:
            return Entry.of(finding, self._site.name, finding.kind)
        assert comparison
        if comparison.warning:
            self._warnings.add(comparison.warning, finding.url)
        if comparison.kind is Kind.UNMATCHED:
            return Entry.of(finding, self._site.name, Kind.UNMATCHED)._replace(version=comparison.base)
        own = comparison.content
        if finding.old and not comparison.kind:
            last_seen = finding.old.time if finding.waited is None else finding.time - finding.waited
            own = site_edits.note(finding.url, comparison.content, comparison.frame, last_seen)
        if not (own or comparison.kind):
            return None
        entry = Entry.of(finding, self._site.name, Kind.CHANGED)
        return entry._replace(base=comparison.base, excerpt=excerpt_of(own))

    def _observe(self, rows: list[Pending]) -> None:
        """Notes whose content differed, also by the site's edit: an export is stale all the same."""
        # A page that has two findings is observed once, as one statement cannot update a row twice.
        observations = {
            url_id: Observation(
                url_id, finding.site_id, finding.waited, bool(comparison.kind or comparison.content)
            )
            for _, url_id, finding, comparison in rows
            if comparison and finding.waited is not None
        }
        if observations:
            record_observations(self._db, list(observations.values()))

    def _note_unmatched(self, rows: list[Pending]) -> None:
        compared = {row.finding.url: row.comparison.is_unmatched for row in rows if row.comparison}
        if selected := {url: each for url, each in compared.items() if selectors_of(self._site, url)}:
            set_unmatched(self._db, self._site, selected)

    def _template_entries(self, site_edits: list[SiteEdits], now: float) -> list[Entry]:
        """The run's one `template` change, if there is anything to tell."""
        if not (shown := [edit for each in site_edits for edit in each.shown()]):
            return []
        pages = counted(sum(len(each.told_pages) for each in site_edits), "page")
        diff = json_text(shown)
        return [
            Entry(
                now,
                shown[0].url,
                200,
                pages,
                self._site.name,
                Kind.TEMPLATE,
                excerpt=shown[0].excerpt,
                diff=diff,
            )
        ]
