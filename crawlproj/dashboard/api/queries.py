"""The SQL that only the API needs. Each list goes on from a key, which no write shifts."""

from typing import NamedTuple

from crawlproj.store.database import Database


class SiteRun(NamedTuple):
    """One site's part in a run."""

    run_id: int
    site_id: int
    name: str
    started_at: float
    finished_at: float | None
    checked: int | None
    changes: int | None
    problem: str | None


def latest_runs(db: Database, limit: int, site_id: int | None, before: tuple[int, int]) -> list[SiteRun]:
    """Newest first, from before a pair of a run's id and a site's."""
    return db.rows(
        SiteRun,
        f"""SELECT {", ".join(SiteRun._fields)}
        FROM run_sites JOIN runs USING (run_id) JOIN sites USING (site_id)
        WHERE {"true" if site_id is None else "site_id = :site"}
            AND run_id <= :run AND (run_id < :run OR site_id < :last_site)
        ORDER BY run_id DESC, site_id DESC LIMIT :limit""",
        site=site_id,
        run=before[0],
        last_site=before[1],
        limit=limit,
    )


class StoredResult(NamedTuple):
    """A result with its place in the list."""

    result_id: int
    project: str
    taskid: str
    url: str
    result: str
    updatetime: float


def results_after(db: Database, limit: int, project: str, after_id: int) -> list[StoredResult]:
    return db.rows(
        StoredResult,
        f"""SELECT {", ".join(StoredResult._fields)} FROM results
        WHERE project = :project AND result_id > :after ORDER BY result_id LIMIT :limit""",
        project=project,
        after=after_id,
        limit=limit,
    )
