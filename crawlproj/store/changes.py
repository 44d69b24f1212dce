"""The change log."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from crawlproj.rules.changes import Kind
from crawlproj.rules.scope import LinkKind
from crawlproj.store.comparison import Comparison
from crawlproj.store.database import Database, batch
from crawlproj.store.records import PageLinks
from crawlproj.store.versions import add_versions

_WRITTEN = ("time", "url", "status_code", "detail", "site", "kind", "version", "base")


class Change(NamedTuple):
    seq: int
    time: float
    kind: str
    url: str
    site: str
    status_code: int | None
    detail: str | None
    version: int | None
    base: int | None


class _Count(NamedTuple):
    kind: str
    pages: int


@dataclass(frozen=True, slots=True)
class Selection:
    """Changes after `seq` that meet an SQL condition."""

    seq: int
    condition: str = "true"
    parameters: dict[str, object] = field(default_factory=dict)


def record_changes(
    db: Database, comparisons: Sequence[Comparison], pages: Sequence[PageLinks], run_id: int | None
) -> None:
    db.run(
        f"""UPDATE urls SET trouble = given.trouble FROM {batch("troubles", "url", "trouble")} AS given
        WHERE urls.url = given.url AND urls.trouble IS DISTINCT FROM given.trouble""",
        troubles=[(each.visit.url, each.trouble) for each in comparisons],
    )
    if versions := [(each.visit.url, version) for each in comparisons for version in each.new_versions]:
        add_versions(db, versions)
    targets = {page.source: url for page in pages for url in page.targets.get(LinkKind.REDIRECT, [])}
    rows = [
        (visit.time, visit.url, visit.status_code, visit.error or targets.get(visit.url), *finding)
        for visit, findings in ((each.visit, each.findings) for each in comparisons)
        for finding in findings
    ]
    if rows:
        columns = ", ".join(_WRITTEN)
        db.run(
            f"""INSERT INTO changes (run_id, {columns}) SELECT :run, {columns}
            FROM {batch("rows", *_WRITTEN)} AS given""",
            run=run_id,
            rows=rows,
        )


def last_seq(db: Database) -> int:
    return int(db.value("SELECT coalesce(max(seq), 0) FROM changes"))


def count_changes(db: Database, run_id: int) -> dict[Kind, int]:
    """A page that several sites cover counts once."""
    counts = db.rows(
        _Count,
        """SELECT kind, count(DISTINCT url) FROM changes
        WHERE seq > (SELECT seq_before FROM runs WHERE run_id = :run) AND run_id = :run GROUP BY kind""",
        run=run_id,
    )
    return {Kind(count.kind): count.pages for count in counts}


def since(time: float) -> Selection:
    return Selection(0, "time >= :time", {"time": time})


def of_last_run(db: Database, site: str | None) -> Selection:
    """With the runs just before it that did not finish, or finished only after it began."""
    runs = """(SELECT * FROM runs WHERE :site IS NULL OR run_id IN (
        SELECT run_id FROM run_sites JOIN sites USING (site_id) WHERE name = :site)) AS runs"""
    first_seq = db.value(
        f"""SELECT min(seq_before) FROM {runs} WHERE finished_at > (SELECT max(started_at) FROM {runs})
            OR run_id > (SELECT coalesce(max(run_id), 0) FROM {runs}
                WHERE finished_at <= (SELECT max(started_at) FROM {runs}))""",
        site=site,
    )
    return Selection(last_seq(db) if first_seq is None else first_seq)


def read_changes(db: Database, selection: Selection, site: str | None) -> Iterator[Change]:
    return db.stream(
        Change,
        f"""SELECT {", ".join(Change._fields)} FROM changes
        WHERE seq > :seq AND (:site IS NULL OR site = :site) AND {selection.condition} ORDER BY seq""",
        seq=selection.seq,
        site=site,
        **selection.parameters,
    )


def last_edit(db: Database, url: str, site: str | None) -> Change | None:
    rows = db.rows(
        Change,
        f"""SELECT {", ".join(Change._fields)} FROM changes
        WHERE url = :url AND kind = 'changed' AND (:site IS NULL OR site = :site)
        ORDER BY seq DESC LIMIT 1""",
        url=url,
        site=site,
    )
    return rows[0] if rows else None
