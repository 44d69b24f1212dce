"""What says when a page is worth a visit, for one site: its last visit, its rhythm and its sitemap entry."""

from collections.abc import Sequence
from typing import NamedTuple

from crawlproj.rules.due import Hints, LastVisit
from crawlproj.rules.durations import DAY
from crawlproj.rules.revisits import Rhythm
from crawlproj.store.database import Database, batch
from crawlproj.store.urls import LAST_VISIT, last_visit


class Observation(NamedTuple):
    """A revisit with a definite answer."""

    url_id: int
    site_id: int
    seconds_since: float
    changed: bool


class _Facts(NamedTuple):
    url_id: int
    time: float | None
    status_code: int | None
    failures: int
    checked_only: bool | None
    changes: float | None
    days: float | None
    is_dated: bool
    moved_at: float | None


class _KnownRhythm(NamedTuple):
    url_id: int
    site_id: int
    changes: float
    days: float


def due_facts(db: Database, site_id: int, url_ids: list[int]) -> dict[int, tuple[LastVisit, Hints]]:
    rows = db.rows(
        _Facts,
        f"""SELECT urls.url_id, {LAST_VISIT}, changes, days, lastmod IS NOT NULL, moved_at
        FROM urls LEFT JOIN hints ON hints.url_id = urls.url_id AND site_id = :site
        WHERE urls.url_id IN {batch("ids", "id")}""",
        site=site_id,
        ids=url_ids,
    )
    return {
        row.url_id: (
            last_visit(row.time, row.status_code, row.failures, row.checked_only),
            Hints(Rhythm(row.changes or 0, row.days or 0), bool(row.is_dated), row.moved_at, row.url_id),
        )
        for row in rows
    }


def record_observations(db: Database, observations: Sequence[Observation]) -> None:
    """Every site learns, so that `max_age=auto` has a past to go by whenever it is turned on."""
    known = db.rows(
        _KnownRhythm,
        f"SELECT url_id, site_id, changes, days FROM hints WHERE url_id IN {batch('ids', 'id')}",
        ids=[each.url_id for each in observations],
    )
    rhythms = {row[:2]: Rhythm(row.changes, row.days) for row in known}
    rows = [
        (
            *each[:2],
            *rhythms.get(each[:2], Rhythm()).after_visit(each.seconds_since / DAY, changed=each.changed),
            each.changed,
        )
        for each in observations
    ]
    db.run(
        f"""INSERT INTO hints (url_id, site_id, changes, days, found_changed)
        SELECT url_id, site_id, changes, days, found_changed
        FROM {batch("rows", "url_id", "site_id", "changes", "days", "found_changed")} AS given WHERE true
        ON CONFLICT (url_id, site_id) DO UPDATE SET changes = excluded.changes, days = excluded.days,
            found_changed = coalesce(hints.found_changed, false) OR excluded.found_changed""",
        rows=rows,
    )
