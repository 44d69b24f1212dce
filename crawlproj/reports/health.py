"""Whether a site's last crawl went well, for `scrapy status` and the dashboard alike."""

from enum import StrEnum
from typing import NamedTuple

from crawlproj.rules.durations import DAY, HOUR
from crawlproj.store.database import Database
from crawlproj.store.run_log import PastRun, recent_runs
from crawlproj.store.sites import Site
from crawlproj.store.status import SiteStatus, count_left, site_status


class Health(StrEnum):
    CRAWLING = "crawling"
    INTERRUPTED = "interrupted"
    INCOMPLETE = "incomplete"
    OVERDUE = "overdue"
    """Nothing has crawled it for twice its `max_age`."""
    OK = "ok"


class Standing(NamedTuple):
    site: Site
    status: SiteStatus
    last_run: PastRun | None
    health: Health
    left: int | None = None
    """The URLs that a crawl under way has yet to visit."""

    @property
    def problem(self) -> str | None:
        return self.last_run.problem if self.last_run else None


def standing_of(db: Database, site: Site, now: float) -> Standing:
    status, run = site_status(db, site, now), next(iter(recent_runs(db, site.site_id, 1)), None)
    if run and status.workers:
        return Standing(site, status, run, Health.CRAWLING, count_left(db, site.site_id, run.started_at))
    is_late = run and status.due and now - run.started_at > 2 * max(site.options.max_age or DAY, HOUR)
    return Standing(
        site, status, run, Health.OVERDUE if is_late and health_of(run) is Health.OK else health_of(run)
    )


def health_of(run: PastRun | None) -> Health:
    """Broken pages are findings, and no fault of the run."""
    if run is None or run.finished_at is None:
        return Health.INTERRUPTED
    return Health.INCOMPLETE if run.problem else Health.OK
