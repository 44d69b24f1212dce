"""The SQL for the `urls` table, which has a row for each known URL with its last visit."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from crawlproj.common.http import BROKEN, Outcome, outcome_of
from crawlproj.store.database import Database, batch, seconds, timestamp
from crawlproj.store.visits import LastVisit, Skip, Visit

LAST_VISIT = f"""CASE WHEN NOT urls.by_spider THEN {seconds("urls.mtime")} END,
    urls.status_code, urls.failures, (SELECT checked_only FROM copies WHERE copies.url_id = urls.url_id)"""
"""The columns that `last_visit` takes."""
IDS_OF_URLS = f"(SELECT url_id FROM urls WHERE url IN {batch('urls', 'url')})"
"""The ids of the URLs in the parameter `:urls`."""
IS_IN_TROUBLE = "(failures > 0 OR blocked IS NOT NULL)"
"""Spelled as its index is, so that a query which holds it can use that."""

IS_UNPLANNED = "(NOT urls.planned OR urls.mtime IS DISTINCT FROM urls.planned_mtime)"
DEFINITE_STATUS = """CASE WHEN urls.status_code < 500 AND urls.status_code NOT IN (408, 429)
    AND (urls.status_code < 300 OR NOT EXISTS (SELECT 1 FROM doubts WHERE doubts.url_id = urls.url_id))
    THEN urls.status_code ELSE urls.definite_status END"""
"""The last answer that was no passing failure and is in no doubt, also in a row that a person wrote."""

IS_LIVE = f"""{DEFINITE_STATUS} BETWEEN 200 AND 299 AND NOT urls.by_spider
    AND NOT EXISTS (SELECT 1 FROM copies WHERE copies.url_id = urls.url_id AND checked_only)"""


class KnownUrl(NamedTuple):
    """The public columns of a row in `urls`."""

    url_id: int
    url: str
    ctime: str
    mtime: str | None
    status_code: int | None
    content_type: str | None
    size: int | None


class _LastVisitRow(NamedTuple):
    time: float | None
    status_code: int | None
    failures: int
    checked_only: bool | None


def last_visit(
    time: float | None, status_code: object, failures: int, checked_only: bool | None
) -> LastVisit:
    # A row that was written by hand can hold anything.
    outcome = outcome_of(status_code if isinstance(status_code, int) else None)
    return LastVisit(time, Outcome.CHECKED if outcome is Outcome.PAGE and checked_only else outcome, failures)


def last_visit_of(db: Database, url: str) -> LastVisit:
    rows = db.rows(_LastVisitRow, f"SELECT {LAST_VISIT} FROM urls WHERE url = :url", url=url)
    return last_visit(*rows[0]) if rows else LastVisit(None)


def look_up(db: Database, url: str) -> KnownUrl | None:
    return db.row(KnownUrl, f"SELECT {', '.join(KnownUrl._fields)} FROM urls WHERE url = :url", url=url)


def add_urls(db: Database, urls: Iterable[str], *, planned: bool = False, embedded: bool = False) -> None:
    """Adds the unknown URLs. Unless the caller has `planned` for them, every site is offered them."""
    if distinct := list(dict.fromkeys(urls)):
        db.run(
            f"""INSERT INTO urls (url, embedded, planned)
            SELECT url, :embedded, :planned FROM {batch("urls", "url")} AS given
            WHERE NOT EXISTS (SELECT 1 FROM urls WHERE urls.url = given.url)""",
            urls=distinct,
            embedded=embedded,
            planned=planned,
        )


def restore_replaced_ids(db: Database) -> None:
    """Gives a row that a person has replaced its links and its history back."""
    if db.value("SELECT 1 FROM former_ids LIMIT 1"):
        db.run(
            """UPDATE urls SET url_id = former.url_id
            FROM (SELECT url, min(url_id) AS url_id FROM former_ids GROUP BY url) AS former
            WHERE urls.url = former.url
            AND NOT EXISTS (SELECT 1 FROM urls AS kept WHERE kept.url_id = former.url_id)"""
        )
        db.run("DELETE FROM former_ids")


def record_visits(db: Database, visits: Sequence[Visit]) -> None:
    add_urls(db, (visit.url for visit in visits))
    if answers := [visit for visit in visits if not visit.not_modified]:
        record_answers(db, answers)
    if unchanged := [visit for visit in visits if visit.not_modified]:
        _record_unchanged(db, unchanged)


def record_blocks(db: Database, skips: Sequence[Skip]) -> None:
    db.run(
        f"""UPDATE urls SET blocked = skip.block FROM {batch("skips", "url", "block")} AS skip
        WHERE urls.url = skip.url AND urls.blocked IS DISTINCT FROM skip.block""",
        skips=[(skip.url, skip.block) for skip in skips if skip.block],
    )


def record_answers(db: Database, visits: list[Visit], *, by_spider: bool = False) -> None:
    columns = ("url", "time", "status_code", "content_type", "size", "error", "private")
    db.run(
        f"""UPDATE urls SET mtime = {timestamp("visit.time")}, status_code = visit.status_code,
            content_type = visit.content_type, size = visit.size, error = visit.error, blocked = NULL,
            private = coalesce(visit.private, urls.private), by_spider = :by_spider,
            definite_status = {DEFINITE_STATUS},
            failures = CASE WHEN visit.broken THEN failures + 1 ELSE 0 END
        FROM {batch("visits", *columns, "broken")} AS visit WHERE urls.url = visit.url""",
        visits=[(*(getattr(visit, name) for name in columns), visit.outcome in BROKEN) for visit in visits],
        by_spider=by_spider,
    )


def _record_unchanged(db: Database, visits: list[Visit]) -> None:
    # After a failed visit, a 304 says that the stored copy is the answer again.
    db.run(
        f"""UPDATE urls SET status_code = copies.status_code, content_type = copies.content_type,
            size = copies.size, error = NULL, failures = 0
        FROM copies WHERE copies.url_id = urls.url_id AND urls.url IN {batch("urls", "url")}
            AND urls.status_code IS DISTINCT FROM copies.status_code
            AND coalesce(copies.etag, copies.last_modified) IS NOT NULL""",
        urls=[visit.url for visit in visits],
    )
    db.run(
        f"""UPDATE urls SET mtime = {timestamp("visit.time")}, blocked = NULL, by_spider = false
        FROM {batch("visits", "url", "time")} AS visit WHERE urls.url = visit.url""",
        visits=[(visit.url, visit.time) for visit in visits],
    )
