"""`scrapy fetch`: always downloads, and never writes to the store."""

import argparse
from collections.abc import AsyncIterator
from typing import Any

from scrapy import Request, Spider, exceptions
from scrapy.commands import fetch
from scrapy.utils.datatypes import SequenceExclude
from scrapy.utils.spider import DefaultSpider
from twisted.python.failure import Failure

from crawlproj.cli.conduct import leave_store_alone, report_failure
from crawlproj.errors import CrawlError, IncompleteError, UsageError
from crawlproj.rules.urls import parse_address
from crawlproj.scheduler.failures import describe
from crawlproj.text import without_password


class Command(fetch.Command):
    def process_options(self, args: list[str], opts: argparse.Namespace) -> None:
        super().process_options(args, opts)
        leave_store_alone(self)

    def run(self, args: list[str], opts: argparse.Namespace) -> None:
        """Scrapy's own exits 0, after a traceback, when the download fails."""
        if len(args) != 1:
            raise exceptions.UsageError
        try:
            self._download(self._request(args[0], opts), opts.spider)
        except CrawlError as error:
            report_failure(self, error)

    def _request(self, url: str, opts: argparse.Namespace) -> Request:
        try:
            address = parse_address(url)
        except ValueError as error:
            raise UsageError(f"cannot fetch {without_password(url)}: {error}") from None
        shown_statuses = SequenceExclude([] if opts.no_redirect else range(300, 400))
        return Request(
            address.url,
            callback=self._print_response,
            errback=self._failed,
            cb_kwargs={"opts": opts},
            headers={"Authorization": address.authorization} if address.authorization else None,
            meta={"handle_httpstatus_list": shown_statuses, "verbatim_url": True},
            dont_filter=True,
        )

    def _download(self, request: Request, spider_name: str | None) -> None:
        process = self.crawler_process
        assert process
        if spider_name and spider_name not in process.spider_loader.list():
            raise UsageError(f"no spider is named {spider_name}")

        async def start(_: Spider) -> AsyncIterator[Any]:
            yield request

        base = process.spider_loader.load(spider_name) if spider_name else DefaultSpider
        process.crawl(type(base.__name__, (base,), {"start": start}))
        process.start()
        self.exitcode = self.exitcode or int(process.bootstrap_failed)

    def _failed(self, failure: Failure) -> None:
        assert failure.value
        url = failure.request.url  # type: ignore[attr-defined]
        report_failure(self, IncompleteError(f"cannot fetch {url}: {describe(failure.value)}"))
