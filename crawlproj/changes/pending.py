"""The SQL for pending findings: what visits have found, until the end of a run decides what to log.

A finding is committed with its page, and keeps both bodies. So its verdict can wait for other pages, and a
kill loses nothing.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

import orjson

from crawlproj.changes.edits import Edit
from crawlproj.changes.kinds import Kind
from crawlproj.changes.versions import Snapshot
from crawlproj.common.text import json_text
from crawlproj.store.copies import drop_if_unused
from crawlproj.store.database import Database, batch, batch_by_url

_AT_ONCE = 200
_WRITTEN = (
    "site_id",
    "time",
    "status_code",
    "detail",
    "kind",
    "old_digest",
    "new_digest",
    "bodies",
    "waited",
)


class Finding(NamedTuple):
    """What one visit found for one site."""

    url: str
    site_id: int
    time: float
    status_code: int | None
    detail: str | None
    kind: Kind | None
    """None: the bodies have yet to be compared. Without an old one, `select` is only tried out."""
    old: Snapshot | None = None
    new: Snapshot | None = None
    waited: float | None = None
    """The seconds since the visit before, if this one should count for the page's rate of change."""


class Comparison(NamedTuple):
    """How two bodies differ."""

    kind: Kind | None = None
    """Set where it is certain. Otherwise the edits decide, if there are any, beside those of other pages."""
    base: Snapshot | None = None
    """The body to keep as the version before."""
    content: Sequence[Edit] = ()
    frame: Sequence[Edit] = ()
    warning: str | None = None
    is_unmatched: bool = False

    @classmethod
    def from_json(cls, text: str) -> Self:
        kind, base, content, frame, warning, is_unmatched = orjson.loads(text)
        content, frame = ([Edit(*edit) for edit in each] for each in (content, frame))
        return cls(kind and Kind(kind), base and Snapshot(*base), content, frame, warning, is_unmatched)


class Pending(NamedTuple):
    """A row of `pending`."""

    pending_id: int
    url_id: int
    finding: Finding
    comparison: Comparison | None


class _Row(NamedTuple):
    pending_id: int
    url_id: int
    url: str
    site_id: int
    time: float
    status_code: int | None
    detail: str | None
    kind: str | None
    bodies: str
    waited: float | None
    comparison: str | None


class _Waiting(NamedTuple):
    url: str
    site_id: int


def add_pending(db: Database, findings: Sequence[Finding]) -> None:
    rows = [
        (
            *each[:6],
            each.old and each.old.digest,
            each.new and each.new.digest,
            json_text([each.old, each.new]),
            each.waited,
        )
        for each in findings
    ]
    db.run(
        f"""INSERT INTO pending (url_id, {", ".join(_WRITTEN)}) SELECT url_id, {", ".join(_WRITTEN)}
        FROM {batch_by_url("rows", "number", *_WRITTEN)} AS given ORDER BY number""",
        rows=[(url, number, *row) for number, (url, *row) in enumerate(rows)],
    )


def waiting_at(db: Database, urls: list[str]) -> set[tuple[str, int]]:
    """The URLs, with the sites' ids, that have a pending finding."""
    query = (
        f"SELECT url, site_id FROM urls CROSS JOIN pending USING (url_id) WHERE url IN {batch('urls', 'url')}"
    )
    return set(db.rows(_Waiting, query, urls=urls))


def sites_with_pending(db: Database) -> list[int]:
    return db.column("SELECT DISTINCT site_id FROM pending ORDER BY site_id")


def repeated_url_ids(db: Database, site_id: int) -> set[int]:
    """The URLs that have several findings, as a run was cut off."""
    query = "SELECT url_id FROM pending WHERE site_id = :site GROUP BY url_id HAVING count(*) > 1"
    return set(db.column(query, site=site_id))


def last_pending_id(db: Database) -> int:
    return int(db.value("SELECT coalesce(max(pending_id), 0) FROM pending"))


def pending_of(db: Database, site_id: int, last_id: int) -> Iterator[list[Pending]]:
    """A site's findings up to an id, in batches, oldest first. The store may be written between them."""
    after = 0
    while rows := db.rows(
        _Row,
        f"""SELECT pending_id, url_id, url, site_id, time, pending.status_code, detail,
            kind, bodies, waited, comparison
        FROM pending CROSS JOIN urls USING (url_id)
        WHERE pending_id > :after AND pending_id <= :last AND site_id = :site
        ORDER BY pending_id LIMIT {_AT_ONCE}""",
        site=site_id,
        after=after,
        last=last_id,
    ):
        after = rows[-1].pending_id
        yield list(map(_pending_of, rows))


def replaced_before(db: Database, pending: Pending) -> list[Snapshot]:
    """The copies that a page's earlier pending findings replaced, newest first."""
    query = "SELECT bodies FROM pending WHERE url_id = :url AND pending_id < :id ORDER BY pending_id DESC"
    olds = (orjson.loads(bodies)[0] for bodies in db.column(query, url=pending.url_id, id=pending.pending_id))
    return [Snapshot(*old) for old in olds if old]


def set_comparisons(db: Database, comparisons: dict[int, Comparison]) -> None:
    db.run(
        f"""UPDATE pending SET comparison = given.text FROM {batch("rows", "id", "text")} AS given
        WHERE pending_id = given.id""",
        rows=[(pending_id, json_text(each)) for pending_id, each in comparisons.items()],
    )


def remove_pending(db: Database, rows: Sequence[Pending]) -> None:
    """Removes findings, and the bodies that only they kept."""
    db.run(
        f"DELETE FROM pending WHERE pending_id IN {batch('ids', 'id')}", ids=[row.pending_id for row in rows]
    )
    drop_if_unused(db, [each.digest for row in rows for each in (row.finding.old, row.finding.new) if each])


def _pending_of(row: _Row) -> Pending:
    old, new = (each and Snapshot(*each) for each in orjson.loads(row.bodies))
    kind = Kind(row.kind) if row.kind else None
    finding = Finding(row.url, row.site_id, row.time, row.status_code, row.detail, kind, old, new, row.waited)
    return Pending(
        row.pending_id, row.url_id, finding, Comparison.from_json(row.comparison) if row.comparison else None
    )
