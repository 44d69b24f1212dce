"""Compares the two bodies of a pending finding. Both are read under today's options and template."""

from collections.abc import Callable, Iterator
from itertools import chain

from crawlproj.changes.documents import Documents, StoredPage, started_ahead
from crawlproj.changes.edits import edits_between
from crawlproj.changes.frames import stored_frames
from crawlproj.changes.kinds import Kind
from crawlproj.changes.pending import Comparison, Pending, replaced_before
from crawlproj.changes.versions import Snapshot, versions_of
from crawlproj.common.urls import origin_of_row
from crawlproj.content.document import Document
from crawlproj.content.template import Template
from crawlproj.sites.registry import Site
from crawlproj.sites.templates import Known, templates_of
from crawlproj.store.database import Database

SELECTS_NOTHING = "select finds nothing"


class Comparer:
    """Compares bodies for one site. It only reads the store."""

    def __init__(self, db: Database, documents: Documents, site: Site) -> None:
        self._db = db
        self._documents = documents
        self._site = site
        self._templates = templates_of(db, site.site_id)

    def compare(self, rows: list[Pending]) -> Iterator[tuple[int, Comparison]]:
        """Yields the id and the comparison of each finding."""
        unread = []
        for row in rows:
            if comparison := self._compare_frames(row):
                yield row.pending_id, comparison
            else:
                unread.append(row)
        for row, (old, new) in started_ahead(unread, self._start):
            base, old_document, document = row.finding.old, old(), new()
            comparison = self._compare(row, base, old_document, document) if base else _check_select(document)
            warning = comparison.warning or old_document.warning or document.warning
            yield row.pending_id, comparison._replace(warning=warning, is_unmatched=document.is_unmatched)

    def _compare_frames(self, row: Pending) -> Comparison | None:
        """None: the content or the page's own title may differ, so it takes the whole documents."""
        old, new, template = row.finding.old, row.finding.new, self._template(row)
        if not (
            old and new and (frames := stored_frames(self._db, self._page(row, new), template, old.digest))
        ):
            return None
        content, frame = edits_between(frames[0], frames[1], template)
        return None if content else Comparison(frame=frame, warning=frames[1].warning)

    def _start(self, row: Pending) -> list[Callable[[], Document]]:
        bodies = row.finding.old, row.finding.new
        return [self._documents.start(self._page(row, each)) if each else Document for each in bodies]

    def _compare(self, row: Pending, base: Snapshot, old: Document, new: Document) -> Comparison:
        if new.is_unmatched:
            # The last copy that matched has been replaced, and must stay as the baseline.
            return (
                Comparison()
                if old.is_unmatched
                else Comparison(Kind.UNMATCHED, self._base_version(row, base))
            )
        if old.is_unmatched:
            if not (match := next(self._earlier_matches(row), None)):
                return Comparison(Kind.CHANGED)
            base, old = match
        if old.blocks is None or new.blocks is None:
            return Comparison(Kind.CHANGED, self._base_version(row, base))
        content, frame = edits_between(old, new, self._template(row))
        if not content:
            return Comparison(frame=frame)
        if old.elements and new.elements:
            return Comparison(None, self._base_version(row, base, old), content, frame)
        # Other pages have no say where the user has named the content, or where it is not HTML.
        return Comparison(Kind.CHANGED, self._base_version(row, base, old), content[:2])

    def _earlier_matches(self, row: Pending) -> Iterator[tuple[Snapshot, Document]]:
        versions = (version.snapshot for version in reversed(versions_of(self._db, row.finding.url)))
        for snapshot in chain(replaced_before(self._db, row), versions):
            if not (document := self._documents.read(self._page(row, snapshot))).is_unmatched:
                yield snapshot, document

    def _base_version(self, row: Pending, base: Snapshot, old: Document | None = None) -> Snapshot:
        """The last version in place of the old copy, if it has the same bytes, or the content of `old`."""
        versions = versions_of(self._db, row.finding.url)
        if not versions or replaced_before(self._db, row):
            return base
        last = versions[-1].snapshot
        if last.digest == base.digest or old is None:
            return last if last.digest == base.digest else base
        document = self._documents.read(self._page(row, last))
        is_readable = document.blocks is not None and not document.is_unmatched
        return last if is_readable and not edits_between(document, old, self._template(row)).content else base

    def _page(self, row: Pending, snapshot: Snapshot) -> StoredPage:
        return StoredPage(row.finding.url, snapshot, self._site.filter_for(row.finding.url))

    def _template(self, row: Pending) -> Template:
        return self._templates.get(origin_of_row(row.finding.url), Known()).template


def _check_select(new: Document) -> Comparison:
    return Comparison(warning=SELECTS_NOTHING if new.blocks == [] else None)
