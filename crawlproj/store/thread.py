"""A crawl's way to the store: one thread owns the connection, and work reaches it in batches."""

import asyncio
import logging
import time
from collections.abc import Callable, Container
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any, ParamSpec, Self, TypeVar

from scrapy import signals
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured

from crawlproj.common.text import printable
from crawlproj.crawl.summary import count
from crawlproj.errors import CrawlError, StoreError, UsageError
from crawlproj.extensions.exit_status import ExitStatus, as_crawl_error
from crawlproj.fetching.host_records import Pause
from crawlproj.store.opening import LEAVE_STORE_ALONE, open_store, store_location
from crawlproj.store.visits import Visit

logger = logging.getLogger(__name__)

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")


_FLUSH_SECONDS = 0.25
_MAX_UNWRITTEN_RECORDS = 1000
_MAX_UNWRITTEN_BYTES = 16 * 1024 * 1024


class StoreThread:
    """`db` and `writer` are for use in functions that are given to `transact`, and nowhere else."""

    def __init__(self, crawler: Crawler) -> None:
        self.claimed: Container[str] = ()
        """The URLs that this process has claimed and not yet settled."""
        self.listeners: list[Callable[[Any], None]] = [partial(count, crawler)]
        self._crawler = crawler
        self._thread = ThreadPoolExecutor(1, "store")
        # Before the engine exists, a bad store can end the crawl with nothing to clean up.
        self.db = self._thread.submit(open_store, store_location(crawler.settings)).result()
        self.db.is_patient = lambda: crawler.crawling
        from crawlproj.crawl.page_writer import PageWriter

        self.writer = PageWriter(self.db)
        self._records: list[Any] = []
        self._unwritten_bytes = 0
        self._calls: list[tuple[Callable[[], Any], asyncio.Future[Any]]] = []
        self._has_calls = asyncio.Event()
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

    @classmethod
    def of(cls, crawler: Crawler) -> Self:
        """For components that have no job without the store."""
        store = crawler.get_extension(cls)
        if store is None:
            raise NotConfigured
        return store

    def stay_open(self) -> None:
        """The caller has more to write once the spider has closed, and will call `close`."""
        self._crawler.signals.disconnect(self.close, signals.spider_closed)
        self.db.is_patient = lambda: self._crawler.crawling or self._has_finished

    def now(self) -> float:
        """The time, which never runs backward: a visit must come after the start of its run."""
        self._latest = max(time.time(), self._latest + 1e-6)
        return self._latest

    def record(self, record: object) -> None:
        """It is committed within a moment, together with the records made just before it."""
        if self._error:
            return
        from crawlproj.addon.stored_responses import Fetch

        self._records.append(record)
        if isinstance(record, Visit) and record.copy:
            self._unwritten_bytes += len(record.copy.body or b"")
        if isinstance(record, Fetch) and record.download:
            self._unwritten_bytes += len(record.download.reply.body)
        if isinstance(record, Pause):
            # Other processes must hear of it before they send more.
            self._has_calls.set()
        for listener in self.listeners:
            listener(record)

    async def wait_for_room(self) -> None:
        """Holds the crawl back while the store lags."""
        if len(self._records) > _MAX_UNWRITTEN_RECORDS or self._unwritten_bytes > _MAX_UNWRITTEN_BYTES:
            await self.flush()

    async def flush(self) -> None:
        """A failure is the verdict's to report."""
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
        self._has_calls.set()
        return await done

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
            return await asyncio.wrap_future(self._thread.submit(self._retrying, work))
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
                    await self._has_calls.wait()
            if self._records or self._calls:
                await self._write_batch()

    async def _write_batch(self) -> None:
        records, calls = self._records, self._calls
        self._records, self._calls, self._unwritten_bytes = [], [], 0
        self._has_calls.clear()
        try:
            work = self._thread.submit(self._commit, records, [function for function, _ in calls])
            results = await asyncio.wrap_future(work)
        except Exception as error:
            self._calls += calls
            self._give_up(error)
            return
        for (_, done), result in zip(calls, results, strict=True):
            if not done.cancelled():
                done.set_result(result)

    def _give_up(self, cause: Exception) -> CrawlError:
        is_first, self._error = self._error is None, self._error or as_crawl_error(cause)
        if exit_status := self._crawler.get_extension(ExitStatus):
            exit_status.stop(self._error)
        elif is_first:
            # Another project's exit code cannot tell of a crawl that was cut short.
            logger.error("%s", printable(f"Going on without the memory: {self._error}"))
        for _, done in self._calls:
            if not done.done():
                done.set_exception(self._error)
        self._records = []
        return self._error

    def _commit(self, records: list[Any], functions: list[Callable[[], Any]]) -> list[Any]:
        def attempt() -> list[Any]:
            with self.writer.writing(records):
                return [function() for function in functions]

        return self._retrying(attempt)

    def _retrying(self, work: Callable[[], Result]) -> Result:
        return self.db.retrying(work, on_retry=self.writer.planner.sites.forget_all)
