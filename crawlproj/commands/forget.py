"""`scrapy forget`: removes something from the store, with its history."""

import argparse

from crawlproj.changes import removal
from crawlproj.changes.cursors import forget_cursor
from crawlproj.changes.reader import StoreReader
from crawlproj.cli.base import ReportCommand
from crawlproj.common.text import printable, without_password
from crawlproj.corpus.replicas import ReplicaKind, all_cursor_names, forget_replica
from crawlproj.errors import UsageError


class Command(ReportCommand):
    """Drop a URL, a site, a spider or a cursor, with its history."""

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        what = parser.add_mutually_exclusive_group(required=True)
        what.add_argument("url", nargs="?", metavar="URL", help="a page")
        what.add_argument("--site", metavar="URL", help="a site: its start URL, or its watch list's path")
        what.add_argument("--spider", metavar="NAME", help="a spider's results and stored pages")
        what.add_argument("--cursor", metavar="NAME", help="a cursor of `changes` or `export`")

    def writes(self, opts: argparse.Namespace) -> bool:
        return True

    def report(self, reader: StoreReader, opts: argparse.Namespace) -> None:
        with removal.removing(reader.db):
            done = _forget_pages(reader, opts) if opts.cursor is None else _forget_cursor(reader, opts.cursor)
        print(printable(done))


def _forget_cursor(reader: StoreReader, name: str) -> str:
    db = reader.db
    if not any([forget_cursor(db, name), forget_replica(db, ReplicaKind.CURSOR, name)]):
        names = all_cursor_names(db)
        raise UsageError(f"no cursor is named {name}; there is {', '.join(names) or 'none'}")
    return f"Forgot the cursor {name}."


def _forget_pages(reader: StoreReader, opts: argparse.Namespace) -> str:
    if opts.spider is not None:
        removed = removal.forget_spider(reader.db, reader.project_meant_by(opts.spider))
        return f"Forgot the spider {opts.spider}: {removed.described('result')}"
    if opts.site is None:
        return _forget_url(reader, opts.url)
    site = reader.site_meant_by(opts.site)
    return f"Forgot the site {site.name}: {removal.forget_site(reader.db, site).described()}"


def _forget_url(reader: StoreReader, typed: str) -> str:
    url = reader.url_meant_by(typed)
    if sites := removal.sites_starting_at(reader.db, url):
        advice = (
            f"use --site {url}" if url in sites else f"remove it from {sites[0]}, and crawl the list first"
        )
        raise UsageError(f"{url} is a start URL: {advice}")
    return f"Forgot {without_password(url)}: {removal.forget_url(reader.db, url).described()}"
