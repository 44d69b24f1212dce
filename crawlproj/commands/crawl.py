"""`scrapy crawl`, with a quiet log and true exit codes."""

import argparse
import asyncio
from collections import Counter

from scrapy import exceptions
from scrapy.commands import crawl
from scrapy.crawler import AsyncCrawlerProcess

from crawlproj.cli.conduct import prepare_to_crawl, report_failure
from crawlproj.errors import CrawlError, IncompleteError, UsageError
from crawlproj.extensions.verdict import Verdict, as_crawl_error
from crawlproj.text import without_password


class Command(crawl.Command):
    def long_desc(self) -> str:
        return (
            "Run a spider. `scrapy crawl site -a url=URL` starts, resumes or refreshes a crawl of a site; "
            "`-a urls=FILE` does so for a watch list, and with neither, for every remembered site. "
            "More -a options: max_age=1d, scope=PREFIX, allow=RE, deny=RE, max_depth=N, max_pages=N, "
            "external=1, assets=1, select=CSS, ignore=CSS."
        )

    def process_options(self, args: list[str], opts: argparse.Namespace) -> None:
        # Scrapy keeps the last of a repeated option, and prints its usage for a malformed one.
        opts.typed_options = opts.spargs
        opts.spargs = [option for option in opts.spargs if "=" in option]
        super().process_options(args, opts)
        prepare_to_crawl(self)

    def run(self, args: list[str], opts: argparse.Namespace) -> None:
        if not args:
            raise exceptions.UsageError
        try:
            _check_options(opts.typed_options)
            self._crawl(self._spider_named(args), opts.spargs)
        except CrawlError as error:
            report_failure(self, error)

    def _spider_named(self, args: list[str]) -> str:
        assert self.crawler_process
        names = self.crawler_process.spider_loader.list()
        if args[0] not in names:
            raise UsageError(f"no spider is named {without_password(args[0])}; there is {', '.join(names)}")
        if len(args) > 1:
            raise UsageError(f"cannot place {without_password(args[1])}: options are given as -a NAME=VALUE")
        return args[0]

    def _crawl(self, spider: str, options: dict[str, str]) -> None:
        process = self.crawler_process
        if not isinstance(process, AsyncCrawlerProcess):
            raise UsageError("this project needs Scrapy's default asyncio reactor")
        crawler = self._create_crawler(spider)
        crawling = process.crawl(crawler, **options)
        process.start()
        _raise_what_ended(crawling)
        if error := Verdict.of(crawler).error:
            raise error


def _check_options(options: list[str]) -> None:
    for option in options:
        if "=" not in option:
            raise UsageError(f"bad option {without_password(option)}: write it as -a NAME=VALUE")
    for name, times in Counter(option.partition("=")[0] for option in options).items():
        if times > 1:
            raise UsageError(f"the option {without_password(name)} is given {times} times")


def _raise_what_ended(crawling: asyncio.Task[None]) -> None:
    if crawling.cancelled():
        raise IncompleteError("interrupted (shutdown); the same command carries on")
    if crawling.done() and (error := crawling.exception()):
        raise as_crawl_error(error)
