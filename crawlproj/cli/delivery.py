"""Whether standard output has really taken what was written to it."""

import errno
import os
import select
import stat
import sys
import time

_PATIENCE_SECONDS = 30


def await_delivery() -> None:
    """Raises OSError if it has not. A pipe takes 64 KiB even from a reader that never reads."""
    sys.stdout.flush()
    descriptor = sys.stdout.fileno()
    mode = os.fstat(descriptor).st_mode
    if stat.S_ISREG(mode):
        os.fsync(descriptor)
    elif stat.S_ISFIFO(mode) and sys.platform != "win32":
        _await_empty_pipe(descriptor)


def _await_empty_pipe(descriptor: int) -> None:
    """A reader that lives but does not read may be waiting for us to exit, so patience has an end."""
    reader_left = select.poll()
    reader_left.register(descriptor, select.POLLERR)
    give_up_at = time.monotonic() + _PATIENCE_SECONDS
    while _unread_bytes(descriptor) and time.monotonic() < give_up_at:
        if reader_left.poll(10) and _unread_bytes(descriptor):
            raise BrokenPipeError(errno.EPIPE, os.strerror(errno.EPIPE))


def _unread_bytes(descriptor: int) -> int:
    import fcntl
    import termios

    return int.from_bytes(fcntl.ioctl(descriptor, termios.FIONREAD, bytes(4)), sys.byteorder)
