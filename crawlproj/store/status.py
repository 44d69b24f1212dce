"""How each site stands."""

from typing import NamedTuple

from crawlproj.rules.due import FORCED_LEAD
from crawlproj.rules.scope import Role
from crawlproj.store.database import Database, batch
from crawlproj.store.hints import due_facts
from crawlproj.store.sites import Site
from crawlproj.store.urls import IS_UNPLANNED
from crawlproj.store.workers import live_worker_ids

_DUE_AT = f"CASE WHEN due_at < 0 THEN due_at + {FORCED_LEAD} ELSE due_at END"


class SiteStatus(NamedTuple):
    known: int
    due: int
    failing: int
    last_run: float | None
    next_run: float | None
    workers: int


class _Totals(NamedTuple):
    known: int
    failing: int
    due: int
    next_due: float | None


class _Unsettled(NamedTuple):
    url_id: int
    role: str


def site_status(db: Database, site: Site, now: float) -> SiteStatus:
    rows = "FROM site_urls CROSS JOIN urls USING (url_id) WHERE site_id = :site AND due_at IS NOT NULL"
    # A URL that robots.txt forbids is looked at in every run, but is no reason for one.
    is_settled = f"NOT {IS_UNPLANNED} AND blocked IS NULL"
    (totals,) = db.rows(
        _Totals,
        f"""SELECT count(*), count(*) FILTER (WHERE failures > 0),
            count(*) FILTER (WHERE {_DUE_AT} <= :now AND {is_settled}),
            min({_DUE_AT}) FILTER (WHERE {is_settled}) {rows}""",
        site=site.site_id,
        now=now,
    )
    # The next run will derive these rows' due times anew.
    roles = dict(db.rows(_Unsettled, f"SELECT url_id, role {rows} AND {IS_UNPLANNED}", site=site.site_id))
    facts = due_facts(db, site.site_id, list(roles))
    times = [site.due_at(Role(role), *facts[url_id], as_forced=False) or 0 for url_id, role in roles.items()]
    earliest = min([*times, *([] if totals.next_due is None else [totals.next_due])], default=None)
    return SiteStatus(
        totals.known,
        totals.due + sum(time <= now for time in times),
        totals.failing,
        db.value(
            "SELECT max(started_at) FROM runs JOIN run_sites USING (run_id) WHERE site_id = :site",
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
