"""`scrapy fetch`: always downloads, and never writes to the store."""

import argparse
from collections.abc import AsyncIterator
from typing import Any

from scrapy import Spider
from scrapy.commands import fetch
from scrapy.utils.datatypes import SequenceExclude
from scrapy.utils.spider import DefaultSpider

from crawlproj.cli.conduct import prepare_to_debug
from crawlproj.cli.one_page import request_for, typed_address


class Command(fetch.Command):
    def process_options(self, args: list[str], opts: argparse.Namespace) -> None:
        super().process_options(args, opts)
        prepare_to_debug(self)

    def run(self, args: list[str], opts: argparse.Namespace) -> None:
        request = request_for(self, typed_address(self, args, opts.spider))
        request.meta["handle_httpstatus_list"] = SequenceExclude([] if opts.no_redirect else range(300, 400))

        async def start(_: Spider) -> AsyncIterator[Any]:
            yield request.replace(callback=self._print_response, cb_kwargs={"opts": opts})

        process = self.crawler_process
        assert process
        base = process.spider_loader.load(opts.spider) if opts.spider else DefaultSpider
        process.crawl(type(base.__name__, (base,), {"start": start}))
        process.start()
        self.exitcode = self.exitcode or int(process.bootstrap_failed)
