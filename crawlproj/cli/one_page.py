"""What `fetch`, `view` and `parse` share: one request, and one line if it fails."""

from scrapy import Request
from scrapy.commands import ScrapyCommand
from twisted.python.failure import Failure

from crawlproj.asking.failures import describe
from crawlproj.cli.conduct import exit_with, report_failure
from crawlproj.errors import IncompleteError, UsageError
from crawlproj.rules.urls import Address, parse_address
from crawlproj.text import without_password


def typed_address(command: ScrapyCommand, args: list[str], spider: str | None) -> Address:
    assert command.crawler_process
    if len(args) != 1:
        exit_with(UsageError("give one URL; --help lists the options"))
    if spider and spider not in command.crawler_process.spider_loader.list():
        exit_with(UsageError(f"no spider is named {spider}"))
    try:
        return parse_address(args[0])
    except ValueError as error:
        exit_with(UsageError(f"cannot fetch {without_password(args[0])}: {error}"))


def request_for(command: ScrapyCommand, address: Address) -> Request:
    """Scrapy's own commands exit 0, after a traceback, when the download fails."""

    def failed(failure: Failure) -> None:
        assert failure.value
        report_failure(command, IncompleteError(f"cannot fetch {address.url}: {describe(failure.value)}"))

    headers = {"Authorization": address.authorization} if address.authorization else None
    return Request(
        address.url, errback=failed, headers=headers, meta={"verbatim_url": True}, dont_filter=True
    )
