"""Polls the feeds that are due."""

import asyncio
import logging
import time
from collections import Counter
from hashlib import sha256
from typing import NamedTuple

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response

from crawlproj.common.http import NOT_MODIFIED, Outcome, header_value, outcome_of
from crawlproj.common.text import printable
from crawlproj.common.urls import Address, origin_of
from crawlproj.errors import CrawlError, UsageError
from crawlproj.feeds import entries
from crawlproj.feeds.parser import Feed, NoFeedError, advertised_feed, read_feed
from crawlproj.feeds.registry import DueFeed, NewFeed, Version, claim_due, end_poll, feed_id_of, set_columns
from crawlproj.fetching import meta
from crawlproj.fetching.failures import RequestBlocked, describe, why_not_a_page
from crawlproj.fetching.requests import run_errand
from crawlproj.fetching.validators import trusts_validators, usable_last_modified, validator_headers
from crawlproj.items import EntryItem
from crawlproj.store.database import Database
from crawlproj.store.thread import StoreThread
from crawlproj.store.visits import Block

logger = logging.getLogger(__name__)

# Far more than are downloaded at once, so that the feeds of one slow host do not take every place.
_MOST_CLAIMS = 2048


class Poll(NamedTuple):
    source: DueFeed
    """Another than was asked for, where that was a page that advertises it."""
    feed: Feed | None = None
    """None: it is unchanged, or there is an error."""
    version: Version | None = None
    error: str | None = None
    is_outage: bool = False


async def poll(crawler: Crawler, source: DueFeed, *, may_be_a_page: bool = True) -> Poll:
    answer = await run_errand(crawler, _request(crawler, source))
    if isinstance(answer, CrawlError):
        raise answer
    if not isinstance(answer, Response):
        may_pass = isinstance(answer, RequestBlocked) and answer.block not in (Block.ROBOTS, Block.PRIVATE)
        return Poll(
            source, error=describe(answer), is_outage=may_pass or not isinstance(answer, IgnoreRequest)
        )
    if answer.status == NOT_MODIFIED and source.digest:
        return Poll(source)
    if flaw := why_not_a_page(answer):
        return Poll(source, error=flaw, is_outage=outcome_of(answer.status) is Outcome.FAILED)
    document = (answer.url, header_value(answer.headers, "Content-Type"), answer.body)
    try:
        version = _version_of(answer)
        is_unchanged = version.digest == source.digest
        return Poll(source, None if is_unchanged else await asyncio.to_thread(read_feed, *document), version)
    except NoFeedError as error:
        # Once a feed has been read, a page in its place is an error page, whatever that advertises.
        if (
            may_be_a_page
            and not source.digest
            and (url := await asyncio.to_thread(advertised_feed, *document))
        ):
            return await poll(crawler, _advertised(source, answer, url), may_be_a_page=False)
        return Poll(source, error=str(error))


async def look_up(crawler: Crawler, address: Address, *, trusted: bool = True) -> tuple[NewFeed, str | None]:
    """The feed that an address stands for, and why it could not be checked now. Raises UsageError."""
    found = await poll(crawler, DueFeed(0, address.url, address.login, trusted))
    if found.error and not found.is_outage:
        raise UsageError(f"cannot add {found.source.url}: {found.error}")
    own_words = found.feed[:2] if found.feed else (None, None)
    return NewFeed(
        found.source.url, address.url, found.source.login, found.source.trusted, *own_words
    ), found.error


class Poller:
    def __init__(self, crawler: Crawler, worker_id: int) -> None:
        self.counts: Counter[str] = Counter()
        self.failing: dict[str, str] = {}
        """The cause, by URL."""
        self._crawler = crawler
        self._store = StoreThread.of(crawler)
        self._worker_id = worker_id
        self._polls: set[asyncio.Task[list[EntryItem]]] = set()

    @property
    def is_busy(self) -> bool:
        return bool(self._polls)

    async def start_on_due(self, due_by: float) -> None:
        store, room = self._store, _MOST_CLAIMS - len(self._polls)
        for feed in await store.transact(claim_due, store.db, self._worker_id, due_by, room):
            self._polls.add(asyncio.create_task(self._poll(feed)))

    def take_items(self) -> list[EntryItem]:
        done = {each for each in self._polls if each.done()}
        self._polls -= done
        return [item for each in done for item in each.result()]

    def stop(self) -> None:
        for unfinished in self._polls:
            unfinished.cancel()

    async def _poll(self, due: DueFeed) -> list[EntryItem]:
        found, store = await poll(self._crawler, due), self._store
        items, error = await store.transact(_record, store.db, due, found, store.now())
        self.counts.update(polled=1, failed=bool(error), new=len(items))
        if error and error != self.failing.get(due.url):
            logger.warning("%s", printable(f"{due.url} is failing: {error}."))
        if error:
            self.failing[due.url] = error
        else:
            self.failing.pop(due.url, None)
        return items


def _record(db: Database, due: DueFeed, found: Poll, now: float) -> tuple[list[EntryItem], str | None]:
    """One transaction holds the entries, their messages, and the new validators."""
    source = found.source
    if found.feed and source.url != due.url:
        if feed_id_of(db, source.url) in (None, due.feed_id):
            set_columns(db, due.feed_id, url=source.url, login=source.login, trusted=source.trusted)
        else:
            found = Poll(due, error=f"it stands for {source.url}, which is a feed of its own here")
    new = entries.take_in(db, due.feed_id, found.feed, now) if found.feed else []
    end_poll(db, due.feed_id, now, found.error, found.version)
    return [EntryItem.of(source.url, entry) for entry in new], found.error


def _request(crawler: Crawler, source: DueFeed) -> Request:
    is_conditional = trusts_validators(source.url, source.downloaded_at, time.time())
    headers = validator_headers(source.etag, source.last_modified) if is_conditional else {}
    if source.login:
        headers["Authorization"] = source.login.encode()
    headers["Accept"] = b"application/atom+xml, application/rss+xml, application/feed+json, */*;q=0.8"
    flags = {
        meta.TRUSTED: bool(source.trusted),
        meta.BODY_LIMIT: crawler.settings.getint("DOWNLOAD_MAXSIZE"),
        "verbatim_url": True,
    }
    return Request(source.url, headers=headers, meta=flags)


def _version_of(answer: Response) -> Version:
    etag, modified = (header_value(answer.headers, name) or None for name in ("ETag", "Last-Modified"))
    return Version(
        etag, usable_last_modified(modified, time.time()), sha256(answer.body).hexdigest(), time.time()
    )


def _advertised(source: DueFeed, page: Response, url: str) -> DueFeed:
    login = source.login if origin_of(url) == origin_of(source.url) else None
    return source._replace(url=url, login=login, trusted=bool(page.meta.get(meta.TRUSTED)))
