"""The SQL that begins and ends one `scrapy crawl site`."""

from typing import NamedTuple, Self

from crawlproj.changes.kinds import Kind
from crawlproj.changes.log import close_run, count_by_site, count_changes, open_run
from crawlproj.changes.omissions import count_omissions
from crawlproj.common.times import HOUR
from crawlproj.common.urls import host_of
from crawlproj.crawl.page_writer import PageWriter
from crawlproj.errors import UsageError
from crawlproj.sites.frontier import Frontier, RunInfo
from crawlproj.sites.health import wall_around
from crawlproj.sites.managing import SiteStarts, add_site, update_sites
from crawlproj.sites.options import Job
from crawlproj.sites.registry import Site
from crawlproj.sites.run_requests import close_requests
from crawlproj.sites.sitemap_entries import StoredSitemaps
from crawlproj.sites.starts import Move, moves_of
from crawlproj.sites.widening import take_widened
from crawlproj.sites.wrong_clocks import mend_future_times
from crawlproj.store.database import Database, seconds
from crawlproj.store.heartbeats import Heartbeat
from crawlproj.store.urls import restore_replaced_ids

_RESUME_A_ROUND_WITHIN = HOUR
_VISITED = f"""FROM site_urls CROSS JOIN urls USING (url_id)
    WHERE site_id = :site AND due_at IS NOT NULL AND {seconds("mtime")} >= :start"""


class StartState(NamedTuple):
    """The last visit to a start URL, or to a URL that one redirects to."""

    site_id: int
    url: str
    was_visited: bool
    status_code: int | None
    error: str | None
    blocked: str | None


class Run:
    """One process's handle on a run. Its methods are for the store's thread."""

    def __init__(self, db: Database, writer: PageWriter, info: RunInfo, now: float) -> None:
        self._db = db
        self._planner = writer.planner
        self.info = info
        self.sites_without_sitemaps: set[int] = set()
        """Those of which no sitemap could be read in this run."""
        self.run_id = writer.run_id = info.run_id
        self._site_ids = info.site_ids
        self._heartbeat = Heartbeat(db, self.run_id, now)
        self._heartbeat.beat(now)
        writer.worker_id = self._heartbeat.worker_id
        self.frontier = Frontier(db, writer.planner.sites, info, self._heartbeat.worker_id)

    @classmethod
    def begin(
        cls,
        db: Database,
        writer: PageWriter,
        sites: list[SiteStarts],
        job: Job,
        now: float,
        *,
        is_unattended: bool = False,
    ) -> Self:
        """A site that cannot be crawled is an error if it is the only one and somebody waits for the run."""
        is_alone = len(sites) == 1 and not is_unattended
        run_id = open_run(db, now, max_pages=job.max_pages)
        run = cls(db, writer, RunInfo(run_id, now, [], set()), now)
        restore_replaced_ids(db)
        mend_future_times(db, writer.planner, now)
        run._site_ids += [run._add_site(site, job, is_alone=is_alone) for site in sites]
        writer.planner.follow_mtimes()
        for site in run.sites():
            if site.has_sitemaps:
                run.info.sitemap_hosts.update(map(host_of, site.scope.prefixes))
            if site.options.external or site.options.assets:
                writer.planner.classifier.drop_unlinked_checks(site, now)
        return run

    @classmethod
    def join(cls, db: Database, writer: PageWriter, info: RunInfo, now: float) -> Self:
        """A further worker's handle. A session lives in one process, so its site is left to the lead."""
        sites = map(writer.planner.sites.get, info.site_ids)
        shared = [site.site_id for site in sites if not (site.options.login or site.options.cookies)]
        return cls(db, writer, info._replace(site_ids=shared), now)

    def catch_up(self, now: float) -> None:
        """Takes in what other processes, and people, have done to the store meanwhile."""
        self._heartbeat.beat(now)
        self._planner.follow_mtimes()

    def retime_some(self) -> bool:
        """A step of what the run's beginning or end has left to do in large sites. False: none was left."""
        return self._planner.retime_some(self._site_ids)

    def sites(self, site_ids: list[int] | None = None) -> list[Site]:
        return [self._planner.sites.get(site_id) for site_id in site_ids or self._site_ids]

    def replan_revised_sites(self) -> bool:
        replanned = [self._planner.replan_if_revised(site_id) for site_id in self._site_ids]
        return any(replanned)

    def stored_sitemaps(self, site: Site) -> StoredSitemaps:
        return StoredSitemaps(self._db, self._planner, site.site_id, self.info.started_at)

    def start_states(self) -> list[StartState]:
        return self._db.rows(
            StartState,
            """SELECT site_id, url, mtime IS NOT NULL, status_code, error, blocked
            FROM run_sites JOIN starts USING (site_id) JOIN urls USING (url_id) WHERE run_id = :run""",
            run=self.run_id,
        )

    def moves(self, site: Site) -> list[Move]:
        return moves_of(self._db, site.site_id)

    def take_widened(self) -> set[int]:
        return take_widened(self._db, self._site_ids)

    def wall_around(self, site: Site) -> str | None:
        return wall_around(self._db, site)

    def count_changes(self) -> dict[Kind, int]:
        return count_changes(self._db, self.run_id)

    def count_omissions(self) -> dict[str, int]:
        return count_omissions(self._db, self._site_ids)

    def end(self, now: float, *, finished: bool = True) -> None:
        for site in self.sites() if finished else []:
            self._planner.learn(site, now, sitemap_failed=site.site_id in self.sites_without_sitemaps)
        close_run(self._db, self.run_id, now, finished=finished)
        self.leave()

    def close_requests(self, job: Job) -> None:
        """Call it when the run has finished. Only one that was to check every page meets a request."""
        if job.revisit_all and job.max_pages is None:
            close_requests(self._db, self._site_ids, self.run_id, has_accepted=job.accept)

    def note_outcome(self, checked: int, problems: dict[int, str]) -> None:
        """Stores each site's counts and problem for `status`. `checked` counts the whole run's visits."""
        changes, sites = count_by_site(self._db, self.run_id), self.sites()
        for site in sites:
            self._db.run(
                """UPDATE run_sites SET checked = :checked, changes = :changes, problem = :problem
                WHERE run_id = :run AND site_id = :site""",
                run=self.run_id,
                site=site.site_id,
                checked=self._count_visited(site) if checked and len(sites) > 1 else checked,
                changes=changes.get(site.name, 0),
                problem=problems.get(site.site_id),
            )

    def leave(self) -> None:
        self._heartbeat.stop()

    def has_visited(self, db: Database, site: Site) -> bool:
        """Whether the run has visited any of a site's URLs. Any thread may ask, on its own connection."""
        return bool(
            db.value(f"SELECT 1 {_VISITED} LIMIT 1", site=site.site_id, start=round(self.info.started_at, 3))
        )

    def _count_visited(self, site: Site) -> int:
        query = f"SELECT count(*) {_VISITED}"
        return int(self._db.value(query, site=site.site_id, start=round(self.info.started_at, 3)))

    def _add_site(self, site: SiteStarts, job: Job, *, is_alone: bool) -> int:
        site_id = add_site(self._db, site)
        if not self._finds_round_under_way(site_id, forced=job.revisit_all):
            self._planner.unforce(site_id)
            if job.revisit_all:
                self._planner.force(site_id, self.info.started_at)
        self._db.run(
            "INSERT INTO run_sites (run_id, site_id, forced) VALUES (:run, :site, :forced)",
            run=self.run_id,
            site=site_id,
            forced=job.revisit_all,
        )
        try:
            update_sites(self._db, self._planner, {site_id: site}, job)
        except UsageError as refusal:
            if is_alone or job.edits:
                raise
            self.frontier.give_up_on(site_id, f"is not crawled: {refusal}")
        return site_id

    def _finds_round_under_way(self, site_id: int, *, forced: bool) -> bool:
        """Whether a `max_age=0` run is under way, or was just cut off, so that this one joins it."""
        return bool(
            self._db.value(
                """SELECT 1 FROM workers JOIN run_sites USING (run_id) WHERE site_id = :site AND forced
                UNION ALL
                SELECT 1 FROM run_sites JOIN runs USING (run_id)
                WHERE :forced AND site_id = :site AND forced AND finished_at IS NULL AND seen_at > :lately
                    AND run_id = (SELECT max(run_id) FROM run_sites WHERE site_id = :site)""",
                site=site_id,
                forced=forced,
                lately=self.info.started_at - _RESUME_A_ROUND_WITHIN,
            )
        )
