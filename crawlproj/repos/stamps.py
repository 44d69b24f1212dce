"""A clone's stamp, which tells without running git whether a user has changed the clone."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

_FILE = ".git/crawlproj-stamp"
# Not the index, which even `git status` writes.
_CHECKED_OUT = ("HEAD", "refs/heads")
_FETCHED = ("packed-refs", "refs/remotes", "refs/tags")


class Stamp(NamedTuple):
    """Hashes of the names, sizes and times of a clone's files."""

    checked_out: str
    """Of what can be restored from the clone itself."""
    fetched: str
    """Of what only the server can restore."""


def stamp_of(folder: Path) -> Stamp:
    files = [folder / name for name in sorted(os.listdir(folder)) if name != ".git"]  # noqa: PTH208
    return Stamp(
        _digest(folder, [*files, *(folder / ".git" / name for name in _CHECKED_OUT)]),
        _digest(folder, (folder / ".git" / name for name in _FETCHED)),
    )


def write_stamp(folder: Path) -> None:
    (folder / _FILE).write_text(" ".join(stamp_of(folder)))


def read_stamp(folder: Path) -> Stamp | None:
    try:
        return Stamp(*(folder / _FILE).read_text().split())
    except (FileNotFoundError, TypeError, ValueError):
        return None


def _digest(folder: Path, tops: Iterable[Path]) -> str:
    digest, prefix = sha256(), len(str(folder))
    for path in (path for top in tops for path in _files_at(str(top))):
        with suppress(FileNotFoundError):
            status = os.lstat(path)
            digest.update(
                os.fsencode(f"{path[prefix:]} {status.st_mode} {status.st_size} {status.st_mtime_ns}\0")
            )
    return digest.hexdigest()


def _files_at(top: str) -> Iterator[str]:
    """The files at or below a path, in a fixed order. Links are not followed."""
    waiting = [(top, Path(top).is_dir() and not Path(top).is_symlink())]
    while waiting:
        path, is_folder = waiting.pop()
        if not is_folder:
            yield path
            continue
        with suppress(FileNotFoundError, PermissionError), os.scandir(path) as entries:
            waiting += sorted((entry.path, entry.is_dir(follow_symlinks=False)) for entry in entries)
