"""Prepares the settings of a command that crawls, and runs its crawl to the end."""

import asyncio
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

from scrapy import signals
from scrapy.commands import ScrapyCommand
from scrapy.crawler import AsyncCrawlerProcess, Crawler, CrawlerProcessBase
from scrapy.settings import Settings, default_settings
from scrapy.utils.misc import load_object

from crawlproj.cli.output import exit_with, tell
from crawlproj.common.text import printable
from crawlproj.errors import CrawlError, OutputError, UsageError
from crawlproj.extensions import NOTICE
from crawlproj.extensions.exit_status import ExitStatus, as_crawl_error, interruption
from crawlproj.extensions.tuning import tune_garbage_collector
from crawlproj.store.opening import LEAVE_STORE_ALONE

logger = logging.getLogger(__name__)


def crawl_to_end(
    process: CrawlerProcessBase | None,
    crawler: Crawler,
    options: dict[str, Any],
    *,
    hears_signals: bool = True,
) -> None:
    """Runs a crawl, and raises the `CrawlError` that the user should be told, if there is one."""
    if not isinstance(process, AsyncCrawlerProcess):
        raise UsageError("this project needs Scrapy's default asyncio reactor")
    crawling = process.crawl(crawler, **options)
    crawler.signals.connect(tune_garbage_collector, signals.engine_started)
    process.start(install_signal_handlers=hears_signals)
    _raise_what_ended(crawling)
    if error := ExitStatus.of(crawler).error:
        raise error


def _raise_what_ended(crawling: asyncio.Task[None]) -> None:
    if crawling.cancelled():
        raise interruption("shutdown")
    if crawling.done() and (error := crawling.exception()):
        raise as_crawl_error(error)


def prepare_to_crawl(command: ScrapyCommand, before_the_loop: Callable[[], None] = lambda: None) -> None:
    """Prepares the settings, and then the event loop."""
    assert command.settings is not None
    try:
        prepare_settings(command.settings)
    except CrawlError as error:
        exit_with(error)
    before_the_loop()
    set_event_loop(command.settings)


def set_event_loop(settings: Settings) -> None:
    # Scrapy would first make a stock loop and drop it unclosed, which can end in a traceback.
    if loop_class := settings.get("ASYNCIO_EVENT_LOOP"):
        asyncio.set_event_loop(load_object(loop_class)())


def prepare_settings(settings: Settings) -> None:
    """Checks the settings, and makes the log quiet unless a level or a log file was asked for."""
    _check_log(settings)
    _check_types(settings)
    if settings.getpriority("LOG_LEVEL"):
        return
    if settings.get("LOG_FILE"):
        settings.set("LOG_LEVEL", "INFO", priority="command")
    else:
        settings.setdict({"LOG_LEVEL": NOTICE, "LOG_FORMAT": "%(message)s"}, priority="command")


def prepare_to_debug(command: ScrapyCommand) -> None:
    """Prepares a command that looks at one page: it always downloads, and never writes to the store."""
    assert command.settings is not None
    stock = {LEAVE_STORE_ALONE: True, "SCHEDULER": "scrapy.core.scheduler.Scheduler"}
    command.settings.setdict(stock, priority="cmdline")
    prepare_to_crawl(command)


def report_failure(command: ScrapyCommand, error: CrawlError) -> None:
    assert command.settings is not None
    if command.settings.get("LOG_FILE"):
        logger.error("%s", printable(f"Error: {error}"))
    tell(f"Error: {error}")
    command.exitcode = error.exit_code


def _check_log(settings: Settings) -> None:
    level = settings.get("LOG_LEVEL")
    if isinstance(level, str) and level not in logging.getLevelNamesMapping():
        raise UsageError(f"bad log level {level}: expected DEBUG, INFO, NOTICE, WARNING or ERROR")
    if name := settings.get("LOG_FILE"):
        try:
            Path(name).open("a").close()
        except OSError as error:
            raise OutputError(f"cannot write the log {name}: {error.strerror}") from None


def _check_types(settings: Settings) -> None:
    """Refuses a malformed number or switch now. Scrapy would read it only in mid-crawl."""
    for name, default in vars(default_settings).items():
        if not (name.isupper() and isinstance(default, int | float) and isinstance(settings.get(name), str)):
            continue
        is_switch = isinstance(default, bool)
        is_count = name.startswith("CONCURRENT_") or name.endswith(("_TIMES", "SIZE"))
        try:
            (settings.getbool if is_switch else settings.getint if is_count else settings.getfloat)(name)
        except ValueError:
            expected = "1 or 0" if is_switch else "a whole number" if is_count else "a number"
            raise UsageError(f"bad setting {name}={settings[name]}: expected {expected}") from None
