"""The items that the spiders yield: a page's links and then its response, or a feed's new entry."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from scrapy import Field, Item

from crawlproj.sites.link_graph import PageLinks
from crawlproj.store.visits import Visit


@dataclass(slots=True)
class VisitedPage:
    """A page on its way through the pipelines, with the body and headers that its items leave out."""

    visit: Visit
    links: PageLinks | None = None
    """They wait here for the `ResponseItem`, so that both are committed together."""
    nofollow: Sequence[str] = ()
    """Those of its links that say `rel=nofollow`."""

    def __deepcopy__(self, _: object) -> Self:
        """The copies of a page's two items must still meet in one page."""
        return self


class PageItem(Item):
    """An item of the `site` spider. Its page is no field, so no export holds a body or a header."""

    _page: VisitedPage | None = None

    @property
    def page(self) -> VisitedPage | None:
        return self._page

    def of_page(self, page: VisitedPage | None) -> Self:
        self._page = page
        return self

    def copy(self) -> Self:
        return super().copy().of_page(self._page)


class LinkItem(PageItem):
    """A page's links, which replace the stored ones."""

    source = Field()
    links = Field()
    """The URLs that the page links or redirects to."""
    assets = Field()
    """Its images, scripts and styles."""


class ResponseItem(PageItem):
    """The page's row in the `urls` table, as this visit leaves it."""

    url = Field()
    status_code = Field()
    content_type = Field()
    size = Field()
    not_modified = Field()
    """The server answered 304, and the fields above are the stored ones."""
    error = Field()
    """Why there was no answer."""

    @classmethod
    def of(cls, page: VisitedPage) -> Self:
        return cls({name: getattr(page.visit, name) for name in cls.fields}).of_page(page)


class EntryItem(Item):
    """A new entry of a feed."""

    feed = Field()
    id = Field()
    title = Field()
    link = Field()
    published = Field()
    summary = Field()
