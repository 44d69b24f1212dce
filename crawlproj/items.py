"""What the spiders yield: for each page its links and then its response, and each new entry of a feed."""

from typing import Self

from scrapy import Field, Item

from crawlproj.common.times import iso_time
from crawlproj.feeds.parser import Entry
from crawlproj.store.visits import Visit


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


class EntryItem(Item):
    feed = Field()
    id = Field()
    title = Field()
    link = Field()
    published = Field()
    summary = Field()

    @classmethod
    def of(cls, feed_url: str, entry: Entry) -> Self:
        published = None if entry.published is None else iso_time(entry.published)
        return cls(
            feed=feed_url,
            id=entry.guid,
            title=entry.title,
            link=entry.link,
            published=published,
            summary=entry.summary,
        )
