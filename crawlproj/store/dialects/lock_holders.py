"""Finds the process that holds a lock on a file, where Linux's `/proc` tells."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_STOPPED = ("T", "t")


def holder_of(path: Path, first_byte: int = 0) -> str | None:
    """Words for the process whose write lock on the file begins at that byte."""
    with suppress(OSError, ValueError):
        for pid in _holders(path, first_byte):
            name, _, rest = Path(f"/proc/{pid}/stat").read_text().partition("(")[2].rpartition(") ")
            # Its arguments are left out, as they may hold a password.
            return f"{name}, PID {pid}" + (", which is stopped: resume or end it" * rest.startswith(_STOPPED))
    return None


def _holders(path: Path, first_byte: int) -> Iterator[int]:
    # The file is not opened: closing it again would drop this process's own locks on it.
    file = path.stat()
    for line in Path("/proc/locks").read_text().splitlines():
        *_, access, pid, place, start, _ = line.split()
        is_alike = access == "WRITE" and place.endswith(f":{file.st_ino}") and int(start) == first_byte
        if is_alike and "->" not in line and _has_open(int(pid), file):
            yield int(pid)


def _has_open(pid: int, file: os.stat_result) -> bool:
    """Tells equal inode numbers apart, as some file systems give `/proc/locks` another device than `stat`."""
    try:
        descriptors = list(Path(f"/proc/{pid}/fd").iterdir())
    except OSError as error:
        return isinstance(error, PermissionError)
    for descriptor in descriptors:
        with suppress(OSError):
            if os.path.samestat(descriptor.stat(), file):
                return True
    return False
