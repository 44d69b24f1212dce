"""Upserts link and response items into the store."""

from collections.abc import Callable, Iterable
from typing import Any, Self

from itemadapter import ItemAdapter
from scrapy.crawler import Crawler

from crawlproj.common.http import NOT_MODIFIED, Outcome, header_text
from crawlproj.common.urls import identity
from crawlproj.sites.link_graph import PageLinks
from crawlproj.sites.scope import LinkKind
from crawlproj.store.thread import StoreThread
from crawlproj.store.visits import Visit


class StorePipeline:
    """Takes any item type with the fields of a `LinkItem` or a `ResponseItem`; other items pass by."""

    def __init__(self, store: StoreThread) -> None:
        self._store = store
        self._held_links: dict[str, ItemAdapter] = {}

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(StoreThread.of(crawler))

    async def process_item(self, item: Any) -> Any:
        fields = ItemAdapter(item)
        if "source" in fields and "links" in fields:
            self._store_links(fields)
        elif "url" in fields and "status_code" in fields:
            self._store_visit(getattr(item, "visit", None) or self._visit_of(fields))
            await self._store.wait_for_room()
        return item

    def _store_links(self, fields: ItemAdapter) -> None:
        source = fields["source"]
        if source in self._store.claimed:
            # They are committed with the page's row or not at all.
            self._held_links[source] = fields
        elif url := identity(source):
            self._store.record(_links(url, _identities(fields["links"]), _identities(fields.get("assets"))))

    def _store_visit(self, visit: Visit) -> None:
        if (held := self._held_links.pop(visit.url, None)) is not None:
            kind = LinkKind.REDIRECT if visit.outcome is Outcome.REDIRECT else LinkKind.LINK
            self._store.record(_links(visit.url, held["links"], held.get("assets") or [], kind))
        self._store.record(visit)

    def _visit_of(self, fields: ItemAdapter) -> Visit:
        status_code = _optional(int, fields["status_code"])
        return Visit(
            identity(fields["url"]) or fields["url"],
            self._store.now(),
            status_code,
            _optional(header_text, fields.get("content_type")),
            _optional(int, fields.get("size")),
            not_modified=bool(fields.get("not_modified")) or status_code == NOT_MODIFIED,
            error=_optional(header_text, fields.get("error")),
        )


def _links(source: str, links: list[str], assets: list[str], kind: LinkKind = LinkKind.LINK) -> PageLinks:
    return PageLinks(source, {kind: list(links), LinkKind.ASSET: list(assets)})


def _identities(urls: Iterable[str] | None) -> list[str]:
    return list(filter(None, map(identity, urls or ())))


def _optional(convert: Callable[[Any], object], value: object) -> Any:
    return None if value is None else convert(value)
