"""Polls the feeds that are due."""

import asyncio
import logging
from collections import Counter
from itertools import takewhile
from typing import NamedTuple

from scrapy.crawler import Crawler
from scrapy.http import Response

from crawlproj.common.http import header_value
from crawlproj.common.text import printable
from crawlproj.common.times import iso_time
from crawlproj.common.urls import MAX_URL_LENGTH, Address, has_userinfo, host_of, origin_of, resolve
from crawlproj.errors import UsageError
from crawlproj.extensions import NOTICE
from crawlproj.feeds import entries
from crawlproj.feeds.credentials import credentials_of, for_another_origin
from crawlproj.feeds.parser import Entry, Feed, NoFeedError, advertised_feed, read_feed
from crawlproj.feeds.registry import (
    DueFeed,
    NewFeed,
    claim_due,
    end_poll,
    feed_id_of,
    is_still_claimed,
    set_columns,
)
from crawlproj.fetching.meta import TRUSTED
from crawlproj.fetching.requests import Access, DownloadError, revalidate
from crawlproj.fetching.validators import Validators
from crawlproj.items import EntryItem
from crawlproj.logins.sessions import Sessions
from crawlproj.store.database import Database
from crawlproj.store.thread import StoreThread

logger = logging.getLogger(__name__)

# Far more than are downloaded at once, so that the feeds of one slow host do not take every place.
_MOST_CLAIMS = 2048
_PERMANENT_REDIRECTS = (301, 308)
_ACCEPT = "application/atom+xml, application/rss+xml, application/feed+json, */*;q=0.8"


class Poll(NamedTuple):
    """What one request for a feed came to."""

    source: DueFeed
    """The feed. If the URL that was added is a page that advertises a feed, it is that feed."""
    feed: Feed | None = None
    """None: it is unchanged, or there is an error."""
    validators: Validators | None = None
    error: str | None = None
    is_outage: bool = False
    moved: DueFeed | None = None
    """The feed at the address that it has moved to for good."""


async def poll(crawler: Crawler, source: DueFeed, *, may_be_a_page: bool = True) -> Poll:
    """Asks for one feed, under the same robots.txt, pace and retries as a page."""
    credentials, sessions = credentials_of(source.url, source.login, source.options), Sessions.of(crawler)
    sessions.drop_if_outdated(credentials)
    if problem := await sessions.problem_with(credentials):
        return Poll(source, error=f"it {problem}")
    access = Access(source.trusted, {"Accept": _ACCEPT}, source.asks_for_english, credentials)
    try:
        response, validators = await revalidate(crawler, source.url, access, source.validators)
    except DownloadError as error:
        return Poll(source, error=str(error), is_outage=error.is_outage)
    if validators.digest == source.digest:
        return Poll(source, None, validators, moved=_moved(source, response))
    document = (response.url, header_value(response.headers, "Content-Type"), response.body)
    try:
        feed = await asyncio.to_thread(read_feed, *document)
        return Poll(source, feed, validators, moved=_moved(source, response))
    except NoFeedError as error:
        # Once a feed has been read, a page in its place is an error page, whatever that advertises.
        is_new = may_be_a_page and not source.digest
        if is_new and (url := await asyncio.to_thread(advertised_feed, *document)):
            return await poll(crawler, _advertised(source, response, url), may_be_a_page=False)
        return Poll(source, error=str(error))


async def look_up(
    crawler: Crawler, address: Address, *, trusted: bool = True, options: str | None = None
) -> tuple[NewFeed, str | None]:
    """The feed that an address stands for, and why it could not be checked now. Raises UsageError."""
    found = await poll(crawler, DueFeed(0, address.url, address.login, trusted, options=options))
    if found.error and not found.is_outage:
        raise UsageError(f"cannot add {found.source.url}: {found.error}")
    title, description = found.feed[:2] if found.feed else (None, None)
    source = found.moved or found.source
    return NewFeed(
        source.url, address.url, source.login, source.trusted, title, description, source.options
    ), found.error


class Poller:
    """Claims the due feeds, polls them side by side, and stores each result."""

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
        # The time is read under the lock, so that no poll of the meantime seems to lie in the future.
        for feed in await store.transact(
            lambda: claim_due(store.db, self._worker_id, due_by, store.now(), room)
        ):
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
        recorded = await store.transact(_record, store.db, self._worker_id, due, found, store.now())
        if recorded is None:
            return []
        items, news, error = recorded
        self.counts.update(polled=1, failed=bool(error), new=news, old=len(items) - news)
        if error and error != self.failing.get(due.url):
            logger.warning("%s", printable(f"{due.url} is failing: {error}."))
        if error:
            self.failing[due.url] = error
        else:
            self.failing.pop(due.url, None)
        return items


def _record(
    db: Database, worker_id: int, due: DueFeed, found: Poll, now: float
) -> tuple[list[EntryItem], int, str | None] | None:
    """Stores a poll. One transaction holds the entries, their messages and the new validators.

    Returns an item for each stored entry, how many of them are news, and the poll's error.
    None: the feed was removed, or another process took it over, whose answer may be newer.
    """
    if not is_still_claimed(db, due, worker_id):
        return None
    source = found.source
    if found.feed and source.url != due.url:
        if feed_id_of(db, source.url) in (None, due.feed_id):
            _set_address(db, source)
        else:
            found = Poll(due, error=f"it stands for {source.url}, which is a feed of its own here")
    # Where the new address is a feed of its own here, both go on as they are.
    if found.moved and feed_id_of(db, found.moved.url) in (None, due.feed_id):
        _set_address(db, source := found.moved)
        logger.log(NOTICE, "%s", printable(f"{due.url} has moved to {source.url}"))
    added = entries.store_entries(db, due.feed_id, found.feed, now) if found.feed else []
    end_poll(db, due.feed_id, now, found.error, found.validators)
    return [_item_of(source.url, entry) for entry, _ in added], sum(news for _, news in added), found.error


def _set_address(db: Database, feed: DueFeed) -> None:
    set_columns(db, feed.feed_id, url=feed.url, login=feed.login, trusted=feed.trusted, options=feed.options)


def _moved(source: DueFeed, response: Response) -> DueFeed | None:
    """The feed where its permanent redirects end, with no more login or trust than they passed on."""
    hops = [*response.meta.get("redirect_urls", []), response.url]
    count = len(list(takewhile(_PERMANENT_REDIRECTS.__contains__, response.meta.get("redirect_reasons", []))))
    url = resolve(hops[count], hops[count])
    # Redirects that lead back to the start have only set a cookie.
    if url is None or url == source.url or hops[0] in hops[1:] or has_userinfo(hops[count]):
        return None
    keeps_login = origin_of(url) == origin_of(source.url)
    trusted = source.trusted if host_of(url) == host_of(source.url) else bool(TRUSTED.get(response))
    # Only of the last host is it known whether it is private, and a private one needs the trust.
    may_need_trust = source.trusted and not trusted and host_of(url) != host_of(response.url)
    # A feed with credentials stays where it is, as they must not follow it to another origin.
    uses_login = source.login and origin_of(response.url) == origin_of(source.url)
    would_lose_credentials = (source.options or uses_login) and not keeps_login
    if may_need_trust or would_lose_credentials or len(url) > MAX_URL_LENGTH:
        return None
    return source._replace(url=url, login=source.login if keeps_login else None, trusted=trusted)


def _advertised(source: DueFeed, page: Response, url: str) -> DueFeed:
    if origin_of(url) != origin_of(source.url):
        source = source._replace(login=None, options=for_another_origin(source.options))
    return source._replace(url=url, trusted=bool(TRUSTED.get(page)))


def _item_of(feed_url: str, entry: Entry) -> EntryItem:
    published = None if entry.published is None else iso_time(entry.published)
    summary = entry.summary.replace("\n", " ")
    texts = {"title": entry.title, "link": entry.link, "published": published, "summary": summary}
    return EntryItem(feed=feed_url, id=entry.guid, **texts)
