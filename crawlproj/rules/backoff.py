"""How long to wait after a failure."""

from crawlproj.rules.durations import DAY, MINUTE
from crawlproj.rules.headers import parse_date

LONGEST_WAIT = MINUTE
"""A run waits out this much for a host; a longer wait ends the host's part of the run."""
LONGEST_PAUSE = 7 * DAY
"""A mistyped `Retry-After` or `Crawl-delay` must not shut a host out for good."""


def growing_delay(failures: int, *, first: float, longest: float) -> float:
    return min(longest, first * 2.0 ** min(max(failures, 1) - 1, 60))


def retry_delay(attempt: int, chance: float) -> float:
    """Seconds before retry number `attempt`. `chance`, from 0 to 1, is the jitter."""
    return growing_delay(attempt, first=1.0, longest=LONGEST_WAIT) * (0.5 + chance / 2)


def retry_after(header: str | None, server_date: str | None, now: float) -> float | None:
    """The seconds that a `Retry-After` header asks for; a date is read by the server's own clock."""
    text = (header or "").strip()
    if text.isascii() and text.replace(".", "", 1).isdigit():
        return min(float(text), LONGEST_PAUSE)
    until = parse_date(text)
    if until is None:
        return None
    return min(max(0.0, until - (parse_date(server_date) or now)), LONGEST_PAUSE)
