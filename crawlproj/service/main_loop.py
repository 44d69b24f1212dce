"""The service's loop: once a second it looks for work in the store, and hands it to child processes."""

import logging
import signal
import time
from collections.abc import Callable
from multiprocessing.connection import wait
from typing import Any

from scrapy.settings import Settings

from crawlproj.common.text import printable
from crawlproj.common.times import HOUR, MINUTE
from crawlproj.errors import StoreError
from crawlproj.extensions import NOTICE
from crawlproj.fetching.pacing import growing_delay
from crawlproj.service import jobs, survey
from crawlproj.service.children import Child
from crawlproj.service.site_runs import SiteRuns
from crawlproj.store.database import Database
from crawlproj.store.opening import open_store, store_location

logger = logging.getLogger(__name__)

_TICK_SECONDS = 1.0
_SECONDS_TO_END = 10
_WATCHER_STAYS_FOR = 30.0
"""The watcher is kept for a feed that is due within so many seconds."""
_TIDY_AFTER_RUNS = 100


class _BackgroundJob:
    """A job of which one runs at a time, and which is started later and later while it keeps failing."""

    def __init__(self, name: str, function: Callable[..., int], *arguments: Any) -> None:
        self.child: Child | None = None
        self._name = name
        self._call = function, *arguments
        self._failures = 0
        self._not_before = 0.0

    def start(self) -> bool:
        if self.child or time.monotonic() < self._not_before:
            return False
        self.child = Child(*self._call)
        return True

    def collect(self) -> None:
        if self.child is None or (code := self.child.poll()) is None:
            return
        has_failed, self.child = bool(code) and not self.child.was_stopped, None
        self._failures = self._failures + 1 if has_failed else 0
        if has_failed:
            self._not_before = time.monotonic() + growing_delay(self._failures, first=2, longest=5 * MINUTE)
            if code not in list(jobs.Outcome):
                logger.error("%s has died, and will be started again.", self._name)


class MainLoop:
    """The scheduler of `scrapy serve`. From the moment that it is made, SIGTERM and Ctrl-C end `run`."""

    def __init__(self, settings: Settings, most_runs: int, history: float | None) -> None:
        self._location = store_location(settings)
        self._runs = SiteRuns(settings, most_runs)
        self._watcher = _BackgroundJob("The feed watcher", jobs.watch_feeds, settings)
        self._tidier = _BackgroundJob("Tidying the store", jobs.tidy, settings, history)
        self._tidy_every = HOUR if history is None else min(HOUR, max(history, 10))
        self._tidy_at = time.monotonic() + (HOUR if history is None else 0)
        self._runs_when_tidied = 0
        self._db: Database | None = None
        self._ticked_at = time.monotonic()
        self._is_held_up = False
        self._must_stop = False
        for kind in (signal.SIGINT, signal.SIGTERM):
            signal.signal(kind, self._note_signal)

    def is_alive(self) -> bool:
        """Whether it has looked for work lately. Any thread may ask."""
        return time.monotonic() - self._ticked_at < MINUTE

    def run(self) -> None:
        """Works until a signal comes, and then ends its children."""
        try:
            while not self._must_stop:
                self._try_to_tick()
                self._wait()
        finally:
            for child in self._children():
                child.stop(_SECONDS_TO_END)
            while self._children():
                self._wait()
            self._disconnect()

    def _try_to_tick(self) -> None:
        """Outlasts a store that is away, and a system that has no room for another process."""
        try:
            self._db = self._db or self._connect()
            self._tick(self._db, time.time())
        except (StoreError, OSError, EOFError) as error:
            self._disconnect()
            if not self._is_held_up:
                logger.warning("%s", printable(f"No work can be started for now: {error}"))
            self._is_held_up = True
        else:
            if self._is_held_up:
                logger.log(NOTICE, "Work can be started again.")
            self._is_held_up, self._ticked_at = False, time.monotonic()

    def _tick(self, db: Database, now: float) -> None:
        self._runs.tick(db, now)
        watcher = self._watcher.child
        polls_by = now + (_WATCHER_STAYS_FOR if watcher else 0)
        if survey.next_poll_at(db, now) <= polls_by or survey.has_waiting_messages(
            db, or_in_delivery=bool(watcher)
        ):
            self._watcher.start()
        elif watcher:
            watcher.stop(MINUTE)
        has_many_runs = self._runs.count >= self._runs_when_tidied + _TIDY_AFTER_RUNS
        if (has_many_runs or time.monotonic() >= self._tidy_at) and self._tidier.start():
            self._tidy_at, self._runs_when_tidied = time.monotonic() + self._tidy_every, self._runs.count

    def _wait(self) -> None:
        """Sleeps until the next tick, or until a child ends."""
        wait([child.sentinel for child in self._children()], _TICK_SECONDS)
        self._runs.collect(time.time())
        self._watcher.collect()
        self._tidier.collect()

    def _children(self) -> list[Child]:
        return [*self._runs.children, *filter(None, [self._watcher.child, self._tidier.child])]

    def _connect(self) -> Database:
        db = open_store(self._location)
        db.longest_wait = _TICK_SECONDS
        return db

    def _disconnect(self) -> None:
        if self._db:
            self._db.close()
        self._db = None

    def _note_signal(self, *_: object) -> None:
        self._must_stop = True
