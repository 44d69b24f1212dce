"""Rules for when a URL is due for a visit."""

from typing import NamedTuple
from zlib import crc32

from crawlproj.common.http import Outcome
from crawlproj.common.times import DAY, HOUR, MINUTE
from crawlproj.fetching.pacing import growing_delay
from crawlproj.sites.revisits import ChangeRate, Schedule
from crawlproj.store.visits import LastVisit

AT_ONCE = 0.0
NEVER_VISITED = 100.0
"""The latest due time of a URL that was never visited."""
FORCED_LEAD = 1e11
"""`max_age=0` brings due times forward by this much, so that all fall below zero."""
USUAL_DUE_AT = f"CASE WHEN due_at < 0 THEN due_at + {FORCED_LEAD} + forced_wait ELSE due_at END"
"""SQL: when a row of `site_urls` would be due without `max_age=0`."""

# A daily job reaches each page a little earlier or later than the day before.
_DUE_AT_SHARE_OF_MAX_AGE = 0.9
_FIRST_WAIT = {Outcome.FAILED: MINUTE, Outcome.DEAD: HOUR, Outcome.REFUSED: HOUR}
_ROUNDING = 0.001


class RevisitSignals(NamedTuple):
    """What brings a page's visit forward or puts it off: its rate of change, and its sitemap entry."""

    change_rate: ChangeRate
    is_dated: bool
    """The sitemap gives the page a date."""
    moved_at: float | None
    """When that date last moved, or the page left the sitemap."""
    seed: int


class DueTime(NamedTuple):
    """A URL's place in the frontier."""

    due_at: float | None = None
    forced_wait: float = 0.0
    """What `max_age=0` has cut from its wait since the last visit."""


def under_force(due: float | None, visited_at: float | None, forced_at: float | None) -> DueTime:
    """A due time in a round of `max_age=0`, which takes URLs in the order of their last visits.

    By their usual due times, dead pages would lead every round, as they are tried again soonest.
    """
    if due is None or not (forced_at and visited_at and visited_at < forced_at):
        return DueTime(due)
    wait = due - visited_at if NEVER_VISITED < visited_at < due else 0.0
    return DueTime(due - wait - FORCED_LEAD, wait)


def due_at(last: LastVisit, max_age: float, *, wants_body: bool = True) -> float:
    if last.time is None or (wants_body and last.outcome is Outcome.CHECKED):
        return AT_ONCE
    wait = _DUE_AT_SHARE_OF_MAX_AGE * max_age
    if last.outcome in _FIRST_WAIT:
        wait = growing_delay(last.failures, first=_FIRST_WAIT[last.outcome], longest=wait)
    return max(AT_ONCE, last.time + wait)


def site_due_at(
    last: LastVisit, signals: RevisitSignals, max_age: float | Schedule, *, wants_body: bool
) -> float:
    """When a site's URL is due. With a fixed `max_age`, a sitemap can only bring a visit forward."""
    heeds_sitemap = not isinstance(max_age, Schedule) or max_age.heeds_sitemap or not signals.is_dated
    if last.time is not None and heeds_sitemap and (signals.moved_at or 0) > last.time + _ROUNDING:
        # At once, but after the pages that have waited longer.
        return max(AT_ONCE, last.time)
    if not isinstance(max_age, Schedule):
        return due_at(last, max_age, wants_body=wants_body)
    if last.time is None or not wants_body or last.outcome not in (Outcome.PAGE, Outcome.REDIRECT):
        return due_at(last, DAY, wants_body=wants_body)
    chance = crc32(f"{signals.seed} {last.time:.0f}".encode()) / 2**32
    return max(
        AT_ONCE, last.time + DAY * max_age.wait(signals.change_rate, chance, is_dated=signals.is_dated)
    )


def after_plainer_urls(due: float | None, url: str) -> float | None:
    """Puts a URL that was never visited after those with fewer parameters, as variants may never end."""
    return due if due != AT_ONCE or "?" not in url else min(AT_ONCE + 1 + url.count("&"), NEVER_VISITED)


def is_announcement(old: float | None, new: float | None, visited_at: float | None, now: float) -> bool:
    """Whether a sitemap's date says that the page has changed. A first one must lie after the visit."""
    if new is None or visited_at is None:
        return False
    return visited_at < new <= now if old is None else new != old
