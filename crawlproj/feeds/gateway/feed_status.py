"""Looks up feeds' reports for the gateway, and words them as Jabber presence."""

import time
from typing import NamedTuple

from crawlproj.common.text import counted, one_line
from crawlproj.feeds.registry import feed_id_of
from crawlproj.feeds.schedule import Status
from crawlproj.feeds.status import FeedReport, feed_reports
from crawlproj.store.database import Database
from crawlproj.store.thread import StoreThread

_SHOWS = {
    Status.ACTIVE: "chat",
    Status.RECENT: None,
    Status.QUIET: "away",
    Status.OVERDUE: "away",
    Status.FAILING: "xa",
}


class FeedPresence(NamedTuple):
    """The availability and status text of a feed's contact."""

    show: str | None
    text: str


GATEWAY_PRESENCE = FeedPresence(None, "Feeds as contacts. Say help.")


def presence_of(report: FeedReport) -> FeedPresence:
    feed = report.feed
    lines = [
        feed.description or title_of(report),
        feed.error and f"Failing: {feed.error}",
        "Overdue" if report.status is Status.OVERDUE else None,
        f"Last poll: {_minute(feed.polled_at) if feed.polled_at else 'never'}",
        f"{counted(len(report.subscribers), 'subscriber')}, {feed.new_in_day:,} new in the last day",
    ]
    return FeedPresence(_SHOWS[report.status], "\n".join(one_line(line, 500) for line in lines if line))


def title_of(report: FeedReport, longest: int = 200) -> str:
    return one_line(report.feed.title or report.feed.name, longest)


def _minute(moment: float) -> str:
    """A time to the minute. Seconds, or "5 minutes ago", would change the presence all the time."""
    return time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(moment))


async def find_reports(store: StoreThread, search: str = "") -> list[FeedReport]:
    return await store.read(lambda: feed_reports(store.db, time.time(), search=search))


async def report_named(store: StoreThread, name: str) -> FeedReport | None:
    return await store.read(_report_named, store.db, name)


def _report_named(db: Database, name: str) -> FeedReport | None:
    feed_id = feed_id_of(db, name)
    return next(iter(feed_reports(db, time.time(), feed_id=feed_id)), None) if feed_id else None
