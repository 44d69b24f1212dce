"""`scrapy links`: reports on the stored link graph."""

import argparse
import sys
from collections.abc import Iterator

from crawlproj.changes.reader import StoreReader
from crawlproj.changes.stored_tags import has_unread_copies, read_stored_tags
from crawlproj.cli.base import ReportCommand, add_json_option, add_site_option, chosen_site
from crawlproj.cli.output import Colour, is_terminal, print_table, tell
from crawlproj.common.files import write_csv, write_json
from crawlproj.common.text import counted
from crawlproj.errors import ExitCode
from crawlproj.links.queries import count_nofollow
from crawlproj.links.report import LinkRow, RowKind, broken_links, orphans, redirects
from crawlproj.sites.registry import id_of

_REPORTS = {
    "broken": (broken_links, "links that end in an error, lack their anchor or are malformed (the default)"),
    "orphans": (orphans, "live pages that no chain of links reaches from a start URL"),
    "redirects": (redirects, "linked URLs that redirect"),
}
_STATUSES = {RowKind.FRAGMENT: "no anchor", RowKind.MALFORMED: "malformed"}
_MOST_REFERRERS_ON_SCREEN = 5


class Command(ReportCommand):
    """List broken links, orphans or redirects, with their referrers."""

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        which, form = parser.add_mutually_exclusive_group(), parser.add_mutually_exclusive_group()
        for name, (_, meaning) in _REPORTS.items():
            which.add_argument(f"--{name}", dest="which", action="store_const", const=name, help=meaning)
        add_site_option(parser)
        add_json_option(form)
        form.add_argument("--csv", action="store_true", help="print CSV")
        parser.add_argument(
            "--exit-code",
            action="store_true",
            help="exit 4 if a link is listed; unverified links and missing anchors do not count",
        )
        parser.add_argument(
            "--fragments", action="store_true", help="with --exit-code, exit 4 for missing anchors too"
        )

    def work(self, opts: argparse.Namespace) -> None:
        if opts.which in (None, "broken"):
            self._store_anchors()
        super().work(opts)

    def _store_anchors(self) -> None:
        """Spares later reports the reading of the pages that release 0.1 stored."""
        with self.looking() as reader:
            if not (has_unread_copies(reader.db) and reader.db.may_be_written()):
                return
        with self.writing() as reader:
            for _ in read_stored_tags(reader.db):
                pass

    def report(self, reader: StoreReader, opts: argparse.Namespace) -> None:
        site, which = chosen_site(reader, opts), opts.which or "broken"
        found = _REPORTS[which][0](reader.db, id_of(site))
        if opts.exit_code:
            found = self._setting_exit_code(found, opts.fragments)
        if opts.json:
            write_json(map(LinkRow._asdict, found), sys.stdout)
        elif opts.csv:
            write_csv(LinkRow._fields, map(LinkRow._asdict, found), sys.stdout)
        elif not print_table(
            ("status", "url", "linked from", "note"), _rows(found), {"unverified": Colour.YELLOW}
        ):
            tell(f"No {'broken links' if which == 'broken' else which}.")
        if which == "broken" and (unchecked := count_nofollow(reader.db, id_of(site))):
            links = counted(unchecked, "nofollow link")
            tell(f"Not checked: {links}. A crawl with -a assets=1 or -a external=1 checks those too.")

    def _setting_exit_code(self, found: Iterator[LinkRow], for_fragments: bool) -> Iterator[LinkRow]:
        for link in found:
            if not link.unverified and (for_fragments or link.kind is not RowKind.FRAGMENT):
                self.exitcode = ExitCode.FINDINGS
            yield link


def _rows(found: Iterator[LinkRow]) -> Iterator[tuple[object, ...]]:
    """A row for each referrer. On a screen, the further ones leave the other cells empty."""
    for link in found:
        status = (
            "unverified" if link.unverified else _STATUSES.get(link.kind) or link.status_code or "no answer"
        )
        first, *others = link.referrers or [""]
        yield status, link.url, first, _note(link)
        if not is_terminal():
            yield from ((status, link.url, referrer, _note(link)) for referrer in others)
            continue
        if len(others) > _MOST_REFERRERS_ON_SCREEN:
            others[_MOST_REFERRERS_ON_SCREEN - 1 :] = [
                f"and {len(others) - _MOST_REFERRERS_ON_SCREEN + 1:,} more"
            ]
        yield from (("", "", referrer, "") for referrer in others)


def _note(link: LinkRow) -> str:
    is_turned_away = link.unverified and link.status_code and link.kind is RowKind.URL
    answer = f"answers {link.status_code}" if is_turned_away else link.error
    return ", ".join(filter(None, [link.target and f"redirects to {link.target}", answer]))
