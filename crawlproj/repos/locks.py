"""File locks, which the system frees when their process dies. Each thread opens its own."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path


@contextmanager
def locked(path: Path, *, shared: bool = False, wait: bool = True) -> Iterator[bool]:
    """Says whether it got the lock. An exclusive holder takes the file away as it leaves."""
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
