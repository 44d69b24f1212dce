"""`scrapy dashboard`: serves the store as a read-only web site."""

import argparse
from contextlib import closing

from crawlproj.cli.base import PlainCommand
from crawlproj.cli.output import tell
from crawlproj.dashboard.starting import add_listening_options, listening
from crawlproj.store.opening import open_existing


class Command(PlainCommand):
    """Serve the dashboard, which only reads the store."""

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        add_listening_options(parser)

    def work(self, opts: argparse.Namespace) -> None:
        with closing(open_existing(self.location, to_write=False)) as db:
            name = db.name
        with listening(self.location, opts, may_write=False) as (app, listener):
            from crawlproj.dashboard.server import serve

            tell(f"Showing {name}. Ctrl-C stops it.")
            serve(app, listener)
