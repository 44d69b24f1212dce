"""Tells a store's format version, and migrates it to the current one."""

import re
from collections.abc import Sequence

from crawlproj.errors import StoreError
from crawlproj.store.database import Database
from crawlproj.store.migrations import MIGRATIONS, Routine, Step
from crawlproj.store.pattern_lines import join_pattern_lines
from crawlproj.store.respelling import respell_urls

PUBLIC_COLUMNS = ("url_id", "url", "ctime", "mtime", "status_code", "content_type", "size")

_ROUTINES = {Routine.RESPELL_URLS: respell_urls, Routine.JOIN_PATTERN_LINES: join_pattern_lines}
_STATEMENTS = [step for migration in MIGRATIONS for step in migration if not isinstance(step, Routine)]
_DEFINITIONS = "\n".join(step if isinstance(step, str) else step.sqlite or "" for step in _STATEMENTS)
TABLES: list[str] = list(dict.fromkeys(re.findall(r"CREATE TABLE (\w+)", _DEFINITIONS)))
ID_COLUMNS: dict[str, str] = dict(re.findall(r"CREATE TABLE (\w+) \(\s*(\w+) .*AUTOINCREMENT", _DEFINITIONS))
"""The columns that number themselves, by table."""


def version_of(db: Database) -> int:
    """A store's format version, which is 0 for an empty database or a plain `urls` table."""
    tables = db.tables()
    if "crawlproj_version" in tables:
        version: int = db.value("SELECT version FROM crawlproj_version")
        if version > len(MIGRATIONS):
            raise StoreError(f"the store {db.name} was written by a newer crawlproj: upgrade to open it")
        return version
    if (tables - {"urls"} and not db.is_shared) or set(db.column_types("urls")) not in (
        set(),
        set(PUBLIC_COLUMNS),
    ):
        raise StoreError(f"{db.name} is not a crawlproj store: it holds other tables or columns")
    return 0


def migrate(db: Database) -> None:
    with db.transaction():
        version = version_of(db)
        if version == 0:
            _create(db)
        for number, steps in enumerate(MIGRATIONS[max(version, 1) :], start=max(version, 1) + 1):
            _apply(db, steps, number)


def _create(db: Database) -> None:
    """Applies the first migration. A plain `urls` table is copied, so that all stores have one schema."""
    columns = ", ".join(PUBLIC_COLUMNS)
    has_plain_table = "urls" in db.tables()
    if has_plain_table:
        db.run(f"CREATE TEMP TABLE plain_urls AS SELECT {columns} FROM urls")
        db.run("DROP TABLE urls")
    db.run("CREATE TABLE crawlproj_version AS SELECT 0 AS version")
    _apply(db, MIGRATIONS[0], 1)
    if has_plain_table:
        db.run(f"INSERT INTO urls ({columns}) SELECT {columns} FROM plain_urls")
        db.set_last_id("urls", "url_id", db.value("SELECT coalesce(max(url_id), 0) FROM urls"))
        db.run("DROP TABLE plain_urls")


def _apply(db: Database, steps: Sequence[Step | Routine], version: int) -> None:
    for step in steps:
        if isinstance(step, Routine):
            _ROUTINES[step](db)
        else:
            db.apply(step)
    db.run("UPDATE crawlproj_version SET version = :version", version=version)
