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
from crawlproj.repos.stamps import read_stamp, stamp_of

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
        is_given = max_size is not None or os.environ.get("CRAWL_REPOS_MAX_SIZE")
        self._new_limit = _option("CRAWL_REPOS_MAX_SIZE", max_size, "", parse_size) if is_given else None
        self.max_age = _option("CRAWL_REPOS_MAX_AGE", max_age, "1d", parse_duration)
        self.disk = CacheFolder(self.folder)
        self.on_stale: Callable[[str], None] = logger.warning
        """Is told when a clone could not be updated, and is handed out as it was."""
        self._timeout = _option("CRAWL_REPOS_TIMEOUT", timeout, "2m", parse_duration)
        self._must_stop = Event()

    @classmethod
    def from_settings(cls, settings: Mapping[Any, Any]) -> Self:
        return cls(
            *(settings.get(f"CRAWL_REPOS_{name}") for name in ("DIR", "MAX_SIZE", "MAX_AGE", "TIMEOUT"))
        )

    @property
    def max_size(self) -> int:
        """The cache's limit, which any process may have set."""
        return self.disk.limit() if self._new_limit is None else self._new_limit

    @contextmanager
    def use(self, url: str, reach: Reach = Reach.ANYWHERE, *, ref: str | None = None) -> Iterator[Path]:
        """Gives a clone's path. Until the block ends, it is neither updated nor removed. Raises RepoError.

        With `ref`, it gives a private work tree at that branch, tag or commit, which ends with the block.
        """
        with ExitStack() as using:
            with self._errors(url):
                _check_ref(ref)
                # Or a page could ask for the clone of a private repository.
                remote = access_to(parse_remote(url), reach).remote
                self.prepare()
                using.callback(self._make_room, remote.key)
                cloner = Cloner(Git(self._timeout, self.max_size, self._must_stop), remote, reach)
                path = self._take(cloner, ref, using)
                self.disk.make_room(self.max_size, sparing=remote.key)
            yield path

    def prepare(self) -> None:
        """Creates the cache, and stores a limit that was given: once, so that a later one is not undone."""
        self.disk.create()
        self.disk.keep_limit(self._new_limit)
        self._new_limit = None

    def stop(self) -> None:
        """Makes all clones and updates fail at once, in every thread."""
        self._must_stop.set()

    def _take(self, cloner: Cloner, ref: str | None, using: ExitStack) -> Path:
        key, disk = cloner.remote.key, self.disk
        with disk.gate(key):
            is_untouched = self._provide(cloner, ref)
            using.enter_context(disk.in_use(key))
            # A full disk is no reason to withhold a clone.
            with suppress(StoreError):
                disk.index.count_use(key, time.time())
        if is_untouched and ref is None:
            return disk.path_of(key)
        tree = using.enter_context(disk.private_folder(key))
        cloner.make_work_tree(disk.path_of(key), tree, ref)
        return tree

    def _provide(self, cloner: Cloner, ref: str | None) -> bool:
        """Clones, updates or restores. Returns False for a clone that is both changed and still in use."""
        key, disk = cloner.remote.key, self.disk
        if disk.has(key):
            clone, folder = disk.index.clone(key), disk.path_of(key)
            if not disk.is_idle(key):
                return read_stamp(folder) == stamp_of(folder)
            is_ready = clone and self._is_fresh(clone) and _is_restored(cloner, folder)
            if (is_ready and (ref is None or cloner.has_ref(folder, ref))) or self._update(cloner, clone):
                return True
        self._clone(cloner)
        return True

    def _is_fresh(self, clone: Clone) -> bool:
        now = time.time()
        has_just_failed = now - clone.failed_at < min(MINUTE, self.max_age)
        return bool(clone.is_whole) and (now - clone.fetched_at < self.max_age or has_just_failed)

    def _update(self, cloner: Cloner, clone: Clone | None) -> bool:
        """Updates a clone. Returns False if it was damaged or has outgrown the cache, and is gone."""
        key, index, now = cloner.remote.key, self.disk.index, time.time()
        folder = self.disk.path_of(key)
        # Nobody uses the clone, so these are from a git that was killed: ours, or a user's.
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


def _check_ref(ref: str | None) -> None:
    if ref is not None and not (ref and ref.isprintable() and not ref.startswith(("-", "^"))):
        raise ValueError(f"{ref!r} is not the name of a branch, tag or commit")


def _is_restored(cloner: Cloner, folder: Path) -> bool:
    """Undoes users' changes to an idle clone. Returns False if that takes an update."""
    stamped, found = read_stamp(folder), stamp_of(folder)
    if stamped == found:
        return True
    if stamped and stamped.fetched != found.fetched:
        return False
    try:
        cloner.check_out(folder)
    except RepoError:
        return False
    return True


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
