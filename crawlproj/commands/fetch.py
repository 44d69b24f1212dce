"""`scrapy fetch`: always downloads, and never writes to the store."""

import argparse
import sys
from collections.abc import AsyncIterator
from typing import Any

from scrapy import Request, Spider
from scrapy.commands import ScrapyCommand, fetch
from scrapy.http import Response
from scrapy.utils.datatypes import SequenceExclude
from scrapy.utils.spider import DefaultSpider
from twisted.python.failure import Failure

from crawlproj.cli.crawling import prepare_to_debug, report_failure
from crawlproj.cli.output import exit_with
from crawlproj.common.text import without_password
from crawlproj.common.urls import Address, parse_address
from crawlproj.errors import IncompleteError, UsageError
from crawlproj.fetching.credentials import password_for
from crawlproj.fetching.failures import describe
from crawlproj.fetching.requests import Access, build_request


class Command(fetch.Command):
    """Prints one URL's body or headers."""

    def process_options(self, args: list[str], opts: argparse.Namespace) -> None:
        super().process_options(args, opts)
        prepare_to_debug(self)

    def show(self, response: Response, opts: argparse.Namespace) -> None:
        """Prints the body, or the headers that were sent and received."""
        assert response.request
        sent, received = (
            [b"%s %s: %s" % (mark, name, value) for name, values in headers.items() for value in values]
            for mark, headers in ((b">", response.request.headers), (b"<", response.headers))
        )
        sys.stdout.buffer.write(
            b"\n".join([*sent, b">", *received] if opts.headers else [response.body]) + b"\n"
        )

    def run(self, args: list[str], opts: argparse.Namespace) -> None:
        request = request_for(self, typed_address(self, args, opts.spider))
        request.meta["handle_httpstatus_list"] = SequenceExclude([] if opts.no_redirect else range(300, 400))

        async def start(_: Spider) -> AsyncIterator[Any]:
            yield request.replace(callback=self.show, cb_kwargs={"opts": opts})

        process = self.crawler_process
        assert process
        base = process.spider_loader.load(opts.spider) if opts.spider else DefaultSpider
        process.crawl(type(base.__name__, (base,), {"start": start}))
        process.start()
        self.exitcode = self.exitcode or int(process.bootstrap_failed)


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
    """A request that reports its failure in one line. Scrapy's commands give a traceback, and exit 0."""

    def failed(failure: Failure) -> None:
        assert failure.value
        report_failure(command, IncompleteError(f"cannot fetch {address.url}: {describe(failure.value)}"))

    return build_request(
        address.url, Access(credentials=password_for(address.url, address.login)), errback=failed
    )
