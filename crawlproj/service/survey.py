"""The SQL that finds the service's work. It only reads, so a store that is locked does not hold it up."""

import time
from collections import defaultdict
from math import inf
from typing import NamedTuple

from crawlproj.changes.doubts import sites_in_doubt
from crawlproj.changes.pending import sites_with_pending
from crawlproj.common.times import CLOCK_SLACK
from crawlproj.notify.targets import GATEWAY_PREFIX
from crawlproj.service.schedule import Mode, SiteFacts
from crawlproj.sites.due import NEVER_VISITED
from crawlproj.sites.registry import read_options
from crawlproj.store.database import Database, batch, seconds
from crawlproj.store.heartbeats import live_worker_ids
from crawlproj.store.urls import IS_IN_TROUBLE, IS_UNPLANNED

_URLS_OF_A_LARGE_SITE = 500


class Counters(NamedTuple):
    """Figures that are cheap to read. When a site may have new work, one of them differs."""

    last_site_id: int | None
    sites: int
    revisions: int | None
    requests: int | None
    accepting: int
    last_run_id: int | None
    unplanned_url_id: int | None


class _SiteRow(NamedTuple):
    site_id: int
    name: str
    is_list: bool
    paused: bool
    options: str
    requested_after: int | None
    request_accepts: bool
    is_unplanned: bool
    started_at: float | None
    finished_at: float | None
    checked: int | None
    told_to: int | None
    is_large: bool
    has_sitemap: bool

    @property
    def left_behind_until(self) -> float:
        """URLs that were due by then have had their chance. One that is skipped falls due in mid-run."""
        return (self.started_at if self.checked else self.finished_at or self.started_at) or NEVER_VISITED


class _DueTimes(NamedTuple):
    site_id: int
    first_due_at: float | None
    next_due_at: float | None
    next_visited_at: float | None


class _LastChange(NamedTuple):
    site: str
    seq: int


def read_counters(db: Database) -> Counters:
    (found,) = db.rows(
        Counters,
        f"""SELECT max(site_id), count(*), sum(revision), sum(requested_after + 1),
            count(*) FILTER (WHERE request_accepts), (SELECT max(run_id) FROM runs),
            (SELECT url_id FROM urls WHERE {IS_UNPLANNED} LIMIT 1)
        FROM sites""",
    )
    return found


def next_poll_at(db: Database, now: float) -> float:
    """When the first feed is due. One that is being polled is due, and so is one polled in the future."""
    query = "SELECT min(CASE WHEN polled_at > :latest THEN 0 ELSE due_at END) FROM feeds"
    due_at: float | None = db.value(query, latest=now + CLOCK_SLACK)
    return inf if due_at is None else due_at


def has_waiting_messages(db: Database, *, or_in_delivery: bool) -> bool:
    """Whether any message is to be sent. Those for Jabber addresses are the gateway's."""
    waiting = f"""SELECT coalesce(claimed_by, 0) FROM subscribers WHERE target NOT LIKE '{GATEWAY_PREFIX}%'
        AND subscriber_id IN (SELECT subscriber_id FROM outbox WHERE NOT is_set_aside)"""
    senders = set(db.column(waiting))
    return bool(senders and (or_in_delivery or senders - set(live_worker_ids(db))))


class Survey:
    """Reads the facts of all sites. It follows the change log, so as to read each change once."""

    def __init__(self) -> None:
        self._last_changes: dict[str, int] = {}

    def sites(self, db: Database) -> dict[int, SiteFacts]:
        with db.snapshot():
            rows = _site_rows(db)
            self._follow_changes(db, rows)
            due_times = _due_times(db, rows)
            unfinished = {*sites_in_doubt(db), *sites_with_pending(db), *_sites_with(db, IS_UNPLANNED)}
            blocked = _sites_with(db, f"{IS_IN_TROUBLE} AND blocked IS NOT NULL")
        return {
            row.site_id: self._facts(
                row, due_times[row.site_id], row.site_id in unfinished, row.site_id in blocked
            )
            for row in rows
        }

    def _follow_changes(self, db: Database, rows: list[_SiteRow]) -> None:
        if told_to := [row.told_to for row in rows if row.told_to is not None]:
            query = "SELECT site, max(seq) FROM changes WHERE seq > :seq GROUP BY site"
            seq = max([min(told_to), *self._last_changes.values()])
            self._last_changes.update(db.rows(_LastChange, query, seq=seq))

    def _facts(
        self, row: _SiteRow, origins: list[_DueTimes], is_unfinished: bool, is_blocked: bool
    ) -> SiteFacts:
        first = min((each.first_due_at for each in origins if each.first_due_at is not None), default=inf)
        next_due_at, visited_at = min(
            ((each.next_due_at, each.next_visited_at or inf) for each in origins if each.next_due_at),
            default=(inf, inf),
        )
        has_news = row.told_to is not None and row.told_to < self._last_changes.get(row.name, 0)
        # A run in the future is a wrong clock's, whose due times the next run mends.
        has_ended = row.finished_at is not None and row.finished_at <= time.time() + CLOCK_SLACK
        requested = Mode.ALL_AND_ACCEPT if row.request_accepts else Mode.ALL
        return SiteFacts(
            row.site_id,
            row.name,
            bool(row.is_list),
            bool(row.paused),
            bool(row.is_large),
            Mode.DUE if row.requested_after is None else requested,
            read_options(row.options, bool(row.is_list)).max_age,
            row.started_at or 0.0,
            first,
            next_due_at,
            next_due_at - visited_at if visited_at < inf else 0.0,
            any([is_unfinished, has_news, not has_ended, row.is_unplanned, first <= row.left_behind_until]),
            is_blocked or bool(row.has_sitemap),
            (row.options, row.requested_after, row.request_accepts, row.paused),
        )


def _site_rows(db: Database) -> list[_SiteRow]:
    return db.rows(
        _SiteRow,
        f"""SELECT sites.site_id, name, is_list, paused, options, requested_after, request_accepts,
            NOT planned OR retimed_to IS NOT NULL, started_at, finished_at, checked, told_to,
            (SELECT 1 FROM site_urls WHERE site_id = sites.site_id AND due_at IS NOT NULL
                LIMIT 1 OFFSET {_URLS_OF_A_LARGE_SITE}) IS NOT NULL,
            (SELECT 1 FROM sitemaps WHERE site_id = sites.site_id LIMIT 1) IS NOT NULL
        FROM sites LEFT JOIN run_sites AS latest ON latest.site_id = sites.site_id
            AND latest.run_id = (SELECT max(run_id) FROM run_sites WHERE site_id = sites.site_id)
        LEFT JOIN runs ON runs.run_id = latest.run_id
        LEFT JOIN (SELECT site_id, min(told_to) AS told_to FROM subscribers GROUP BY site_id) AS told
            ON told.site_id = sites.site_id""",
    )


def _due_times(db: Database, sites: list[_SiteRow]) -> defaultdict[int, list[_DueTimes]]:
    """For each origin of each site. A blocked URL is looked at in every run, but is no reason for one."""
    first = """FROM site_urls CROSS JOIN urls USING (url_id)
        WHERE site_id = step.site_id AND origin_id = step.origin_id AND due_at IS NOT NULL AND blocked IS NULL
        {} ORDER BY due_at LIMIT 1""".format
    later = first("AND due_at > step.time")
    # The recursion steps from origin to origin in the index, without reading the rows between.
    rows = db.rows(
        _DueTimes,
        f"""WITH RECURSIVE step(site_id, time, origin_id) AS (
            SELECT site_id, time, CAST(0 AS BIGINT) FROM {batch("sites", "site_id", "time")} AS given
            UNION ALL
            SELECT site_id, time, (
                SELECT min(origin_id) FROM site_urls
                WHERE site_id = step.site_id AND origin_id > step.origin_id AND due_at IS NOT NULL
            ) FROM step WHERE origin_id IS NOT NULL
        )
        SELECT site_id, (SELECT due_at {first("")}), (SELECT due_at {later}),
            (SELECT {seconds("mtime")} {later})
        FROM step WHERE origin_id > 0""",
        sites=[(site.site_id, site.left_behind_until) for site in sites],
    )
    by_site = defaultdict(list)
    for row in rows:
        by_site[row.site_id].append(row)
    return by_site


def _sites_with(db: Database, condition: str) -> set[int]:
    """The sites that fetch a row of `urls` which meets the condition."""
    rows = f"FROM urls CROSS JOIN site_urls USING (url_id) WHERE {condition} AND due_at IS NOT NULL"
    return set(db.column(f"SELECT DISTINCT site_id {rows}"))
