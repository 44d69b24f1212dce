"""`scrapy feeds`."""

import argparse
import sys
import time
from contextlib import closing
from pathlib import Path

from crawlproj.changes.reader import StoreReader
from crawlproj.cli.base import Actions, ReportCommand, checked, moment, refuse_the_store_itself
from crawlproj.cli.crawling import crawl_to_end, prepare_to_crawl
from crawlproj.cli.output import Colour, print_table, tell
from crawlproj.common.files import output_to, write_json
from crawlproj.common.text import printable, program, rough_duration
from crawlproj.common.times import shown_time
from crawlproj.errors import UsageError
from crawlproj.feeds import managing
from crawlproj.feeds.adding import AddingSpider, read_address
from crawlproj.feeds.managing import Edits
from crawlproj.feeds.opml import opml_of, read_opml
from crawlproj.feeds.schedule import Status, parse_interval
from crawlproj.feeds.status import FeedReport, feed_reports
from crawlproj.notify.apprise_channel import check_target
from crawlproj.store.database import Database
from crawlproj.store.opening import open_store, store_location

_EDITS = ("every", "title", "description", "notify")
_ACTIONS = Actions(
    "feeds",
    {
        "add": ("URL", _EDITS),
        "list": ("", ("json", "search")),
        "search": ("WORD", ("json",)),
        "edit": ("URL", _EDITS),
        "remove": ("URL", ("notify",)),
        "refresh": ("[URL]", ()),
        "purge": ("[URL]", ("since",)),
        "import": ("FILE", ()),
        "export": ("[FILE]", ()),
        "gateway": ("", ("server", "domain", "admin", "allow")),
    },
)
_COLOURS: dict[str, Colour] = {
    Status.ACTIVE: Colour.GREEN,
    Status.QUIET: Colour.DIM,
    Status.FAILING: Colour.RED,
}


class Command(ReportCommand):
    def syntax(self) -> str:
        return _ACTIONS.syntax

    def short_desc(self) -> str:
        return "Manage the feeds that `crawl feeds` polls, and their subscribers"

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        add = parser.add_argument
        add("action", choices=_ACTIONS.names, metavar="|".join(_ACTIONS.names))
        add(
            "--every",
            type=checked(parse_interval),
            metavar="DURATION",
            help="add, edit: poll this often (1h)",
        )
        add("--title", metavar="TEXT", help="add, edit: in place of the feed's own")
        add("--description", metavar="TEXT", help="add, edit: in place of the feed's own")
        add("--notify", action="append", metavar="APPRISE_URL", help="add, edit, remove: a subscriber")
        add("--search", metavar="WORD", help="list: only the feeds that mention this")
        add("--json", action="store_true", default=None, help="list, search: print JSON Lines")
        add(
            "--since", type=moment, metavar="WHEN", help="purge: only entries since a duration ago, or a time"
        )
        add("--server", metavar="HOST:PORT", help="gateway: the XMPP server's port for components")
        add("--domain", help="gateway: its own domain, such as rss.example.org")
        add("--admin", action="append", metavar="JID", help="gateway: who may manage feeds")
        add("--allow", action="append", metavar="JID_OR_DOMAIN", help="gateway: who else is served")

    def process_options(self, args: list[str], opts: argparse.Namespace) -> None:
        super().process_options(args, opts)
        opts.subject = next(iter(_ACTIONS.take_subjects(args, opts)), None)
        self.requires_crawler_process = opts.action in ("add", "gateway")
        if self.requires_crawler_process:
            prepare_to_crawl(self)

    def writes(self, opts: argparse.Namespace) -> bool:
        return opts.action not in ("list", "search", "export")

    def work(self, opts: argparse.Namespace) -> None:
        if opts.action == "add":
            self._add(opts)
        elif opts.action == "gateway":
            self._run_gateway(opts)
        elif opts.action == "import":
            self._import(Path(opts.subject))
        else:
            super().work(opts)

    def report(self, reader: StoreReader, opts: argparse.Namespace) -> None:
        if opts.action == "export":
            _export(reader.db, opts.subject or "-")
        elif not self.writes(opts):
            _list(feed_reports(reader.db, time.time(), search=opts.search or opts.subject or ""), opts)
        else:
            with reader.db.transaction():
                done = _manage(reader.db, opts)
            print(printable(done))

    def _add(self, opts: argparse.Namespace) -> None:
        assert self.crawler_process
        address = read_address(opts.subject)
        crawler = self.crawler_process.create_crawler(AddingSpider)
        crawl_to_end(self.crawler_process, crawler, {"address": address, "edits": _edits(opts)})
        assert isinstance(crawler.spider, AddingSpider)
        print(printable(crawler.spider.done or ""))

    def _run_gateway(self, opts: argparse.Namespace) -> None:
        from crawlproj.feeds.gateway import gateway_spider

        assert self.crawler_process
        spider, options = gateway_spider(opts.server, opts.domain, opts.admin or [], opts.allow or [])
        crawl_to_end(self.crawler_process, self.crawler_process.create_crawler(spider), options)

    def _import(self, path: Path) -> None:
        assert self.settings is not None
        outlines = read_opml(path)
        with closing(open_store(store_location(self.settings))) as db, db.transaction():
            done, complaints = managing.import_outlines(db, outlines)
        for complaint in complaints:
            tell(complaint)
        print(done)


def _edits(opts: argparse.Namespace) -> Edits:
    return Edits(opts.every, opts.title, opts.description, list(map(check_target, opts.notify or [])))


def _manage(db: Database, opts: argparse.Namespace) -> str:
    if opts.action == "edit":
        edits = _edits(opts)
        if edits == Edits(targets=[]):
            raise UsageError("say what to change: --every, --title, --description or --notify")
        return managing.edit(db, opts.subject, edits)
    if opts.action == "refresh":
        return managing.refresh(db, opts.subject)
    if opts.action == "purge":
        return managing.purge(db, opts.subject, opts.since)
    if opts.notify:
        return managing.remove_subscribers(db, opts.subject, opts.notify)
    return managing.remove(db, opts.subject)


def _export(db: Database, destination: str) -> None:
    refuse_the_store_itself(destination, db)
    with output_to(destination) as file:
        file.write(opml_of(managing.outlines_of(db)))


def _list(reports: list[FeedReport], opts: argparse.Namespace) -> None:
    headings = (
        "status",
        "name",
        "url",
        "title",
        "interval",
        "last poll",
        "new 1h",
        "new 24h",
        "subscribers",
        "note",
    )
    if opts.json:
        write_json((report.as_json() for report in reports), sys.stdout)
    elif not print_table(headings, map(_row, reports), _COLOURS):
        tell(f"No feed was found. Add one with {program()} feeds add URL")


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
