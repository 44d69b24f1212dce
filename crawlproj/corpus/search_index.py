"""Builds the search index, and keeps it in step with the corpus."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import NamedTuple

from crawlproj.common.text import counted, one_line
from crawlproj.content.sections import MarkdownPage, Section, sections_of
from crawlproj.corpus.conversion import Form
from crawlproj.corpus.pages import IS_NOT_OMITTED
from crawlproj.corpus.replicas import Replica, ReplicaKind, Update, has_replica
from crawlproj.corpus.rows import DEFAULT_SECTION_SIZE
from crawlproj.corpus.search_terms import section_terms
from crawlproj.corpus.search_text import defined_names, plain_pieces
from crawlproj.errors import StoreError
from crawlproj.sites.scope import Role
from crawlproj.store import search_tables
from crawlproj.store.database import Database, batch
from crawlproj.store.dialects.full_text import full_text_of
from crawlproj.store.opening import open_existing
from crawlproj.store.search_tables import IndexedSection

Tell = Callable[[str], None]

FORM = Form(with_links=False, section_size=DEFAULT_SECTION_SIZE)
_VERSION = "1"
"""The replica's name. Raise it when a page would give other rows or terms, and the index is made anew."""
_LOCK = "search-index"
_LONGEST_NAME = 300
_SECTIONS_A_TRANSACTION = 1000
_SECONDS_BETWEEN_REMARKS = 5


class _Membership(NamedTuple):
    url: str
    site_id: int


@contextmanager
def searchable(location: str, tell: Tell) -> Iterator[Database]:
    """Opens a store, with its index brought up to date."""
    with closing(open_existing(location, to_write=False)) as db:
        if not db.may_be_written():
            _check_read_only(db, tell)
            yield db
            return
    with closing(open_existing(location, to_write=True)) as db:
        update_index(db, tell)
        yield db


def update_index(db: Database, tell: Tell) -> None:
    """Indexes what has changed. If it is interrupted, the next call carries on."""
    _require_full_text(db)
    replica = _replica(db)
    if _has_index(db) and replica.is_current():
        return
    with db.exclusively(_LOCK):
        if not _has_index(db):
            with db.transaction():
                search_tables.create_tables(db)
        with replica.updating():
            _index_logged(replica, tell)
            # `forget` may have run between reading a page and writing it.
            search_tables.drop_forgotten(db)


class IndexState(NamedTuple):
    """How far the index has got."""

    exists: bool
    is_current: bool
    is_being_updated: bool


def index_state(db: Database) -> IndexState:
    """Looks at the index, and writes nothing."""
    _require_full_text(db)
    exists = _has_index(db)
    return IndexState(exists, exists and _replica(db).is_current(), db.is_locked(_LOCK))


def indexed_sections(url: str, title: str, page: MarkdownPage, sites: str) -> list[IndexedSection]:
    """A page's rows. One without text is still found by its title."""
    rows: list[IndexedSection] = []
    title = one_line(title, _LONGEST_NAME)
    for section in sections_of(page, DEFAULT_SECTION_SIZE) or [Section("", None, [], "")]:
        headings = [one_line(heading, _LONGEST_NAME) for heading in section.headings]
        anchor = section.anchor and section.anchor.replace("\0", "")
        names = defined_names(section.markdown)
        for text in plain_pieces(section.markdown):
            defined = [name for name in names if name in text]
            terms = section_terms(title, headings, text, defined, sites, is_first=not rows)
            rows.append(
                IndexedSection(url, len(rows), anchor, title, "\n".join(headings), text, sites, terms)
            )
    return rows


def _replica(db: Database) -> Replica:
    return Replica(db, ReplicaKind.SEARCH, _VERSION, None, FORM)


def _has_index(db: Database) -> bool:
    # A copy of a store has the replica, and not the tables.
    return search_tables.has_tables(db) and has_replica(db, ReplicaKind.SEARCH, _VERSION, "")


def _require_full_text(db: Database) -> None:
    if not full_text_of(db).is_available():
        raise StoreError("search needs SQLite's FTS5, and this Python's SQLite was built without it")


def _check_read_only(db: Database, tell: Tell) -> None:
    _require_full_text(db)
    advice = "search once as a user who may write to it"
    if not _has_index(db):
        raise StoreError(f"the store {db.name} is read-only, and has no search index: {advice}")
    if not _replica(db).is_current():
        tell(f"The store is read-only, and its search index is out of date: {advice}.")


def _index_logged(replica: Replica, tell: Tell) -> None:
    db, urls = replica.db, replica.logged_urls()
    if replica.is_new:
        tell(f"Building the search index of {counted(len(urls), 'page')}. Later searches only update it.")
    sites = _sites_of(db, urls)
    moved = {url for url, held in search_tables.indexed_sites(db, urls).items() if held != sites[url]}
    indexed, told_at = 0, time.monotonic()
    for updates in replica.updates(urls, moved):
        for portion, sections in _portions(updates, sites):
            with db.transaction():
                search_tables.replace_sections(db, [update.held.url for update in portion], sections)
                replica.note([update.holding({}) for update in portion])
            indexed += len(portion)
            if time.monotonic() - told_at > _SECONDS_BETWEEN_REMARKS:
                tell(f"Indexed {indexed:,} of {counted(len(urls), 'page')}.")
                told_at = time.monotonic()


def _portions(
    updates: list[Update], sites: dict[str, str]
) -> Iterator[tuple[list[Update], list[IndexedSection]]]:
    """The updates with their rows, in portions that hold up no crawl for long."""
    portion, sections = [], []
    for update in updates:
        portion.append(update)
        if (page := update.converted) and page.markdown:
            sections += indexed_sections(page.url, page.title or "", page.markdown, sites[page.url])
        if len(sections) >= _SECTIONS_A_TRANSACTION or update is updates[-1]:
            yield portion, sections
            portion, sections = [], []


def _sites_of(db: Database, urls: list[str]) -> dict[str, str]:
    """For each URL, the ids of the sites that take it as a document."""
    sites = defaultdict[str, str](str)
    for url, site_id in db.rows(
        _Membership,
        f"""SELECT url, site_id FROM urls CROSS JOIN site_urls USING (url_id)
        WHERE url IN {batch("urls", "url")} AND role = '{Role.CRAWL}' AND {IS_NOT_OMITTED}
        ORDER BY site_id""",
        urls=urls,
    ):
        sites[url] += f"{site_id} "
    return sites
