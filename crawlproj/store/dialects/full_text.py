"""Each database's full-text index: the table `search_words`, over the `terms` of `search_sections`.

Terms come ready-made, with spaces between them, so neither database applies rules of its own to them.
"""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Sequence

from crawlproj.store.database import Database, batch
from crawlproj.store.dialects.sqlite import Sqlite

Phrase = tuple[str, ...]
"""Terms that must follow each other."""

_AT_URLS = f"FROM search_sections WHERE url IN {batch('urls', 'url')}"
_PAGES_A_MERGE = 1000
_MOST_POSITIONS = 255


class FullText(ABC):
    """A full-text index. Of ASCII's punctuation, a term may hold only `+#:._`."""

    def __init__(self, db: Database) -> None:
        self.db = db

    @abstractmethod
    def is_available(self) -> bool: ...

    @abstractmethod
    def create(self) -> None: ...

    @abstractmethod
    def add(self, terms_by_id: dict[int, str]) -> None: ...

    @abstractmethod
    def remove(self, urls: list[str]) -> None:
        """Call it while the pages' sections are still there."""

    @abstractmethod
    def purge(self) -> None:
        """Frees what is left of removed terms. Call it outside a transaction."""

    @abstractmethod
    def matches(self, phrases: Sequence[Phrase], limit: int) -> list[int]:
        """The ids of the first sections that hold all of the phrases. Call it in a snapshot."""


def full_text_of(db: Database) -> FullText:
    return _Fts5(db) if isinstance(db, Sqlite) else _TsVector(db)


class _Fts5(FullText):
    def is_available(self) -> bool:
        return bool(self.db.value("SELECT sqlite_compileoption_used('ENABLE_FTS5')"))

    def create(self) -> None:
        self.db.run(
            """CREATE VIRTUAL TABLE search_words USING fts5 (terms, content = search_sections,
            content_rowid = section_id, columnsize = 0, tokenize = "ascii tokenchars '+#:._'")"""
        )

    def add(self, terms_by_id: dict[int, str]) -> None:
        rows = [{"id": section_id, "terms": terms} for section_id, terms in terms_by_id.items()]
        self.db.run_for_each("INSERT INTO search_words (rowid, terms) VALUES (:id, :terms)", rows)

    def remove(self, urls: list[str]) -> None:
        self.db.run(
            f"""INSERT INTO search_words (search_words, rowid, terms)
            SELECT 'delete', section_id, terms {_AT_URLS} ORDER BY section_id""",
            urls=urls,
        )

    def purge(self) -> None:
        # A negative number begins to merge all segments, and a positive one carries on.
        pages = -_PAGES_A_MERGE
        while self._merge(pages):
            pages = _PAGES_A_MERGE
            self.db.give_way()

    def matches(self, phrases: Sequence[Phrase], limit: int) -> list[int]:
        return self.db.column(
            "SELECT rowid FROM search_words WHERE search_words MATCH :query LIMIT :most",
            query=" ".join(f'"{" ".join(phrase)}"' for phrase in phrases),
            most=limit,
        )

    def _merge(self, pages: int) -> bool:
        """Whether there was anything to merge."""
        with self.db.transaction():
            before = self.db.value("SELECT total_changes()")
            self.db.run("INSERT INTO search_words (search_words, rank) VALUES ('merge', :pages)", pages=pages)
            return bool(self.db.value("SELECT total_changes()") - before > 1)


class _TsVector(FullText):
    def is_available(self) -> bool:
        return True

    def create(self) -> None:
        self.db.run("CREATE TABLE search_words (section_id BIGINT PRIMARY KEY, vector tsvector NOT NULL)")
        # Every query reads the whole list of pending entries.
        self.db.run("CREATE INDEX ON search_words USING gin (vector) WITH (gin_pending_list_limit = 1024)")

    def add(self, terms_by_id: dict[int, str]) -> None:
        self.db.run(
            f"""INSERT INTO search_words
            SELECT id, CAST(vector AS tsvector) FROM {batch("rows", "id", "vector")} AS given""",
            rows=[(section_id, _vector(terms)) for section_id, terms in terms_by_id.items()],
        )

    def remove(self, urls: list[str]) -> None:
        self.db.run(
            f"DELETE FROM search_words WHERE section_id = ANY (ARRAY(SELECT section_id {_AT_URLS}))",
            urls=urls,
        )

    def purge(self) -> None:
        self.db.run("VACUUM search_sections, search_words")

    def matches(self, phrases: Sequence[Phrase], limit: int) -> list[int]:
        # For the limit's sake the planner would read the table, and all of it if the words are rare.
        self.db.run("SET LOCAL enable_seqscan = off; SET LOCAL max_parallel_workers_per_gather = 0")
        return self.db.column(
            "SELECT section_id FROM search_words WHERE vector @@ CAST(:query AS tsquery) LIMIT :most",
            query=" & ".join(" <-> ".join(f"'{term}'" for term in phrase) for phrase in phrases),
            most=limit,
        )


def _vector(terms: str) -> str:
    positions = defaultdict(list)
    for position, term in enumerate(terms.split(), start=1):
        positions[term].append(str(position))
    return " ".join(f"'{term}':{','.join(found[:_MOST_POSITIONS])}" for term, found in positions.items())
