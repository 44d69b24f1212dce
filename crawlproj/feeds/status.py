"""The report on each feed, for the command line, the gateway and the dashboard alike."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from crawlproj.common.times import iso_time
from crawlproj.feeds.registry import FeedRow, feed_rows
from crawlproj.feeds.schedule import Status, is_overdue, status_of
from crawlproj.notify.subscribers import Subscriber, feed_subscribers
from crawlproj.notify.targets import masked, without_keys
from crawlproj.store.database import Database


@dataclass(frozen=True, slots=True)
class FeedReport:
    """A feed with its status and its subscribers."""

    feed: FeedRow
    subscribers: list[Subscriber]
    """Their targets hold secrets: show `shown_subscribers`."""
    made_at: float

    @property
    def status(self) -> Status:
        feed = self.feed
        is_late = is_overdue(feed.polled_at, feed.interval, self.made_at)
        return status_of(feed.error, feed.new_in_hour, feed.new_in_day, is_overdue=is_late)

    @property
    def shown_url(self) -> str:
        """The URL to show to others than the store's owner: a private feed's URL often holds its key."""
        return without_keys(self.feed.url)

    @property
    def shown_subscribers(self) -> list[str]:
        return list(map(label_of, self.subscribers))

    @property
    def trouble(self) -> str:
        """What is failing, of the feed and of its deliveries."""
        stuck = (
            f"{each.waiting:,} unsent to {label_of(each)}: {each.error}"
            for each in self.subscribers
            if each.error
        )
        refused = (
            f"{each.set_aside:,} set aside for {label_of(each)}"
            for each in self.subscribers
            if each.set_aside
        )
        return "; ".join(filter(None, [self.feed.error, *stuck, *refused]))

    def as_json(self) -> dict[str, Any]:
        feed = self.feed
        return {
            **{name: getattr(feed, name) for name in ("url", "name", "title", "description", "interval")},
            "subscribers": self.shown_subscribers,
            "unsent": sum(each.waiting for each in self.subscribers),
            "set_aside": sum(each.set_aside for each in self.subscribers),
            "last_poll": feed.polled_at and iso_time(feed.polled_at),
            "new_in_hour": feed.new_in_hour,
            "new_in_day": feed.new_in_day,
            "status": self.status,
            "error": feed.error,
        }


def label_of(subscriber: Subscriber) -> str:
    """A subscriber as it is shown. Masked targets look alike, so each has its number."""
    return f"{masked(subscriber.target)}#{subscriber.subscriber_id}"


def feed_reports(
    db: Database, now: float, *, search: str = "", feed_id: int | None = None
) -> list[FeedReport]:
    subscribers = defaultdict(list)
    for subscriber in feed_subscribers(db, feed_id):
        subscribers[subscriber.feed_id].append(subscriber)
    words = search.casefold().split()
    found = (row for row in feed_rows(db, now, feed_id) if _mentions(row, words))
    return [FeedReport(row, subscribers[row.feed_id], now) for row in found]


def _mentions(feed: FeedRow, words: list[str]) -> bool:
    text = f"{feed.url} {feed.name} {feed.title or ''} {feed.description or ''}".casefold()
    return all(word in text for word in words)
