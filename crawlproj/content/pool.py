"""The processes that read bodies, so that one which is slow, huge or crashes a library holds up nothing."""

import asyncio
import gc
import logging
import multiprocessing
import os
import signal
import stat
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Future
from contextlib import suppress
from copy import copy
from multiprocessing.connection import Connection
from multiprocessing.util import Finalize, is_exiting
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar
from weakref import WeakKeyDictionary

from crawlproj.common.memory import release_freed_memory
from crawlproj.content.document import Source

if TYPE_CHECKING:
    from pebble import ProcessPool

Result = TypeVar("Result")
_Task = tuple[Any, ...]
"""A function and its arguments."""

MOST_SECONDS = 30
"""Of processor time for one body, so that a busy or suspended machine gives the same results."""
_SECONDS_OF_A_HUGE_BODY = 0.3
_MOST_BYTES = 2 << 30
_PIPE_BYTES = 512 * 1024
_BATCH_SECONDS = 0.008
_LARGEST_IN_A_BATCH = 256 * 1024
# For a process that hangs without using the processor.
_LONGEST_WAIT = 10 * MOST_SECONDS
# With one, a slow body would hold up all others.
PROCESSES = max(2, min(4, os.cpu_count() or 1))

_lock = threading.Lock()
_pools: dict[int, "ProcessPool"] = {}
"""By process id, as a forked process cannot use its parent's."""
_batchers: "WeakKeyDictionary[asyncio.AbstractEventLoop, _Batcher]" = WeakKeyDictionary()


def submit(function: Callable[..., Result], *arguments: Any) -> "Future[Result | None]":
    """Calls a function in the pool. The result is None if it fails, or passes the time or memory limit."""
    outcome: Future[Result | None] = Future()
    outcome.set_running_or_notify_cancel()
    _attempt(outcome, (function, *arguments), retries=2)
    return outcome


async def call(function: Callable[..., Result], *arguments: Any) -> Result | None:
    """Like `submit`, for the event loop. A large body goes alone, as it would hold up a whole batch."""
    if _size_of(arguments) > _LARGEST_IN_A_BATCH:
        return await asyncio.wrap_future(submit(function, *arguments))
    loop = asyncio.get_running_loop()
    outcome: asyncio.Future[Result | None] = loop.create_future()
    _batchers.setdefault(loop, _Batcher()).add(outcome, (function, *arguments))
    return await outcome


def _size_of(argument: object) -> int:
    """The bytes of the bodies in an argument."""
    if isinstance(argument, Source):
        return len(argument.body)
    return sum(map(_size_of, argument)) if isinstance(argument, tuple | list) else 0


class _Batcher:
    """Hands calls that follow each other closely to the pool together.

    For a small page, handing a call over costs the event loop nearly as much as the call itself would.
    """

    def __init__(self) -> None:
        self._waiting: dict[asyncio.Future[Any], _Task] = {}
        self._next_at = 0.0

    def add(self, outcome: asyncio.Future[Any], task: _Task) -> None:
        if not self._waiting:
            outcome.get_loop().call_later(max(0, self._next_at - time.monotonic()), self._flush)
        self._waiting[outcome] = task

    def _flush(self) -> None:
        batch, self._waiting = self._waiting, {}
        # Where each page leads to just one more, waiting for others would only slow the crawl.
        self._next_at = time.monotonic() + _BATCH_SECONDS * (len(batch) > 1)
        _hand_over(batch)


def _hand_over(batch: dict[asyncio.Future[Any], _Task]) -> None:
    def finish(done: asyncio.Future[list[Any] | None]) -> None:
        results = done.result()
        for index, (outcome, task) in enumerate(batch.items()):
            if outcome.cancelled():
                continue
            if results or len(batch) == 1:
                outcome.set_result(results[index] if results else None)
            else:
                # One of the calls has ended its process.
                _hand_over({outcome: task})

    try:
        asyncio.wrap_future(submit(_call_each, list(batch.values()))).add_done_callback(finish)
    except Exception as error:
        # The pool cannot start, as when memory is short. Its callers would otherwise wait for ever.
        for outcome in batch:
            if not outcome.cancelled():
                outcome.set_exception(error)


def _call_each(tasks: list[_Task]) -> list[Any]:
    return [_call_within_limits(*task) for task in tasks]


def _attempt(outcome: Future[Any], task: _Task, retries: int) -> None:
    def finish(done: Future[Any]) -> None:
        error = done.exception()
        # Another body may have brought the whole pool down.
        if isinstance(error, BrokenExecutor) and retries and not is_exiting():
            threading.Thread(target=_attempt, args=(outcome, task, retries - 1), daemon=True).start()
        else:
            outcome.set_result(None if error else done.result())

    with _lock:
        scheduled = _pool().schedule(_call_within_limits, task, timeout=_LONGEST_WAIT)
    scheduled.add_done_callback(finish)


def _pool() -> "ProcessPool":
    from pebble import CONSTS, ProcessPool  # Most commands read no body.

    pool = _pools.get(os.getpid())
    if pool is None or not pool.active:
        if pool:
            _stop(pool)
        # It is how long the pool takes to stop, at the end of every command.
        CONSTS.sleep_unit = 0.02
        # A spawned process would run the user's script again, and take half a second to start.
        context: Any = copy(multiprocessing.get_context("fork"))
        context.Pipe = _wide_pipe
        pool = _pools[os.getpid()] = ProcessPool(PROCESSES, initializer=_prepare_process, context=context)
        # Unlike `atexit`, this runs in a `multiprocessing` child too, before that waits for its own children.
        Finalize(None, _stop, (pool,), exitpriority=0)
        # A daemon may start no process, lest it be orphaned. These end with their parent.
        multiprocessing.current_process().daemon = False
    return pool


def _wide_pipe(duplex: bool) -> tuple[Connection, Connection]:
    """A pipe that takes a whole page at once. While one crosses it in pieces, the other processes wait."""
    reader, writer = multiprocessing.Pipe(duplex)
    if sys.platform == "linux":
        import fcntl

        with suppress(OSError):
            fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
    return reader, writer


def _stop(pool: "ProcessPool") -> None:
    pool.stop()  # type: ignore[no-untyped-call]
    pool.join()


def _prepare_process() -> None:
    logging.disable()
    # Collecting what the parent made would copy its pages.
    gc.freeze()
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    _let_go_of_files()
    if sys.platform == "linux":
        import resource

        inherited = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
        # It fails where the user's own limit is lower.
        with suppress(ValueError):
            resource.setrlimit(resource.RLIMIT_AS, (inherited + _MOST_BYTES,) * 2)


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(0)


def _let_go_of_files() -> None:
    """Drops the parent's locks, connections and output, or they would outlast it. The pool uses pipes."""
    nowhere = os.open(os.devnull, os.O_RDWR)
    for descriptor in [int(each.name) for each in Path("/dev/fd").iterdir()]:
        with suppress(OSError):
            if descriptor <= 2 or not stat.S_ISFIFO(os.fstat(descriptor).st_mode):
                os.dup2(nowhere, descriptor)


def _call_within_limits(function: Callable[..., Result], *arguments: Any) -> Result | None:
    # The signal ends the process, even inside a library that never returns.
    signal.setitimer(signal.ITIMER_PROF, MOST_SECONDS)
    began = time.process_time()
    try:
        return function(*arguments)
    except BaseException:
        # Each library has errors of its own for a damaged file, and those written in Rust panic.
        return None
    finally:
        if time.process_time() - began > _SECONDS_OF_A_HUGE_BODY:
            gc.collect()
            release_freed_memory()
