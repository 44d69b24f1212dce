"""The step of the second migration that gives stored URLs their normal escapes.

The first format kept `%d0` apart from `%D0`, and `%7E` apart from `~`. Rows that turn out to be one URL are
merged. The SQL here is for the tables as they are at that step.
"""

import json
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from crawlproj.common.http import REDIRECT_STATUSES
from crawlproj.common.urls import identity, with_normal_escapes
from crawlproj.store.database import Database, batch, seconds
from crawlproj.store.migrations import PerDatabase

_HAS_ESCAPE = "LIKE '%!%%' ESCAPE '!'"
_MERGED = f"{batch('merged', 'id', 'url_id')} AS merged"
"""The `id` of each row that goes, with the `url_id` of the one that takes its place."""
_GOING = f"(SELECT id FROM {_MERGED})"
_COLUMNS_BESIDE_URL_ID = {
    "site_urls": "site_id, role, depth, hops, trusted, origin_id, due_at",
    "hints": "site_id, changes, days, sitemap_id, lastmod, moves, moved_at, found_changed",
    "replies": """spider, variant, status_code, headers, digest, sets_cookie, has_credentials, itag, use,
        downloaded_at, seen_at, noted_mtime""",
}


class _Row(NamedTuple):
    url_id: int
    url: str
    has_copy: bool
    status_code: int | None
    visited_at: float | None

    @property
    def worth(self) -> tuple[bool, bool, float]:
        """A page's row beats that of a redirect to it. The latest copy is what the user was last told."""
        return bool(self.has_copy), self.status_code not in REDIRECT_STATUSES, self.visited_at or 0


class _Version(NamedTuple):
    url_id: int
    url: str
    number: int
    digest: str
    content_type: str | None
    size: int | None
    time: float


def respell_urls(db: Database) -> None:
    if spellings := _new_spellings(db, "urls", "url"):
        _merge(db, _rows_of_one_url(db, spellings))
        # Other URLs may be in a scope now.
        db.run("UPDATE sites SET planned = false")
    for table in ("urls", "former_ids", "changes", "results"):
        _rewrite(db, table, "url", _new_spellings(db, table, "url"))
    _rewrite(db, "changes", "detail", _new_spellings(db, "changes", "detail"))
    _respell_sites(db)
    _respell_sitemaps(db)
    _respell_feeds(db)


def _respelled(url: str) -> str:
    """A text that is no URL stays as it is."""
    return url if with_normal_escapes(url) == url else identity(url) or url


def _with_escapes(db: Database, table: str, column: str) -> list[str]:
    return db.column(f"SELECT DISTINCT {column} FROM {table} WHERE {column} {_HAS_ESCAPE} ORDER BY {column}")


def _new_spellings(db: Database, table: str, column: str) -> dict[str, str]:
    return {old: new for old in _with_escapes(db, table, column) if (new := _respelled(old)) != old}


def _free_spellings(db: Database, table: str, column: str) -> dict[str, str]:
    """The new spellings that no other row has or gets.

    Two sites or feeds for one URL each have options and subscribers, so both stay, under different names.
    """
    taken = set(db.column(f"SELECT {column} FROM {table}"))
    old_of = {new: old for old, new in _new_spellings(db, table, column).items() if new not in taken}
    return {old: new for new, old in old_of.items()}


@contextmanager
def _indexed(db: Database, table: str, column: str) -> Iterator[None]:
    """Without an index, SQLite reads the table once for each row of a batch."""
    db.apply(PerDatabase(f"CREATE INDEX respelling ON {table} ({column})", None))
    yield
    db.apply(PerDatabase("DROP INDEX respelling", None))


def _rewrite(db: Database, table: str, column: str, texts: dict[str, str]) -> None:
    if not texts:
        return
    with _indexed(db, table, column):
        db.run(
            f"""UPDATE {table} SET {column} = given.latter
            FROM (SELECT * FROM {batch("texts", "former", "latter")} AS pairs LIMIT ALL) AS given
            WHERE {table}.{column} = given.former""",
            texts=list(texts.items()),
        )


def _respell_sites(db: Database) -> None:
    names = _free_spellings(db, "sites", "name")
    # A cursor may outlive its site, so the new name can have one already.
    db.run(
        f"""DELETE FROM cursors WHERE (name, site) IN (SELECT name, latter
        FROM cursors JOIN {batch("names", "former", "latter")} AS given ON site = former)""",
        names=list(names.items()),
    )
    for table, column in (("sites", "name"), ("changes", "site"), ("cursors", "site")):
        _rewrite(db, table, column, names)


def _respell_sitemaps(db: Database) -> None:
    _rewrite(db, "sitemaps", "url", _new_spellings(db, "sitemaps", "url"))
    # The sites that have a second row for one file read it again, which hands its entries to the first.
    firsts = "(SELECT min(sitemap_id) FROM sitemaps GROUP BY site_id, url)"
    repeats = f"FROM sitemaps WHERE sitemap_id NOT IN {firsts}"
    db.run(f"UPDATE sitemaps SET digest = NULL WHERE site_id IN (SELECT site_id {repeats})")
    db.run(f"UPDATE hints SET sitemap_id = -site_id WHERE sitemap_id IN (SELECT sitemap_id {repeats})")
    db.run(f"DELETE {repeats}")
    indexes = _with_escapes(db, "sitemaps", "children")
    children = {old: json.dumps(list(map(_respelled, json.loads(old)))) for old in indexes}
    _rewrite(db, "sitemaps", "children", children)


def _respell_feeds(db: Database) -> None:
    for column in ("url", "typed_url"):
        _rewrite(db, "feeds", column, _free_spellings(db, "feeds", column))
    places = {}
    for place in _with_escapes(db, "entries", "place"):
        address, mark, fragment = place.partition("#")
        places[place] = with_normal_escapes(address) + mark + fragment
    _rewrite(db, "entries", "place", {old: new for old, new in places.items() if old != new})


def _rows_of_one_url(db: Database, spellings: dict[str, str]) -> list[list[_Row]]:
    """Each group of rows that get one spelling, with the row to keep first."""
    groups = defaultdict(list)
    for row in db.rows(
        _Row,
        f"""SELECT urls.url_id, url, digest IS NOT NULL, urls.status_code, {seconds("mtime")}
        FROM urls LEFT JOIN copies USING (url_id) WHERE url IN {batch("urls", "url")} ORDER BY urls.url_id""",
        urls=list({*spellings, *spellings.values()}),
    ):
        groups[spellings.get(row.url, row.url)].append(row)
    return [sorted(rows, key=lambda row: row.worth, reverse=True) for rows in groups.values() if rows[1:]]


def _merge(db: Database, groups: list[list[_Row]]) -> None:
    merged = [(row.url_id, kept.url_id) for kept, *others in groups for row in others]
    _merge_versions(db, {row.url_id: rows[0].url_id for rows in groups for row in rows})
    _merge_links(db, merged)
    _merge_starts(db, merged)
    # Where a site fetched one spelling and left another out, it goes on fetching.
    db.run(
        f"""DELETE FROM site_urls WHERE due_at IS NULL AND (url_id, site_id) IN (SELECT merged.url_id, site_id
        FROM {_MERGED} JOIN site_urls AS going ON going.url_id = id WHERE going.due_at IS NOT NULL)""",
        merged=merged,
    )
    for table, columns in _COLUMNS_BESIDE_URL_ID.items():
        db.run(
            f"""INSERT INTO {table} (url_id, {columns}) SELECT merged.url_id, {columns}
            FROM {_MERGED} JOIN {table} ON {table}.url_id = id WHERE true ON CONFLICT DO NOTHING""",
            merged=merged,
        )
    # Deleting a URL takes the versions from the changes that name it.
    db.run(f"UPDATE urls SET url = 'merged:' || url_id WHERE url_id IN {_GOING}", merged=merged)
    db.run(f"DELETE FROM urls WHERE url_id IN {_GOING}", merged=merged)


def _merge_versions(db: Database, kept_ids: dict[int, int]) -> None:
    """Makes one history of each group's versions, in their order of time."""
    is_merged = f"url_id IN {batch('ids', 'id')}"
    versions = db.rows(
        _Version,
        f"""SELECT url_id, url, number, digest, versions.content_type, versions.size, time
        FROM urls JOIN versions USING (url_id) WHERE {is_merged} ORDER BY time, number""",
        ids=list(kept_ids),
    )
    last_numbers: dict[int, int] = {}
    rows, numbers = [], []
    for version in versions:
        kept_id = kept_ids[version.url_id]
        number = last_numbers[kept_id] = max(version.number, last_numbers.get(kept_id, 0) + 1)
        rows.append((kept_id, number, version.digest, version.content_type, version.size, version.time))
        numbers.append((version.url, version.number, number))
    columns = ("url_id", "number", "digest", "content_type", "size", "time")
    db.run(f"DELETE FROM versions WHERE {is_merged}", ids=list(kept_ids))
    db.run(
        f"INSERT INTO versions ({', '.join(columns)}) SELECT * FROM {batch('rows', *columns)} AS given",
        rows=rows,
    )
    _renumber_changes(db, numbers)


def _renumber_changes(db: Database, numbers: list[tuple[str, int, int]]) -> None:
    """Takes each version's URL, with its old number and its new one."""
    with _indexed(db, "changes", "url"):
        for column in ("version", "base"):
            db.run(
                f"""UPDATE changes SET {column} = given.number
                FROM (SELECT * FROM {batch("numbers", "url", "id", "number")} AS moves LIMIT ALL) AS given
                WHERE changes.url = given.url AND changes.{column} = given.id""",
                numbers=numbers,
            )


def _merge_links(db: Database, merged: list[tuple[int, int]]) -> None:
    """Points links at the rows that stay. A redirect between two spellings is a redirect no more."""
    db.run(
        f"""INSERT INTO links (source_id, target_id, kind) SELECT source_id, merged.url_id, kind
        FROM {_MERGED} JOIN links ON target_id = id
        WHERE source_id != merged.url_id ON CONFLICT DO NOTHING""",
        merged=merged,
    )
    # Or the pages that had these links would be downloaded again.
    db.run(f"DELETE FROM links WHERE target_id IN {_GOING}", merged=merged)


def _merge_starts(db: Database, merged: list[tuple[int, int]]) -> None:
    db.run(
        f"""WITH moves AS MATERIALIZED (SELECT id, url_id AS kept FROM {_MERGED})
        INSERT INTO starts (site_id, start_id, url_id, login, options)
        SELECT site_id, coalesce(start.kept, start_id), coalesce(entry.kept, url_id), max(login), max(options)
        FROM starts LEFT JOIN moves AS start ON start.id = start_id
        LEFT JOIN moves AS entry ON entry.id = url_id
        WHERE coalesce(start.id, entry.id) IS NOT NULL GROUP BY 1, 2, 3
        ON CONFLICT (site_id, start_id, url_id) DO UPDATE
        SET login = coalesce(starts.login, excluded.login),
            options = coalesce(starts.options, excluded.options)""",
        merged=merged,
    )
    db.run(f"DELETE FROM starts WHERE start_id IN {_GOING}", merged=merged)
