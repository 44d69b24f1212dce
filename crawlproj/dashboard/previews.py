"""Shows what would count on a page before it is added.

A child process crawls the one page into a store that is thrown away, so all the rules of a real crawl hold.
"""

import threading
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from crawlproj.changes.reader import StoreReader
from crawlproj.common.text import one_line, shortened
from crawlproj.common.urls import Address, folder_of
from crawlproj.content import pool
from crawlproj.content.blocks import text_of
from crawlproj.content.document import Source
from crawlproj.content.html import is_html, is_rendered, parse_html
from crawlproj.dashboard import actions
from crawlproj.dashboard.input_checks import ADDRESS, FieldError, checked_edits
from crawlproj.dashboard.subprocesses import run_module
from crawlproj.errors import UsageError
from crawlproj.feeds.parser import Feed, NoFeedError, advertised_feed, read_feed
from crawlproj.sites.registry import Site
from crawlproj.sites.starts import moves_of
from crawlproj.store.opening import open_store

MOST_SECONDS = 60
_MOST_LINES = 300
_LONGEST_LINE = 1000
_AT_ONCE = threading.BoundedSemaphore(2)
# Somebody is waiting, and can try again.
_SETTINGS = ("RETRY_TIMES=0", "DOWNLOAD_TIMEOUT=20", "FEEDS={}", "LOG_FILE=")


class Preview(NamedTuple):
    """What one page came to."""

    url: str
    problem: str | None = None
    """Why there is no page to show."""
    title: str = ""
    lines: Sequence[str] = ()
    more_lines: int = 0
    remark: str | None = None
    is_rendered: bool = False
    feed: Feed | None = None
    """The page is itself a feed."""
    advertised_feed: str | None = None
    main_part: str | None = None
    """A selector to suggest."""

    @property
    def folder(self) -> str:
        return folder_of(self.url)


def preview(
    start: Address, options: Mapping[str, str], *, is_row: bool = False, settings: Sequence[str] = ()
) -> Preview:
    """Fetches a start URL or a list's row under these options. `settings` are the service's `NAME=VALUE`."""
    alone = {"max_depth": "0", "external": "", "assets": "", "notify": ""}
    edits = checked_edits(options, {}) | alone
    with TemporaryDirectory(prefix="crawlproj-preview-") as folder:
        location = Path(folder) / "preview.db"
        with closing(open_store(location)) as db:
            reader = StoreReader(db)
            site = actions.add_alone(reader, start, edits, is_row=is_row)
            said = _crawl(location, settings)
            return _read(reader, reader.sites.reread(site.site_id), start.url, said)


def _crawl(location: Path, settings: Sequence[str]) -> str:
    """Crawls the store's one site, and returns the last thing that the crawl said."""
    flags = [f"--set={each}" for each in (*settings, *_SETTINGS, f"CRAWL_DB={location}")]
    if not _AT_ONCE.acquire(timeout=MOST_SECONDS):
        raise FieldError({ADDRESS: "other previews are under way: try again in a moment"})
    try:
        ending = run_module(["scrapy", "crawl", "site", *flags], {}, MOST_SECONDS)
    except TimeoutError:
        return f"It did not answer within {MOST_SECONDS} seconds."
    finally:
        _AT_ONCE.release()
    return one_line(ending.last_line, _LONGEST_LINE)


def _read(reader: StoreReader, site: Site, start: str, said: str) -> Preview:
    try:
        url, snapshot = reader.page_meant_by(start)
    except UsageError:
        stored = reader.db.value("SELECT max(problem) FROM run_sites")
        moves = [
            f"It redirects to another site. Paste {each.target}" for each in moves_of(reader.db, site.site_id)
        ]
        return Preview(start, next(iter(moves), stored or said or "It gave no page."))
    source = Source(url, snapshot.content_type, reader.documents.body_of(url, snapshot) or b"")
    found = pool.submit(_offers_of, source).result() or Preview(url)
    document = reader.document(url, snapshot, reader.view_of(url, site))
    lines = list(filter(None, map(text_of, document.blocks or [])))
    if document.is_unmatched:
        remark: str | None = "select matches nothing on this page, so no change could be noticed."
    elif document.blocks is None:
        remark = "This file has no text that can be read, so any change to its bytes will count."
    else:
        remark = document.warning if lines else "No text counts on this page."
    return found._replace(
        title=document.title,
        lines=[shortened(line, _LONGEST_LINE) for line in lines[:_MOST_LINES]],
        more_lines=max(0, len(lines) - _MOST_LINES),
        remark=remark,
        is_rendered=is_rendered(snapshot.content_type),
    )


def _offers_of(source: Source) -> Preview:
    """The feed that a body is, or else the one that it advertises, and its main part."""
    url, content_type, body, _ = source
    with suppress(NoFeedError):
        return Preview(url, feed=read_feed(url, content_type, body))
    if not is_html(content_type, body):
        return Preview(url)
    tree = parse_html(url, content_type, body).tree
    main_part = next((each for each in ("main", "[role=main]", "article") if len(tree.css(each)) == 1), None)
    return Preview(url, advertised_feed=advertised_feed(url, content_type, body), main_part=main_part)
