"""What the service's children do: crawl some sites, watch the feeds, or tidy the store."""

import logging
import time
from collections.abc import Callable
from contextlib import closing
from enum import IntEnum

from scrapy.crawler import AsyncCrawlerProcess, Crawler
from scrapy.settings import Settings
from scrapy.utils.log import configure_logging

from crawlproj.changes import removal
from crawlproj.changes.kinds import Kind
from crawlproj.cli.crawling import crawl_to_end, set_event_loop
from crawlproj.common.text import counted, printable
from crawlproj.crawl.report import RunReport
from crawlproj.crawl.summary import drop_reports, run_ended
from crawlproj.errors import CrawlError, IncompleteError, ProgramError
from crawlproj.extensions import NOTICE
from crawlproj.extensions.exit_status import as_crawl_error
from crawlproj.service.schedule import Mode
from crawlproj.store.opening import open_store, store_location

logger = logging.getLogger(__name__)

_OPTIONS: dict[Mode, dict[str, object]] = {
    Mode.DUE: {},
    Mode.ALL: {"max_age": 0},
    Mode.ALL_AND_ACCEPT: {"max_age": 0, "accept": 1},
}


class Outcome(IntEnum):
    """A child's exit code, once it has logged what there is to say. Any other code is a silent crash."""

    ENDED = 0
    FAILED = 10
    """For a cause that is none of its sites', such as the store."""
    CRASHED = 11


def crawl_sites(settings: Settings, site_ids: list[int], mode: Mode, subject: str) -> Outcome:
    """Crawls those of the sites that still need it. `subject` names them in the log."""

    def log_report(report: RunReport, sender: Crawler) -> None:
        problems = [problem for problem in report.problems if problem.makes_run_incomplete]
        found = [f"{report.changes[kind]:,} {kind}" for kind in Kind if report.changes.get(kind)]
        if found or problems:
            checked = counted(sender.stats.get_value("visits/checked", 0), "URL")
            line = f"{subject}: {', '.join([f'checked {checked}', *found])}"
            line += f"; {problems[0]}" if problems else ""
            line += f" (and {len(problems) - 1:,} more)" if problems[1:] else ""
            logger.log(logging.WARNING if problems else NOTICE, "%s", printable(line))

    options = _OPTIONS[mode] | {"_site_ids": site_ids}
    return _outcome_of(lambda: _crawl(settings, "site", options, log_report), subject)


def watch_feeds(settings: Settings) -> Outcome:
    """Polls feeds and delivers all messages, until it is stopped."""
    return _outcome_of(lambda: _crawl(settings, "feeds", {"watch": 1}), "The feed watcher")


def tidy(settings: Settings, history: float | None) -> Outcome:
    """Drops the rows of empty runs, and the history that is older than so many seconds."""

    def work() -> None:
        with closing(open_store(store_location(settings))) as db:
            before = None if history is None else time.time() - history
            removal.drop_old_runs(db, before)
            if before is not None:
                removal.drop_old_changes(db, before)
                removal.prune(db, removal.VERSIONS_KEPT, before)

    configure_logging(settings)
    return _outcome_of(work, "Tidying the store")


def _crawl(
    settings: Settings, spider: str, options: dict[str, object], on_end: Callable[..., None] | None = None
) -> None:
    drop_reports(settings)
    # The log is the service's, which has begun it.
    settings.set("LOG_FILE_APPEND", True, "cmdline")
    set_event_loop(settings)
    process = AsyncCrawlerProcess(settings)
    crawler = process.create_crawler(spider)
    if on_end:
        crawler.signals.connect(on_end, run_ended)
    crawl_to_end(process, crawler, options)


def _outcome_of(work: Callable[[], None], subject: str) -> Outcome:
    try:
        work()
    except IncompleteError:
        pass
    except Exception as cause:
        error: CrawlError = as_crawl_error(cause)
        logger.error("%s", printable(f"{subject}: {error}"))
        return Outcome.CRASHED if isinstance(error, ProgramError) else Outcome.FAILED
    return Outcome.ENDED
