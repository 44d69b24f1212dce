"""The thread that owns a crawl's connection to the store, and commits its writes in batches."""

import asyncio
import logging
import time
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any, Generic, ParamSpec, Self, TypeVar

from scrapy import signals
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured

from crawlproj.common.text import printable
from crawlproj.common.times import CLOCK_SLACK
from crawlproj.errors import CrawlError, StoreError, StoreLockedError, UsageError
from crawlproj.extensions import Component
from crawlproj.extensions.exit_status import ExitStatus, as_crawl_error, interruption
from crawlproj.store.database import Database
from crawlproj.store.opening import LEAVE_STORE_ALONE, open_store, store_location

logger = logging.getLogger(__name__)

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")
Record = TypeVar("Record")


_FLUSH_SECONDS = 0.25
_MAX_UNWRITTEN_RECORDS = 1000
_MAX_UNWRITTEN_BYTES = 16 * 1024 * 1024


class Writer(ABC, Generic[Record]):
    """Writes one feature's records to the store, a batch at a time. Its methods run in the store's thread."""

    @abstractmethod
    def write(self, records: list[Record]) -> None:
        """Writes a batch, inside the transaction."""


def commit(
    db: Database, batches: Mapping[Writer[Any], list[Any]], functions: Iterable[Callable[[], Any]] = ()
) -> list[Any]:
    """Writes the batches and then calls the functions, in one transaction. Returns the functions' results."""
    with db.transaction():
        for writer, records in batches.items():
            writer.write(records)
        return [function() for function in functions]


class StoreThread(Component):
    """The Scrapy extension through which a crawl uses the store.

    Records and function calls queue up, and each batch of them is one transaction. Use `db` only in a
    `Writer`, or in a function that is given to `transact` or `read`.
    """

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self._thread = ThreadPoolExecutor(1, "store")
        # Before the engine exists, a bad store can end the crawl with nothing to clean up.
        self.db = self._thread.submit(open_store, store_location(crawler.settings)).result()
        self.db.is_patient = lambda: crawler.crawling
        self._records: defaultdict[Writer[Any], list[Any]] = defaultdict(list)
        self._unwritten_bytes = 0
        self._calls: list[tuple[Callable[[], Any], asyncio.Future[Any]]] = []
        self._is_urgent = asyncio.Event()
        self._writing: asyncio.Task[None] | None = None
        self._error: CrawlError | None = None
        self._latest = 0.0
        self._has_finished = False
        crawler.signals.connect(self._note_end, signals.spider_closed)
        crawler.signals.connect(self._open, signals.spider_opened)
        crawler.signals.connect(self.close, signals.spider_closed)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        if crawler.settings.getbool(LEAVE_STORE_ALONE):
            raise NotConfigured
        return cls(crawler)

    def stay_open(self) -> None:
        """Keeps the store open after the spider has closed. The caller must call `close`."""
        self._crawler.signals.disconnect(self.close, signals.spider_closed)
        self.db.is_patient = lambda: self._crawler.crawling or self._has_finished

    def now(self) -> float:
        """The time, which never runs backward: a visit must come after the start of its run."""
        self._latest = max(time.time(), self._latest + 1e-6)
        return self._latest

    def follow_clock_back(self) -> None:
        """Lets `now` fall back if the clock has been corrected. It is for a process that has no end."""
        if self._latest > time.time() + CLOCK_SLACK:
            self._latest = 0.0

    def record(self, writer: Writer[Record], record: Record, *, size: int = 0, urgent: bool = False) -> None:
        """Queues a record with `size` bytes of body. It is committed soon, or at once if urgent."""
        if self._error:
            return
        self._records[writer].append(record)
        self._unwritten_bytes += size
        if urgent:
            self._is_urgent.set()

    async def wait_for_room(self) -> None:
        """Holds the crawl back while the store lags."""
        unwritten = sum(map(len, self._records.values()))
        if unwritten > _MAX_UNWRITTEN_RECORDS or self._unwritten_bytes > _MAX_UNWRITTEN_BYTES:
            await self.flush()

    async def flush(self) -> None:
        """Waits until all records so far are committed. A failure is left to `ExitStatus` to report."""
        with suppress(CrawlError):
            await self.transact(lambda: None)

    async def transact(
        self, function: Callable[Parameters, Result], *args: Parameters.args, **kwargs: Parameters.kwargs
    ) -> Result:
        """Run a function in the store's thread, in a transaction that first writes all records so far."""
        if self._error:
            raise self._error
        done: asyncio.Future[Result] = asyncio.get_running_loop().create_future()
        self._calls.append((partial(function, *args, **kwargs), done))
        self._is_urgent.set()
        return await done

    async def in_turns(self, step: Callable[[], bool]) -> None:
        """Repeats a transaction until it returns False, and lets other writers in between."""
        while await self.transact(step):
            await self.read(self.db.give_way)

    async def transact_or_refuse(
        self, function: Callable[Parameters, Result], *args: Parameters.args, **kwargs: Parameters.kwargs
    ) -> Result:
        """Like `transact`, for a function that may raise `UsageError` before it writes. The crawl goes on."""

        def attempt() -> Result | UsageError:
            try:
                return function(*args, **kwargs)
            except UsageError as refusal:
                return refusal

        if isinstance(result := await self.transact(attempt), UsageError):
            raise result
        return result

    async def read(
        self, function: Callable[Parameters, Result], *args: Parameters.args, **kwargs: Parameters.kwargs
    ) -> Result:
        """Like `transact`, for a function that only reads and can do without the latest records."""
        if self._error:
            raise self._error
        work = partial(function, *args, **kwargs)
        try:
            return await asyncio.wrap_future(self._thread.submit(self.db.retrying, work))
        except Exception as error:
            raise self._give_up(error) from None

    async def close(self) -> None:
        if self._writing:
            await self.flush()
            self._writing.cancel()
        self._error = self._error or StoreError("the store is closed")
        await asyncio.wrap_future(self._thread.submit(self.db.close))
        self._thread.shutdown(wait=False)

    def _note_end(self, reason: str) -> None:
        self._has_finished = reason != "shutdown"

    def _open(self) -> None:
        self._writing = asyncio.create_task(self._write_until_failure())

    async def _write_until_failure(self) -> None:
        while not self._error:
            with suppress(TimeoutError):
                async with asyncio.timeout(_FLUSH_SECONDS):
                    await self._is_urgent.wait()
            if self._records or self._calls:
                await self._write_batch()

    async def _write_batch(self) -> None:
        records, calls = self._records, self._calls
        self._records, self._calls, self._unwritten_bytes = defaultdict(list), [], 0
        self._is_urgent.clear()
        try:
            work = partial(commit, self.db, records, [function for function, _ in calls])
            results = await asyncio.wrap_future(self._thread.submit(self.db.retrying, work))
        except Exception as error:
            self._calls += calls
            self._give_up(error)
            return
        for (_, done), result in zip(calls, results, strict=True):
            if not done.cancelled():
                done.set_result(result)

    def _give_up(self, cause: Exception) -> CrawlError:
        if isinstance(cause, StoreLockedError) and not self.db.is_patient():
            cause = interruption("shutdown")
        is_first, self._error = self._error is None, self._error or as_crawl_error(cause)
        if exit_status := self._crawler.get_extension(ExitStatus):
            exit_status.stop(self._error)
        elif is_first:
            # Another project's exit code cannot tell of a crawl that was cut short.
            logger.error("%s", printable(f"Going on without the memory: {self._error}"))
        for _, done in self._calls:
            if not done.done():
                done.set_exception(self._error)
        self._records.clear()
        return self._error
