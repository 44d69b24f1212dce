"""Collects a spider's results during a run, and logs their changes at its end."""

import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache
from inspect import isawaitable
from typing import Any, Self

from itemadapter import ItemAdapter, is_item
from scrapy import Request, Spider, signals
from scrapy.crawler import Crawler
from scrapy.utils.misc import build_from_crawler

from crawlproj.addon.logged_errors import LoggedErrors
from crawlproj.addon.options import (
    STORED_NAME,
    SavingSpider,
    emits_only_changes,
    identity_rules_of,
    worker_class,
)
from crawlproj.addon.result_rules import PageCoverage, ResultHashes, ResultIdentity, is_empty, json_of
from crawlproj.addon.result_tables import (
    EmittedItem,
    Ending,
    Outcome,
    Result,
    Sighting,
    SpiderRun,
    record_emitted_items,
    record_results,
    record_sightings,
)
from crawlproj.addon.spider_records import add_hubs, hubs_of
from crawlproj.addon.stored_responses import Fetch, ResponseUse, record_fetches, record_uses
from crawlproj.addon.summary import summary_line
from crawlproj.common.text import cause_of, printable
from crawlproj.common.urls import identity
from crawlproj.crawl.summary import Summary
from crawlproj.errors import CrawlError
from crawlproj.extensions import NOTICE, Component
from crawlproj.store.database import Database
from crawlproj.store.thread import StoreThread, Writer

logger = logging.getLogger(__name__)

_START = b"start"
"""The page of the items that `start()` yields."""
_LIMITS_THE_USER_SET = ("closespider_itemcount", "closespider_pagecount", "closespider_timeout")
# Without its password. A page may give thousands of results.
_shown_url = lru_cache(maxsize=64)(identity)


SpiderRecord = Fetch | ResponseUse | Sighting | Result | EmittedItem
# In this order, since each may refer to rows of those before it.
_WRITES: dict[type, Callable[[Database, Any], None]] = {
    Fetch: record_fetches,
    ResponseUse: record_uses,
    Sighting: record_sightings,
    Result: record_results,
    EmittedItem: record_emitted_items,
}


class SpiderWriter(Writer[SpiderRecord]):
    """Writes the responses and results of a user's spider."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def write(self, records: list[SpiderRecord]) -> None:
        for kind, write in _WRITES.items():
            if found := [each for each in records if type(each) is kind]:
                write(self._db, found)


class Results(Component):
    """The Scrapy extension that stores a spider's results and responses, and judges how its run ended."""

    def __init__(self, crawler: Crawler) -> None:
        assert crawler.spider
        self.coverage = PageCoverage()
        self.identity_rules = identity_rules_of(crawler.spider)
        super().__init__(crawler)
        self.name: str = crawler.settings[STORED_NAME]
        self.hubs: set[str] = set()
        """The callbacks that have yielded requests, in this run or before."""
        self._worker = build_from_crawler(worker_class(crawler.settings), crawler)
        self._logged_errors = LoggedErrors()
        self._runs: dict[str, SpiderRun] = {}
        self._close_reason: str | None = None
        crawler.signals.connect(self._begin, signals.spider_opened)
        crawler.signals.connect(self._note_reason, signals.spider_closed)
        # Only then have the exports been written, or not.
        crawler.signals.connect(self._end, signals.engine_stopped)

    def record(self, record: SpiderRecord) -> None:
        download = record.download if isinstance(record, Fetch) else None
        self._store.record(self._writer, record, size=len(download.reply.body) if download else 0)

    def page_of(self, source: Request | None) -> bytes:
        return self._crawler.request_fingerprinter.fingerprint(source) if source else _START

    def mark_as_failed(self, source: Request | None) -> None:
        """Notes a failure on the way from this page, so that none of its results counts as gone."""
        self.coverage.doubt(self.page_of(source))

    async def take(
        self,
        value: object,
        *,
        source: Request | None,
        project: str | None = None,
        key: Sequence[str] = (),
        yielded: ResultHashes | None = None,
    ) -> bool:
        """Hands a result to `on_result`. Returns whether that went well."""
        try:
            result = plain(value)
            if not is_empty(result):
                taskid = (ResultIdentity(tuple(key)) if key else self.identity_rules).identity_of(result)
                task = {"project": project or self.name, "taskid": taskid, **self._origin(source)}
                done = self._worker.on_result(
                    task | {"item_key": yielded.identity if yielded else taskid}, result
                )
                if isawaitable(done):
                    await done
        except Exception as error:
            self._complain(error, source)
            return False
        await self._store.wait_for_room()
        return True

    def save(self, task: dict[str, str], value: object) -> None:
        result, taskid = plain(value), task["taskid"]
        if not is_empty(result):
            self.record(
                Result(
                    project=task["project"],
                    taskid=taskid,
                    url=task["url"],
                    result=json_of(result).decode(),
                    digest=self.identity_rules.digest_of(result),
                    page=task.get("page", ""),
                    item_key=task.get("item_key", taskid),
                    time=self._store.now(),
                )
            )

    async def unreached_pages(self, most: int) -> list[tuple[bytes, str]]:
        with suppress(CrawlError):
            if run := self._runs.get(self.name):
                return await self._store.transact(run.unreached_pages, self.coverage.has_met, most)
        return []

    def sighted(self, yielded: ResultHashes, source: Request | None) -> None:
        self.record(Sighting(self.name, *yielded, **self._origin(source), time=self._store.now()))

    def emitted(self, yielded: ResultHashes) -> None:
        if run := self._runs.get(self.name):
            self.record(EmittedItem(self.name, *yielded, run.run_id, self._store.now()))

    @cached_property
    def _store(self) -> StoreThread:
        return StoreThread.of(self._crawler)

    @cached_property
    def _writer(self) -> SpiderWriter:
        return SpiderWriter(self._store.db)

    def _origin(self, source: Request | None) -> dict[str, str]:
        return {"url": _url_of(source), "page": self.page_of(source).hex()}

    def _complain(self, error: Exception, source: Request | None) -> None:
        self.mark_as_failed(source)
        self._crawler.stats.inc_value("results/failed")
        logger.error(
            "%s", printable(f"A result of {_url_of(source) or 'start()'} was not stored: {cause_of(error)}")
        )
        logger.debug("It failed here", exc_info=error)

    async def _begin(self, spider: Spider) -> None:
        store = self._store
        store.stay_open()
        self._logged_errors.watch()
        if not self._crawler.get_extension(Summary):
            logger.log(NOTICE, "Store: %s", printable(store.db.name))
        with suppress(CrawlError):
            self.hubs |= await store.read(hubs_of, store.db, self.name)
        for project in spider.result_projects if isinstance(spider, SavingSpider) else [self.name]:
            with suppress(CrawlError):
                self._runs[project] = await store.transact(SpiderRun, store.db, project, store.now())

    def _note_reason(self, reason: str) -> None:
        self._close_reason = reason

    async def _end(self) -> None:
        self._logged_errors.stop_watching()
        reason = None if self._logged_errors.happened else self._close_reason
        self.coverage.completed(_START)
        # After a cut, any result might still have come from a page that was not reached.
        completed = self.coverage.conclusive() if reason == "finished" else set()
        is_clean = reason == "finished" or reason in _LIMITS_THE_USER_SET
        if not is_clean and emits_only_changes(self._crawler.settings):
            cause = (
                "Scrapy logged an error, or may not log"
                if self._logged_errors.happened
                else self._close_reason
            )
            logger.warning("This run did not close cleanly (%s), so its items will come again.", cause)
        with suppress(CrawlError):
            await self._store.transact(add_hubs, self._store.db, self.name, self.hubs)
            ending = Ending(
                completed, self.coverage.empty, is_clean, self._crawler.settings.getbool("CRAWL_ACCEPT")
            )
            for project, run in self._runs.items():
                self._report(
                    project,
                    await self._store.transact(run.end, self.identity_rules, ending, self._store.now()),
                )
        await self._store.close()

    def _report(self, project: str, outcome: Outcome) -> None:
        if project == self.name:
            logger.log(
                NOTICE, "%s", printable(summary_line(project, self._crawler.stats.get_stats(), outcome))
            )
        if outcome.held:
            logger.warning(
                "%s results went at once, and are held back. If that is real, add -s CRAWL_ACCEPT=1 once.",
                f"{outcome.held:,}",
            )


def plain(value: object) -> Any:
    if isinstance(value, dict):
        return dict(value)
    return dict(ItemAdapter(value)) if is_item(value) else value


def _url_of(source: Request | None) -> str:
    return (_shown_url(source.url) if source else None) or ""


class ResultWorker:
    """What is done with each result. The setting `CRAWL_RESULT_WORKER` names a subclass."""

    crawler: Crawler

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        worker = cls()
        worker.crawler = crawler
        return worker

    def on_result(self, task: dict[str, str], result: Any) -> Any:
        """Stores a result. `task` has `project`, `taskid` and `url`. An override may be `async`."""
        Results.of(self.crawler).save(task, result)
