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
    elif (stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode)) and sys.platform == "linux":
        _await_reading(descriptor, is_socket=stat.S_ISSOCK(mode))


def _await_reading(descriptor: int, *, is_socket: bool) -> None:
    """A reader that lives but does not read may be waiting for us to exit, so patience has an end."""
    errors = select.poll()
    errors.register(descriptor, select.POLLERR)
    give_up_at = time.monotonic() + _PATIENCE_SECONDS
    while True:
        was_read = not _unread_bytes(descriptor, is_socket)
        has_error = any(events & select.POLLERR for _, events in errors.poll(0))
        # A socket that is closed unread drops the data and reports an error. A pipe keeps the data.
        if has_error and (is_socket or _unread_bytes(descriptor, is_socket)):
            raise BrokenPipeError(errno.EPIPE, os.strerror(errno.EPIPE))
        if was_read or time.monotonic() > give_up_at:
            return
        time.sleep(0.005)


def _unread_bytes(descriptor: int, is_socket: bool) -> int:
    import fcntl
    import termios

    answer = fcntl.ioctl(descriptor, termios.TIOCOUTQ if is_socket else termios.FIONREAD, bytes(4))
    return int.from_bytes(answer, sys.byteorder)
