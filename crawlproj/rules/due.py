"""When a URL is due, and how it is asked for."""

from dataclasses import dataclass
from zlib import crc32

from crawlproj.rules.backoff import growing_delay
from crawlproj.rules.durations import DAY, HOUR, MINUTE
from crawlproj.rules.headers import parse_date
from crawlproj.rules.outcomes import Outcome

AT_ONCE = 0.0
FORCED_LEAD = 1e11
"""`max_age=0` brings due times forward by this much: all fall below zero, and keep their order."""

# A daily job reaches each page a little earlier or later than the day before.
_DUE_AT_SHARE_OF_MAX_AGE = 0.9
_FIRST_WAIT = {Outcome.FAILED: MINUTE, Outcome.DEAD: HOUR, Outcome.REFUSED: HOUR}
_TRUST_VALIDATORS_FOR = 30 * DAY


@dataclass(frozen=True, slots=True)
class LastVisit:
    time: float | None
    outcome: Outcome | None = None
    failures: int = 0
    """How many visits in a row found the URL broken."""


def due_at(last: LastVisit, max_age: float, *, wants_body: bool = True) -> float:
    if last.time is None or (wants_body and last.outcome is Outcome.CHECKED):
        return AT_ONCE
    wait = _DUE_AT_SHARE_OF_MAX_AGE * max_age
    if last.outcome in _FIRST_WAIT:
        wait = growing_delay(last.failures, first=_FIRST_WAIT[last.outcome], longest=wait)
    return max(AT_ONCE, last.time + wait)


def usable_last_modified(header: str | None, fetched_at: float) -> str | None:
    """A date in the future would make the server answer 304 to every edit before it."""
    modified = parse_date(header)
    return header if modified is not None and modified <= fetched_at else None


def trusts_validators(url: str, downloaded_at: float, now: float) -> bool:
    """Validators can be stuck, so each page is downloaded in full about monthly, not all on one day."""
    spread = crc32(url.encode()) % 1000 / 1000
    return now - downloaded_at < _TRUST_VALIDATORS_FOR * (1 - spread / 5)
