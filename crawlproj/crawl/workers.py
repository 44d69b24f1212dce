"""`workers=N`: the processes of one run. The first forks the others and leads, and crawls like them."""

import asyncio
import logging
import os
import signal
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from typing import NoReturn

from crawlproj.errors import CrawlError
from crawlproj.fetching.pacing import ConnectionShare
from crawlproj.sites.classifier import RoleCounts
from crawlproj.sites.frontier import RunInfo
from crawlproj.store.heartbeats import HUNG_AFTER_SECONDS


@dataclass(slots=True)
class WorkerStats:
    """What one worker has done so far. The fields after `failed_origins` are filled when it ends."""

    counts: dict[str, int] = field(default_factory=dict)
    failed_origins: dict[str, str] = field(default_factory=dict)
    """The cause, by origin. While the worker runs, only those that it has given up on."""
    answered_origins: set[str] = field(default_factory=set)
    role_counts: dict[int, RoleCounts] = field(default_factory=dict)
    barren_variants: Counter[str] = field(default_factory=Counter)


OnMessage = Callable[[WorkerStats, WorkerStats | CrawlError], None]
"""Gets a child's previous stats, and its new ones or its error."""


class Worker:
    """A process that crawls. This class itself is a run's only process."""

    def __init__(self, workers: int = 1, number: int = 0) -> None:
        self.share = ConnectionShare(workers, {number})

    def sitemaps_are_read(self) -> None:
        """Lets the other workers end. Until then they stay, even if they find nothing due."""

    @property
    def others_are_working(self) -> bool:
        return False


class ChildWorker(Worker):
    """A worker that the lead worker forked."""

    def __init__(self, workers: int, number: int, pipe: Connection, parent_id: int) -> None:
        super().__init__(workers, number)
        self.must_stop = False
        self._pipe = pipe
        self._parent_id = parent_id
        # Ctrl-C reaches it twice, from the terminal and from its parent, and must not count as two.
        for kind in (signal.SIGINT, signal.SIGTERM):
            signal.signal(kind, self._note_signal)
        try:
            self.run: RunInfo = pipe.recv()
        except (EOFError, OSError):
            self.exit()

    @property
    def others_are_working(self) -> bool:
        """True until the lead worker's second message, which says that it has read the sitemaps."""
        return not self._pipe.poll()

    def send(self, message: WorkerStats | CrawlError) -> None:
        """Sends the lead worker a message, or exits if that has died. The store is safe from any kill."""
        with suppress(OSError):
            self._pipe.send(message)
        if os.getppid() != self._parent_id:
            self.exit()

    def exit(self) -> NoReturn:
        """Ends the process at once. What a normal exit would tidy up belongs to the lead worker."""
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
    """The first of several workers. It takes over the connections of each child that ends or hangs."""

    def __init__(self, workers: int, children: list[_Child]) -> None:
        super().__init__(workers)
        self._children = children
        self._has_told_of_sitemaps = False

    @property
    def others_are_working(self) -> bool:
        return bool(self._working())

    def launch(self, run: RunInfo, on_message: OnMessage, on_exit: Callable[[], None]) -> None:
        """Lets the children join the run."""
        self._send_to_all(run)
        for child in self._children:
            child.heard_at = time.monotonic()
            asyncio.get_running_loop().add_reader(
                child.pipe.fileno(), self._listen, child, on_message, on_exit
            )
        self._kill_hung_children()

    def sitemaps_are_read(self) -> None:
        if not self._has_told_of_sitemaps:
            self._has_told_of_sitemaps = True
            self._send_to_all(None)

    async def stop_children(self) -> list[WorkerStats]:
        """Asks the children to end, waits for that, and returns their last stats."""
        for child in self._working():
            os.kill(child.process_id, signal.SIGTERM)
        while self.others_are_working:
            await asyncio.sleep(0.01)
        return [child.stats for child in self._children]

    def close(self) -> None:
        """Kills the children, whatever state the run is in."""
        for child in self._children:
            os.kill(child.process_id, signal.SIGKILL)
            os.waitpid(child.process_id, 0)

    def _working(self) -> list[_Child]:
        return [
            child for child in self._children if child.heard_at and child.number not in self.share.numbers
        ]

    def _send_to_all(self, message: object) -> None:
        for child in self._children:
            with suppress(OSError):
                child.pipe.send(message)

    def _kill_hung_children(self) -> None:
        """Runs on a timer of its own, as a hung worker may hold the lock that all else waits for."""
        for child in self._working():
            if time.monotonic() - child.heard_at > HUNG_AFTER_SECONDS and not child.pipe.poll():
                os.kill(child.process_id, signal.SIGKILL)
        asyncio.get_running_loop().call_later(1, self._kill_hung_children)

    def _listen(self, child: _Child, on_message: OnMessage, on_exit: Callable[[], None]) -> None:
        try:
            message = child.pipe.recv()
        except (EOFError, OSError):
            asyncio.get_running_loop().remove_reader(child.pipe.fileno())
            self.share.numbers.add(child.number)
            on_exit()
            return
        on_message(child.stats, message)
        child.heard_at = time.monotonic()
        if isinstance(message, WorkerStats):
            child.stats = message


def fork_workers(workers: int) -> LeadWorker | ChildWorker:
    """Forks the children. Call it before there is a thread or an event loop.

    In a child it returns once the run has begun.
    """
    children: list[_Child] = []
    parent_id = os.getpid()
    for number in range(1, workers):
        parents_end, childs_end = Pipe()
        if process_id := os.fork():
            childs_end.close()
            children.append(_Child(number, process_id, parents_end))
            continue
        for pipe in (parents_end, *(child.pipe for child in children)):
            pipe.close()
        return ChildWorker(workers, number, childs_end, parent_id)
    return LeadWorker(workers, children)
