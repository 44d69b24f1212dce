"""What a crawl reads from the store to judge an answer by: the page's copy, and its site's template."""

from crawlproj.changes.documents import Documents, StoredPage
from crawlproj.changes.versions import Snapshot
from crawlproj.common.urls import origin_of
from crawlproj.content.document import Source
from crawlproj.content.template import NO_TEMPLATE, Template
from crawlproj.sites.frontier import Claim
from crawlproj.sites.templates import Known, templates_of
from crawlproj.store.thread import StoreThread


class StoredPages:
    """One process's view of the stored pages. Without a store, it knows none."""

    def __init__(self, store: StoreThread | None) -> None:
        self._store = store
        self._templates: dict[int, dict[str, Known]] = {}

    async def source(self, claim: Claim) -> Source | None:
        """The copy that the page had when it was claimed."""
        if not (self._store and claim.digest):
            return None
        page = StoredPage(claim.url, Snapshot(claim.digest, claim.content_type, None, 0), claim.filter)
        return await self._store.read(Documents(self._store.db).source_of, page)

    async def template(self, claim: Claim) -> Template:
        if not (self._store and claim.site_id):
            return NO_TEMPLATE
        if claim.site_id not in self._templates:
            self._templates[claim.site_id] = await self._store.read(
                templates_of, self._store.db, claim.site_id
            )
        return self._templates[claim.site_id].get(origin_of(claim.request_url), Known()).template
