"""How the commands that run a crawler log and fail."""

import logging
import sys

from scrapy.commands import ScrapyCommand

from crawlproj.errors import CrawlError
from crawlproj.extensions import NOTICE
from crawlproj.extensions.memory import LEAVE_STORE_ALONE
from crawlproj.text import printable

logger = logging.getLogger(__name__)


def keep_log_quiet(command: ScrapyCommand) -> None:
    """A person gets plain lines, and a log file Scrapy's usual ones, unless a level was asked for."""
    settings = command.settings
    assert settings is not None
    if settings.getpriority("LOG_LEVEL"):
        return
    if settings.get("LOG_FILE"):
        settings.set("LOG_LEVEL", "INFO", priority="command")
    else:
        settings.setdict({"LOG_LEVEL": NOTICE, "LOG_FORMAT": "%(message)s"}, priority="command")


def leave_store_alone(command: ScrapyCommand) -> None:
    """For the commands that debug one page: they always download, and never write."""
    assert command.settings is not None
    stock = {LEAVE_STORE_ALONE: True, "SCHEDULER": "scrapy.core.scheduler.Scheduler"}
    command.settings.setdict(stock, priority="cmdline")
    keep_log_quiet(command)


def report_failure(command: ScrapyCommand, error: CrawlError) -> None:
    assert command.settings is not None
    line = f"Error: {printable(str(error))}"
    logger.error("%s", line)
    if command.settings.get("LOG_FILE") or not command.settings.getbool("LOG_ENABLED"):
        print(line, file=sys.stderr)
    command.exitcode = error.exit_code
