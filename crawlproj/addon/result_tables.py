"""The SQL for a spider's results, for the items that it has emitted, and for its runs."""

from collections import Counter
from collections.abc import Callable, Container, Iterator, Sequence
from typing import NamedTuple

import orjson

from crawlproj.addon.result_rules import ResultIdentity, is_bad_day
from crawlproj.changes.bad_days import has_lasted
from crawlproj.changes.kinds import Kind
from crawlproj.changes.log import SPIDER_PREFIX, close_run, open_run
from crawlproj.store.database import Database, batch, shuffled

_ROWS_AT_ONCE = 1000
_IS_UNLOGGED = "project = :project AND digest IS DISTINCT FROM logged_digest"


class Result(NamedTuple):
    """A row to write to the `results` table."""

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
    """An item that was yielded and then dropped. It keeps its result from counting as gone."""

    project: str
    item_key: str
    digest: str
    url: str
    page: str
    time: float


class EmittedItem(NamedTuple):
    """An item that passed all pipelines. It counts as emitted once its run has closed cleanly."""

    project: str
    item_key: str
    digest: str
    run_id: int
    time: float


class CurrentResult(NamedTuple):
    """The public columns of a row in `results`."""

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


def was_emitted(db: Database, project: str, digest: str) -> bool:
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


def record_emitted_items(db: Database, deliveries: Sequence[EmittedItem]) -> None:
    rows = list({(each.project, each.digest): tuple(each) for each in deliveries}.values())
    given = f"{batch('rows', *EmittedItem._fields)} AS given"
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


class _Edited(NamedTuple):
    result_id: int
    logged: str
    result: str


class _Unseen(NamedTuple):
    result_id: int
    page: str
    missed: int
    missed_since: float | None


class _Page(NamedTuple):
    page: str
    url: str


class Ending(NamedTuple):
    """How a run has ended."""

    completed: Container[bytes]
    """The pages that it has read in full."""
    empty: Container[bytes]
    is_clean: bool
    accepts: bool


class Outcome(NamedTuple):
    """A run's changes by kind, and how many results it has held back from being gone."""

    changes: Counter[Kind]
    held: int


class SpiderRun:
    """One run of a user's spider. Its changes are logged at its end, when each result is final."""

    def __init__(self, db: Database, project: str, now: float) -> None:
        self._db = db
        self._project = project
        self._started_at = now
        self._changes: Counter[Kind] = Counter()
        self.run_id = open_run(db, now, spider=project)

    def end(self, identity_rules: ResultIdentity, ending: Ending, now: float) -> Outcome:
        """Logs the run's changes. A result is gone if its page is completed, and no page gave it."""
        self._log(Kind.NEW, f"results WHERE {_IS_UNLOGGED} AND logged_digest IS NULL", now)
        self._mark_as_logged(f"{_IS_UNLOGGED} AND logged_digest IS NULL")
        self._log_edits(identity_rules, now)
        missing = self._note_missing(ending.completed, now)
        gone, held = self._believed(missing, ending, now)
        self._drop_gone(gone, now)
        close_run(self._db, self.run_id, now, finished=ending.is_clean)
        return Outcome(self._changes, held)

    def unreached_pages(self, has_met: Callable[[bytes], bool], most: int) -> list[tuple[bytes, str]]:
        """The pages of results that this run has not met, with their URLs. Each run takes other ones."""
        rows = self._db.stream(
            _Page,
            f"""SELECT page, min(url) FROM results WHERE project = :project AND seen_at < :start AND url != ''
            GROUP BY page ORDER BY {shuffled("min(result_id) + :run * 101")}""",
            project=self._project,
            start=self._started_at,
            run=self.run_id,
        )
        pages = ((bytes.fromhex(page), url) for page, url in rows)
        return [each for each in pages if not has_met(each[0])][:most]

    def _note_missing(self, completed: Container[bytes], now: float) -> list[_Unseen]:
        """The results that their pages no longer gave, as they stood before this run."""
        of_run = {"project": self._project, "start": self._started_at}
        self._db.run(
            """UPDATE results SET missed = 0, missed_since = NULL
            WHERE project = :project AND seen_at >= :start AND missed > 0""",
            **of_run,
        )
        query = (
            f"SELECT {', '.join(_Unseen._fields)} FROM results WHERE project = :project AND seen_at < :start"
        )
        missing = [
            row for row in self._db.stream(_Unseen, query, **of_run) if bytes.fromhex(row.page) in completed
        ]
        self._db.run(
            f"""UPDATE results SET missed = missed + 1, missed_since = coalesce(missed_since, :now)
            WHERE result_id IN {batch("ids", "id")}""",
            ids=[row.result_id for row in missing],
            now=now,
        )
        return missing

    def _believed(self, missing: list[_Unseen], ending: Ending, now: float) -> tuple[list[int], int]:
        """The ids of the results that are gone, and the number that are held back."""
        query = "SELECT count(*) FROM results WHERE project = :project AND seen_at >= :start"
        seen = self._db.value(query, project=self._project, start=self._started_at) if missing else 0
        if ending.accepts:
            return [row.result_id for row in missing], 0
        if is_bad_day(missing=len(missing), seen=seen):
            gone = [
                row.result_id
                for row in missing
                if has_lasted(row.missed + 1, now - (row.missed_since or now))
            ]
            return gone, len(missing) - len(gone)
        # A page that gave nothing at all is believed the second time.
        return [
            row.result_id for row in missing if row.missed or bytes.fromhex(row.page) not in ending.empty
        ], 0

    def _log_edits(self, identity_rules: ResultIdentity, now: float) -> None:
        query = f"SELECT result_id, logged, result FROM results WHERE {_IS_UNLOGGED} LIMIT {_ROWS_AT_ONCE}"
        while rows := self._db.rows(_Edited, query, project=self._project):
            found = (
                (row, identity_rules.differences(orjson.loads(row.logged), orjson.loads(row.result)))
                for row in rows
            )
            self._log(
                Kind.CHANGED,
                f"{batch('edits', 'result_id', 'fields')} AS given CROSS JOIN results USING (result_id)",
                now,
                edits=[(row.result_id, orjson.dumps(fields).decode()) for row, fields in found if fields],
            )
            self._mark_as_logged(f"result_id IN {batch('ids', 'id')}", ids=[row.result_id for row in rows])

    def _drop_gone(self, ids: list[int], now: float) -> None:
        gone = f"results WHERE result_id IN {batch('ids', 'id')}"
        self._log(Kind.GONE, gone, now, ids=ids)
        # If it comes back, it is news again.
        self._db.run(
            f"""DELETE FROM deliveries WHERE project = :project AND seen_at < :start
            AND item_key IN (SELECT item_key FROM {gone})""",
            project=self._project,
            start=self._started_at,
            ids=ids,
        )
        self._db.run(f"DELETE FROM {gone}", ids=ids)

    def _log(self, kind: Kind, rows: str, now: float, **parameters: object) -> None:
        fields = "fields" if kind is Kind.CHANGED else "NULL"
        self._changes[kind] += self._db.run(
            f"""INSERT INTO changes (time, run_id, site, kind, url, taskid, result, fields)
            SELECT :now, :run, :site, :kind, url, taskid, result, {fields} FROM {rows} ORDER BY result_id""",
            now=now,
            run=self.run_id,
            site=SPIDER_PREFIX + self._project,
            kind=kind,
            project=self._project,
            **parameters,
        )

    def _mark_as_logged(self, condition: str, **parameters: object) -> None:
        self._db.run(
            f"UPDATE results SET logged_digest = digest, logged = NULL WHERE {condition}",
            project=self._project,
            **parameters,
        )
