"""Keeps a folder of Markdown files in step with the live pages.

A file is the export's own if it names a source URL and lies where that URL's file may lie. So there
is no list to lose, and a user's copy of an exported file is the user's.
"""

import json
import os
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

from crawlproj.changes.reader import StoreReader
from crawlproj.common.file_names import markdown_paths
from crawlproj.common.files import replacing
from crawlproj.common.urls import identity, origin_of
from crawlproj.content.markdown import read_markdown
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
        self._archive = reader
        self._folder = folder

    def update(self, site: Site | None) -> Counter[str]:
        """Updates the folder, and returns how many files were `written`, left `unchanged` and `removed`."""
        self._folder.mkdir(parents=True, exist_ok=True)
        counts = Counter[str]()
        for path, url in self._own_files():
            if not is_live(self._archive.db, url) and self._is_of_this_store(url):
                counts[self._remove(path)] += 1
        for page in live_pages(self._archive.db, id_of(site)):
            counts.update(self._update_page(page, site))
        return counts

    def _is_of_this_store(self, url: str) -> bool:
        """Whether this store has crawled the URL or its origin. Another may write to the same folder."""
        db = self._archive.db
        return bool(look_up(db, url)) or knows_origin(db, origin_of(identity(url) or "http://_/"))

    def _update_page(self, page: Page, site: Site | None) -> Iterator[str]:
        paths = markdown_paths(page.url)
        own = [path for path in paths if self._is_plain(path) and self._source_of(path) == page.url]
        if own and not crawling_site_ids(self._archive.db, page.url):
            # No site fetches it any more, and the options that it was written under are gone.
            yield "unchanged"
            return
        text = self._text_of(page, site)
        if text is None:
            yield from map(self._remove, own)
        elif own and (self._folder / own[0]).read_bytes() == text:
            yield "unchanged"
        else:
            yield self._write(own[0] if own else self._free_path(page.url, paths), text)

    def _text_of(self, page: Page, site: Site | None) -> bytes | None:
        content_filter = self._archive.filter_of(page.url, site)
        match = last_match(self._archive, page, content_filter) if content_filter.select else None
        snapshot = match[0] if match else page.snapshot
        body = snapshot and self._archive.body(snapshot)
        if snapshot is None or body is None:
            return None
        found = read_markdown(identity(page.url) or page.url, snapshot.content_type, body, content_filter)
        if found is None:
            return None
        title, text = found
        # A JSON string is a YAML string too.
        opening = f"source: {json.dumps(page.url)}\ngenerator: crawlproj\ntitle: {_quoted(title)}"
        return f"---\n{opening}\n---\n\n{text}".encode(errors="replace")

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


def _quoted(title: str) -> str:
    return json.dumps("".join(filter(str.isprintable, title)), ensure_ascii=False).replace("<", "\\u003c")
