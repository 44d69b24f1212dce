"""Named readers of the change log. One that reads a single site keeps its place in the others."""

from crawlproj.changes.log import SPIDER_PREFIX, ChangeQuery
from crawlproj.store.database import Database

_ALL_SITES = ""

AWAITS_A_CURSOR = """EXISTS (
    SELECT 1 FROM cursors WHERE cursors.site = changes.site OR cursors.site = '' AND changes.taskid IS NULL
    GROUP BY name HAVING max(cursors.seq) < changes.seq
)"""
"""SQL: a cursor has yet to be given this row of `changes`."""


def unread(db: Database, name: str, site: str | None) -> ChangeQuery:
    wider = None if site and site.startswith(SPIDER_PREFIX) else _ALL_SITES
    place = "SELECT max(seq) FROM cursors WHERE name = :name AND site IN (:wider, :site)"
    seq = db.value(place, name=name, site=site, wider=wider)
    not_given_by_site = """NOT EXISTS (
        SELECT 1 FROM cursors WHERE name = :name AND cursors.site = changes.site
        AND cursors.seq >= changes.seq)"""
    return ChangeQuery(seq or 0, not_given_by_site, {"name": name})


def advance(db: Database, name: str, site: str | None, seq: int) -> None:
    with db.transaction():
        db.run(
            """INSERT INTO cursors (name, site, seq) VALUES (:name, :site, :seq)
            ON CONFLICT (name, site) DO UPDATE SET seq = :seq WHERE cursors.seq < :seq""",
            name=name,
            site=site or _ALL_SITES,
            seq=seq,
        )


def cursor_names(db: Database) -> list[str]:
    return db.column("SELECT DISTINCT name FROM cursors ORDER BY name")


def forget_cursor(db: Database, name: str) -> bool:
    return db.run("DELETE FROM cursors WHERE name = :name", name=name) > 0
