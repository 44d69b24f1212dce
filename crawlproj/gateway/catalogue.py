"""Reads how the feeds stand."""

import time

from crawlproj.extensions.memory import Memory
from crawlproj.reports.feeds import FeedReport, feed_reports
from crawlproj.store.database import Database
from crawlproj.store.feeds import feed_id_of


async def find_reports(memory: Memory, search: str = "") -> list[FeedReport]:
    return await memory.read(lambda: feed_reports(memory.db, time.time(), search=search))


async def report_named(memory: Memory, name: str) -> FeedReport | None:
    return await memory.read(_report_named, memory.db, name)


def _report_named(db: Database, name: str) -> FeedReport | None:
    feed_id = feed_id_of(db, name)
    return next(iter(feed_reports(db, time.time(), feed_id=feed_id)), None) if feed_id else None
