"""Turns the corpus's pages into what exports hold of them: Markdown and plain text."""

from collections.abc import Callable, Iterator
from functools import cache
from importlib.metadata import version
from typing import NamedTuple

from crawlproj.changes.documents import StoredPage
from crawlproj.changes.frames import exported_as
from crawlproj.changes.reader import StoreReader, View
from crawlproj.changes.versions import Snapshot, versions_of
from crawlproj.common.text import json_text, short_hash
from crawlproj.content import document, pool
from crawlproj.content.document import Document
from crawlproj.content.markdown import read_markdown
from crawlproj.content.sections import MarkdownPage
from crawlproj.corpus.pages import Page
from crawlproj.sites.registry import Site

_LIBRARIES = ("mammoth", "markdown-it-py", "pypdfium2", "python-calamine", "python-pptx", "selectolax")


class Form(NamedTuple):
    """What an export wants of each page."""

    with_markdown: bool = True
    with_links: bool = True
    with_text: bool = False
    section_size: int | None = None
    """None: it wants whole pages."""

    @property
    def key(self) -> str:
        """It differs whenever the same page may come out differently, as after an upgrade."""
        return short_hash(json_text([self, document.EXTRACTOR_VERSION, _library_versions()]))


class Reading(NamedTuple):
    """A page, with all that decides its document."""

    page: Page
    view: View
    snapshot: Snapshot | None
    """None: it has no stored body, or none in which `select` matches."""

    @property
    def is_unmatched(self) -> bool:
        return bool(self.page.snapshot and not self.snapshot)


class Converted(NamedTuple):
    """A page as an export holds it. A part is None if it was not asked for, or the body has no text."""

    reading: Reading
    title: str | None
    text: str | None
    markdown: MarkdownPage | None

    @property
    def url(self) -> str:
        return self.reading.page.url

    @property
    def hash(self) -> str | None:
        """Of the document alone, so it stays the same when the page's bytes or its template change."""
        page = self.markdown
        return page and short_hash(json_text([page.title, page.description, page.language, page.markdown]))


class Converter:
    """Converts pages for one export."""

    def __init__(self, reader: StoreReader, site: Site | None, form: Form) -> None:
        self.unmatched: list[str] = []
        """The URLs in which `select` or `select_json` matched nothing."""
        self._reader = reader
        self._site = site
        self._form = form
        self._form_key = form.key

    def reading_of(self, page: Page) -> Reading:
        view = self._reader.view_of(page.url, self._site)
        return Reading(page, view, self._last_match(page, view))

    def source_of(self, reading: Reading) -> str:
        """A hash that stays the same for as long as the page would be converted alike."""
        page, (content_filter, template), snapshot = reading
        body = snapshot and (
            exported_as(self._reader.db, StoredPage(page.url, snapshot, content_filter), template),
            snapshot.content_type,
        )
        return short_hash(
            json_text([self._form_key, page.content_type, body, content_filter, template.fingerprint])
        )

    def start(self, reading: Reading) -> Callable[[], Converted]:
        """Starts on a page in the pool, and returns a function that waits for it."""
        if not reading.snapshot:
            self.unmatched += [reading.page.url] * reading.is_unmatched
            return lambda: Converted(reading, None, None, None)
        documents, template = self._reader.documents, reading.view.template
        stored = StoredPage(reading.page.url, reading.snapshot, reading.view.filter)
        source = documents.source_of(stored) if self._form.with_markdown else None
        converting = source and pool.submit(read_markdown, source, template, self._form.with_links)
        extracting = documents.start(stored) if self._form.with_text else Document

        def finish() -> Converted:
            markdown, extracted = converting.result() if converting else None, extracting()
            title = extracted.title or (markdown and markdown.title) or None
            return Converted(reading, title, template.text_of(extracted), markdown)

        return finish

    def _last_match(self, page: Page, view: View) -> Snapshot | None:
        """The stored copy, or while `select` matches nothing in that, the last version in which it did."""
        if not (view.filter.select or view.filter.select_json):
            return page.snapshot
        snapshots = self._newest_first(page)
        return next(
            (each for each in snapshots if not self._reader.document(page.url, each, view).is_unmatched), None
        )

    def _newest_first(self, page: Page) -> Iterator[Snapshot]:
        if page.snapshot:
            yield page.snapshot
            yield from (version.snapshot for version in reversed(versions_of(self._reader.db, page.url)))


@cache
def _library_versions() -> list[str]:
    return list(map(version, _LIBRARIES))
