"""Adds a feed while the engine runs: it is looked up first, so that a URL that is no feed is refused."""

from collections.abc import AsyncIterator
from dataclasses import replace
from typing import Any, Self

from scrapy import Spider
from scrapy.crawler import Crawler

from crawlproj.common.text import without_password
from crawlproj.common.urls import MAX_URL_LENGTH, Address, origin_of, parse_address
from crawlproj.crawl.summary import drop_reports
from crawlproj.errors import UsageError
from crawlproj.extensions.exit_status import ExitStatus
from crawlproj.extensions.tuning import drop_idle_components
from crawlproj.feeds import managing
from crawlproj.feeds.credentials import edited
from crawlproj.feeds.managing import Edits
from crawlproj.feeds.polling import look_up
from crawlproj.feeds.registry import FeedRow, NewFeed
from crawlproj.logins.sessions import refuse_global_credentials
from crawlproj.store.thread import StoreThread


async def add_feed(crawler: Crawler, address: Address, edits: Edits) -> tuple[FeedRow, str]:
    """Checks and adds a feed. Returns its row, and what to tell the user. Raises UsageError."""
    store = StoreThread.of(crawler)
    if known := await store.transact(managing.find, store.db, address.url):
        is_same_origin = origin_of(known.url) == origin_of(address.url)
        if any(edits.options.values()) and not is_same_origin:
            raise UsageError(f"this feed is at {known.url}: name it so to give it credentials")
        new, outage = NewFeed(known.url, address.url, address.login if is_same_origin else None), None
    else:
        new, outage = await look_up(crawler, address, options=edited(None, edits.options))
        edits = replace(edits, options={})
    done = await store.transact_or_refuse(managing.add, store.db, new, edits)
    remark = f" It could not be checked now: {outage}." if outage else ""
    return await store.transact_or_refuse(managing.meant_by, store.db, new.url), done + remark


class AddingSpider(Spider):
    """The spider that keeps the engine running for `scrapy feeds add`."""

    name = "feeds add"

    def __init__(self, address: Address, edits: Edits) -> None:
        super().__init__()
        self.done: str | None = None
        self._address = address
        self._edits = edits

    @classmethod
    def from_crawler(cls, crawler: Crawler, *args: Any, **kwargs: Any) -> Self:
        refuse_global_credentials(crawler.settings)
        drop_idle_components(crawler.settings)
        drop_reports(crawler.settings)
        return super().from_crawler(crawler, *args, **kwargs)

    async def start(self) -> AsyncIterator[Any]:
        try:
            _, self.done = await add_feed(self.crawler, self._address, self._edits)
        except Exception as error:
            ExitStatus.of(self.crawler).stop(error)
        return
        yield


def read_address(text: str) -> Address:
    try:
        address = parse_address(text)
    except ValueError as error:
        raise UsageError(f"cannot add {without_password(text)}: {error}") from None
    if len(address.url) > MAX_URL_LENGTH:
        raise UsageError(f"cannot add a URL of over {MAX_URL_LENGTH:,} characters")
    return address
