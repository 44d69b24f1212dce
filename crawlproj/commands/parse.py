"""`scrapy parse`: always downloads, and never writes to the store."""

import argparse

from scrapy.commands import parse

from crawlproj.cli.conduct import leave_store_alone


class Command(parse.Command):
    def process_options(self, args: list[str], opts: argparse.Namespace) -> None:
        super().process_options(args, opts)
        leave_store_alone(self)
