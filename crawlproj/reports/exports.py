"""The live pages as rows, for JSON Lines and CSV."""

from collections.abc import Iterator

from crawlproj.parsing.content import Content
from crawlproj.reports.archive import Archive
from crawlproj.rules.headers import media_type
from crawlproj.rules.moments import iso_time
from crawlproj.rules.views import View
from crawlproj.store.pages import Page, live_pages
from crawlproj.store.sites import Site, id_of
from crawlproj.store.versions import Snapshot, versions_of

CSV_COLUMNS = ("url", "status_code", "content_type", "size", "ctime", "mtime", "title")


def page_rows(archive: Archive, site: Site | None, *, with_text: bool) -> Iterator[dict[str, object]]:
    for page in live_pages(archive.db, id_of(site)):
        needs_body = with_text or media_type(page.content_type) != "application/pdf"
        found = last_match(archive, page, archive.view_of(page.url, site)) if needs_body else None
        content = found[1] if found else Content(None)
        yield {
            "url": page.url,
            "status_code": page.status_code,
            "content_type": page.content_type,
            "size": page.size,
            "ctime": page.ctime and iso_time(page.ctime),
            "mtime": page.mtime and iso_time(page.mtime),
            "title": content.title or None,
            "text": None if content.lines is None else "\n".join(content.lines),
        }


def last_match(archive: Archive, page: Page, view: View) -> tuple[Snapshot, Content] | None:
    """The stored copy, or while `select` matches nothing in that, the last version in which it did."""
    for snapshot in _newest_first(archive, page):
        if content := archive.content(page.url, snapshot, view, to_compare=False):
            return snapshot, content
    return None


def _newest_first(archive: Archive, page: Page) -> Iterator[Snapshot]:
    if page.snapshot:
        yield page.snapshot
        yield from (version.snapshot for version in reversed(versions_of(archive.db, page.url)))
