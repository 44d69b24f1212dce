"""The `runs` table: when each run began and ended, and what it came to."""

from typing import NamedTuple

from crawlproj.store.changes import SPIDER_PREFIX, last_seq
from crawlproj.store.database import Database


class PastRun(NamedTuple):
    started_at: float
    finished_at: float | None
    checked: int | None
    changes: int | None
    problem: str | None


class PeriodCount(NamedTuple):
    site: str
    period: float
    kind: str
    changes: int


def open_run(db: Database, now: float, *, spider: str | None = None, max_pages: int | None = None) -> int:
    run_id: int = db.value(
        """INSERT INTO runs (site, started_at, seen_at, seq_before, pages_left)
        VALUES (:site, :now, :now, :seq, :pages) RETURNING run_id""",
        site=spider and SPIDER_PREFIX + spider,
        now=now,
        seq=last_seq(db),
        pages=max_pages,
    )
    return run_id


def close_run(db: Database, run_id: int, now: float, *, finished: bool) -> None:
    db.run(
        "UPDATE runs SET seen_at = :now, finished_at = :finished_at, seq_after = :seq WHERE run_id = :run",
        run=run_id,
        now=now,
        finished_at=now if finished else None,
        seq=last_seq(db),
    )


def recent_runs(db: Database, site_id: int, limit: int) -> list[PastRun]:
    return db.rows(
        PastRun,
        f"""SELECT {", ".join(PastRun._fields)} FROM run_sites JOIN runs USING (run_id) WHERE site_id = :site
        ORDER BY run_sites.run_id DESC LIMIT :limit""",
        site=site_id,
        limit=limit,
    )


def first_run_at(db: Database) -> float | None:
    started_at: float | None = db.value("SELECT started_at FROM runs ORDER BY run_id LIMIT 1")
    return started_at


def changes_by_period(db: Database, start: float, seconds: float) -> list[PeriodCount]:
    """Without a site's first crawl, which would dwarf all else."""
    return db.rows(
        PeriodCount,
        """WITH first_crawls AS MATERIALIZED (
            SELECT name AS site, (SELECT min(seq_after) FROM run_sites JOIN runs USING (run_id)
                WHERE site_id = sites.site_id AND finished_at IS NOT NULL) AS last_seq FROM sites
        )
        SELECT site, round((time - :start) / :seconds - 0.499999), kind, count(*)
        FROM changes CROSS JOIN first_crawls USING (site)
        WHERE seq > coalesce((SELECT min(seq_before) FROM runs WHERE seen_at >= :start), 0)
            AND seq > (SELECT min(last_seq) FROM first_crawls) AND seq > last_seq AND time >= :start
        GROUP BY 1, 2, 3""",
        start=start,
        seconds=seconds,
    )
