"""Keeps a folder of Markdown files in step with the live pages.

A file is the export's own if it names a source URL and lies where that URL's file may lie. So there
is no list to lose, and a user's copy of an exported file is the user's.
"""

import json
import os
import re
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from pathlib import Path, PurePosixPath

from crawlproj.changes.documents import StoredPage, started_ahead
from crawlproj.changes.reader import StoreReader
from crawlproj.common.file_names import markdown_paths
from crawlproj.common.files import replacing
from crawlproj.common.unfinished import clear_leftovers
from crawlproj.common.urls import origin_of_row
from crawlproj.content import pool
from crawlproj.content.markdown import read_markdown
from crawlproj.content.sections import MarkdownPage
from crawlproj.corpus.pages import Page, is_live, last_match, live_pages
from crawlproj.errors import OutputError
from crawlproj.fetching.host_records import knows_origin
from crawlproj.sites.registry import Site, crawling_site_ids, id_of
from crawlproj.store.urls import look_up

_OPENING = re.compile(rb'---\r?\nsource: (".*")\r?\ngenerator: crawlproj\r?\n')
_LONGEST_OPENING = 60_000


class MarkdownFolder:
    """An export folder with one Markdown file for each live page."""

    def __init__(self, reader: StoreReader, folder: Path) -> None:
        self._reader = reader
        self._folder = folder

    def update(self, site: Site | None) -> Counter[str]:
        """Updates the folder, and returns how many files were `written`, left `unchanged` and `removed`."""
        self._folder.mkdir(parents=True, exist_ok=True)
        for parent, _, names in os.walk(self._folder):
            clear_leftovers(Path(parent), names)
        counts = Counter[str]()
        for path, url in self._own_files():
            if not is_live(self._reader.db, url) and self._is_of_this_store(url):
                counts[self._remove(path)] += 1
        pages = live_pages(self._reader.db, id_of(site))
        for page, conversion in started_ahead(pages, partial(self._start_converting, site=site)):
            if page.digest not in self._reader.documents.damaged:
                counts.update(self._update_page(page, conversion.result() if conversion else None))
        return counts

    def _is_of_this_store(self, url: str) -> bool:
        """Whether this store has crawled the URL or its origin. Another may write to the same folder."""
        db = self._reader.db
        return bool(look_up(db, url)) or knows_origin(db, origin_of_row(url))

    def _update_page(self, page: Page, converted: MarkdownPage | None) -> Iterator[str]:
        paths = markdown_paths(page.url)
        own = [path for path in paths if self._is_plain(path) and self._source_of(path) == page.url]
        if own and not crawling_site_ids(self._reader.db, page.url):
            # No site fetches it any more, and the options that it was written under are gone.
            yield "unchanged"
            return
        text = _file_of(page, converted.title, converted.markdown) if converted else None
        if text is None:
            yield from map(self._remove, own)
        elif own and (self._folder / own[0]).read_bytes() == text:
            yield "unchanged"
        else:
            yield self._write(own[0] if own else self._free_path(page.url, paths), text)

    def _start_converting(self, page: Page, site: Site | None) -> Future[MarkdownPage | None] | None:
        view = self._reader.view_of(page.url, site)
        snapshot = last_match(self._reader, page, view)
        source = snapshot and self._reader.documents.source_of(StoredPage(page.url, snapshot, view.filter))
        return pool.submit(read_markdown, source, view.template) if source else None

    def _own_files(self) -> Iterator[tuple[PurePosixPath, str]]:
        for parent, _, names in os.walk(self._folder):
            folder = PurePosixPath(Path(parent).relative_to(self._folder).as_posix())
            for path in (folder / name for name in names if name.endswith(".md")):
                if (url := self._source_of(path)) and path in markdown_paths(url):
                    yield path, url

    def _source_of(self, path: PurePosixPath) -> str | None:
        file = self._folder / path
        with suppress(PermissionError, ValueError):
            if file.is_file() and not file.is_symlink():
                with file.open("rb") as opened:
                    opening = _OPENING.match(b"".join(opened.readline(_LONGEST_OPENING) for _ in range(3)))
                return str(json.loads(opening[1])) if opening else None
        return None

    def _is_plain(self, path: PurePosixPath) -> bool:
        """Whether no link leads the path elsewhere, and no file stands where it needs a folder."""
        parents = [self._folder / parent for parent in path.parents[:-1]]
        return not any(parent.is_symlink() or (parent.exists() and not parent.is_dir()) for parent in parents)

    def _free_path(self, url: str, paths: list[PurePosixPath]) -> PurePosixPath:
        for path in paths:
            if self._is_plain(path) and not os.path.lexists(self._folder / path):
                return path
        raise OutputError(f"other files in {self._folder} have taken every name for {url}")

    def _write(self, path: PurePosixPath, text: bytes) -> str:
        (self._folder / path).parent.mkdir(parents=True, exist_ok=True)
        with replacing(self._folder / path) as file:
            file.write(text)
        return "written"

    def _remove(self, path: PurePosixPath) -> str:
        (self._folder / path).unlink()
        with suppress(OSError):
            for parent in path.parents[:-1]:
                (self._folder / parent).rmdir()
        return "removed"


def _file_of(page: Page, title: str, text: str) -> bytes:
    # A JSON string is a YAML string too.
    opening = f"source: {json.dumps(page.url)}\ngenerator: crawlproj\ntitle: {_quoted(title)}"
    return f"---\n{opening}\n---\n\n{text}".encode(errors="replace")


def _quoted(title: str) -> str:
    return json.dumps("".join(filter(str.isprintable, title)), ensure_ascii=False).replace("<", "\\u003c")
