"""The store as reports read it: the URL or site that a user means, and a page's content."""

from functools import cache, partial
from typing import NamedTuple

from crawlproj.changes.documents import Documents, StoredPage
from crawlproj.changes.log import project_names
from crawlproj.changes.versions import Snapshot, stored_snapshot
from crawlproj.common.file_names import absolute_path
from crawlproj.common.text import without_password
from crawlproj.common.urls import origin_of_row, spellings
from crawlproj.content.document import Document
from crawlproj.content.filters import WHOLE_PAGE, ContentFilter
from crawlproj.content.template import NO_TEMPLATE, Template
from crawlproj.errors import UsageError
from crawlproj.sites.link_graph import redirect_target
from crawlproj.sites.registry import Site, Sites, crawling_site_ids, site_names
from crawlproj.sites.scope import MAX_REDIRECTS
from crawlproj.sites.templates import Known, templates_of
from crawlproj.store.database import Database
from crawlproj.store.urls import look_up

_NAMES_TO_SUGGEST = 3


class View(NamedTuple):
    """All that decides what counts on a page: the user's filter, and the learned template."""

    filter: ContentFilter = WHOLE_PAGE
    template: Template = NO_TEMPLATE


class StoreReader:
    """What commands and the dashboard read the store through."""

    def __init__(self, db: Database) -> None:
        self.db = db
        self.sites = Sites(db)
        self.documents = Documents(db)
        self._templates = cache(partial(templates_of, db))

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

    def view_of(self, url: str, site: Site | None) -> View:
        """What counts on a page. A crawled site goes before a watch list, which may want one figure."""
        sites = [site] if site else list(map(self.sites.get, crawling_site_ids(self.db, url)))
        sites = [each for each in sites if not each.is_list] or sites
        views = [View(each.filter_for(url), self._template_of(each, url)) for each in sites]
        return max(
            views, key=lambda view: (view.filter != WHOLE_PAGE, bool(view.template.places)), default=View()
        )

    def document(self, url: str, snapshot: Snapshot, view: View) -> Document:
        return self.documents.read(StoredPage(url, snapshot, view.filter))

    def _template_of(self, site: Site, url: str) -> Template:
        return self._templates(site.site_id).get(origin_of_row(url), Known()).template


def _some_of(names: list[str]) -> str:
    return ", ".join(names[:_NAMES_TO_SUGGEST] + ["..."] * (len(names) > _NAMES_TO_SUGGEST)) or "none"


def _with_other_ending(url: str) -> str:
    return url.removesuffix("/") if url.endswith("/") else url + "/"
