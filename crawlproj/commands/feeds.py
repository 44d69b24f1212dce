"""`scrapy feeds`: manages feeds and their subscribers, and runs the XMPP gateway."""

import argparse
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from crawlproj.cli.base import GroupCommand, add_json_option, checked, moment, refuse_the_store_itself
from crawlproj.cli.crawling import crawl_to_end, prepare_to_crawl
from crawlproj.cli.output import Colour, print_table, tell
from crawlproj.common.files import output_to, write_json
from crawlproj.common.text import printable, program, rough_duration
from crawlproj.common.times import shown_time
from crawlproj.errors import UsageError
from crawlproj.feeds import managing
from crawlproj.feeds.adding import AddingSpider, read_address
from crawlproj.feeds.credentials import read_options, with_reference_as_option
from crawlproj.feeds.managing import Edits
from crawlproj.feeds.opml import opml_of, read_opml
from crawlproj.feeds.schedule import Status, parse_interval, parse_name
from crawlproj.feeds.status import FeedReport, feed_reports
from crawlproj.notify.apprise_channel import check_target
from crawlproj.sites.options import CREDENTIAL_OPTIONS, help_on

_HEADINGS = "status,name,url,title,interval,last poll,new 1h,new 24h,subscribers,note"
_FEED = "the feed's URL or name, or the page that advertised it"
_COLOURS: dict[str, Colour] = {
    Status.ACTIVE: Colour.GREEN,
    Status.QUIET: Colour.DIM,
    Status.OVERDUE: Colour.YELLOW,
    Status.FAILING: Colour.RED,
}


class Command(GroupCommand):
    """Manage the feeds that `crawl feeds` polls, and their subscribers."""

    def add_subcommands(self) -> None:
        parser = self.subcommand("add URL", self._add, "Check that a URL is a feed, and add it")
        parser.add_argument("url", metavar="URL", help=_FEED)
        _add_edit_options(parser)
        parser = self.subcommand("edit [URL]", self._edit, "Change one feed or all feeds, or add subscribers")
        parser.add_argument("url", nargs="?", metavar="URL", help=_FEED)
        parser.add_argument("--all", action="store_true", help="every feed")
        _add_edit_options(parser)
        parser = self.subcommand("list", self._list, "List the feeds")
        parser.add_argument("--search", default="", metavar="WORD", help="only the feeds that mention this")
        add_json_option(parser)
        parser = self.subcommand("search WORD", self._list, "List the feeds that mention a word")
        parser.add_argument("search", metavar="WORD")
        add_json_option(parser)
        parser = self.subcommand("remove URL", self._remove, "Drop a feed, or some of its subscribers")
        parser.add_argument("url", metavar="URL", help=_FEED)
        parser.add_argument("--notify", action="append", metavar="APPRISE_URL", help="only this subscriber")
        parser = self.subcommand(
            "refresh [URL]", self._refresh, "Make one feed or all feeds due for a poll now"
        )
        parser.add_argument("url", nargs="?", metavar="URL", help=_FEED)
        parser = self.subcommand(
            "purge [URL]", self._purge, "Send past entries again, of one feed or all feeds"
        )
        parser.add_argument("url", nargs="?", metavar="URL", help=_FEED)
        parser.add_argument(
            "--since", type=moment, metavar="WHEN", help="only since a duration ago, or a time"
        )
        parser = self.subcommand("import FILE", self._import, "Add the feeds of an OPML file")
        parser.add_argument("file", type=Path, metavar="FILE")
        parser.add_argument(
            "--notify", action="append", metavar="APPRISE_URL", help="add this subscriber to each feed"
        )
        parser = self.subcommand("export [FILE]", self._export, "Write the feeds as OPML")
        parser.add_argument("file", nargs="?", default="-", metavar="FILE")
        add = self.subcommand("gateway", self._run_gateway, "Offer the feeds as Jabber contacts").add_argument
        add("--server", metavar="HOST:PORT", help="the XMPP server's port for components")
        add("--domain", help="the gateway's own domain, such as rss.example.org")
        add("--admin", action="append", default=[], metavar="JID", help="who may manage feeds")
        add(
            "--allow",
            action="append",
            default=[],
            metavar="JID_OR_DOMAIN",
            help="a further user or domain that may read feeds",
        )

    def process_options(self, args: list[str], opts: argparse.Namespace) -> None:
        super().process_options(args, opts)
        self.requires_crawler_process = opts.work in (self._add, self._run_gateway)
        if self.requires_crawler_process:
            prepare_to_crawl(self)

    def _add(self, opts: argparse.Namespace) -> None:
        assert self.crawler_process
        edits = _edits(opts)
        address, credentials = with_reference_as_option(read_address(opts.url), edits.options)
        options = {"address": address, "edits": replace(edits, options=credentials)}
        crawler = self.crawler_process.create_crawler(AddingSpider)
        crawl_to_end(self.crawler_process, crawler, options)
        assert isinstance(crawler.spider, AddingSpider)
        print(printable(crawler.spider.done or ""))

    def _edit(self, opts: argparse.Namespace) -> None:
        if opts.all == (opts.url is not None):
            raise UsageError("name one feed, or give --all")
        if (edits := _edits(opts)) == Edits(targets=[]):
            raise UsageError("say what to change: --every, --name, --title, --description, --notify or -a")
        if opts.all:
            self._change(managing.edit_all, edits)
        else:
            self._change(managing.edit, opts.url, edits)

    def _list(self, opts: argparse.Namespace) -> None:
        with self.reading() as reader:
            reports = feed_reports(reader.db, time.time(), search=opts.search)
        if opts.json:
            write_json((report.as_json() for report in reports), sys.stdout)
        elif not print_table(_HEADINGS.split(","), map(_row, reports), _COLOURS):
            tell(f"No feed was found. Add one with {program()} feeds add URL")

    def _remove(self, opts: argparse.Namespace) -> None:
        if opts.notify:
            self._change(managing.remove_subscribers, opts.url, opts.notify)
        else:
            self._change(managing.remove, opts.url)

    def _refresh(self, opts: argparse.Namespace) -> None:
        self._change(managing.refresh, opts.url)

    def _purge(self, opts: argparse.Namespace) -> None:
        self._change(managing.purge, opts.url, opts.since)

    def _import(self, opts: argparse.Namespace) -> None:
        outlines, targets = read_opml(opts.file), _targets(opts)
        with self.writing(create=True) as reader, reader.db.transaction():
            done, complaints = managing.import_outlines(reader.db, outlines, targets)
        for complaint in complaints:
            tell(complaint)
        print(done)

    def _export(self, opts: argparse.Namespace) -> None:
        with self.reading() as reader:
            refuse_the_store_itself(opts.file, reader.db)
            with output_to(opts.file) as file:
                file.write(opml_of(managing.outlines_of(reader.db)))

    def _run_gateway(self, opts: argparse.Namespace) -> None:
        from crawlproj.feeds.gateway import gateway_spider

        assert self.crawler_process
        spider, options = gateway_spider(opts.server, opts.domain, opts.admin, opts.allow)
        crawl_to_end(self.crawler_process, self.crawler_process.create_crawler(spider), options)

    def _change(self, change: Callable[..., str], *arguments: Any) -> None:
        with self.writing() as reader, reader.db.transaction():
            done = change(reader.db, *arguments)
        print(printable(done))


def _add_edit_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--every", type=checked(parse_interval), metavar="DURATION", help="poll this often (1h)")
    add("--name", type=checked(parse_name), help="a short name for use in commands and the gateway")
    add("--title", metavar="TEXT", help="replace the feed's own title")
    add("--description", metavar="TEXT", help="replace the feed's own description")
    add("--notify", action="append", metavar="APPRISE_URL", help="a new subscriber")
    add("-a", dest="options", action="append", metavar="NAME=VALUE", help=help_on(CREDENTIAL_OPTIONS))


def _edits(opts: argparse.Namespace) -> Edits:
    return Edits(
        opts.every, opts.title, opts.description, _targets(opts), opts.name, read_options(opts.options or [])
    )


def _targets(opts: argparse.Namespace) -> list[str]:
    return list(map(check_target, opts.notify or []))


def _row(report: FeedReport) -> tuple[object, ...]:
    feed = report.feed
    return (
        report.status,
        feed.name,
        feed.url,
        feed.title,
        rough_duration(feed.interval),
        shown_time(feed.polled_at),
        feed.new_in_hour,
        feed.new_in_day,
        " ".join(report.shown_subscribers),
        report.trouble,
    )
