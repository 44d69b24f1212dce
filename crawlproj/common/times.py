"""Durations and points in time, as people write them and as reports show them."""

import math
import re
import time
from datetime import UTC, datetime
from functools import lru_cache

import pytimeparse2

MINUTE = 60.0
HOUR = 60 * MINUTE
DAY = 24 * HOUR
CLOCK_SLACK = MINUTE
"""A stored time that is further ahead than this stems from a wrong clock."""
_LONGEST = 1000 * 365 * DAY
# `1:30` may be hours or minutes, and the library reads `1..5s` as nothing at all.
_UNCLEAR = re.compile(r":|\.\d*\.|\.(?!\d)")

_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_DATE_OR_SECONDS = re.compile(r"\d{8,}")
_LENGTH_BY_COLONS = {0: 3600, 1: 60, 2: 1}


def parse_duration(text: str) -> float:
    """Seconds in `90s`, `1h30m`, `2 days` or a plain number. Raises ValueError."""
    # The library's patterns backtrack without end over a long run of spaces.
    seconds = None if _UNCLEAR.search(text) else pytimeparse2.parse(" ".join(text.split()))
    if not isinstance(seconds, int | float) or not math.isfinite(seconds) or not 0 <= seconds <= _LONGEST:
        raise ValueError("expected a duration such as 90s, 15m, 1h30m or 2 days")
    return float(seconds)


def parse_span(text: str, now: float) -> tuple[float, float]:
    """The first and last moment of a date or an ISO time (UTC unless it says), or of a duration ago.

    Raises ValueError.
    """
    text = text.strip()
    try:
        if _DATE_OR_SECONDS.fullmatch(text):
            raise ValueError
        if not _DATE.match(text):
            moment = now - parse_duration(text)
            return moment, moment
        given = datetime.fromisoformat(text)
    except ValueError:
        raise ValueError("expected a duration such as 7d, or a time such as 2026-03-01T09:30") from None
    start = unix_time(given)
    clock = re.split(r"[Z+-]", text[11:])[0]
    length = DAY if not clock else 0.001 if "." in clock else _LENGTH_BY_COLONS[clock.count(":")]
    return start, start + length - 1e-6


def unix_time(moment: datetime) -> float:
    """A time without a zone is in UTC."""
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def iso_time(moment: float) -> str:
    seconds, milliseconds = divmod(round(moment * 1000), 1000)
    return f"{_iso_second(seconds)}.{milliseconds:03}Z"


@lru_cache(maxsize=8)
def _iso_second(seconds: int) -> str:
    """A whole second in ISO form. It is cached, as a long report spells the same one many times."""
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(seconds))


def shown_time(moment: float | None) -> str:
    return "" if moment is None else iso_time(moment)[:19].replace("T", " ") + "Z"
