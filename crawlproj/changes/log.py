"""The SQL for the change log, and for the runs that divide it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from crawlproj.changes.kinds import Kind
from crawlproj.changes.pending import Finding
from crawlproj.changes.versions import Snapshot, keep_versions
from crawlproj.store.database import Database, batch

SPIDER_PREFIX = "spider:"
"""With its name, what a spider's results are logged under in place of a site."""
IS_OF_SITE = "(:site IS NULL AND taskid IS NULL OR site = :site)"
_OF_RUN = "FROM changes WHERE seq > (SELECT seq_before FROM runs WHERE run_id = :run) AND run_id = :run"


class Change(NamedTuple):
    """One row of the change log, for a page or for a spider's result."""

    seq: int
    time: float
    kind: str
    url: str
    site: str
    status_code: int | None
    detail: str | None
    version: int | None
    base: int | None
    taskid: str | None
    result: str | None
    fields: str | None
    excerpt: str | None

    @property
    def note(self) -> str:
        if self.version or self.excerpt:
            return ": ".join(filter(None, [self.detail, self.excerpt]))
        if self.kind == Kind.MOVED and self.detail:
            return f"to {self.detail}"
        return self.detail or (str(self.status_code) if self.kind in (Kind.GONE, Kind.BROKEN) else "")


ALL_CHANGES = f"SELECT {', '.join(Change._fields)} FROM changes"


class Entry(NamedTuple):
    """A change that is about to be logged."""

    time: float
    url: str
    status_code: int | None
    detail: str | None
    site: str
    kind: Kind
    version: Snapshot | None = None
    base: Snapshot | None = None
    excerpt: str | None = None
    diff: str | None = None

    @classmethod
    def of(cls, finding: Finding, site: str, kind: Kind) -> Self:
        return cls(finding.time, finding.url, finding.status_code, finding.detail, site, kind, finding.new)


class _Run(NamedTuple):
    started_at: float
    finished_at: float | None
    seq_before: int
    seq_after: int


class _Count(NamedTuple):
    group: str
    number: int


@dataclass(frozen=True, slots=True)
class ChangeQuery:
    """The changes after `seq` that meet an SQL condition."""

    seq: int
    condition: str = "true"
    parameters: dict[str, object] = field(default_factory=dict)


def add_changes(db: Database, entries: Sequence[Entry], run_id: int | None) -> None:
    """Logs changes, and keeps their bodies as versions."""
    if not entries:
        return
    numbers = keep_versions(
        db, [(each.url, body) for each in entries for body in (each.base, each.version) if body]
    )
    rows = [
        each._asdict()
        | {
            name: body and numbers[each.url, body]
            for name, body in (("version", each.version), ("base", each.base))
        }
        for each in entries
    ]
    columns = ", ".join(Entry._fields)
    db.run(
        f"""INSERT INTO changes (run_id, {columns}) SELECT :run, {columns}
        FROM {batch("rows", *Entry._fields)} AS given""",
        run=run_id,
        rows=[tuple(row.values()) for row in rows],
    )


def last_seq(db: Database) -> int:
    return int(db.value("SELECT coalesce(max(seq), 0) FROM changes"))


def count_changes(db: Database, run_id: int) -> dict[Kind, int]:
    """A run's changes by kind. A page that several sites cover counts once."""
    counts = db.rows(_Count, f"SELECT kind, count(DISTINCT url) {_OF_RUN} GROUP BY kind", run=run_id)
    return {Kind(kind): pages for kind, pages in counts}


def count_by_site(db: Database, run_id: int) -> dict[str, int]:
    return dict(db.rows(_Count, f"SELECT site, count(*) {_OF_RUN} GROUP BY site", run=run_id))


def since(time: float) -> ChangeQuery:
    return ChangeQuery(0, "time >= :time", {"time": time})


def between(after_seq: int, to_seq: int) -> ChangeQuery:
    return ChangeQuery(after_seq, "seq <= :last", {"last": to_seq})


def of_last_run(db: Database, site: str | None) -> ChangeQuery:
    """The changes since the last run that ended before the newest began, and of runs that overlap those."""
    newest_first = db.stream(
        _Run,
        """SELECT started_at, finished_at, seq_before, seq_after FROM runs
            WHERE site IS NOT DISTINCT FROM :site OR run_id IN (
            SELECT run_id FROM run_sites JOIN sites USING (site_id) WHERE name = :site)
            ORDER BY run_id DESC""",
        site=site,
    )
    newest = next(newest_first, None)
    if newest is None:
        return ChangeQuery(last_seq(db))
    seq = newest.seq_before
    for run in newest_first:
        if run.finished_at is not None and run.finished_at <= newest.started_at:
            # A site also hears changes between its own runs, when it shares pages with another.
            return ChangeQuery(min(seq, run.seq_after) if site else seq)
        seq = run.seq_before
    return ChangeQuery(seq)


def read_changes(
    db: Database, selection: ChangeQuery, site: str | None, *, edits_first: bool = False
) -> Iterator[Change]:
    """Changes in the log's order, or else for a person: pages' edits first, and the template's last."""
    rank = "CASE kind WHEN 'changed' THEN 0 WHEN 'template' THEN 2 ELSE 1 END, " * edits_first
    return db.stream(
        Change,
        f"""{ALL_CHANGES}
        WHERE seq > :seq AND {IS_OF_SITE} AND {selection.condition} ORDER BY {rank}seq""",
        seq=selection.seq,
        site=site,
        **selection.parameters,
    )


def last_edit(db: Database, url: str, site: str | None) -> Change | None:
    return db.row(
        Change,
        f"""{ALL_CHANGES}
        WHERE url = :url AND kind = 'changed' AND {IS_OF_SITE}
        ORDER BY seq DESC LIMIT 1""",
        url=url,
        site=site,
    )


def trouble_of(db: Database, url: str) -> str | None:
    """Whether the log last said that the URL is gone, moved or broken."""
    trouble: str | None = db.value("SELECT trouble FROM urls WHERE url = :url", url=url)
    return trouble


def stored_diff(db: Database, change: Change) -> str | None:
    diff: str | None = db.value("SELECT diff FROM changes WHERE seq = :seq", seq=change.seq)
    return diff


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


def mark_as_postponed(db: Database, site_ids: list[int], since: float) -> None:
    """Notes that the run which these sites are in is being stopped by a service, and not by a fault."""
    db.run(
        f"""UPDATE runs SET was_postponed = true WHERE started_at >= :since AND run_id IN (
            SELECT run_id FROM workers CROSS JOIN run_sites USING (run_id)
            WHERE site_id IN {batch("sites", "id")})""",
        sites=site_ids,
        since=since,
    )


def project_names(db: Database) -> list[str]:
    owners = db.column("SELECT DISTINCT site FROM runs WHERE site IS NOT NULL ORDER BY site")
    return [owner.removeprefix(SPIDER_PREFIX) for owner in owners]
