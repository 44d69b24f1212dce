"""Hidden files and folders in which output is made, and clearing away those that a killed process left.

Their maker holds a lock on them. A process id would say nothing across containers, or after a restart.
"""

import fcntl
import os
import re
import secrets
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path

_NAME = re.compile(r"\.crawlproj-[0-9a-f]+\.part")


@contextmanager
def unfinished(folder: Path, create: Callable[[Path], None]) -> Iterator[Path]:
    """A new file or folder in `folder`. It is removed at the end, unless it has been renamed."""
    _clear_once(folder)
    path, descriptor = _create_locked(folder, create)
    try:
        yield path
    finally:
        _remove(path)
        os.close(descriptor)


def clear_leftovers(folder: Path, names: Iterable[str]) -> None:
    """Removes those of a folder's entries that are unfinished, and that nobody works on."""
    for path in (folder / name for name in names if _NAME.fullmatch(name)):
        with suppress(OSError), _opened(path) as descriptor:
            fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
            _remove(path)


def is_held(path: Path) -> bool:
    """Whether a process has locked a file. It needs no right to write."""
    with suppress(FileNotFoundError), _opened(path) as descriptor:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


@lru_cache(maxsize=4096)
def _clear_once(folder: Path) -> None:
    """Listing a folder for each of its files would take quadratic time."""
    with suppress(OSError):
        clear_leftovers(folder, (path.name for path in folder.iterdir()))


def _create_locked(folder: Path, create: Callable[[Path], None]) -> tuple[Path, int]:
    # Until it is locked, another process may take it for a leftover.
    while True:
        path = folder / f".crawlproj-{secrets.token_hex(6)}.part"
        create(path)
        with suppress(FileNotFoundError), _opened(path) as descriptor:
            # Where a file system has no locks, nothing is cleared away either.
            with suppress(OSError):
                fcntl.flock(descriptor, fcntl.LOCK_EX)
            if path.exists():
                return path, os.dup(descriptor)


@contextmanager
def _opened(path: Path) -> Iterator[int]:
    descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)
