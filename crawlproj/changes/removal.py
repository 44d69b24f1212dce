"""`forget`, `prune` and the service's tidying: the only ways that history leaves the store."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import groupby
from operator import attrgetter
from typing import Any, NamedTuple

from crawlproj.changes.cursors import AWAITS_A_CURSOR
from crawlproj.changes.log import SPIDER_PREFIX, last_seq, of_last_run
from crawlproj.common.batches import batches, sized_batches
from crawlproj.common.text import counted
from crawlproj.errors import UsageError
from crawlproj.sites.registry import Site, Sites
from crawlproj.sites.revisits import RUNS_TO_RECALL
from crawlproj.sites.scope import Role
from crawlproj.sites.status import count_workers
from crawlproj.store.copies import BODY_IS_UNUSED, drop_if_unused
from crawlproj.store.database import Database, batch
from crawlproj.store.search_tables import drop_forgotten

VERSIONS_KEPT = 2
"""Of each page, unless the user says otherwise."""

_ROWS_A_TURN = 2000
_RUNS_KEPT = max(50, RUNS_TO_RECALL)
_BYTES_A_TURN = 4 * 1024 * 1024
# SQL, for a row of `changes` that has outlived its URL or its site, and has been given to every cursor.
_IS_OF_NOTHING_KNOWN = f"""site NOT IN (SELECT site FROM runs WHERE site IS NOT NULL)
    AND NOT (EXISTS (SELECT 1 FROM urls WHERE urls.url = changes.url)
    AND EXISTS (SELECT 1 FROM sites WHERE name = changes.site)) AND NOT {AWAITS_A_CURSOR}"""


class _Version(NamedTuple):
    url_id: int
    number: int


class _RunOfSite(NamedTuple):
    run_id: int
    site_id: int


class _Body(NamedTuple):
    digest: str
    size: int


class Removed(NamedTuple):
    """How much was removed."""

    urls: int = 0
    versions: int = 0
    """Of a spider: its results."""
    changes: int = 0
    awaited_changes: int = 0
    """Changes that stay until the cursors have been given them."""

    def described(self, versions_are: str = "version") -> str:
        counts = (
            counted(self.urls, "URL"),
            counted(self.versions, versions_are),
            counted(self.changes, "change"),
        )
        awaited = f" Kept {counted(self.awaited_changes, 'change')} that a cursor has yet to read."
        return f"removed {', '.join(counts)}." + (awaited if self.awaited_changes else "")


def sites_starting_at(db: Database, url: str) -> list[str]:
    return db.column(
        """SELECT name FROM urls JOIN starts USING (url_id) JOIN sites USING (site_id)
        WHERE url = :url AND start_id = url_id""",
        url=url,
    )


def forget_url(db: Database, url: str) -> Removed:
    versions = db.value("SELECT count(*) FROM urls JOIN versions USING (url_id) WHERE url = :url", url=url)
    urls = db.run("DELETE FROM urls WHERE url = :url", url=url)
    # If the URL comes back, its versions count from 1 again.
    db.run("UPDATE changes SET version = NULL, base = NULL WHERE url = :url", url=url)
    return Removed(urls, versions, *_forget_changes(db, "url = :value AND taskid IS NULL", url))


def forget_site(db: Database, site: Site) -> Removed:
    """Removes a site with its history. Pages that another site crawls, or has versions of, stay."""
    if count_workers(db, site.site_id):
        raise UsageError(f"{site.name} is being crawled: stop that first")
    _note_own_urls(db, site)
    Sites(db).replan_neighbours(site)
    for table in (
        "site_urls",
        "hints",
        "sitemaps",
        "starts",
        "subscribers",
        "run_sites",
        "pending",
        "templates",
        "variants",
        "omissions",
        "contents",
        "ignored_parts",
        "sites",
    ):
        db.run(f"DELETE FROM {table} WHERE site_id = :site", site=site.site_id)
    db.run(
        """UPDATE changes SET version = NULL, base = NULL
        WHERE url IN (SELECT url FROM own JOIN urls USING (url_id))"""
    )
    versions = db.run("DELETE FROM versions WHERE url_id IN (SELECT url_id FROM own)")
    _make_unvisited(db)
    urls = db.run(
        """DELETE FROM urls WHERE url_id IN (SELECT url_id FROM own UNION SELECT url_id FROM met)
        AND mtime IS NULL
        AND NOT EXISTS (SELECT 1 FROM links WHERE target_id = urls.url_id)
        AND NOT EXISTS (SELECT 1 FROM site_urls WHERE url_id = urls.url_id)"""
    )
    db.run("DROP TABLE own")
    db.run("DROP TABLE met")
    return Removed(urls, versions, *_forget_changes(db, "site = :value", site.name))


def forget_spider(db: Database, name: str) -> Removed:
    results = db.run("DELETE FROM results WHERE project = :name", name=name)
    db.run("DELETE FROM deliveries WHERE project = :name", name=name)
    db.run("DELETE FROM spiders WHERE name = :name", name=name)
    db.run("DELETE FROM runs WHERE site = :site", site=SPIDER_PREFIX + name)
    urls = db.run(
        """DELETE FROM urls WHERE by_spider AND url_id IN (SELECT url_id FROM replies WHERE spider = :name)
        AND NOT EXISTS (SELECT 1 FROM replies WHERE url_id = urls.url_id AND spider != :name)
        AND NOT EXISTS (SELECT 1 FROM links WHERE target_id = urls.url_id)
        AND NOT EXISTS (SELECT 1 FROM site_urls WHERE url_id = urls.url_id)
        AND NOT EXISTS (SELECT 1 FROM copies WHERE url_id = urls.url_id)""",
        name=name,
    )
    db.run("DELETE FROM replies WHERE spider = :name", name=name)
    return Removed(urls, results, *_forget_changes(db, "site = :value", SPIDER_PREFIX + name))


def prune(db: Database, keep: int, before: float) -> Removed:
    """Drops versions from before a time, but for each page's last `keep` and those that a diff needs.

    It looks for them without the writers' lock, and removes them in short transactions.
    """
    with db.snapshot():
        seen_to = last_seq(db)
        versions = _spare_versions(db, keep, before)
        changes = db.column(f"SELECT seq FROM changes WHERE {_IS_OF_NOTHING_KNOWN}")
    removed = Removed(
        versions=_in_turns(db, versions, partial(_drop_versions, db, seen_to)),
        changes=_in_turns(db, changes, partial(_drop_changes, db)),
    )
    _free_room(db)
    return removed


def drop_old_runs(db: Database, before: float | None) -> None:
    """Drops each site's runs that found nothing, and those from before a time, but for its latest ones.

    Its first finished run stays too, as that tells which changes were only the first crawl's.
    """
    with db.snapshot():
        spare = db.stream(
            _RunOfSite,
            """SELECT run_id, site_id FROM (
                SELECT run_id, site_id, changes, started_at,
                    row_number() OVER (PARTITION BY site_id ORDER BY run_id DESC) AS place,
                    min(run_id) FILTER (WHERE finished_at IS NOT NULL) OVER (PARTITION BY site_id) AS first_id
                FROM run_sites JOIN runs USING (run_id)
            ) AS ranked
            WHERE place > :kept AND run_id != coalesce(first_id, 0)
                AND (coalesce(changes, 0) = 0 OR started_at < :before)
                AND NOT EXISTS (SELECT 1 FROM workers WHERE workers.run_id = ranked.run_id)
            ORDER BY run_id""",
            kept=_RUNS_KEPT,
            before=before or 0,
        )
        rows = list(spare)
    _in_turns(db, rows, partial(_drop_runs_of_sites, db))
    with db.transaction():
        db.run(
            """DELETE FROM runs WHERE site IS NULL
            AND NOT EXISTS (SELECT 1 FROM run_sites WHERE run_id = runs.run_id)
            AND NOT EXISTS (SELECT 1 FROM workers WHERE run_id = runs.run_id)"""
        )


def drop_old_changes(db: Database, before: float) -> None:
    """Drops the changes from before a time, but for each page's last edit and those still to be told."""
    is_spare = f"""time < :before AND NOT {AWAITS_A_CURSOR} AND NOT EXISTS (
        SELECT 1 FROM untold WHERE untold.name = changes.site AND told_to < changes.seq)"""
    untold = "WITH untold AS MATERIALIZED (SELECT name, told_to FROM subscribers JOIN sites USING (site_id))"
    with db.snapshot():
        # The newest stays, as runs and digests mark their place in the log by it.
        seqs = db.column(
            f"""{untold} SELECT seq FROM changes WHERE {is_spare} AND seq < :newest
            EXCEPT SELECT max(seq) FROM changes WHERE kind IN ('changed', 'unmatched') AND taskid IS NULL
            GROUP BY site, url, kind""",
            before=before,
            newest=last_seq(db),
        )
    delete = f"DELETE FROM changes WHERE seq IN {batch('seqs', 'id')} AND NOT {AWAITS_A_CURSOR}"
    _in_turns(db, seqs, lambda some: db.run(delete, seqs=some))


@contextmanager
def removing(db: Database) -> Iterator[None]:
    """A transaction for removing history. Afterwards, unused bodies and indexed text are dropped."""
    with db.transaction():
        yield
    drop_forgotten(db)
    _free_room(db)


def _spare_versions(db: Database, keep: int, before: float) -> list[_Version]:
    found = db.stream(
        _Version,
        f"""WITH needed AS MATERIALIZED (
            SELECT url_id, version, base FROM changes JOIN urls USING (url)
            WHERE seq > :last_run OR {AWAITS_A_CURSOR} OR seq IN (
                SELECT max(seq) FROM changes WHERE kind IN ('changed', 'unmatched') GROUP BY site, url, kind)
        )
        SELECT url_id, number FROM versions WHERE time < :before
        AND number <= (SELECT max(number) FROM versions AS later WHERE later.url_id = versions.url_id) - :keep
        EXCEPT SELECT url_id, version FROM needed EXCEPT SELECT url_id, base FROM needed ORDER BY 2, 1""",
        last_run=of_last_run(db, None).seq,
        before=before,
        keep=keep,
    )
    return list(found)


def _drop_versions(db: Database, seen_to: int, versions: list[_Version]) -> int:
    # A page that has changed meanwhile may need another version for its diff.
    query = "SELECT url_id FROM changes CROSS JOIN urls USING (url) WHERE seq > :seen_to"
    changed = set(db.column(query, seen_to=seen_to))
    # Joined with a batch of pairs, the table may be read whole for each turn.
    delete = f"DELETE FROM versions WHERE url_id IN {batch('ids', 'id')} AND number = :number"
    return sum(
        db.run(delete, number=number, ids=[each.url_id for each in alike if each.url_id not in changed])
        for number, alike in groupby(versions, attrgetter("number"))
    )


def _drop_runs_of_sites(db: Database, rows: list[_RunOfSite]) -> int:
    delete = f"DELETE FROM run_sites WHERE run_id = :run AND site_id IN {batch('ids', 'id')}"
    return sum(
        db.run(delete, run=run_id, ids=[each.site_id for each in alike])
        for run_id, alike in groupby(rows, attrgetter("run_id"))
    )


def _drop_changes(db: Database, seqs: list[int]) -> int:
    return db.run(
        f"DELETE FROM changes WHERE seq IN {batch('seqs', 'id')} AND {_IS_OF_NOTHING_KNOWN}", seqs=seqs
    )


def _in_turns(db: Database, rows: list[Any], drop: Callable[[list[Any]], int]) -> int:
    count = 0
    for some in batches(rows, _ROWS_A_TURN):
        with db.transaction():
            count += drop(some)
        db.shrink()
        db.give_way()
    return count


def _free_room(db: Database) -> None:
    """Drops the unused bodies, and shrinks the store."""
    with db.snapshot():
        unused = list(db.stream(_Body, f"SELECT digest, length(zstd) FROM bodies WHERE {BODY_IS_UNUSED}"))
    # The newest lie at the file's end, and would be moved forward only to be dropped.
    for bodies in sized_batches(reversed(unused), _ROWS_A_TURN, _BYTES_A_TURN, attrgetter("size")):
        with db.transaction():
            drop_if_unused(db, [body.digest for body in bodies])
        # SQLite searches all free pages for each that it returns, so they must never be many.
        db.shrink()
        db.give_way()
    db.tidy()


def _note_own_urls(db: Database, site: Site) -> None:
    """Fills two temporary tables: `own` with this site's URLs alone, and `met` with all that it found."""
    heard_of = "SELECT url_id FROM changes JOIN urls USING (url) WHERE site"
    db.run("CREATE TEMP TABLE own (url_id BIGINT PRIMARY KEY)")
    db.run(
        f"""INSERT INTO own
        SELECT url_id FROM site_urls WHERE site_id = :site AND due_at IS NOT NULL UNION {heard_of} = :name
        EXCEPT SELECT url_id FROM site_urls WHERE site_id != :site AND role = '{Role.CRAWL}'
        EXCEPT {heard_of} IN (SELECT name FROM sites WHERE site_id != :site) AND version IS NOT NULL""",
        site=site.site_id,
        name=site.name,
    )
    db.run(
        """CREATE TEMP TABLE met AS
        SELECT url_id FROM site_urls WHERE site_id = :site UNION SELECT target_id FROM links
        WHERE source_id IN (SELECT url_id FROM own)""",
        site=site.site_id,
    )


def _make_unvisited(db: Database) -> None:
    """Clears the `own` URLs' visits. Their rows may have to stay, as other sites' pages may link to them."""
    db.run("DELETE FROM copies WHERE url_id IN (SELECT url_id FROM own)")
    db.run("DELETE FROM doubts WHERE url_id IN (SELECT url_id FROM own)")
    db.run("DELETE FROM links WHERE source_id IN (SELECT url_id FROM own)")
    db.run(
        """UPDATE urls SET mtime = NULL, status_code = NULL,
        content_type = NULL, size = NULL,
            error = NULL, failures = 0, definite_status = NULL, trouble = NULL, blocked = NULL
        WHERE url_id IN (SELECT url_id FROM own)"""
    )


def _forget_changes(db: Database, condition: str, value: str) -> tuple[int, int]:
    removed = db.run(f"DELETE FROM changes WHERE {condition} AND NOT {AWAITS_A_CURSOR}", value=value)
    return removed, db.value(f"SELECT count(*) FROM changes WHERE {condition}", value=value)
