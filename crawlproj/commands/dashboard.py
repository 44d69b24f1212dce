"""`scrapy dashboard`: serves the store as a read-only web site."""

import argparse
import os
from contextlib import closing

from crawlproj.cli.base import PlainCommand, checked
from crawlproj.cli.output import tell
from crawlproj.common.user_input import whole_number
from crawlproj.errors import MissingExtraError
from crawlproj.store.opening import open_existing


class Command(PlainCommand):
    """Serve a read-only site of runs, changes, diffs, links, feeds and results."""

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        add = parser.add_argument
        add("--port", type=_port, default=8642, metavar="N", help="8642; 0 takes any that is free")
        add(
            "--host",
            default="127.0.0.1",
            metavar="ADDRESS",
            help="beyond loopback, needs CRAWL_DASHBOARD_TOKEN",
        )
        add("--allow-host", action="append", default=[], metavar="NAME", help="a further name to answer to")

    def work(self, opts: argparse.Namespace) -> None:
        try:
            from crawlproj.dashboard.server import listen, serve
        except ModuleNotFoundError:
            raise MissingExtraError("the dashboard", "starlette jinja2 uvicorn") from None
        location, token = self.location, os.environ.get("CRAWL_DASHBOARD_TOKEN")
        with closing(open_existing(location, to_write=False)) as db:
            name = db.name
        with listen(opts.host, opts.port, token) as listener:
            host = f"[{opts.host}]" if ":" in opts.host else opts.host
            print(f"http://{host}:{listener.getsockname()[1]}/", flush=True)
            tell(f"Showing {name}. Ctrl-C stops it.")
            serve(location, listener, [opts.host, *opts.allow_host], token)


@checked
def _port(text: str) -> int:
    return whole_number(text, 0, 65535)
