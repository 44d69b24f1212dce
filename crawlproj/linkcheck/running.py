"""Runs a check's crawl into a temporary store."""

import logging
import signal
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from scrapy.crawler import Crawler, CrawlerProcessBase

from crawlproj.cli.crawling import crawl_to_end
from crawlproj.crawl.report import RunReport
from crawlproj.crawl.summary import drop_reports, run_ended
from crawlproj.errors import IncompleteError
from crawlproj.extensions import NOTICE
from crawlproj.linkcheck.plan import Plan
from crawlproj.linkcheck.results import Results
from crawlproj.linkcheck.serving import FolderMiddleware
from crawlproj.linkcheck.spider import CheckingSpider, Tally
from crawlproj.sites.registry import site_ids_by_name
from crawlproj.sites.starts import moves_of
from crawlproj.store.database import Database
from crawlproj.store.opening import open_store


@contextmanager
def check_links(process: CrawlerProcessBase, plan: Plan) -> Iterator[Results]:
    """Crawls the targets. The results can be read until the store is removed, at the end of the block."""
    _unwind_at_signals()
    _show_folders_in_the_log(plan)
    with TemporaryDirectory(prefix="crawlproj-linkcheck-", ignore_cleanup_errors=True) as folder:
        location, tally = Path(folder, "links.db"), Tally()
        with closing(open_store(location)) as db, db.transaction():
            plan.add_sites(db)
        problem = _crawl(process, _crawler_for(process, location), plan, tally) or _unread_file(plan)
        with closing(open_store(location)) as db:
            with db.transaction():
                plan.count_refreshes_as_linked(db)
            problem = problem or _moved_start(db) or _no_page(plan, tally)
            yield Results(db, plan, tally, IncompleteError(problem) if problem else None)


def _unwind_at_signals() -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)


def _show_folders_in_the_log(plan: Plan) -> None:
    make_record = logging.getLogRecordFactory()

    def make(*arguments: Any, **keywords: Any) -> logging.LogRecord:
        record = make_record(*arguments, **keywords)
        if record.levelno >= NOTICE:
            record.msg, record.args = plan.targets.without_hosts(record.getMessage()), ()
        return record

    logging.setLogRecordFactory(make)


def _crawler_for(process: CrawlerProcessBase, location: Path) -> Crawler:
    # Not on the crawler, whose settings the process would overwrite with its own.
    settings = process.settings
    own = {
        "CRAWL_DB": str(location),
        "DOWNLOADER_MIDDLEWARES": settings.getdict("DOWNLOADER_MIDDLEWARES") | {FolderMiddleware: 105},
    }
    settings.setdict(own, priority="cmdline")
    drop_reports(settings, keeps_progress=True)
    return process.create_crawler(CheckingSpider)


def _crawl(process: CrawlerProcessBase, crawler: Crawler, plan: Plan, tally: Tally) -> str | None:
    """Returns why a start URL's site could not be read in full."""
    reports: list[RunReport] = []

    def keep(report: RunReport) -> None:
        reports.append(report)

    crawler.signals.connect(keep, run_ended)
    limit = {name: text for name, text in plan.options.items() if name == "max_pages"}
    try:
        crawl_to_end(process, crawler, {"plan": plan, "tally": tally, **limit})
    except IncompleteError:
        if not reports or crawler.stats.get_value("finish_reason") != "finished":
            raise IncompleteError("interrupted") from None
    finally:
        _unwind_at_signals()
    told_otherwise = {f"{each}." for each in reports[0].problems}
    tally.notes += [each for each in reports[0].notes if each not in told_otherwise]
    problems = [str(each) for each in reports[0].problems if each.site_ids]
    problems += ["max_pages was reached"] if reports[0].still_due and limit else []
    return plan.targets.without_hosts(f"incomplete: {problems[0]}") if problems else None


def _moved_start(db: Database) -> str | None:
    moves = (move for site_id in site_ids_by_name(db).values() for move in moves_of(db, site_id))
    return next(
        (f"nothing was read at {each.start}: name {each.target} as the target" for each in moves), None
    )


def _no_page(plan: Plan, tally: Tally) -> str | None:
    starts = plan.targets.starts
    return (
        f"nothing was read at {starts[0].url}: it gives no HTML page" if starts and not tally.pages else None
    )


def _unread_file(plan: Plan) -> str | None:
    unread = [
        f"cannot read {folder.shown(name)}: {cause}"
        for folder in plan.targets.folders
        for name, cause in sorted(folder.unread.items())
    ]
    return unread[0] + (f" (and {len(unread) - 1} more)" if unread[1:] else "") if unread else None
