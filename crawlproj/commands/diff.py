"""`scrapy diff`: shows how one page changed."""

import argparse

from crawlproj.changes.diffs import diff_since, last_diff
from crawlproj.changes.log import trouble_of
from crawlproj.changes.reader import StoreReader
from crawlproj.cli.base import ReportCommand, add_site_option, chosen_site, moment
from crawlproj.cli.output import print_diff, tell


class Command(ReportCommand):
    """Show how a page's text last changed."""

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("url", metavar="URL")
        parser.add_argument(
            "--since", type=moment, metavar="WHEN", help="since a duration ago (7d), or a time"
        )
        add_site_option(parser, "use this site's last change and options")

    def report(self, reader: StoreReader, opts: argparse.Namespace) -> None:
        site = chosen_site(reader, opts)
        url, _ = reader.page_meant_by(opts.url)
        diff = (
            last_diff(reader, url, site) if opts.since is None else diff_since(reader, url, site, opts.since)
        )
        since = "it was first stored" if opts.since is None else "then"
        if diff:
            print_diff(diff)
        elif trouble := trouble_of(reader.db, url):
            tell(f"{url} is logged as {trouble}. Until that, its text had stayed the same since {since}.")
        else:
            tell(f"{url} has not changed since {since}.")
