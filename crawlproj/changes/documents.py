"""Gets the documents of stored bodies: from the table `documents`, or else from the extraction pool."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from hashlib import sha256
from typing import NamedTuple, TypeVar

from crawlproj.changes.versions import Snapshot
from crawlproj.common.urls import page_identity
from crawlproj.content import pool
from crawlproj.content.document import EXTRACTOR_VERSION, Document, Source
from crawlproj.content.extraction import extract_packed
from crawlproj.content.filters import ContentFilter
from crawlproj.store.copies import body_with_digest, discard_damaged
from crawlproj.store.database import Database
from crawlproj.store.visits import OF_HEADERS, PackedDocument

Item = TypeVar("Item")
Started = TypeVar("Started")

UNREADABLE = Document(warning="the text could not be read")
_DAMAGED = Document(warning="the stored body was damaged")
_AHEAD = 4 * pool.PROCESSES


class StoredPage(NamedTuple):
    """A stored body, as one URL's page under one filter."""

    url: str
    snapshot: Snapshot
    filter: ContentFilter


def reading_of(url: str, content_type: str | None, content_filter: ContentFilter) -> str:
    """The key for all that decides a document, besides the body."""
    return sha256(repr((page_identity(url) or url, content_type, *content_filter)).encode()).hexdigest()[:16]


class Documents:
    """Reads documents for one thread. With `keeps`, those that it had to extract wait for `save`."""

    def __init__(self, db: Database, *, keeps: bool = False) -> None:
        self.damaged: dict[str, str] = {}
        """The URLs of the stored bodies that could not be read, by digest."""
        self._db = db
        self._unsaved: list[PackedDocument] | None = [] if keeps else None

    def read(self, page: StoredPage) -> Document:
        return self.start(page)()

    def start(self, page: StoredPage) -> Callable[[], Document]:
        """Starts on a document, and returns a function that waits for it."""
        digest, reading = page.snapshot.digest, reading_of(page.url, page.snapshot.content_type, page.filter)
        if packed := self._db.value(
            """SELECT zstd FROM documents
            WHERE digest = :digest AND reading = :reading AND extractor = :extractor""",
            digest=digest,
            reading=reading,
            extractor=EXTRACTOR_VERSION,
        ):
            return lambda: Document.unpacked(packed)
        if (source := self.source_of(page)) is None:
            return lambda: _DAMAGED if digest in self.damaged else Document()
        extraction = pool.submit(extract_packed, source)
        return lambda: self._finish(extraction, digest, reading)

    def source_of(self, page: StoredPage) -> Source | None:
        """None: the body was too large to download, or is damaged."""
        url, snapshot, content_filter = page
        body = self.body_of(url, snapshot)
        return (
            None
            if body is None
            else Source(page_identity(url) or url, snapshot.content_type, body, content_filter)
        )

    def body_of(self, url: str, snapshot: Snapshot) -> bytes | None:
        body = body_with_digest(self._db, snapshot.digest)
        if body is None and not snapshot.digest.startswith(OF_HEADERS):
            self.damaged[snapshot.digest] = url
        return body

    def save(self) -> None:
        """Stores the extracted documents, and drops damaged bodies. Call it in a transaction."""
        self.save_extracted()
        if self.damaged:
            discard_damaged(self._db, list(self.damaged))

    def save_extracted(self) -> None:
        """Like `save`, but leaves damaged bodies for another reader to report."""
        add_documents(self._db, self._unsaved or [])
        self._unsaved = []

    def _finish(self, extraction: Future[bytes | None], digest: str, reading: str) -> Document:
        if (packed := extraction.result()) is None:
            return UNREADABLE
        if self._unsaved is not None:
            self._unsaved.append(PackedDocument(digest, reading, packed))
        return Document.unpacked(packed)


def add_documents(db: Database, documents: Sequence[PackedDocument]) -> None:
    db.run_for_each(
        f"""INSERT INTO documents (digest, reading, extractor, zstd)
        SELECT digest, :reading, {EXTRACTOR_VERSION}, :zstd FROM bodies WHERE digest = :digest
        ON CONFLICT (digest, reading) DO UPDATE SET extractor = excluded.extractor, zstd = excluded.zstd""",
        [each._asdict() for each in documents],
    )


def started_ahead(items: Iterable[Item], start: Callable[[Item], Started]) -> Iterator[tuple[Item, Started]]:
    """Yields each item with what `start` gave for it, a few items late, so that the pool always has work."""
    started: deque[tuple[Item, Started]] = deque()
    for item in items:
        started.append((item, start(item)))
        if len(started) > _AHEAD:
            yield started.popleft()
    yield from started
