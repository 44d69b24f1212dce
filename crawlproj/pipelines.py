"""The item pipelines that upsert link and response items into the store."""

from collections.abc import Callable, Iterable
from contextvars import ContextVar
from typing import Any

from itemadapter import ItemAdapter
from scrapy.crawler import Crawler

from crawlproj.common.http import NOT_MODIFIED, Outcome, header_text
from crawlproj.common.urls import identity
from crawlproj.crawl.recorder import PageRecorder
from crawlproj.extensions import Component
from crawlproj.items import LinkItem, PageItem, VisitedPage
from crawlproj.sites.link_graph import PageLinks
from crawlproj.sites.scope import LinkKind
from crawlproj.store.thread import StoreThread
from crawlproj.store.visits import Visit

# An item passes all pipelines in one task, whatever object each of them returns.
_yielded: ContextVar[Any] = ContextVar("yielded", default=None)


class YieldedItemPipeline:
    """The first pipeline. It notes the item as the spider yielded it, as a user's pipeline may replace it."""

    def process_item(self, item: Any) -> Any:
        _yielded.set(item)
        return item


class StorePipeline(Component):
    """Stores the `site` spider's pages, and other spiders' items that have the same fields."""

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self._store = StoreThread.of(crawler)
        self._recorder = PageRecorder.of(crawler)

    async def process_item(self, item: Any) -> Any:
        yielded = _yielded.get()
        # The variable may outlive the item, and must not keep the body.
        _yielded.set(None)
        if isinstance(yielded, PageItem) and yielded.page:
            self._store_page(yielded, yielded.page, item)
        else:
            self._store_fields(ItemAdapter(item))
        await self._store.wait_for_room()
        return item

    def _store_page(self, yielded: PageItem, page: VisitedPage, item: Any) -> None:
        if isinstance(yielded, LinkItem):
            # An earlier pipeline may have edited the links.
            fields = {**yielded, **ItemAdapter(item)}
            kind = LinkKind.REDIRECT if page.visit.outcome is Outcome.REDIRECT else LinkKind.LINK
            page.links = _links(page.visit.url, fields["links"], fields["assets"] or [], kind)
            if page.nofollow and kind is LinkKind.LINK:
                page.links = page.links.with_nofollow(set(page.nofollow))
            return
        self._recorder.record(page.visit)
        if page.links:
            self._recorder.record(page.links)

    def _store_fields(self, fields: ItemAdapter) -> None:
        if "source" in fields and "links" in fields:
            if url := identity(fields["source"]):
                self._recorder.record(
                    _links(url, _identities(fields["links"]), _identities(fields.get("assets")))
                )
        elif "url" in fields and "status_code" in fields:
            self._recorder.record(_visit_of(fields, self._store.now()))


def _visit_of(fields: ItemAdapter, now: float) -> Visit:
    status_code = _optional(int, fields["status_code"])
    return Visit(
        identity(fields["url"]) or fields["url"],
        now,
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
