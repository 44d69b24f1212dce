"""Replicas: the export cursors, Markdown folders and search index that are kept in step with the corpus.

Triggers note in `corpus_log` each URL whose document may have changed, whatever the cause. A replica keeps
its place in that log and what it holds of each page, so an update looks only at the noted URLs.
"""

import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from enum import StrEnum
from itertools import chain, pairwise
from typing import NamedTuple

import orjson

from crawlproj.changes.cursors import cursor_names
from crawlproj.changes.omissions import sites_with_due_omissions, update_omissions
from crawlproj.changes.reader import StoreReader
from crawlproj.common.batches import batches
from crawlproj.common.text import json_text, short_hash
from crawlproj.corpus.conversion import Converted, Converter, Form
from crawlproj.corpus.pages import corpus_pages_at, corpus_urls
from crawlproj.store.database import Database, batch

_PAGES_AT_ONCE = 100
_BYTES_AT_ONCE = 8 * 1024 * 1024
_NO_SITE = -1
_IS_THIS = "kind = :kind AND name = :name AND site = :site"


class ReplicaKind(StrEnum):
    """What a replica is."""

    CURSOR = "cursor"
    FOLDER = "folder"
    SEARCH = "search"


class Holding(NamedTuple):
    """What a replica holds of one page."""

    url: str
    source: str | None = None
    """`Converter.source_of` its document. None: the page is no document."""
    parts: dict[str, str] = {}  # noqa: RUF012
    """Its rows or its file by name, each with a hash or a stamp."""
    unconfirmed: list[str] | None = None
    """The parts that are being handed over. After a kill, nobody knows whether they were."""


class Update(NamedTuple):
    """A page that a replica may lack, or must drop."""

    held: Holding
    source: str | None
    converted: Converted | None
    """None: it is no document."""

    def holding(self, parts: dict[str, str], unconfirmed: list[str] | None = None) -> Holding:
        return Holding(self.held.url, self.source, parts, unconfirmed)


class _Started(NamedTuple):
    """An update whose page is being converted."""

    held: Holding
    source: str | None
    finish: Callable[[], Converted] | None


class _Place(NamedTuple):
    replica_id: int
    form: str | None
    seq: int


class _HoldingRow(NamedTuple):
    url: str
    source: str | None
    parts: str
    unconfirmed: str | None

    @property
    def holding(self) -> Holding:
        return Holding(
            self.url, self.source, orjson.loads(self.parts), orjson.loads(self.unconfirmed or "null")
        )


class Replica:
    """One replica. Within `updating`, take each batch of `updates`, and `note` what it then holds.

    Unless it `is_kept`, nothing is written to the store, and every update is the first.
    """

    def __init__(
        self,
        db: Database,
        kind: ReplicaKind,
        name: str,
        site: str | None,
        form: Form,
        *,
        is_kept: bool = True,
    ) -> None:
        self.db = db
        self.form = form
        self.is_kept = is_kept
        self._key = {"kind": kind, "name": name, "site": site or ""}
        self._place = _Place(0, None, 0)
        self._open()

    @property
    def is_new(self) -> bool:
        """Whether no update has ever been completed."""
        return self._place.form is None

    def is_current(self) -> bool:
        place = self._stored_place()
        has_read_all = place and place.form == self.form.key and place.seq >= self._newest()
        return bool(has_read_all) and not sites_with_due_omissions(self.db)

    @contextmanager
    def updating(self) -> Iterator[None]:
        """An update, which counts only if it ends without an error. Two of one replica take turns."""
        if not self.is_kept:
            yield
            return
        with self.db.exclusively(f"replica-{short_hash(json_text(self._key))}"):
            update_omissions(self.db)
            self._register()
            newest = self._newest()
            # What the reader remembers of sites and templates must be no older than that.
            self._open()
            yield
            self._finish(newest)

    def logged_urls(self) -> list[str]:
        """The URLs whose documents may differ from what the replica holds."""
        is_whole = self._place.form == self.form.key
        held = self.db.column(
            f"""SELECT url FROM replica_pages
            WHERE replica_id = :id {"AND unconfirmed IS NOT NULL" * is_whole}""",
            id=self._place.replica_id,
        )
        logged = (
            self.db.column("SELECT url FROM corpus_log WHERE seq > :seq ORDER BY seq", seq=self._place.seq)
            if is_whole
            else corpus_urls(self.db, self.site_id)
        )
        return list(dict.fromkeys([*logged, *held]))

    def updates(self, urls: Sequence[str], forced: Collection[str] = ()) -> Iterator[list[Update]]:
        """Converts those of the URLs whose source has changed, and the `forced` ones, a batch at a time."""
        ordered = self._deletions_first(list(dict.fromkeys([*urls, *sorted(forced)])))
        # The pool works on the next batch while the caller takes this one.
        for started, _ in pairwise(chain(self._batches(ordered, forced), [[]])):
            if updates := list(self._finished(started)):
                yield updates

    def holdings(self) -> Iterator[Holding]:
        query = f"SELECT {', '.join(_HoldingRow._fields)} FROM replica_pages WHERE replica_id = :id"
        return (row.holding for row in self.db.stream(_HoldingRow, query, id=self._place.replica_id))

    def note(self, holdings: Sequence[Holding]) -> None:
        """Stores what the replica now holds. Call it in a transaction."""
        dropped = [each for each in holdings if each.source is None and each.unconfirmed is None]
        self.db.run(
            f"DELETE FROM replica_pages WHERE replica_id = :id AND url_hash IN {batch('hashes', 'hash')}",
            id=self._place.replica_id,
            hashes=[short_hash(each.url) for each in dropped],
        )
        columns = ("url_hash", *_HoldingRow._fields)
        self.db.run(
            f"""INSERT INTO replica_pages (replica_id, {", ".join(columns)})
            SELECT :id, {", ".join(columns)} FROM {batch("rows", *columns)} AS given WHERE true
            ON CONFLICT (replica_id, url_hash) DO UPDATE
            SET source = excluded.source, parts = excluded.parts, unconfirmed = excluded.unconfirmed""",
            id=self._place.replica_id,
            rows=[
                (short_hash(url), url, source, json_text(parts), None if sent is None else json_text(sent))
                for url, source, parts, sent in holdings
                if source is not None or sent is not None
            ],
        )

    def commit(self, holdings: Sequence[Holding]) -> None:
        """Like `note`, in a transaction of its own."""
        if holdings and self.is_kept:
            with self.db.transaction():
                self.note(holdings)

    def _open(self) -> None:
        self.reader = StoreReader(self.db)
        site = self.reader.sites.named(self._key["site"]) if self._key["site"] else None
        # The replica of a site that was forgotten has yet to drop its pages.
        self.site_id = site.site_id if site else _NO_SITE if self._key["site"] else None
        self.converter = Converter(self.reader, site, self.form)
        self._unread: list[str] = []

    def _stored_place(self) -> _Place | None:
        return self.db.row(
            _Place, f"SELECT replica_id, form, seq FROM replicas WHERE {_IS_THIS}", **self._key
        )

    def _newest(self) -> int:
        return int(self.db.value("SELECT coalesce(max(seq), 0) FROM corpus_log"))

    def _register(self) -> None:
        """Makes the triggers log for this replica. Until an update in a new form ends, it has no form."""
        with self.db.transaction():
            if not self._stored_place():
                self.db.run(
                    """INSERT INTO replicas (kind, name, site, seq, used_at)
                    VALUES (:kind, :name, :site, 0, :now)""",
                    now=time.time(),
                    **self._key,
                )
            self.db.run(
                f"UPDATE replicas SET form = '' WHERE {_IS_THIS} AND form != :form",
                form=self.form.key,
                **self._key,
            )
            self._place = self._stored_place() or self._place

    def _deletions_first(self, urls: list[str]) -> list[str]:
        """A page that goes may free the name of a file for one that comes, in any batch."""
        chunks = batches(urls, _PAGES_AT_ONCE)
        documents = {url for chunk in chunks for url in corpus_pages_at(self.db, self.site_id, chunk)}
        return sorted(urls, key=lambda url: url in documents)

    def _batches(self, urls: list[str], forced: Collection[str]) -> Iterator[list[_Started]]:
        start = 0
        while start < len(urls):
            # A crawl may drop a body at any time, so it is read in one snapshot with its page.
            with self.db.snapshot():
                count, started = self._start(urls[start : start + _PAGES_AT_ONCE], forced)
            start += count
            yield started

    def _start(self, urls: list[str], forced: Collection[str]) -> tuple[int, list[_Started]]:
        """How many of the URLs were looked at, and those that need an update."""
        pages, holdings = corpus_pages_at(self.db, self.site_id, urls), self._holdings_at(urls)
        started, size = [], 0
        for count, url in enumerate(urls, 1):
            held = holdings.get(url, Holding(url))
            reading = self.converter.reading_of(pages[url]) if url in pages else None
            source = reading and self.converter.source_of(reading)
            if source == held.source and held.unconfirmed is None and url not in forced:
                continue
            started.append(_Started(held, source, reading and self.converter.start(reading)))
            if reading and (size := size + (reading.page.size or 0)) > _BYTES_AT_ONCE:
                return count, started
        return len(urls), started

    def _finished(self, started: list[_Started]) -> Iterator[Update]:
        for held, source, finish in started:
            converted = finish and finish()
            snapshot = converted and converted.reading.snapshot
            if snapshot and snapshot.digest in self.reader.documents.damaged:
                self._unread.append(held.url)
            else:
                yield Update(held, source, converted)

    def _holdings_at(self, urls: list[str]) -> dict[str, Holding]:
        rows = self.db.rows(
            _HoldingRow,
            f"""SELECT {", ".join(_HoldingRow._fields)} FROM replica_pages
            WHERE replica_id = :id AND url_hash IN {batch("hashes", "hash")}""",
            id=self._place.replica_id,
            hashes=list(map(short_hash, urls)),
        )
        return {row.url: row.holding for row in rows}

    def _finish(self, seq: int) -> None:
        replica, unread = self._place.replica_id, f"url NOT IN {batch('unread', 'url')}"
        is_open = f"replica_id = :id AND unconfirmed IS NOT NULL AND {unread}"
        with self.db.transaction():
            self.db.run(
                f"DELETE FROM replica_pages WHERE {is_open} AND source IS NULL",
                id=replica,
                unread=self._unread,
            )
            self.db.run(
                f"UPDATE replica_pages SET unconfirmed = NULL WHERE {is_open}",
                id=replica,
                unread=self._unread,
            )
            self.db.run(
                "UPDATE replicas SET form = :form, seq = :seq, used_at = :now WHERE replica_id = :id",
                id=replica,
                form=self.form.key,
                seq=max(seq, self._place.seq),
                now=time.time(),
            )
            # A damaged body comes back under the same hash, which no trigger would notice.
            self.db.run(
                f"INSERT INTO corpus_log (url) SELECT url FROM {batch('urls', 'url')} AS given",
                urls=self._unread,
            )
            _trim_log(self.db)


def _trim_log(db: Database) -> None:
    """Drops what every replica has read."""
    db.run(
        """DELETE FROM corpus_log
        WHERE seq <= coalesce((SELECT min(seq) FROM replicas), (SELECT max(seq) FROM corpus_log))"""
    )


def replica_names(db: Database, kind: ReplicaKind) -> list[str]:
    return db.column("SELECT DISTINCT name FROM replicas WHERE kind = :kind ORDER BY name", kind=kind)


def all_cursor_names(db: Database) -> list[str]:
    """The readers of `changes` and of `export`."""
    return sorted({*cursor_names(db), *replica_names(db, ReplicaKind.CURSOR)})


def has_replica(db: Database, kind: ReplicaKind, name: str, site: str) -> bool:
    return bool(db.value(f"SELECT 1 FROM replicas WHERE {_IS_THIS}", kind=kind, name=name, site=site))


def is_held_by_any(db: Database, kind: ReplicaKind, url: str) -> bool:
    query = """SELECT 1 FROM replicas CROSS JOIN replica_pages USING (replica_id)
        WHERE kind = :kind AND url_hash = :hash LIMIT 1"""
    return bool(db.value(query, kind=kind, hash=short_hash(url)))


def forget_replica(db: Database, kind: ReplicaKind, name: str, *, unused_for: float | None = None) -> bool:
    """Drops a replica, for whichever sites it follows. Call it in a transaction."""
    dropped = db.run(
        "DELETE FROM replicas WHERE kind = :kind AND name = :name AND coalesce(used_at < :before, true)",
        kind=kind,
        name=name,
        before=None if unused_for is None else time.time() - unused_for,
    )
    _trim_log(db)
    return dropped > 0
