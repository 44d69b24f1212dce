"""A run of a user's own spider. Its changes are logged at its end, when each result has its last word."""

from collections.abc import Container
from typing import NamedTuple

import orjson

from crawlproj.rules.changes import Kind
from crawlproj.rules.results import Shape
from crawlproj.store.changes import SPIDER_PREFIX
from crawlproj.store.database import Database, batch
from crawlproj.store.run_log import close_run, open_run

_ROWS_AT_ONCE = 1000
_IS_UNLOGGED = "project = :project AND digest IS DISTINCT FROM logged_digest"


class _Edited(NamedTuple):
    result_id: int
    logged: str
    result: str


class _Unseen(NamedTuple):
    result_id: int
    page: str


def project_names(db: Database) -> list[str]:
    owners = db.column("SELECT DISTINCT site FROM runs WHERE site IS NOT NULL ORDER BY site")
    return [owner.removeprefix(SPIDER_PREFIX) for owner in owners]


class SpiderRun:
    def __init__(self, db: Database, project: str, now: float) -> None:
        self._db = db
        self._project = project
        self._started_at = now
        self.run_id = open_run(db, now, spider=project)

    def end(self, shape: Shape, heard_out: Container[bytes], now: float, *, is_clean: bool) -> None:
        """What the pages that were `heard_out` once gave, and no page gave in this run, is gone."""
        self._log(Kind.NEW, f"results WHERE {_IS_UNLOGGED} AND logged_digest IS NULL", now)
        self._mark_as_logged(f"{_IS_UNLOGGED} AND logged_digest IS NULL")
        self._log_edits(shape, now)
        self._drop_gone(heard_out, now)
        close_run(self._db, self.run_id, now, finished=is_clean)

    def _log_edits(self, shape: Shape, now: float) -> None:
        query = f"SELECT result_id, logged, result FROM results WHERE {_IS_UNLOGGED} LIMIT {_ROWS_AT_ONCE}"
        while rows := self._db.rows(_Edited, query, project=self._project):
            found = (
                (row, shape.differences(orjson.loads(row.logged), orjson.loads(row.result))) for row in rows
            )
            self._log(
                Kind.CHANGED,
                f"{batch('edits', 'result_id', 'fields')} AS given CROSS JOIN results USING (result_id)",
                now,
                edits=[(row.result_id, orjson.dumps(fields).decode()) for row, fields in found if fields],
            )
            self._mark_as_logged(f"result_id IN {batch('ids', 'id')}", ids=[row.result_id for row in rows])

    def _drop_gone(self, heard_out: Container[bytes], now: float) -> None:
        unseen = self._db.stream(
            _Unseen,
            "SELECT result_id, page FROM results WHERE project = :project AND seen_at < :start",
            project=self._project,
            start=self._started_at,
        )
        ids = [row.result_id for row in unseen if bytes.fromhex(row.page) in heard_out]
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
        self._db.run(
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
