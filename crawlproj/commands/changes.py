"""`scrapy changes`: lists changes to pages or to a spider's results."""

import argparse
import sys
from collections.abc import Iterator
from hashlib import sha256
from typing import Any

import orjson

from crawlproj.addon.result_reports import summary_of
from crawlproj.changes import cursors, log
from crawlproj.changes.diffs import change_json, diff_of_change
from crawlproj.changes.kinds import Kind
from crawlproj.changes.log import SPIDER_PREFIX, Change, ChangeQuery
from crawlproj.changes.reader import StoreReader
from crawlproj.cli.appending import end_torn_line, whole_output
from crawlproj.cli.base import ReportCommand, add_json_option, add_site_option, cursor_name, moment
from crawlproj.cli.output import (
    KIND_COLOURS,
    coloured,
    is_terminal,
    print_diff,
    print_table,
    wait_until_output_is_read,
)
from crawlproj.common.files import write_json
from crawlproj.common.text import one_line, printable
from crawlproj.common.times import iso_time, shown_time
from crawlproj.errors import ExitCode, UsageError
from crawlproj.sites.registry import site_names

_WIDEST_VALUE = 60


class Command(ReportCommand):
    """List the changes that the last crawl found."""

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        which = parser.add_mutually_exclusive_group()
        which.add_argument(
            "--since", type=moment, metavar="WHEN", help="since a duration ago (7d), or a time"
        )
        which.add_argument(
            "--cursor",
            type=cursor_name,
            metavar="NAME",
            help="only the changes not yet listed under this name",
        )
        whose = parser.add_mutually_exclusive_group()
        add_site_option(whose)
        whose.add_argument("--spider", metavar="NAME", help="the results of this spider, in place of pages")
        parser.add_argument("--diff", action="store_true", help="show how each changed page differs")
        add_json_option(parser)
        parser.add_argument("--exit-code", action="store_true", help="exit 4 if there are changes")

    def writes(self, opts: argparse.Namespace) -> bool:
        return opts.cursor is not None

    def needs_to_be_read(self, opts: argparse.Namespace) -> bool:
        return opts.cursor is not None

    def report(self, reader: StoreReader, opts: argparse.Namespace) -> None:
        if opts.diff and opts.spider is not None:
            raise UsageError("--diff does not go with --spider, which always shows the fields that differ")
        site = _owner(reader, opts)
        if opts.cursor is not None:
            self._report_unread(reader, site, opts)
        else:
            selection = log.of_last_run(reader.db, site) if opts.since is None else log.since(opts.since)
            edits_first = opts.since is None and not opts.json and opts.spider is None
            self._print(reader, log.read_changes(reader.db, selection, site, edits_first=edits_first), opts)

    def _report_unread(self, reader: StoreReader, site: str | None, opts: argparse.Namespace) -> None:
        db, name = reader.db, opts.cursor
        # Two readers of one name take turns, or both would be given the same changes.
        with db.exclusively(f"cursor-{sha256(name.encode()).hexdigest()[:16]}"):
            # From here on, `prune` and `forget` spare what it awaits, even if this reading fails.
            cursors.advance(db, name, site, 0)
            # Output is taken back before the next reader's turn, and never once the cursor has moved.
            with whole_output():
                end_torn_line()
                with db.snapshot():
                    newest = log.last_seq(db)
                    self._print(reader, log.read_changes(db, cursors.unread(db, name, site), site), opts)
                wait_until_output_is_read()
            cursors.advance(db, name, site, newest)

    def _print(self, reader: StoreReader, found: Iterator[Change], opts: argparse.Namespace) -> None:
        if opts.spider is not None:
            count = print_result_changes(found, as_json=opts.json)
        elif opts.json:
            count = write_json(
                (change_json(reader, change, with_diff=opts.diff) for change in found), sys.stdout
            )
        elif opts.diff:
            count = sum(_print_with_diff(reader, change) for change in found)
        else:
            count = _print_table(reader, found, has_one_site=opts.site is not None)
        if count and opts.exit_code:
            self.exitcode = ExitCode.FINDINGS


def _owner(reader: StoreReader, opts: argparse.Namespace) -> str | None:
    """The name that the wanted changes are logged under."""
    if opts.site is None and opts.spider is None:
        return None
    typed: str = opts.site if opts.spider is None else SPIDER_PREFIX + opts.spider
    try:
        if opts.spider is None:
            return reader.site_meant_by(typed).name
        reader.project_meant_by(opts.spider)
    except UsageError:
        # Once it is forgotten, its last changes still wait for their cursors.
        if not any(log.read_changes(reader.db, ChangeQuery(0), typed)):
            raise
    return typed


def _print_table(reader: StoreReader, found: Iterator[Change], *, has_one_site: bool) -> int:
    """Prints changes as a table. Only a terminal may go without the column of sites."""
    width = 4 if is_terminal() and (has_one_site or len(site_names(reader.db)) == 1) else 5
    rows = ((shown_time(each.time), each.kind, each.url, each.note, each.site)[:width] for each in found)
    return print_table(("time", "kind", "url", "note", "site")[:width], rows, KIND_COLOURS)


def _print_with_diff(reader: StoreReader, change: Change) -> int:
    diff = diff_of_change(reader, change)
    kind = coloured(change.kind, KIND_COLOURS[change.kind]) if is_terminal() else change.kind
    print(kind, printable(f"{change.url} {(change.detail or '') if diff else change.note}".rstrip()))
    if diff:
        print_diff(diff)
        print()
    elif change.kind == Kind.CHANGED:
        print("Its versions are no longer stored.\n")
    return 1


def print_result_changes(found: Iterator[Change], *, as_json: bool) -> int:
    if as_json:
        return write_json(map(_result_as_json, found), sys.stdout)
    rows = ((shown_time(each.time), each.kind, each.url, summary_of(each, _shortened)) for each in found)
    return print_table(("time", "kind", "url", "result"), rows, KIND_COLOURS)


def _result_as_json(change: Change) -> dict[str, Any]:
    return {
        "seq": change.seq,
        "time": iso_time(change.time),
        "kind": change.kind,
        "url": change.url,
        "spider": change.site.removeprefix(SPIDER_PREFIX),
        "taskid": change.taskid,
        "result": orjson.loads(change.result or "null"),
        "fields": orjson.loads(change.fields or "{}"),
    }


def _shortened(text: str) -> str:
    return one_line(text, _WIDEST_VALUE) if is_terminal() else text
