"""`RepoCache`: each repository is cloned once, and shared."""

import logging
import os
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from threading import Event
from typing import Any, Self, TypeVar

from platformdirs import user_cache_path

from crawlproj.common.file_names import absolute_path
from crawlproj.common.text import printable, rough_duration
from crawlproj.common.times import DAY, MINUTE, parse_duration
from crawlproj.common.user_input import parse_size
from crawlproj.errors import StoreError, UsageError
from crawlproj.fetching.pacing import growing_delay
from crawlproj.repos.access import Reach, access_to
from crawlproj.repos.cloning import Cloner
from crawlproj.repos.errors import LocalError, MissingRepoError, RepoError, TooLargeError
from crawlproj.repos.folder import CacheFolder
from crawlproj.repos.git import Git, folder_size
from crawlproj.repos.index import BadUrl, Clone
from crawlproj.repos.remotes import Remote, parse_remote, shown_url

logger = logging.getLogger(__name__)

Number = TypeVar("Number", int, float)


class RepoCache:
    """A folder of clones that threads and processes share. What is not given comes from the environment."""

    def __init__(
        self,
        folder: str | Path | None = None,
        max_size: str | int | None = None,
        max_age: str | float | None = None,
        timeout: str | float | None = None,
    ) -> None:
        default = user_cache_path("crawlproj") / "repos"
        self.folder = absolute_path(folder or os.environ.get("CRAWL_REPOS_DIR") or default)
        self.max_size = _option("CRAWL_REPOS_MAX_SIZE", max_size, "20GB", parse_size)
        self.max_age = _option("CRAWL_REPOS_MAX_AGE", max_age, "1d", parse_duration)
        self.disk = CacheFolder(self.folder)
        self.on_stale: Callable[[str], None] = logger.warning
        """Is told when a clone could not be updated, and is handed out as it was."""
        self._git = Git(_option("CRAWL_REPOS_TIMEOUT", timeout, "2m", parse_duration), self.max_size, Event())

    @classmethod
    def from_settings(cls, settings: Mapping[Any, Any]) -> Self:
        return cls(
            *(settings.get(f"CRAWL_REPOS_{name}") for name in ("DIR", "MAX_SIZE", "MAX_AGE", "TIMEOUT"))
        )

    @contextmanager
    def use(self, url: str, reach: Reach = Reach.ANYWHERE) -> Iterator[Path]:
        """Gives a clone's path. Until the block ends, it is neither updated nor removed. Raises RepoError."""
        with ExitStack() as using:
            with self._errors(url):
                remote = parse_remote(url)
                # Or a page could ask for the clone of a private repository.
                remote = access_to(remote, reach).remote
                self.disk.create()
                using.callback(self._make_room, remote.key)
                with self.disk.gate(remote.key):
                    self._provide(Cloner(self._git, remote, reach))
                    using.enter_context(self.disk.in_use(remote.key))
                    # A full disk is no reason to withhold a clone.
                    with suppress(StoreError):
                        self.disk.index.count_use(remote.key, time.time())
                self.disk.make_room(self.max_size, sparing=remote.key)
            yield self.disk.path_of(remote.key)

    def stop(self) -> None:
        """Makes all clones and updates fail at once, in every thread."""
        self._git.must_stop.set()

    def _provide(self, cloner: Cloner) -> None:
        key, disk = cloner.remote.key, self.disk
        if disk.has(key):
            clone = disk.index.clone(key)
            if (clone and self._is_fresh(clone)) or not disk.is_idle(key) or self._update(cloner, clone):
                return
        self._clone(cloner)

    def _is_fresh(self, clone: Clone) -> bool:
        now = time.time()
        has_just_failed = now - clone.failed_at < min(MINUTE, self.max_age)
        return bool(clone.is_whole) and (now - clone.fetched_at < self.max_age or has_just_failed)

    def _update(self, cloner: Cloner, clone: Clone | None) -> bool:
        """Updates a clone. Returns False if it was damaged or has outgrown the cache, and is gone."""
        key, index, now = cloner.remote.key, self.disk.index, time.time()
        folder = self.disk.path_of(key)
        if not (clone and clone.is_whole):
            # Git was killed here.
            for leftover in (*folder.glob(".git/**/*.lock"), *folder.glob(".git/objects/pack/tmp_*")):
                leftover.unlink()
        index.note(key, is_whole=False)
        try:
            failure = _failure_to_fetch(cloner, folder)
            cloner.check_out(folder)
            size = self._measured(folder)
        except (LocalError, TooLargeError):
            self.disk.discard(key)
            return False
        # A repository that has gone is not asked for again any sooner than one that is there.
        is_settled = failure is None or isinstance(failure, MissingRepoError)
        index.put(key, cloner.remote.url, size, now if is_settled else clone.fetched_at if clone else 0)
        if failure:
            index.note(key, failed_at=time.time())
            self.on_stale(
                printable(f"Could not update {cloner.remote.url}: {failure}. Its clone stays as it was.")
            )
        return True

    def _clone(self, cloner: Cloner) -> None:
        remote, disk, now = cloner.remote, self.disk, time.time()
        bad = next((each for each in disk.index.bad_urls(remote.key) if each.way == _way_to(remote)), None)
        if bad and bad.until > now and (bad.size is None or bad.size > self.max_size):
            kind = MissingRepoError if bad.size is None else RepoError
            raise kind(f"{bad.cause} (not tried again for {rough_duration(bad.until - now)})")
        disk.sweep(holding=remote.key)
        with disk.scratch(remote.key) as folder:
            try:
                cloner.clone(folder)
                size = self._measured(folder)
            except (MissingRepoError, TooLargeError) as error:
                # A host may hide a repository from one password, and show it to another.
                if isinstance(error, TooLargeError) or not remote.login:
                    self._remember(remote, error, bad.failures + 1 if bad else 1)
                raise
            disk.discard(remote.key)
            disk.index.put(remote.key, remote.url, size, now)
            folder.rename(disk.path_of(remote.key))

    def _measured(self, folder: Path) -> int:
        if (size := folder_size(folder)) > self.max_size:
            raise TooLargeError(size)
        return size

    def _remember(self, remote: Remote, error: RepoError, failures: int) -> None:
        until = time.time() + growing_delay(failures, first=DAY, longest=30 * DAY)
        size = error.size if isinstance(error, TooLargeError) else None
        self.disk.index.put_bad(
            BadUrl(remote.key, _way_to(remote), remote.url, str(error), failures, until, size)
        )

    def _make_room(self, key: str) -> None:
        """Evicts clones beyond the limit after a use, as those that were busy a moment ago may be free."""
        with suppress(OSError, StoreError):
            self.disk.make_room(self.max_size, sparing=key)

    @contextmanager
    def _errors(self, url: str) -> Iterator[None]:
        try:
            yield
        except (ValueError, RepoError) as error:
            kind = MissingRepoError if isinstance(error, MissingRepoError) else RepoError
            raise kind(printable(f"cannot get {shown_url(url)}: {error}")) from None
        except OSError as error:
            raise StoreError(f"cannot use the cache {self.folder}: {error.strerror}") from None


def _failure_to_fetch(cloner: Cloner, folder: Path) -> RepoError | None:
    try:
        cloner.fetch(folder)
    except (LocalError, TooLargeError):
        raise
    except RepoError as error:
        return error
    return None


def _way_to(remote: Remote) -> str:
    return remote.scheme + " with a login" * bool(remote.login)


def _option(name: str, given: object, default: str, read: Callable[[str], Number]) -> Number:
    text = str(os.environ.get(name) or default if given is None else given)
    try:
        return read(text)
    except ValueError as error:
        raise UsageError(f"bad {name} {text}: {error}") from None
