"""`scrapy show`: prints a stored page."""

import argparse
import sys
import time

from crawlproj.addon.stored_responses import last_reply
from crawlproj.changes.reader import StoreReader, View
from crawlproj.changes.versions import Snapshot, Version, versions_of
from crawlproj.cli.base import ReportCommand, add_site_option, chosen_site
from crawlproj.cli.output import is_terminal, print_table
from crawlproj.common.compression import DamagedBodyError, decompress
from crawlproj.common.files import write_json
from crawlproj.common.http import REDIRECT_STATUSES
from crawlproj.common.text import decode, printable
from crawlproj.common.times import iso_time, parse_span, shown_time
from crawlproj.common.urls import resolve
from crawlproj.content.blocks import line_of
from crawlproj.content.extraction import is_readable
from crawlproj.errors import UsageError

_LARGEST_SHOWN = 1 << 30


class Command(ReportCommand):
    """Print a page's stored body or its text, or list its versions."""

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("url", metavar="URL")
        which = parser.add_mutually_exclusive_group()
        which.add_argument(
            "--at", metavar="VERSION", help="a version's number, a time, or a duration ago (7d)"
        )
        which.add_argument("--history", action="store_true", help="list the versions")
        which.add_argument("--spider", metavar="NAME", help="print the response that this spider last got")
        parser.add_argument("--text", action="store_true", help="print what counts as the page's content")
        add_site_option(parser, "with --text, use this site's options")
        parser.add_argument("--json", action="store_true", help="print the list as JSON Lines")

    def report(self, reader: StoreReader, opts: argparse.Namespace) -> None:
        if opts.json and not opts.history:
            raise UsageError("--json goes with --history")
        if opts.text and opts.history:
            raise UsageError("--text does not go with --history")
        if opts.spider is not None:
            _print_reply(reader, opts)
            return
        url, snapshot = reader.page_meant_by(opts.url)
        if opts.history:
            _print_history(versions_of(reader.db, url), as_json=opts.json)
            return
        if opts.at is not None:
            snapshot = _version_at(versions_of(reader.db, url), opts.at).snapshot
        if opts.text:
            _print_text(reader, url, snapshot, reader.view_of(url, chosen_site(reader, opts)))
            return
        body = reader.documents.body_of(url, snapshot)
        if body is None:
            cause = "is damaged" if reader.documents.damaged else "was too large to download"
            raise UsageError(f"the body of {url} {cause}")
        _print_body(body, snapshot.content_type)


def _print_reply(reader: StoreReader, opts: argparse.Namespace) -> None:
    if opts.text:
        raise UsageError("--text does not go with --spider")
    spider, url = reader.project_meant_by(opts.spider), reader.url_meant_by(opts.url)
    if (reply := last_reply(reader.db, spider, url)) is None:
        raise UsageError(f"no answer for {url} is stored for {spider}")
    headers = {name.lower(): value for name, value in reply.headers}
    if "location" in headers and reply.status_code in REDIRECT_STATUSES:
        raise UsageError(f"{url} redirected to {resolve(url, headers['location'])}")
    try:
        body = decompress(reply.body, headers.get("content-encoding", ""), _LARGEST_SHOWN)
    except DamagedBodyError:
        body = None
    _print_body(reply.body if body is None else body, headers.get("content-type"))


def _print_history(versions: list[Version], *, as_json: bool) -> None:
    columns = ("version", "time", "size", "content_type")
    spelled = iso_time if as_json else shown_time
    rows = [(each.number, spelled(each.time), each.size, each.content_type) for each in versions]
    if as_json:
        write_json((dict(zip(columns, row, strict=True)) for row in rows), sys.stdout)
    else:
        print_table([column.replace("_", " ") for column in columns], rows)


def _version_at(versions: list[Version], typed: str) -> Version:
    if typed.isascii() and typed.isdigit():
        found = [version for version in versions if str(version.number) == typed]
    else:
        try:
            until = parse_span(typed, time.time())[1]
        except ValueError as error:
            raise UsageError(f"bad --at {typed}: {error}, or a version's number") from None
        found = [version for version in versions if round(version.time, 3) <= until]
    if not found:
        raise UsageError(f"no version is stored for --at {typed}; --history lists them")
    return found[-1]


def _print_text(reader: StoreReader, url: str, snapshot: Snapshot, view: View) -> None:
    document = reader.document(url, snapshot, view)
    if document.is_unmatched:
        raise UsageError(f"select matches nothing in {url}")
    if document.blocks is None:
        raise UsageError(f"{url} has no text that can be read, so each of its bytes counts")
    for block in view.template.content_of(document):
        print(printable(line_of(block)))


def _print_body(body: bytes, content_type: str | None) -> None:
    """Prints the very bytes to a pipe, and to a terminal text that cannot steer it."""
    if not is_terminal():
        sys.stdout.buffer.write(body)
    elif is_readable(content_type, body):
        print("\n".join(map(printable, decode(body, content_type)[1].splitlines())))
    else:
        raise UsageError(f"the body is {content_type or 'no text'}: send it to a file with > FILE")
