"""Rules for when a feed is due, what its status is, and what it is called."""

import re
from collections.abc import Iterator
from enum import StrEnum
from itertools import count
from unicodedata import normalize

from crawlproj.common.times import HOUR, MINUTE, parse_duration
from crawlproj.common.urls import host_of
from crawlproj.fetching.pacing import growing_delay
from crawlproj.sites.due import due_at
from crawlproj.store.visits import LastVisit

DEFAULT_INTERVAL = HOUR
_LONGEST_BACKOFF = 6 * HOUR
_LONGEST_NAME = 40


class Status(StrEnum):
    """How lately a feed has had new entries, or that it is failing."""

    ACTIVE = "active"
    RECENT = "recent"
    QUIET = "quiet"
    FAILING = "failing"


def status_of(error: str | None, new_in_hour: int, new_in_day: int) -> Status:
    if error:
        return Status.FAILING
    return Status.ACTIVE if new_in_hour else Status.RECENT if new_in_day else Status.QUIET


def next_poll(polled_at: float | None, interval: float, failures: int) -> float:
    if polled_at is None or not failures:
        return due_at(LastVisit(polled_at), interval)
    longest = max(interval, _LONGEST_BACKOFF)
    return polled_at + growing_delay(failures, first=min(interval, MINUTE), longest=longest)


def parse_interval(text: str) -> float:
    """The seconds between polls. Raises ValueError."""
    if (seconds := parse_duration(text)) < 1:
        raise ValueError("expected a second or more, such as 15m")
    return seconds


def names_for(title: str | None, url: str, number: int) -> Iterator[str]:
    """The names that a feed may have, the best first. Each fits a Jabber address."""
    stem = _slug(title or "") or _slug(host_of(url).removeprefix("www.")) or "feed"
    yield stem
    yield from (f"{stem}-{each}" for each in count(number))


def _slug(text: str) -> str:
    unaccented = normalize("NFKD", text).encode("ascii", "ignore").decode().lower()
    return re.sub("[^a-z0-9]+", "-", unaccented)[:_LONGEST_NAME].strip("-")
