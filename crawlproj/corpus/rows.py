"""The rows of JSON Lines and CSV exports: one for each page, or for each section."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import PurePosixPath
from urllib.parse import quote
from uuid import NAMESPACE_URL, uuid5

from crawlproj.changes.documents import started_ahead
from crawlproj.common.file_names import markdown_paths
from crawlproj.common.text import json_text, short_hash
from crawlproj.common.times import iso_time
from crawlproj.common.urls import route_in
from crawlproj.content.sections import sections_of
from crawlproj.corpus.conversion import Converted, Converter, Form
from crawlproj.corpus.pages import Page, corpus_pages, corpus_urls
from crawlproj.store.database import Database

Row = dict[str, object]

CSV_COLUMNS = ("url", "status_code", "content_type", "size", "ctime", "mtime", "title")
DEFAULT_SECTION_SIZE = 2000


class FilePaths:
    """Each document's path in a new Markdown folder, where the first to want a name gets it."""

    def __init__(self, db: Database, site_id: int | None) -> None:
        self._db = db
        self._site_id = site_id

    def of(self, url: str) -> str:
        plainest, next_best, *_ = markdown_paths(url)
        return str(next_best if url in self._rivals.get(plainest, ())[1:] else plainest)

    def rivals_of(self, urls: Iterable[str]) -> set[str]:
        """The documents whose path may depend on these URLs, as they want the same name as one of them."""
        wanting = defaultdict(set)
        for url in urls:
            wanting[markdown_paths(url)[0]].add(url)
        found = corpus_urls(self._db, self._site_id) if wanting else ()
        return {url for url in found if wanting.get(markdown_paths(url)[0], set()) - {url}}

    @cached_property
    def _rivals(self) -> dict[PurePosixPath, list[str]]:
        """The names that several documents want."""
        wanted, contested = set(), set()
        for url in corpus_urls(self._db, self._site_id):
            name = markdown_paths(url)[0]
            if hash(name) in wanted:
                contested.add(name)
            wanted.add(hash(name))
        rivals: dict[PurePosixPath, list[str]] = {name: [] for name in contested}
        for url in corpus_urls(self._db, self._site_id) if rivals else ():
            rivals.get(markdown_paths(url)[0], []).append(url)
        return rivals


def all_rows(db: Database, site_id: int | None, converter: Converter, form: Form) -> Iterator[Row]:
    paths, readings = FilePaths(db, site_id), map(converter.reading_of, corpus_pages(db, site_id))
    for reading, finish in started_ahead(readings, converter.start):
        if form.section_size:
            yield from section_rows(finish(), form.section_size)
        else:
            yield _visit_columns(reading.page) | page_row(finish(), paths)


def page_row(converted: Converted, paths: FilePaths) -> Row:
    """A page's document, without what changes from visit to visit."""
    page = converted.markdown
    return {
        "url": converted.url,
        "content_type": converted.reading.page.content_type,
        "title": converted.title,
        "description": page and page.description,
        "language": page and page.language,
        "hash": converted.hash,
        "path": paths.of(converted.url) if page and page.parts else None,
        "text": converted.text,
        "markdown": page and page.markdown,
    }


def section_rows(converted: Converted, size: int) -> Iterator[Row]:
    """A page's sections. No row holds its position, which an edit to another would change."""
    if not (page := converted.markdown):
        return
    for section in sections_of(page, size):
        yield {
            "id": str(uuid5(NAMESPACE_URL, f"{converted.url} {section.key}")),
            "url": anchored(converted.url, section.anchor),
            "page": converted.url,
            "title": converted.title,
            "language": page.language,
            "headings": section.headings,
            "hash": short_hash(json_text([section.headings, section.markdown])),
            "markdown": section.markdown,
        }


def anchored(url: str, anchor: str | None) -> str:
    # docsify has its anchors in `id`. In another app, that must not displace a parameter of the route.
    if anchor and (route := route_in(url)) and "?" not in route:
        return f"{url}?id={quote(anchor)}"
    return f"{url}#{quote(anchor, safe='/?:@!$&()*+,;=')}" if anchor else url


def _visit_columns(page: Page) -> Row:
    return {
        "url": page.url,
        "status_code": page.status_code,
        "content_type": page.content_type,
        "size": page.size,
        "ctime": page.ctime and iso_time(page.ctime),
        "mtime": page.mtime and iso_time(page.mtime),
    }
