"""The SQL for what a site learns from its visits: each page's rate of change, and its sitemap's honesty."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from crawlproj.common.times import CLOCK_SLACK, DAY
from crawlproj.sites.due import RevisitSignals
from crawlproj.sites.registry import Site
from crawlproj.sites.revisits import RUNS_TO_RECALL, ChangeRate, Learned, Trust
from crawlproj.sites.scope import Role
from crawlproj.store.database import Database, batch, is_sampled, seconds, shuffled
from crawlproj.store.urls import LAST_VISIT, last_visit
from crawlproj.store.visits import LastVisit

_SAMPLE = 5000
# Only the latest evidence counts for anything.
_MOST_EVIDENCE = 2000


class Observation(NamedTuple):
    """Whether a revisit with a definite answer found a page changed, and after how long."""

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


class _StoredRate(NamedTuple):
    url_id: int
    site_id: int
    changes: float
    days: float


def due_facts(db: Database, site_id: int, url_ids: list[int]) -> dict[int, tuple[LastVisit, RevisitSignals]]:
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
            RevisitSignals(
                ChangeRate(row.changes or 0, row.days or 0), bool(row.is_dated), row.moved_at, row.url_id
            ),
        )
        for row in rows
    }


def record_observations(db: Database, observations: Sequence[Observation]) -> None:
    """Updates pages' rates of change. Every site does, so `max_age=auto` can be turned on at any time."""
    known = db.rows(
        _StoredRate,
        f"SELECT url_id, site_id, changes, days FROM hints WHERE url_id IN {batch('ids', 'id')}",
        ids=[each.url_id for each in observations],
    )
    rates = {row[:2]: ChangeRate(row.changes, row.days) for row in known}
    rows = [
        (
            *each[:2],
            *rates.get(each[:2], ChangeRate()).after_visit(each.seconds_since / DAY, changed=each.changed),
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


class _Evidence(NamedTuple):
    moves: int
    changed: bool


class _Sampled(NamedTuple):
    changes: float | None
    days: float | None
    is_dated: bool


def learn(db: Database, site: Site, now: float, *, sitemap_failed: bool) -> Learned:
    trust = _trust(db, site)
    if sitemap_failed:
        # A sitemap that cannot be read announces nothing.
        trust = trust._replace(told=trust.told / 2)
    learned = replace(site.learned, trust=trust)
    if not (site.has_auto_pages and learned.needs_tuning(now / DAY)):
        return learned
    starts = db.column(
        """SELECT started_at FROM run_sites CROSS JOIN runs USING (run_id)
        WHERE site_id = :site AND started_at <= :latest ORDER BY run_id DESC LIMIT :count""",
        latest=now + CLOCK_SLACK,
        site=site.site_id,
        count=RUNS_TO_RECALL,
    )
    return learned.tuned(_sample(db, site), sorted(start / DAY for start in starts), now / DAY)


def _trust(db: Database, site: Site) -> Trust:
    """The site's trust in its sitemap. It waits for the run's end, as a sitemap may be read after a visit."""
    # A date that moved after the visit is news for the next one.
    is_settled = (
        f"coalesce(moved_at, 0) <= (SELECT {seconds('mtime')} + 1 FROM urls WHERE url_id = hints.url_id)"
    )
    evidence = db.rows(
        _Evidence,
        f"""SELECT moves, found_changed FROM hints WHERE site_id = :site AND found_changed IS NOT NULL
            AND lastmod IS NOT NULL AND (found_changed OR moves > 0) AND {is_settled}
        ORDER BY {shuffled("url_id")}, url_id LIMIT :most""",
        site=site.site_id,
        most=_MOST_EVIDENCE,
    )
    db.run(
        f"""UPDATE hints SET found_changed = NULL, moves = CASE WHEN {is_settled} THEN 0 ELSE moves END
        WHERE site_id = :site AND found_changed IS NOT NULL""",
        site=site.site_id,
    )
    trust = site.learned.trust
    for moves, changed in evidence:
        trust = trust.after_visit(moves, changed=bool(changed))
    return trust


def _sample(db: Database, site: Site) -> list[tuple[ChangeRate, bool]]:
    size = db.value(
        "SELECT count(*) FROM site_urls WHERE site_id = :site AND due_at IS NOT NULL", site=site.site_id
    )
    rows = db.rows(
        _Sampled,
        f"""SELECT changes, days, lastmod IS NOT NULL
        FROM site_urls CROSS JOIN urls USING (url_id) LEFT JOIN hints USING (url_id, site_id)
        WHERE site_id = :site AND due_at IS NOT NULL AND {is_sampled("url_id", wanted=_SAMPLE, among=size)}
            AND role = :crawl AND mtime IS NOT NULL AND failures = 0""",
        site=site.site_id,
        crawl=Role.CRAWL,
    )
    return [(ChangeRate(row.changes or 0, row.days or 0), bool(row.is_dated)) for row in rows]
