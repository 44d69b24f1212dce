"""The service's child processes. A fork server makes them, as the service has threads and must not fork."""

import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from math import inf
from typing import Any

_PROCESSES = multiprocessing.get_context("forkserver")
_SECONDS_AS_AN_ORPHAN = 5


class Child:
    """A process that calls a function, and exits with the code that it returns."""

    def __init__(self, function: Callable[..., int], *arguments: Any) -> None:
        _PROCESSES.set_forkserver_preload(["crawlproj.service.preloaded"])
        self._process = _PROCESSES.Process(target=_main, args=(function, *arguments))
        self._process.start()
        self._kill_at = inf

    @property
    def sentinel(self) -> int:
        """A file descriptor that becomes readable when the process ends."""
        return self._process.sentinel

    @property
    def was_stopped(self) -> bool:
        return self._kill_at < inf

    def stop(self, patience: float) -> None:
        """Asks it to end, and has `poll` kill it after so many seconds. The store is safe from any kill."""
        if not self.was_stopped:
            self._process.terminate()
        self._kill_at = min(self._kill_at, time.monotonic() + patience)

    def kill(self) -> None:
        self._process.kill()

    def poll(self) -> int | None:
        """The exit code, or None while it runs. Once that has been returned, the child is of no more use."""
        code = self._process.exitcode
        if code is not None:
            self._process.close()
        elif time.monotonic() > self._kill_at:
            self.kill()
        return code


def _main(function: Callable[..., int], *arguments: Any) -> None:
    # Ctrl-C must reach it once, through the service: Scrapy takes a second signal as an order to drop all.
    os.setsid()
    threading.Thread(target=_end_with_the_service, daemon=True).start()
    sys.exit(function(*arguments))


def _end_with_the_service() -> None:
    if service := multiprocessing.parent_process():
        service.join()
        with suppress(OSError):
            os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(_SECONDS_AS_AN_ORPHAN)
        os.killpg(0, signal.SIGKILL)
