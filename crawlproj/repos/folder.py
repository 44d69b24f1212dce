"""The cache's folder: where clones lie, how they are locked, and how they are evicted.

A repository has two locks. Its gate is held to look at it, clone, update or remove it. Its users share the
other, which they take only inside the gate, and for which nobody waits. So nothing can deadlock.
"""

import fcntl
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path
from secrets import token_hex

from crawlproj.common.files import replacing
from crawlproj.common.user_input import parse_size
from crawlproj.errors import StoreError
from crawlproj.repos.index import Clone, RepoIndex

_KEY = re.compile(r".+-[0-9a-f]{20}")
_USUAL_LIMIT = parse_size("20GB")


class CacheFolder:
    """The clones on disk, with their locks and their index."""

    def __init__(self, folder: Path) -> None:
        self.index = RepoIndex(folder / "index.db")
        self._folder = folder
        self._clones, self._locks, self._scratch = (
            folder / name for name in ("clones", "locks", "unfinished")
        )
        self._trees = folder / "trees"
        # Not in the index, whose loss must not shrink the cache.
        self._limit_file = folder / "max_size"

    @property
    def exists(self) -> bool:
        return self._locks.exists()

    def create(self) -> None:
        for folder in (self._folder, self._clones, self._scratch, self._trees, self._locks):
            folder.mkdir(0o700, parents=True, exist_ok=True)

    def limit(self) -> int:
        """The size that the cache keeps to. One that was never given a limit has room for what it holds."""
        try:
            return parse_size(self._limit_file.read_text())
        except FileNotFoundError:
            return max(_USUAL_LIMIT, self.index.total_size() if self.exists else 0)
        except ValueError:
            raise StoreError(f"{self._limit_file} holds no size; set CRAWL_REPOS_MAX_SIZE once") from None

    def keep_limit(self, size: int | None) -> None:
        """Stores a new limit. Given none, it stores the present one, unless that has been done."""
        if size is None and self._limit_file.exists():
            return
        with locked(self._locks / "limit"):
            text = f"{self.limit() if size is None else size}\n".encode()
            # On a full disk, a limit that stays the same must not fail.
            if not (self._limit_file.exists() and self._limit_file.read_bytes() == text):
                with replacing(self._limit_file) as file:
                    file.write(text)

    def path_of(self, key: str) -> Path:
        return self._clones / key

    def has(self, key: str) -> bool:
        return all((self.path_of(key) / ".git" / part).exists() for part in ("HEAD", "objects"))

    def gate(self, key: str, *, wait: bool = True) -> AbstractContextManager[bool]:
        return locked(self._locks / f"{key}.gate", wait=wait)

    def in_use(self, key: str) -> AbstractContextManager[bool]:
        return locked(self._locks / f"{key}.use", shared=True)

    def is_idle(self, key: str) -> bool:
        """Whether nobody uses a clone. That stays so for as long as the caller holds the gate."""
        with locked(self._locks / f"{key}.use", wait=False) as is_free:
            return is_free

    @contextmanager
    def scratch(self, key: str) -> Iterator[Path]:
        """A temporary folder to clone into. The caller must hold the gate."""
        folder = self._scratch_path(key)
        folder.mkdir()
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    @contextmanager
    def private_folder(self, key: str) -> Iterator[Path]:
        """A temporary folder for a work tree. The caller must have the clone in use."""
        folder = self._trees / f"{key}.{token_hex(4)}"
        folder.mkdir()
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def discard(self, key: str) -> None:
        """Deletes a clone in one step, so that a kill leaves no half of it. The caller must hold the gate."""
        if self.path_of(key).exists():
            shutil.rmtree(self.path_of(key).rename(self._scratch_path(key)), ignore_errors=True)

    def make_room(self, limit: int, sparing: str | None = None) -> list[Clone]:
        """Removes the least used clones until the cache fits its limit, and returns them."""
        if self.index.total_size() <= limit:
            return []
        clones, removed = self.index.clones(), []
        # Those that were deleted by hand come first: their room is free already.
        for clone in sorted(clones, key=lambda each: self.has(each.key)):
            if clone.key != sparing and self.remove(clone.key):
                removed.append(clone)
                if self.index.total_size() <= limit:
                    break
        return removed

    def remove(self, key: str, *, unless_whole: bool = False) -> bool:
        """Removes a clone unless it is locked or in use, and returns whether it did."""
        with self.gate(key, wait=False) as is_ours:
            if not (is_ours and self.is_idle(key)):
                return False
            if unless_whole and self.has(key) and self.index.clone(key):
                return False
            self.discard(key)
            self.index.drop(key)
            return True

    def sweep(self, holding: str | None = None) -> None:
        """Clears away what killed processes left."""
        for folder in self._scratch.glob("*.*.part"):
            key = folder.name.rsplit(".", 2)[0]
            with self.gate(key, wait=False) as is_ours:
                if is_ours or key == holding:
                    shutil.rmtree(folder, ignore_errors=True)
        for folder in self._trees.glob("*.*"):
            with self.gate(folder.stem, wait=False) as is_ours:
                if (is_ours or folder.stem == holding) and self.is_idle(folder.stem):
                    shutil.rmtree(folder, ignore_errors=True)

    def tidy(self) -> None:
        """Brings the index, the clones and the locks in line with each other."""
        self.sweep()
        listed = {clone.key for clone in self.index.clones()}
        present = {folder.name for folder in self._clones.iterdir() if _KEY.fullmatch(folder.name)}
        for key in listed | present:
            self.remove(key, unless_whole=True)
        for key in {file.stem for file in self._locks.iterdir() if _KEY.fullmatch(file.stem)}:
            self._drop_lock_files(key)

    def _drop_lock_files(self, key: str) -> None:
        """Deletes a repository's unused lock files, by taking each lock: its sole holder removes the file."""
        with self.gate(key, wait=False) as is_ours:
            if is_ours:
                self.is_idle(key)

    def _scratch_path(self, key: str) -> Path:
        return self._scratch / f"{key}.{token_hex(4)}.part"


@contextmanager
def locked(path: Path, *, shared: bool = False, wait: bool = True) -> Iterator[bool]:
    """Holds a file lock, and yields whether it got it. An exclusive holder deletes the file as it leaves."""
    descriptor = _acquire(path, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | (0 if wait else fcntl.LOCK_NB))
    if descriptor is None:
        yield False
        return
    try:
        yield True
    finally:
        if not shared:
            path.unlink(missing_ok=True)
        # A fork may have a copy of the descriptor, which would keep the lock.
        fcntl.flock(descriptor, fcntl.LOCK_UN)
        os.close(descriptor)


def _acquire(path: Path, mode: int) -> int | None:
    while True:
        with ExitStack() as on_failure:
            descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
            on_failure.callback(os.close, descriptor)
            try:
                fcntl.flock(descriptor, mode)
            except BlockingIOError:
                return None
            # The holder before us may have taken this file away.
            with suppress(FileNotFoundError):
                if os.path.samestat(os.fstat(descriptor), path.stat()):
                    on_failure.pop_all()
                    return descriptor
