"""What a spider yields for each page: first its links, then its response."""

from typing import Self

from scrapy import Field, Item

from crawlproj.store.records import Visit


class LinkItem(Item):
    source = Field()
    links = Field()
    """The URLs that the page links or redirects to."""
    assets = Field()
    """Its images, scripts and styles."""


class ResponseItem(Item):
    """The page's row in the `urls` table, as this visit leaves it."""

    url = Field()
    status_code = Field()
    content_type = Field()
    size = Field()
    not_modified = Field()
    """The server answered 304, and the fields above are the stored ones."""
    error = Field()
    """Why there was no answer."""

    # Not a field, so that no export holds a body or a header.
    _visit: Visit | None = None

    @classmethod
    def of(cls, visit: Visit) -> Self:
        item = cls(
            url=visit.url,
            status_code=visit.status_code,
            content_type=visit.content_type,
            size=visit.size,
            not_modified=visit.not_modified,
            error=visit.error,
        )
        item._visit = visit
        return item

    @property
    def visit(self) -> Visit | None:
        return self._visit
