"""Keeps a folder of Markdown files in step with the corpus.

A file is replaced only if it names the page as its source, and lies where that page's file may lie. So a
user's copy of an exported file is the user's. It is removed only if this store has exported that page.
"""

import json
import os
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from crawlproj.common.file_names import markdown_paths
from crawlproj.common.files import replacing
from crawlproj.common.times import DAY
from crawlproj.common.unfinished import clear_leftovers
from crawlproj.corpus.conversion import Converted, Form
from crawlproj.corpus.pages import corpus_pages_at, has_copy
from crawlproj.corpus.replicas import (
    Holding,
    Replica,
    ReplicaKind,
    Update,
    forget_replica,
    is_held_by_any,
    replica_names,
)
from crawlproj.errors import OutputError
from crawlproj.store.database import Database

_OPENING = re.compile(rb'---\r?\nsource: (".*")\r?\ngenerator: crawlproj\r?\n(hash: )?')
_LONGEST_OPENING = 60_000
_UNMATCHED = {"": "unmatched"}
"""The parts of a page that has no file because `select` matches nothing in it."""
# It may only have been moved, or lie on another machine.
_MISSING_FOLDERS_KEPT = 7 * DAY


class _Opening(NamedTuple):
    source: str
    has_hash: bool
    """The files of release 0.1 have none, and no store knows of them."""


class MarkdownFolder:
    """An export folder with one Markdown file for each document."""

    def __init__(
        self, db: Database, folder: Path, site: str | None, form: Form, *, is_kept: bool = True
    ) -> None:
        self.replica = Replica(db, ReplicaKind.FOLDER, str(folder.resolve()), site, form, is_kept=is_kept)
        self.unmatched: set[str] = set()
        """The pages that have no file because `select` matches nothing in them."""
        self._db = db
        self._folder = folder
        self._counts = Counter[str]()

    def update(self) -> Counter[str]:
        """Updates the folder, and returns how many files were `written`, left `unchanged` and `removed`."""
        self._folder.mkdir(parents=True, exist_ok=True)
        for parent, _, names in os.walk(self._folder):
            clear_leftovers(Path(parent), names)
        with self.replica.updating():
            if self.replica.is_new:
                self._remove_earlier_files()
            altered = self._check_files()
            for updates in self.replica.updates(self.replica.logged_urls(), altered):
                # After a kill, the next export must know of every file that may be there.
                self.replica.commit([each.held._replace(unconfirmed=[]) for each in updates])
                self.replica.commit([self._apply(each, each.held.url in altered) for each in updates])
        if self.replica.is_kept:
            self._forget_missing_folders()
        return +self._counts

    def _check_files(self) -> set[str]:
        """Counts the files that are as they were left, and returns the URLs of the others."""
        altered = set()
        for held in self.replica.holdings():
            if held.parts == _UNMATCHED:
                self.unmatched.add(held.url)
            elif any(self._stamp_of(path) != stamp for path, stamp in held.parts.items()):
                altered.add(held.url)
            else:
                self._counts["unchanged"] += len(held.parts)
        return altered

    def _remove_earlier_files(self) -> None:
        """Removes what is out of date in a folder that was moved, or of which the store kept no record."""
        scopes = [site.scope for site in self.replica.reader.sites.all() if not site.is_list]
        for path, (url, has_hash) in self._exported_files():
            is_unrecorded = not (has_hash and self.replica.is_kept)
            is_ours = is_held_by_any(self._db, ReplicaKind.FOLDER, url) or (
                is_unrecorded and (has_copy(self._db, url) or any(each.would_crawl(url) for each in scopes))
            )
            if is_ours and not corpus_pages_at(self._db, None, [url]):
                self._remove(path)

    def _apply(self, update: Update, was_altered: bool) -> Holding:
        url, converted = update.held.url, update.converted
        if update.held.parts != _UNMATCHED and not was_altered:
            self._counts["unchanged"] -= len(update.held.parts)
        self.unmatched.discard(url)
        paths = markdown_paths(url)
        own = [path for path in paths if self._is_file_of(path, url)]
        if converted and (text := _file_of(converted)):
            path = own[0] if own else self._free_path(url, paths)
            self._write(path, text, exists=bool(own))
            return update.holding({str(path): self._stamp_of(str(path))})
        for path in own:
            self._remove(path)
        if converted and converted.reading.is_unmatched:
            self.unmatched.add(url)
            return update.holding(_UNMATCHED)
        return update.holding({})

    def _forget_missing_folders(self) -> None:
        for name in replica_names(self._db, ReplicaKind.FOLDER):
            if not os.path.lexists(name):
                with self._db.transaction():
                    forget_replica(self._db, ReplicaKind.FOLDER, name, unused_for=_MISSING_FOLDERS_KEPT)

    def _stamp_of(self, path: str) -> str:
        """A file's size and time. It is asked of every file, and `Path` would take several times as long."""
        try:
            status = os.lstat(f"{self._folder}/{path}")
        except OSError:
            return ""
        return f"{status.st_size} {status.st_mtime_ns}"

    def _exported_files(self) -> Iterator[tuple[PurePosixPath, _Opening]]:
        for parent, _, names in os.walk(self._folder):
            folder = PurePosixPath(Path(parent).relative_to(self._folder).as_posix())
            for path in (folder / name for name in names if name.endswith(".md")):
                if (opening := self._opening_of(path)) and path in markdown_paths(opening.source):
                    yield path, opening

    def _is_file_of(self, path: PurePosixPath, url: str) -> bool:
        opening = self._opening_of(path)
        return bool(opening and opening.source == url and self._is_plain(path))

    def _opening_of(self, path: PurePosixPath) -> _Opening | None:
        file = self._folder / path
        with suppress(PermissionError, ValueError):
            if file.is_file() and not file.is_symlink():
                with file.open("rb") as opened:
                    opening = _OPENING.match(b"".join(opened.readline(_LONGEST_OPENING) for _ in range(4)))
                return _Opening(str(json.loads(opening[1])), bool(opening[2])) if opening else None
        return None

    def _is_plain(self, path: PurePosixPath) -> bool:
        """Whether no link leads the path elsewhere, and no file stands where it needs a folder."""
        parents = [self._folder / parent for parent in path.parents[:-1]]
        return not any(parent.is_symlink() or (parent.exists() and not parent.is_dir()) for parent in parents)

    def _free_path(self, url: str, paths: list[PurePosixPath]) -> PurePosixPath:
        for path in paths:
            if self._is_plain(path) and not os.path.lexists(self._folder / path):
                return path
        raise OutputError(f"other files in {self._folder} have taken every name for {url}")

    def _write(self, path: PurePosixPath, text: bytes, *, exists: bool) -> None:
        if exists and (self._folder / path).read_bytes() == text:
            self._counts["unchanged"] += 1
            return
        (self._folder / path).parent.mkdir(parents=True, exist_ok=True)
        with replacing(self._folder / path) as file:
            file.write(text)
        self._counts["written"] += 1

    def _remove(self, path: PurePosixPath) -> None:
        (self._folder / path).unlink()
        with suppress(OSError):
            for parent in path.parents[:-1]:
                (self._folder / parent).rmdir()
        self._counts["removed"] += 1


def _file_of(converted: Converted) -> bytes | None:
    """A page's file, with its front matter. None: it has no text."""
    if not (page := converted.markdown) or not page.parts:
        return None
    optional = {"description": page.description, "language": page.language}
    # A JSON string is a YAML string too.
    lines = [
        f"source: {json.dumps(converted.url)}",
        "generator: crawlproj",
        f'hash: "{converted.hash}"',
        f"title: {_quoted(page.title)}",
        *(f"{name}: {_quoted(text)}" for name, text in optional.items() if text),
    ]
    return "\n".join(["---", *lines, "---", "", page.markdown]).encode(errors="replace")


def _quoted(text: str) -> str:
    return json.dumps("".join(filter(str.isprintable, text)), ensure_ascii=False).replace("<", "\\u003c")
