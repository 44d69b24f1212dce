"""`scrapy parse`: always downloads, and never writes to the store."""

import argparse
import warnings

from scrapy import Request, Spider
from scrapy.commands import parse

from crawlproj.cli.crawling import prepare_to_debug
from crawlproj.commands.fetch import request_for, typed_address


class Command(parse.Command):
    """Shows the items that one URL gives."""

    _first_request: Request | None = None

    def process_options(self, args: list[str], opts: argparse.Namespace) -> None:
        super().process_options(args, opts)
        prepare_to_debug(self)

    def run(self, args: list[str], opts: argparse.Namespace) -> None:
        # Scrapy's own command wraps an async callback in a Deferred, and then warns of that.
        warnings.filterwarnings("ignore", ".* returned a Deferred")
        opts.spider = opts.spider or "site"
        address = typed_address(self, args, opts.spider)
        self._first_request = request_for(self, address)
        super().run([address.url], opts)

    def prepare_request(self, spider: Spider, request: Request, opts: argparse.Namespace) -> Request:
        return super().prepare_request(spider, self._first_request or request, opts)
