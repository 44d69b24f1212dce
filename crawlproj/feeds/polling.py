"""Polls the feeds that are due."""

import asyncio
import logging
from collections import Counter

from scrapy.crawler import Crawler

from crawlproj.extensions.memory import Memory
from crawlproj.feeds.fetching import Poll, poll
from crawlproj.items import EntryItem
from crawlproj.store import entries, feeds
from crawlproj.store.database import Database
from crawlproj.store.feeds import DueFeed
from crawlproj.text import printable

logger = logging.getLogger(__name__)

# Far more than are downloaded at once, so that the feeds of one slow host do not take every place.
_MOST_CLAIMS = 2048


class Poller:
    def __init__(self, crawler: Crawler, worker_id: int) -> None:
        self.counts: Counter[str] = Counter()
        self.failing: dict[str, str] = {}
        """The cause, by URL."""
        self._crawler = crawler
        self._memory = Memory.of(crawler)
        self._worker_id = worker_id
        self._polls: set[asyncio.Task[list[EntryItem]]] = set()

    @property
    def is_busy(self) -> bool:
        return bool(self._polls)

    async def start_on_due(self, due_by: float) -> None:
        memory, room = self._memory, _MOST_CLAIMS - len(self._polls)
        for feed in await memory.call(feeds.claim_due, memory.db, self._worker_id, due_by, room):
            self._polls.add(asyncio.create_task(self._poll(feed)))

    def take_items(self) -> list[EntryItem]:
        done = {each for each in self._polls if each.done()}
        self._polls -= done
        return [item for each in done for item in each.result()]

    def stop(self) -> None:
        for unfinished in self._polls:
            unfinished.cancel()

    async def _poll(self, due: DueFeed) -> list[EntryItem]:
        found, memory = await poll(self._crawler, due), self._memory
        items, error = await memory.call(_record, memory.db, due, found, memory.now())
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
        if feeds.feed_id_of(db, source.url) in (None, due.feed_id):
            feeds.set_columns(db, due.feed_id, url=source.url, login=source.login, trusted=source.trusted)
        else:
            found = Poll(due, error=f"it stands for {source.url}, which is a feed of its own here")
    new = entries.take_in(db, due.feed_id, found.feed, now) if found.feed else []
    feeds.end_poll(db, due.feed_id, now, found.error, found.version)
    return [EntryItem.of(source.url, entry) for entry in new], found.error
