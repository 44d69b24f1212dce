"""Gives freed memory back to the system. After one huge page, glibc would keep it to the end."""

import ctypes
from contextlib import suppress


def release_freed_memory() -> None:
    # Other C libraries have no such function, and less need of it.
    with suppress(AttributeError, OSError, TypeError):
        ctypes.CDLL(None).malloc_trim(0)
