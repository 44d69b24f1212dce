"""The `results` table, and which items a spider's pipelines have been given."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from crawlproj.store.database import Database, batch


class Result(NamedTuple):
    project: str
    taskid: str
    url: str
    result: str
    digest: str
    page: str
    item_key: str
    """The identity of the item as the spider yielded it, before any pipeline."""
    time: float


class Sighting(NamedTuple):
    """An item was yielded, and did not come as far as the table. Its result is not gone."""

    project: str
    item_key: str
    digest: str
    url: str
    page: str
    time: float


class Delivery(NamedTuple):
    """It counts once its run has closed cleanly."""

    project: str
    item_key: str
    digest: str
    run_id: int
    time: float


class CurrentResult(NamedTuple):
    project: str
    taskid: str
    url: str
    result: str
    updatetime: float


def current_results(
    db: Database, project: str, skip: int = 0, limit: int | None = None
) -> Iterator[CurrentResult]:
    return db.stream(
        CurrentResult,
        f"""SELECT {", ".join(CurrentResult._fields)} FROM results WHERE project = :project
        ORDER BY result_id LIMIT {limit or "ALL"} OFFSET :skip""",
        project=project,
        skip=skip,
    )


def count_results(db: Database, project: str) -> int:
    return int(db.value("SELECT count(*) FROM results WHERE project = :project", project=project))


def was_delivered(db: Database, project: str, digest: str) -> bool:
    query = """SELECT 1 FROM deliveries CROSS JOIN runs USING (run_id)
        WHERE project = :project AND digest = :digest AND finished_at IS NOT NULL"""
    return bool(db.value(query, project=project, digest=digest))


def record_results(db: Database, results: Sequence[Result]) -> None:
    columns = ", ".join(Result._fields[:-1])
    db.run(
        f"""INSERT INTO results ({columns}, seen_at, updatetime)
        SELECT {columns}, time, time FROM {batch("rows", *Result._fields)} AS given WHERE true
        ON CONFLICT (project, taskid) DO UPDATE SET url = excluded.url, result = excluded.result,
            digest = excluded.digest, page = excluded.page, item_key = excluded.item_key,
            seen_at = excluded.seen_at,
            updatetime = CASE WHEN results.digest = excluded.digest
                THEN results.updatetime ELSE excluded.updatetime END,
            logged = CASE WHEN excluded.digest = results.logged_digest THEN NULL
                ELSE coalesce(results.logged, results.result) END""",
        rows=list({each[:2]: tuple(each) for each in results}.values()),
    )


def record_sightings(db: Database, sightings: Sequence[Sighting]) -> None:
    rows = list({each[:3]: tuple(each) for each in sightings}.values())
    given = f"(SELECT * FROM {batch('rows', *Sighting._fields)} AS given LIMIT ALL) AS given"
    db.run(
        f"""UPDATE results SET seen_at = given.time, url = given.url, page = given.page FROM {given}
        WHERE results.project = given.project AND results.item_key = given.item_key""",
        rows=rows,
    )
    db.run(
        f"""UPDATE deliveries SET seen_at = given.time FROM {given}
        WHERE deliveries.project = given.project AND deliveries.digest = given.digest""",
        rows=rows,
    )


def record_deliveries(db: Database, deliveries: Sequence[Delivery]) -> None:
    rows = list({(each.project, each.digest): tuple(each) for each in deliveries}.values())
    given = f"{batch('rows', *Delivery._fields)} AS given"
    db.run(
        f"""INSERT INTO deliveries (project, item_key, digest, run_id, seen_at)
        SELECT * FROM {given} WHERE true
        ON CONFLICT (project, digest) DO UPDATE SET item_key = excluded.item_key, seen_at = excluded.seen_at,
            run_id = coalesce(
                (SELECT run_id FROM runs WHERE run_id = deliveries.run_id AND finished_at IS NOT NULL),
                excluded.run_id)""",
        rows=rows,
    )
    # An item that changes back to an earlier content is news again.
    db.run(
        f"""DELETE FROM deliveries WHERE (project, digest) IN (
            SELECT old.project, old.digest FROM {given} CROSS JOIN deliveries AS old USING (project, item_key)
            WHERE old.seen_at < (SELECT started_at FROM runs WHERE run_id = given.run_id))""",
        rows=rows,
    )
