"""`scrapy changes`."""

import argparse
import sys
from collections.abc import Iterator
from hashlib import sha256

from crawlproj.cli.delivery import await_delivery
from crawlproj.cli.diff_view import print_diff
from crawlproj.cli.output import KIND_COLOURS, coloured, is_terminal, print_table
from crawlproj.cli.report_command import ReportCommand, add_site_option, checked, moment
from crawlproj.cli.result_view import print_result_changes
from crawlproj.errors import ExitCode, UsageError
from crawlproj.reports.archive import Archive
from crawlproj.reports.diffs import diff_of_change
from crawlproj.reports.formats import write_json
from crawlproj.rules.changes import Kind
from crawlproj.rules.moments import iso_time, shown_time
from crawlproj.store import changes, cursors
from crawlproj.store.changes import Change
from crawlproj.store.sites import site_names
from crawlproj.text import printable


class Command(ReportCommand):
    def syntax(self) -> str:
        return "[--since WHEN | --cursor NAME] [--site URL | --spider NAME] [--diff] [--json] [--exit-code]"

    def short_desc(self) -> str:
        return "List what the last crawl found changed"

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        which = parser.add_mutually_exclusive_group()
        which.add_argument(
            "--since", type=moment, metavar="WHEN", help="since a duration ago (7d), or a time"
        )
        which.add_argument(
            "--cursor", type=_cursor_name, metavar="NAME", help="all that is new to this reader"
        )
        whose = parser.add_mutually_exclusive_group()
        add_site_option(whose)
        whose.add_argument("--spider", metavar="NAME", help="the results of this spider, in place of pages")
        parser.add_argument("--diff", action="store_true", help="show how each changed page differs")
        parser.add_argument("--json", action="store_true", help="print JSON Lines")
        parser.add_argument("--exit-code", action="store_true", help="exit 4 if there are changes")

    def writes(self, opts: argparse.Namespace) -> bool:
        return opts.cursor is not None

    def report(self, archive: Archive, opts: argparse.Namespace) -> None:
        if opts.diff and opts.spider is not None:
            raise UsageError("--diff does not go with --spider, which always shows the fields that differ")
        site = _owner(archive, opts)
        if opts.cursor is not None:
            self._report_unread(archive, site, opts)
        else:
            selection = (
                changes.of_last_run(archive.db, site) if opts.since is None else changes.since(opts.since)
            )
            self._print(archive, changes.read_changes(archive.db, selection, site), opts)

    def _report_unread(self, archive: Archive, site: str | None, opts: argparse.Namespace) -> None:
        db, name = archive.db, opts.cursor
        # Two readers of one name take turns, or both would be given the same changes.
        with db.exclusively(f"cursor-{sha256(name.encode()).hexdigest()[:16]}"):
            # From here on, `prune` and `forget` spare what it awaits, even if this reading fails.
            cursors.advance(db, name, site, 0)
            with db.snapshot():
                newest = changes.last_seq(db)
                self._print(archive, changes.read_changes(db, cursors.unread(db, name, site), site), opts)
            await_delivery()
            cursors.advance(db, name, site, newest)

    def _print(self, archive: Archive, found: Iterator[Change], opts: argparse.Namespace) -> None:
        if opts.spider is not None:
            count = print_result_changes(found, as_json=opts.json)
        elif opts.json:
            count = write_json(
                (_as_json(archive, change, with_diff=opts.diff) for change in found), sys.stdout
            )
        elif opts.diff:
            count = sum(_print_with_diff(archive, change) for change in found)
        else:
            count = _print_table(archive, found, has_one_site=opts.site is not None)
        if count and opts.exit_code:
            self.exitcode = ExitCode.FINDINGS


@checked
def _cursor_name(text: str) -> str:
    if not text.strip() or not text.isprintable():
        raise ValueError("a cursor needs a name that can be printed")
    return text


def _owner(archive: Archive, opts: argparse.Namespace) -> str | None:
    """The name that the wanted changes are logged under."""
    if opts.site is None and opts.spider is None:
        return None
    typed: str = opts.site if opts.spider is None else changes.SPIDER_PREFIX + opts.spider
    try:
        if opts.spider is None:
            return archive.site_meant_by(typed).name
        archive.project_meant_by(opts.spider)
    except UsageError:
        # Once it is forgotten, its last changes still wait for their cursors.
        if not any(changes.read_changes(archive.db, changes.Selection(0), typed)):
            raise
    return typed


def _as_json(archive: Archive, change: Change, *, with_diff: bool) -> dict[str, object]:
    row: dict[str, object] = {
        "seq": change.seq,
        "time": iso_time(change.time),
        "kind": change.kind,
        "url": change.url,
        "site": change.site,
        "status_code": change.status_code,
        "detail": change.detail,
    }
    if with_diff:
        diff = diff_of_change(archive, change)
        row["diff"] = diff and "".join(f"{line}\n" for line in diff.lines())
    return row


def _print_table(archive: Archive, found: Iterator[Change], *, has_one_site: bool) -> int:
    """A pipe always gets the same columns."""
    width = 4 if is_terminal() and (has_one_site or len(site_names(archive.db)) == 1) else 5
    rows = ((shown_time(each.time), each.kind, each.url, each.note, each.site)[:width] for each in found)
    return print_table(("time", "kind", "url", "note", "site")[:width], rows, KIND_COLOURS)


def _print_with_diff(archive: Archive, change: Change) -> int:
    kind = coloured(change.kind, KIND_COLOURS[change.kind]) if is_terminal() else change.kind
    print(kind, printable(f"{change.url} {change.note}".rstrip()))
    if diff := diff_of_change(archive, change):
        print_diff(diff)
        print()
    elif change.kind == Kind.CHANGED:
        print("Its versions are no longer stored.\n")
    return 1
