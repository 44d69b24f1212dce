"""Rules for when a feed is due, what its status is, and what it is called."""

import re
from collections.abc import Iterator
from contextlib import suppress
from encodings.idna import nameprep
from enum import StrEnum
from itertools import count
from stringprep import in_table_a1
from unicodedata import category, normalize

from crawlproj.common.times import HOUR, MINUTE, parse_duration
from crawlproj.common.urls import host_of
from crawlproj.fetching.pacing import growing_delay
from crawlproj.sites.due import due_at
from crawlproj.store.visits import LastVisit

DEFAULT_INTERVAL = HOUR
_LONGEST_BACKOFF = 6 * HOUR
_LONGEST_NAME = 40


class Status(StrEnum):
    """How lately a feed has had new entries, or that it is failing or not being polled."""

    ACTIVE = "active"
    RECENT = "recent"
    QUIET = "quiet"
    OVERDUE = "overdue"
    FAILING = "failing"


def status_of(error: str | None, new_in_hour: int, new_in_day: int, *, is_overdue: bool) -> Status:
    if error:
        return Status.FAILING
    if is_overdue:
        return Status.OVERDUE
    return Status.ACTIVE if new_in_hour else Status.RECENT if new_in_day else Status.QUIET


def is_overdue(polled_at: float | None, interval: float, now: float) -> bool:
    """Whether a feed was never polled, or is late by its whole interval and by an hour."""
    return polled_at is None or now - polled_at > interval + max(interval, HOUR)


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


def parse_name(text: str) -> str:
    """A name that the user has chosen, in lower case. Raises ValueError."""
    name = normalize("NFKC", text).casefold()
    is_plain = all(_is_letter_or_digit(each) or each in "._-" for each in name)
    if not (0 < len(name) <= _LONGEST_NAME and is_plain and name[0] not in "._-" and _fits_jabber(name)):
        raise ValueError(f"expected up to {_LONGEST_NAME} letters and digits, with . _ or - among them")
    return name


def names_for(title: str | None, url: str, number: int) -> Iterator[str]:
    """The names that a feed may have, the best first. Each fits a Jabber address."""
    for stem in filter(None, (_slug(title or ""), _slug(host_of(url).removeprefix("www.")), "feed")):
        if _fits_jabber(stem):
            yield stem
        # A name that is written from right to left cannot end in a digit.
        if _fits_jabber(f"{stem}-{number}"):
            yield from (f"{stem}-{each}" for each in count(number))


def _slug(text: str) -> str:
    letters = "".join(map(_in_a_name, normalize("NFKC", text).casefold()))
    return re.sub("-+", "-", letters).strip("-")[:_LONGEST_NAME].strip("-")


def _in_a_name(character: str) -> str:
    """A Latin letter without its accent, any other letter or a digit as it is, and else a hyphen."""
    if not _is_letter_or_digit(character):
        return "-"
    base = normalize("NFD", character)[0]
    return base if base.isascii() else character


def _is_letter_or_digit(character: str) -> bool:
    """Vowel signs count. Letters that are newer than Jabber's rules for addresses do not."""
    return category(character)[0] in "LMN" and not in_table_a1(character)


def _fits_jabber(name: str) -> bool:
    """Whether servers leave a name as it is. For letters, their rules are those of host names."""
    with suppress(UnicodeError):
        return nameprep(name) == name
    return False
