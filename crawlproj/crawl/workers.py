"""`workers=N`: the processes of one run. The first leads, and crawls like the rest."""

import asyncio
import logging
import os
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from typing import NoReturn

from crawlproj.crawl.run import RunInfo
from crawlproj.errors import CrawlError
from crawlproj.sites.classifier import RoleCounts
from crawlproj.store.heartbeats import HUNG_AFTER_SECONDS


@dataclass(slots=True)
class WorkerStats:
    """What one worker has done so far. The fields after `problems` are filled when it ends."""

    counts: dict[str, int] = field(default_factory=dict)
    problems: dict[str, str] = field(default_factory=dict)
    """By origin. While the worker runs, those that it has given up on."""
    answered: set[str] = field(default_factory=set)
    role_counts: dict[int, RoleCounts] = field(default_factory=dict)
    idle_selects: list[str] = field(default_factory=list)


Hear = Callable[[WorkerStats, WorkerStats | CrawlError], None]
"""Gets a worker's last account, and its news."""


class Worker:
    """A run's only process."""

    def __init__(self, size: int = 1, number: int = 0) -> None:
        self.size = size
        self.numbers = {number}
        """Each host's connections are dealt out among the seats. These are this process's."""
        self.sitemap_hosts: set[str] = set()
        """The leader reads their sitemaps, and so gets their first connection."""

    def sitemaps_are_read(self) -> None:
        """Until then, workers stay though they find nothing due."""

    @property
    def others_are_working(self) -> bool:
        return False


class ChildWorker(Worker):
    """A worker that the leader started."""

    def __init__(self, size: int, number: int, pipe: Connection, leader_id: int) -> None:
        super().__init__(size, number)
        self.must_stop = False
        self._pipe = pipe
        self._leader_id = leader_id
        # Ctrl-C reaches it twice, from the terminal and from the leader, and must not count as two.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self._note_signal)
        try:
            self.info: RunInfo = pipe.recv()
        except (EOFError, OSError):
            self.leave()

    @property
    def others_are_working(self) -> bool:
        """The leader's second message says that it has read the sitemaps."""
        return not self._pipe.poll()

    def tell_leader(self, news: WorkerStats | CrawlError) -> None:
        """A worker does not outlive its leader. The store is as safe from that as from any kill."""
        with suppress(OSError):
            self._pipe.send(news)
        if os.getppid() != self._leader_id:
            self.leave()

    def leave(self) -> NoReturn:
        """The leader is waiting, and what a normal exit would tidy up is the leader's."""
        logging.shutdown()
        os._exit(0)

    def _note_signal(self, *_: object) -> None:
        self.must_stop = True


@dataclass(slots=True)
class _Child:
    number: int
    process_id: int
    pipe: Connection
    heard_at: float = 0.0
    stats: WorkerStats = field(default_factory=WorkerStats)


class LeadWorker(Worker):
    """Takes over the seat of each worker that ends, however it ends."""

    def __init__(self, size: int, children: list[_Child]) -> None:
        super().__init__(size)
        self._children = children
        self._has_told_of_sitemaps = False

    @property
    def worker_stats(self) -> list[WorkerStats]:
        return [child.stats for child in self._children]

    @property
    def others_are_working(self) -> bool:
        return bool(self._working())

    def launch(self, info: RunInfo, hear: Hear, when_child_ends: Callable[[], None]) -> None:
        self._send_to_all(info)
        for child in self._children:
            child.heard_at = time.monotonic()
            asyncio.get_running_loop().add_reader(
                child.pipe.fileno(), self._listen, child, hear, when_child_ends
            )
        self._kill_the_hung()

    def sitemaps_are_read(self) -> None:
        if not self._has_told_of_sitemaps:
            self._has_told_of_sitemaps = True
            self._send_to_all(None)

    async def dismiss(self) -> None:
        for child in self._working():
            os.kill(child.process_id, signal.SIGTERM)
        while self.others_are_working:
            await asyncio.sleep(0.01)

    def close(self) -> None:
        """Leaves no process behind, whatever state the run is in."""
        for child in self._children:
            os.kill(child.process_id, signal.SIGKILL)
            os.waitpid(child.process_id, 0)

    def _working(self) -> list[_Child]:
        return [child for child in self._children if child.heard_at and child.number not in self.numbers]

    def _send_to_all(self, message: object) -> None:
        for child in self._children:
            with suppress(OSError):
                child.pipe.send(message)

    def _kill_the_hung(self) -> None:
        """On a timer of its own, as a hung worker may hold the lock that all else waits for."""
        for child in self._working():
            if time.monotonic() - child.heard_at > HUNG_AFTER_SECONDS and not child.pipe.poll():
                os.kill(child.process_id, signal.SIGKILL)
        asyncio.get_running_loop().call_later(1, self._kill_the_hung)

    def _listen(self, child: _Child, hear: Hear, when_child_ends: Callable[[], None]) -> None:
        try:
            news = child.pipe.recv()
        except (EOFError, OSError):
            asyncio.get_running_loop().remove_reader(child.pipe.fileno())
            self.numbers.add(child.number)
            when_child_ends()
            return
        hear(child.stats, news)
        child.heard_at = time.monotonic()
        if isinstance(news, WorkerStats):
            child.stats = news


def fork_workers(size: int) -> LeadWorker | ChildWorker:
    """To be called before there is a thread or an event loop. A hand returns once the run has begun."""
    children: list[_Child] = []
    leader_id = os.getpid()
    for number in range(1, size):
        leaders_end, hands_end = Pipe()
        if process_id := os.fork():
            hands_end.close()
            children.append(_Child(number, process_id, leaders_end))
            continue
        for pipe in (leaders_end, *(child.pipe for child in children)):
            pipe.close()
        return ChildWorker(size, number, hands_end, leader_id)
    return LeadWorker(size, children)
