"""The service's crawls: it keeps the sites' facts fresh, and starts and stops runs as `schedule` says."""

import logging
import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from scrapy.settings import Settings

from crawlproj.changes.log import mark_as_postponed
from crawlproj.common.text import counted, printable
from crawlproj.common.times import CLOCK_SLACK, MINUTE
from crawlproj.errors import StoreLockedError
from crawlproj.service import jobs, schedule
from crawlproj.service.children import Child
from crawlproj.service.jobs import Outcome
from crawlproj.service.schedule import Batch, Record, SiteFacts, Underway
from crawlproj.service.survey import Survey, read_counters
from crawlproj.sites.status import crawled_site_ids
from crawlproj.store.database import Database

logger = logging.getLogger(__name__)

# For what the counters do not show, such as a due time that was edited by hand.
_SURVEY_EVERY_SECONDS = 60
_SECONDS_TO_MAKE_WAY = 3
# Longer than a run waits for a locked store.
_LONGEST_SILENCE = 6 * MINUTE
_SECONDS_TO_SAVE_A_FILE = 1


@dataclass(slots=True)
class _Run:
    plan: Underway
    child: Child
    seen_at: float = field(default_factory=time.monotonic)
    """When it last was among the store's living workers."""
    slow_site_ids: set[int] = field(default_factory=set)
    """Those for whose sake it was stopped."""


class SiteRuns:
    """All runs of the `site` spider that one service makes."""

    def __init__(self, settings: Settings, most: int) -> None:
        self.count = 0
        """How many have ended."""
        self._settings = settings
        self._most = most
        self._runs: list[_Run] = []
        self._survey = Survey()
        self._sites: dict[int, SiteFacts] = {}
        self._records: defaultdict[int, Record] = defaultdict(Record)
        self._lists: dict[int, Path] = {}
        self._lists_as_read: dict[int, float] = {}
        """The stamp that each watch list's file had when its last run was started."""
        self._state: object = None
        self._surveyed_at = self._ask_at = 0.0

    @property
    def children(self) -> list[Child]:
        return [run.child for run in self._runs]

    def collect(self, now: float) -> None:
        """Takes note of the runs that have ended."""
        for run in list(self._runs):
            if (code := run.child.poll()) is not None:
                self._runs.remove(run)
                self._note_end(run, code, now)
                self.count += 1

    def tick(self, db: Database, now: float) -> None:
        if now < self._surveyed_at - CLOCK_SLACK:
            # The clock was set back, and every backoff would last as much longer.
            self._records.clear()
            self._state = None
        crawled, stamps = crawled_site_ids(db, now), self._list_stamps(now)
        state = read_counters(db), crawled, stamps, self.count
        is_any_late = any(schedule.is_late(run.plan, now) for run in self._runs)
        if state != self._state or is_any_late or now > self._surveyed_at + _SURVEY_EVERY_SECONDS:
            self._read_sites(db, now)
            self._state = state
        crawling = self._find_crawling_runs(crawled)
        if now >= self._ask_at:
            self._stop_paused_sites(db, crawling, now)
            self._split_late_runs(db, crawling, now)
            self._start_due_runs(db, crawled, crawling, now)

    def _find_crawling_runs(self, crawled: set[int]) -> list[_Run]:
        """The runs that may be stopped. Any other is beginning or sending digests, or hangs and is killed."""
        crawling = []
        for run in self._runs:
            if crawled.intersection(run.plan.batch.site_ids):
                run.seen_at = time.monotonic()
                crawling.append(run)
            elif time.monotonic() - run.seen_at > _LONGEST_SILENCE:
                run.child.kill()
        return crawling

    def _read_sites(self, db: Database, now: float) -> None:
        sites = self._survey.sites(db)
        for site_id in self._sites.keys() - sites.keys():
            self._records.pop(site_id, None)
            self._lists_as_read.pop(site_id, None)
        self._lists = {site.site_id: Path(site.name) for site in sites.values() if site.is_list}
        for site_id, stamp in self._list_stamps(now).items():
            site = sites[site_id]
            read = self._lists_as_read.setdefault(site_id, min(stamp, site.last_run_at))
            sites[site_id] = site._replace(
                is_unfinished=site.is_unfinished or stamp != read, instructions=(site.instructions, stamp)
            )
        # What the user does during a run must still be news at its end.
        for site_id in sites.keys() - self._own_site_ids():
            schedule.note_facts(self._records[site_id], sites[site_id])
        self._sites, self._surveyed_at, self._ask_at = sites, now, 0.0

    def _own_site_ids(self) -> set[int]:
        return {site.site_id for run in self._runs for site in run.plan.batch.sites}

    def _list_stamps(self, now: float) -> dict[int, float]:
        """The stamps of the watch lists, but for those that may be half written."""
        stamps = ((site_id, _stamp_of(path)) for site_id, path in self._lists.items())
        return {site_id: stamp for site_id, stamp in stamps if abs(now - stamp) > _SECONDS_TO_SAVE_A_FILE}

    def _stop_paused_sites(self, db: Database, crawling: list[_Run], now: float) -> None:
        for run in crawling:
            paused = schedule.paused_sites(run.plan, self._sites)
            # Asked again, as a requested run that has just finished looks the same, and has digests to send.
            if paused and paused & crawled_site_ids(db, now):
                self._postpone(db, run, set())

    def _split_late_runs(self, db: Database, crawling: list[_Run], now: float) -> None:
        for run in crawling:
            if schedule.is_late(run.plan, now):
                slow = schedule.stragglers(run.plan, self._sites)
                if 0 < len(slow) < len(run.plan.batch.sites):
                    self._postpone(db, run, slow)

    def _start_due_runs(self, db: Database, crawled: set[int], crawling: list[_Run], now: float) -> None:
        taken = crawled | self._own_site_ids()
        free = (site for site in self._sites.values() if site.site_id not in taken)
        batches, ask_at = schedule.due_batches(free, self._records, now)
        for batch in batches:
            if schedule.has_room(batch, [run.plan for run in self._runs], self._most):
                self._start(batch)
            else:
                self._make_room(db, batch, crawling, now)
                ask_at = now
        self._ask_at = ask_at

    def _make_room(self, db: Database, batch: Batch, crawling: list[_Run], now: float) -> None:
        if any(child.was_stopped for child in self.children):
            return
        displaced = schedule.run_to_displace(batch, [run.plan for run in crawling], now)
        for run in crawling:
            if run.plan is displaced:
                self._postpone(db, run, set(run.plan.batch.site_ids))

    def _start(self, batch: Batch) -> None:
        stamps = {site.site_id: _stamp_of(Path(site.name)) for site in batch.sites if site.is_list}
        child = Child(jobs.crawl_sites, self._settings, batch.site_ids, batch.mode, _subject_of(batch))
        self._lists_as_read |= stamps
        self._runs.append(_Run(Underway(batch, time.time()), child))

    def _postpone(self, db: Database, run: _Run, slow_site_ids: set[int]) -> None:
        if run.child.was_stopped:
            return
        # The mark only words the run's health, so a locked store may go without it.
        with suppress(StoreLockedError), db.transaction():
            mark_as_postponed(db, run.plan.batch.site_ids, run.plan.started_at)
        run.slow_site_ids = slow_site_ids
        run.child.stop(_SECONDS_TO_MAKE_WAY)

    def _note_end(self, run: _Run, code: int, now: float) -> None:
        if not (run.child.was_stopped or code in list(Outcome)):
            cause = f"signal {-code}" if code < 0 else f"exit code {code}"
            logger.error("%s", printable(f"{_subject_of(run.plan.batch)}: the run died with {cause}"))
        for site_id in self._sites.keys() & run.plan.batch.site_ids:
            record = self._records[site_id]
            if run.child.was_stopped:
                schedule.note_stop(record, now, was_slow=site_id in run.slow_site_ids)
            elif code in (Outcome.ENDED, Outcome.FAILED):
                schedule.note_end(record, run.plan, now, has_failed=code == Outcome.FAILED)
            else:
                schedule.note_crash(record, run.plan, now)


def _subject_of(batch: Batch) -> str:
    return counted(len(batch.sites), "site") if batch.sites[1:] else batch.sites[0].name


def _stamp_of(path: Path) -> float:
    """When a file was last written or replaced, or 0 if it is missing. A move keeps the usual time."""
    try:
        return path.stat().st_ctime
    except OSError:
        return 0.0
