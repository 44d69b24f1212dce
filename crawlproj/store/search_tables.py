"""The tables of the search index.

The first search makes them, and no migration does. So a store opens where SQLite lacks FTS5, and
`store copy` leaves them behind.
"""

from collections.abc import Sequence
from typing import NamedTuple

from crawlproj.store.database import Database, batch
from crawlproj.store.dialects.full_text import full_text_of

_ITS_REPLICA = "SELECT replica_id FROM replicas WHERE kind = 'search'"


class IndexedSection(NamedTuple):
    """A section as the index holds it."""

    url: str
    number: int
    """Its place in the page, from 0."""
    anchor: str | None
    title: str
    headings: str
    """One on each line."""
    text: str
    sites: str
    """The ids of those whose document the page is."""
    terms: str


class _PageSites(NamedTuple):
    url: str
    sites: str


_COLUMNS = ", ".join(IndexedSection._fields)
_IS_AT_URLS = f"url IN {batch('urls', 'url')}"


def has_tables(db: Database) -> bool:
    return "search_sections" in db.tables()


def create_tables(db: Database) -> None:
    """Makes an empty index, in place of any other. Call it in a transaction."""
    db.run(f"DELETE FROM replicas WHERE replica_id IN ({_ITS_REPLICA})")
    db.run("DROP TABLE IF EXISTS search_words")
    db.run("DROP TABLE IF EXISTS search_sections")
    db.apply(
        """CREATE TABLE search_sections (
            section_id INTEGER PRIMARY KEY, url TEXT NOT NULL, number INTEGER NOT NULL, anchor TEXT,
            title TEXT NOT NULL, headings TEXT NOT NULL, text TEXT NOT NULL, sites TEXT NOT NULL,
            terms TEXT NOT NULL)"""
    )
    db.apply("CREATE INDEX search_sections_by_url ON search_sections (url)")
    full_text_of(db).create()


def replace_sections(db: Database, urls: list[str], sections: Sequence[IndexedSection]) -> None:
    """Makes these the only sections of the pages. Call it in a transaction."""
    full_text = full_text_of(db)
    full_text.remove(urls)
    db.run(f"DELETE FROM search_sections WHERE {_IS_AT_URLS}", urls=urls)
    first_id = db.value("SELECT coalesce(max(section_id), 0) + 1 FROM search_sections")
    by_id = dict(enumerate(sections, start=first_id))
    db.run(
        f"""INSERT INTO search_sections (section_id, {_COLUMNS})
        SELECT * FROM {batch("rows", "id", *IndexedSection._fields)} AS given""",
        rows=[(section_id, *section) for section_id, section in by_id.items()],
    )
    full_text.add({section_id: section.terms for section_id, section in by_id.items()})


def sections_with_ids(db: Database, ids: list[int]) -> list[IndexedSection]:
    query = f"SELECT {_COLUMNS} FROM search_sections WHERE section_id IN {batch('ids', 'id')}"
    return db.rows(IndexedSection, query, ids=ids)


def count_indexed_pages(db: Database) -> int:
    return int(db.value(f"SELECT count(*) FROM replica_pages WHERE replica_id IN ({_ITS_REPLICA})"))


def indexed_sites(db: Database, urls: list[str]) -> dict[str, str]:
    query = f"SELECT url, sites FROM search_sections WHERE {_IS_AT_URLS} AND number = 0"
    return dict(db.rows(_PageSites, query, urls=urls))


def drop_forgotten(db: Database) -> None:
    """Takes the pages that no site has a copy of out of the index. Call it outside a transaction."""
    if not has_tables(db):
        return
    full_text = full_text_of(db)
    with db.transaction():
        urls = db.column(
            """SELECT url FROM corpus_log
            WHERE EXISTS (SELECT 1 FROM search_sections WHERE search_sections.url = corpus_log.url)
            AND NOT EXISTS (SELECT 1 FROM urls JOIN copies USING (url_id) JOIN site_urls USING (url_id)
                WHERE urls.url = corpus_log.url)"""
        )
        if not urls:
            return
        if not full_text.is_available():
            # Without its replica, the index is made anew by the next search.
            db.run("DELETE FROM search_sections")
            db.run(f"DELETE FROM replicas WHERE replica_id IN ({_ITS_REPLICA})")
            return
        replace_sections(db, urls, [])
        db.run(f"DELETE FROM replica_pages WHERE replica_id IN ({_ITS_REPLICA}) AND {_IS_AT_URLS}", urls=urls)
    full_text.purge()
