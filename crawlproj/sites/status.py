"""The report on each site, for `scrapy status`, `scrapy sites` and the dashboard alike."""

from collections.abc import Iterable, Iterator
from enum import StrEnum
from typing import Any, NamedTuple

from crawlproj.common.times import DAY, HOUR, iso_time
from crawlproj.sites.change_rates import due_facts
from crawlproj.sites.due import USUAL_DUE_AT
from crawlproj.sites.health import quickest_join, widespread_problem
from crawlproj.sites.registry import Site, shown_options
from crawlproj.sites.scope import Role
from crawlproj.sites.sitemap_entries import count_listed
from crawlproj.sites.templates import templates_of
from crawlproj.store.database import Database, batch
from crawlproj.store.heartbeats import HUNG_AFTER_SECONDS, live_worker_ids
from crawlproj.store.urls import IS_IN_TROUBLE, IS_UNPLANNED

_FRONTIER = "FROM site_urls WHERE site_id = :site AND due_at IS NOT NULL"


class SiteStatus(NamedTuple):
    """A site's counts of URLs and workers, and the times of its runs."""

    known: int
    due: int
    failing: int
    last_run: float | None
    next_run: float | None
    workers: int


class _Totals(NamedTuple):
    known: int
    due: int
    next_due: float | None


class _Unsettled(NamedTuple):
    url_id: int
    url: str
    role: str


def site_status(db: Database, site: Site, now: float) -> SiteStatus:
    of_site = "site_id = :site AND due_at IS NOT NULL"
    unplanned, in_trouble = (
        f"FROM {quickest_join(db, site.site_id, each)} WHERE {of_site} AND {each}"
        for each in (IS_UNPLANNED, IS_IN_TROUBLE)
    )
    # A URL that robots.txt forbids is looked at in every run, but is no reason for one.
    (totals,) = db.rows(
        _Totals,
        f"""WITH unsettled AS MATERIALIZED (
            SELECT url_id {unplanned} UNION ALL SELECT url_id {in_trouble} AND blocked IS NOT NULL
        )
        SELECT (SELECT count(*) {_FRONTIER}), count(*) FILTER (WHERE {USUAL_DUE_AT} <= :now),
            min({USUAL_DUE_AT})
        FROM site_urls LEFT JOIN unsettled USING (url_id)
        WHERE site_id = :site AND due_at IS NOT NULL AND unsettled.url_id IS NULL""",
        site=site.site_id,
        now=now,
    )
    # The next run will derive these rows' due times anew.
    unsettled = db.rows(_Unsettled, f"SELECT url_id, url, role {unplanned}", site=site.site_id)
    facts = due_facts(db, site.site_id, [each.url_id for each in unsettled])
    times = [site.due_at(url, Role(role), *facts[url_id]) or 0 for url_id, url, role in unsettled]
    earliest = min([*times, *([] if totals.next_due is None else [totals.next_due])], default=None)
    return SiteStatus(
        totals.known,
        totals.due + sum(time <= now for time in times),
        db.value(f"SELECT count(*) {in_trouble} AND failures > 0", site=site.site_id),
        db.value(
            """SELECT started_at FROM runs JOIN run_sites USING (run_id) WHERE site_id = :site
            ORDER BY run_sites.run_id DESC LIMIT 1""",
            site=site.site_id,
        ),
        None if earliest is None else max(earliest, now),
        count_workers(db, site.site_id),
    )


def count_workers(db: Database, site_id: int) -> int:
    count: int = db.value(
        f"""SELECT count(*) FROM workers JOIN run_sites USING (run_id)
        WHERE site_id = :site AND worker_id IN {batch("live", "id")}""",
        site=site_id,
        live=live_worker_ids(db),
    )
    return count


def crawled_site_ids(db: Database, now: float) -> set[int]:
    """The sites that some process is crawling, unless it hangs."""
    live = live_worker_ids(db)
    query = f"""SELECT site_id FROM workers CROSS JOIN run_sites USING (run_id)
        WHERE worker_id IN {batch("live", "id")} AND seen_at > :lately"""
    return set(db.column(query, live=live, lately=now - HUNG_AFTER_SECONDS) if live else ())


def count_left(db: Database, site_id: int, run_started_at: float) -> int:
    return int(
        db.value(f"SELECT count(*) {_FRONTIER} AND due_at <= :start", site=site_id, start=run_started_at)
    )


class Health(StrEnum):
    """A site's state in one word."""

    NEW = "new"
    """It was added, and has not been crawled yet."""
    PAUSED = "paused"
    CRAWLING = "crawling"
    POSTPONED = "postponed"
    """A service has stopped its run for a pause, or so that other sites need not wait."""
    INTERRUPTED = "interrupted"
    INCOMPLETE = "incomplete"
    FAILING = "failing"
    """Most of its pages are dead or failing, or `select` finds nothing on them."""
    OVERDUE = "overdue"
    """Nothing has crawled it for twice its `max_age`."""
    OK = "ok"


class PastRun(NamedTuple):
    """What one run came to for one site."""

    started_at: float
    finished_at: float | None
    checked: int | None
    changes: int | None
    problem: str | None
    was_postponed: bool


class SiteReport(NamedTuple):
    """A site with its counts, its last run and its health."""

    site: Site
    status: SiteStatus
    last_run: PastRun | None
    health: Health
    left: int | None = None
    """The URLs that a crawl under way has yet to visit."""
    pages_problem: str | None = None

    @property
    def problem(self) -> str | None:
        return self.pages_problem or (self.last_run.problem if self.last_run else None)


def site_report(db: Database, site: Site, now: float) -> SiteReport:
    status, run = site_status(db, site, now), next(iter(recent_runs(db, site.site_id, 1)), None)
    if run and status.workers:
        return SiteReport(site, status, run, Health.CRAWLING, count_left(db, site.site_id, run.started_at))
    if site.is_paused:
        return SiteReport(site, status._replace(next_run=None), run, Health.PAUSED)
    if health_of(run) is Health.OK and (pages_problem := widespread_problem(db, site)):
        return SiteReport(site, status, run, Health.FAILING, pages_problem=pages_problem)
    is_late = run and status.due and now - run.started_at > 2 * max(site.options.max_age or DAY, HOUR)
    if is_late and health_of(run) in (Health.OK, Health.POSTPONED):
        return SiteReport(site, status, run, Health.OVERDUE)
    return SiteReport(site, status, run, health_of(run))


def ids_of_doubtful_sites(db: Database, now: float) -> list[int]:
    """The sites whose health may be other than `ok`. It spares a report on each of a thousand."""
    return db.column(
        f"""SELECT site_id FROM sites WHERE NOT paused AND NOT EXISTS (
            SELECT 1 FROM run_sites JOIN runs USING (run_id)
            WHERE site_id = sites.site_id AND finished_at IS NOT NULL AND problem IS NULL
            AND run_sites.run_id = (SELECT max(run_id) FROM run_sites WHERE site_id = sites.site_id)
            AND (started_at >= :recently OR NOT EXISTS (
                SELECT 1 FROM site_urls WHERE site_id = sites.site_id AND due_at <= :now)))
        UNION SELECT site_id FROM urls CROSS JOIN site_urls USING (url_id)
            WHERE {IS_IN_TROUBLE} AND failures > 0
        UNION SELECT site_id FROM hints WHERE unmatched IS NOT NULL""",
        now=now,
        recently=now - 2 * HOUR,
    )


def live_run_starts(db: Database) -> list[float]:
    """When each of the runs that are under way began."""
    query = (
        f"SELECT started_at FROM workers JOIN runs USING (run_id) WHERE worker_id IN {batch('live', 'id')}"
    )
    return db.column(query, live=live_worker_ids(db))


def health_of(run: PastRun | None) -> Health:
    """The health that a run leaves. Broken pages are findings, and no fault of the run."""
    if run is None:
        return Health.NEW
    if run.finished_at is None:
        return Health.POSTPONED if run.was_postponed else Health.INTERRUPTED
    return Health.INCOMPLETE if run.problem else Health.OK


def recent_runs(db: Database, site_id: int, limit: int, skip: int = 0) -> list[PastRun]:
    return db.rows(
        PastRun,
        f"""SELECT {", ".join(PastRun._fields)} FROM run_sites JOIN runs USING (run_id) WHERE site_id = :site
        ORDER BY run_sites.run_id DESC LIMIT :limit OFFSET :skip""",
        site=site_id,
        skip=skip,
        limit=limit,
    )


def learned_about(db: Database, site: Site, status: SiteStatus) -> dict[str, Any]:
    """What the site has learned of its template, sitemap and rates of change, under the keys of the JSON."""
    listed, trust = count_listed(db, site.site_id), site.learned.trust
    outlook = site.learned.outlook if site.options.is_auto else None
    known = templates_of(db, site.site_id).values()
    return {
        "template": list(dict.fromkeys(path for each in known for path in each.template.places)),
        "volatile": [
            place for each in known for place, streak in each.history.streaks.items() if streak.is_volatile
        ],
        "changes_a_day": outlook and round(outlook.changes * status.known, 1),
        "requests_a_day": outlook and round(outlook.requests * status.known, 1),
        "sitemap_urls": listed,
        "sitemap_trust": round(trust.level, 3) if listed else None,
        "sitemap_heeded": (trust.is_heeded or not site.options.is_auto) if listed else None,
    }


def status_rows(db: Database, reports: Iterable[SiteReport]) -> Iterator[dict[str, object]]:
    """The rows of `status --json` and `sites list --json`."""
    # PostgreSQL has to look at each of its files for this.
    size = db.size()
    return (_status_row(db, report) | {"store_size": size} for report in reports)


def _status_row(db: Database, report: SiteReport) -> dict[str, object]:
    status = report.status
    times = {"last_run": status.last_run, "next_run": status.next_run}
    return {
        "site": report.site.name,
        **status._asdict(),
        **{name: at and iso_time(at) for name, at in times.items()},
        "options": shown_options(db, report.site.site_id),
        "health": report.health,
        "problem": report.problem,
        **learned_about(db, report.site, status),
    }
