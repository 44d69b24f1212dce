"""`forget` and `prune`: the only ways that history leaves the store."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from crawlproj.changes.cursors import AWAITS_A_CURSOR
from crawlproj.changes.log import SPIDER_PREFIX, of_last_run
from crawlproj.common.text import counted
from crawlproj.errors import UsageError
from crawlproj.sites.registry import Site
from crawlproj.sites.scope import Role
from crawlproj.sites.status import count_workers
from crawlproj.store.copies import BODY_IS_UNUSED
from crawlproj.store.database import Database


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
    """Drop versions from before a time, but for each page's last `keep` and those that a diff needs."""
    versions = db.run(
        f"""DELETE FROM versions WHERE time < :before
        AND number <= (SELECT max(number) FROM versions AS later WHERE later.url_id = versions.url_id) - :keep
        AND (url_id, number) IN (
            WITH needed AS MATERIALIZED (
                SELECT url_id, version, base FROM changes JOIN urls USING (url)
                WHERE seq > :last_run OR {AWAITS_A_CURSOR} OR seq IN (
                    SELECT max(seq) FROM changes WHERE kind IN ('changed', 'unmatched')
                    GROUP BY site, url, kind)
            )
            SELECT url_id, number FROM versions
            EXCEPT SELECT url_id, version FROM needed EXCEPT SELECT url_id, base FROM needed
        )""",
        last_run=of_last_run(db, None).seq,
        before=before,
        keep=keep,
    )
    changes = db.run(
        f"""DELETE FROM changes WHERE site NOT IN (SELECT site FROM runs WHERE site IS NOT NULL)
            AND NOT (EXISTS (SELECT 1 FROM urls WHERE urls.url = changes.url)
            AND EXISTS (SELECT 1 FROM sites WHERE name = changes.site)) AND NOT {AWAITS_A_CURSOR}"""
    )
    return Removed(versions=versions, changes=changes)


@contextmanager
def removing(db: Database) -> Iterator[None]:
    """A transaction for removing history. It drops the bodies that were let go, and shrinks the store."""
    with db.transaction():
        yield
        db.run(f"DELETE FROM bodies WHERE digest IN (SELECT digest FROM bodies WHERE {BODY_IS_UNUSED})")
    db.shrink()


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
