"""Updates the search index in a child process, as a first indexing takes minutes and much memory."""

import threading
import time
from functools import cache

from crawlproj.dashboard.subprocesses import run_module

_SECONDS_OF_REST = 10
"""A crawl puts the index behind again at once, and an open search page keeps asking."""


class Indexer:
    """Runs one update of one store's index at a time. An update that is cut short carries on in the next."""

    def __init__(self, location: str) -> None:
        self.error: str | None = None
        """Why the last update failed."""
        self._location = location
        self._turn = threading.Lock()
        self._is_awaited = threading.Event()
        self._updates = 0

    def start(self) -> None:
        """Starts an update, unless one is under way or has just ended."""
        if self._turn.acquire(blocking=False):
            threading.Thread(target=self._take_turn, daemon=True).start()

    def catch_up(self, seconds: float) -> None:
        """Has an update made at once, and waits a limited time for its end."""
        before, deadline = self._updates, time.monotonic() + seconds
        self._is_awaited.set()
        while self._updates == before and time.monotonic() < deadline:
            self.start()
            time.sleep(0.05)

    def _take_turn(self) -> None:
        try:
            self.error = self._update()
            self._is_awaited.clear()
            self._updates += 1
            self._is_awaited.wait(_SECONDS_OF_REST)
        finally:
            self._turn.release()

    def _update(self) -> str | None:
        # Any search updates the index first. The location may hold a password, so it is no argument.
        ending = run_module(["crawlproj", "search", "index"], {"CRAWL_DB": self._location})
        return (ending.last_line or "it was stopped") if ending.has_failed else None


@cache
def indexer_of(location: str) -> Indexer:
    return Indexer(location)
