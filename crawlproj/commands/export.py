"""`scrapy export`: writes the live pages to a file or a folder."""

import argparse
import io
from pathlib import Path
from typing import BinaryIO

from crawlproj.changes.reader import StoreReader
from crawlproj.cli.base import ReportCommand, add_site_option, chosen_site, refuse_the_store_itself
from crawlproj.cli.output import is_terminal, tell
from crawlproj.common.files import output_to, write_csv, write_json
from crawlproj.common.text import counted
from crawlproj.corpus.pages import CSV_COLUMNS, page_rows
from crawlproj.errors import IncompleteError, OutputError, UsageError
from crawlproj.sites.registry import Site
from crawlproj.store.copies import discard_damaged

_FILE_FORMATS = ("jsonl", "csv", "warc")


class Command(ReportCommand):
    """Write the live pages to a file, or keep a Markdown folder in step."""

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("destination", metavar="DEST", help="a file, - for standard output, or a folder")
        parser.add_argument(
            "--format",
            type=str.lower,
            choices=[*_FILE_FORMATS, "markdown"],
            help="by default, DEST's extension",
        )
        add_site_option(parser)

    def report(self, reader: StoreReader, opts: argparse.Namespace) -> None:
        site, destination = chosen_site(reader, opts), opts.destination
        form = opts.format or _format_by_extension(destination)
        _check_destination(destination, form)
        refuse_the_store_itself(destination, reader.db)
        self._export(reader, site, form, destination)
        if damaged := reader.documents.damaged:
            self._have_fetched_again(damaged)

    def _have_fetched_again(self, damaged: dict[str, str]) -> None:
        for url in damaged.values():
            tell(f"The stored body of {url} is damaged. The next crawl fetches it again.")
        with self.writing() as writer, writer.db.transaction():
            discard_damaged(writer.db, list(damaged))
        raise IncompleteError(f"incomplete: the text of {counted(len(damaged), 'page')} is missing")

    def _export(self, reader: StoreReader, site: Site | None, form: str, destination: str) -> None:
        try:
            if form == "markdown":
                _update_folder(reader, site, Path(destination))
                return
            with output_to(destination) as file:
                count = _write(reader, site, form, file, compressed=destination.endswith(".gz"))
        except OSError as error:
            if destination == "-":
                raise
            raise OutputError(f"cannot write to {destination}: {error.strerror}") from None
        tell(f"Exported {counted(count, 'page')}.")


def _format_by_extension(destination: str) -> str:
    if destination.endswith("/"):
        return "markdown"
    extension = Path(destination.removesuffix(".gz")).suffix[1:].lower()
    if extension not in _FILE_FORMATS:
        raise UsageError("say which format with --format jsonl, csv, markdown or warc")
    return extension


def _check_destination(destination: str, form: str) -> None:
    if not destination or (destination == "-" if form == "markdown" else destination.endswith("/")):
        raise UsageError(f"name the {'folder' if form == 'markdown' else 'file'} to write to")
    if destination == "-" and form == "warc" and is_terminal():
        raise UsageError("a WARC holds raw bodies: name a file to write to")
    if destination.endswith(".gz") and form in ("jsonl", "csv"):
        raise UsageError("only a WARC is compressed: export to - and pipe it through gzip")


def _update_folder(reader: StoreReader, site: Site | None, folder: Path) -> None:
    from crawlproj.corpus.markdown_folder import MarkdownFolder

    counts = MarkdownFolder(reader, folder).update(site)
    tell(
        f"{folder}: "
        + ", ".join(f"{counts[name]:,} {name}" for name in ("written", "unchanged", "removed"))
        + "."
    )


def _write(reader: StoreReader, site: Site | None, form: str, file: BinaryIO, *, compressed: bool) -> int:
    if form == "warc":
        from crawlproj.corpus.warc import write_warc

        return write_warc(reader, site, file, compressed=compressed)
    text = io.TextIOWrapper(file, encoding="utf-8", errors="replace", newline="")
    rows = page_rows(reader, site)
    count = write_csv(CSV_COLUMNS, rows, text) if form == "csv" else write_json(rows, text)
    text.detach()
    return count
