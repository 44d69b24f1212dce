"""The store as reports read it: the URL or site that a user means, and a page's content."""

from crawlproj.changes.log import project_names
from crawlproj.changes.versions import Snapshot, stored_snapshot
from crawlproj.common.file_names import absolute_path
from crawlproj.common.text import without_password
from crawlproj.common.urls import identity, spellings
from crawlproj.content.extraction import Content, read_content
from crawlproj.content.filters import WHOLE_PAGE, ContentFilter
from crawlproj.errors import UsageError
from crawlproj.sites.link_graph import redirect_target
from crawlproj.sites.registry import Site, Sites, crawling_site_ids, site_names
from crawlproj.sites.scope import MAX_REDIRECTS
from crawlproj.store.copies import body_with_digest
from crawlproj.store.database import Database
from crawlproj.store.urls import look_up

_NAMES_TO_SUGGEST = 3


class StoreReader:
    """What commands and the dashboard read the store through."""

    def __init__(self, db: Database) -> None:
        self.db = db
        self.sites = Sites(db)

    def site_meant_by(self, typed: str) -> Site:
        names = [*spellings(typed), str(absolute_path(typed))]
        for name in [*names, *map(_with_other_ending, names)]:
            if site := self.sites.named(name):
                return site
        hint = _some_of([site.name for site in site_names(self.db)])
        raise UsageError(f"no site is remembered as {without_password(typed)}; there is {hint}")

    def project_meant_by(self, typed: str) -> str:
        if typed not in (known := project_names(self.db)):
            raise UsageError(f"no spider named {typed} has run with the add-on; there is {_some_of(known)}")
        return typed

    def url_meant_by(self, typed: str) -> str:
        for url in spellings(typed):
            if look_up(self.db, url):
                return url
        raise UsageError(f"the store does not know {without_password(typed)}")

    def page_meant_by(self, typed: str) -> tuple[str, Snapshot]:
        """The URL and its stored copy. A URL that was never a page stands for the one it redirects to."""
        first = self.url_meant_by(typed)
        url: str | None = first
        for _ in range(MAX_REDIRECTS):
            if url and (snapshot := stored_snapshot(self.db, url)):
                return url, snapshot
            url = url and redirect_target(self.db, url)
        raise UsageError(f"no copy of {without_password(first)} is stored: it has not been crawled as a page")

    def filter_of(self, url: str, site: Site | None) -> ContentFilter:
        """A page's filter. A crawled site's goes before a watch list's, which may want one figure."""
        sites = [site] if site else list(map(self.sites.get, crawling_site_ids(self.db, url)))
        filters = (each.filter_for(url) for each in [each for each in sites if not each.is_list] or sites)
        return next(
            (content_filter for content_filter in filters if content_filter != WHOLE_PAGE), WHOLE_PAGE
        )

    def body(self, snapshot: Snapshot) -> bytes | None:
        return body_with_digest(self.db, snapshot.digest)

    def content(
        self, url: str, snapshot: Snapshot, content_filter: ContentFilter, *, to_compare: bool = True
    ) -> Content | None:
        body = self.body(snapshot)
        return read_content(
            identity(url) or url, snapshot.content_type, body, content_filter, to_compare=to_compare
        )


def _some_of(names: list[str]) -> str:
    return ", ".join(names[:_NAMES_TO_SUGGEST] + ["..."] * (len(names) > _NAMES_TO_SUGGEST)) or "none"


def _with_other_ending(url: str) -> str:
    return url.removesuffix("/") if url.endswith("/") else url + "/"
