"""`scrapy export`: writes the corpus to a file or a folder."""

import argparse
import io
import os
import sys
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, TextIO

from crawlproj.changes.omissions import update_omissions
from crawlproj.changes.reader import StoreReader
from crawlproj.cli.appending import end_torn_line, whole_output
from crawlproj.cli.base import (
    PlainCommand,
    add_site_option,
    checked,
    chosen_site,
    cursor_name,
    refuse_the_store_itself,
)
from crawlproj.cli.output import is_terminal, tell, wait_until_output_is_read
from crawlproj.common.files import output_to, replacing, write_csv, write_json
from crawlproj.common.text import counted
from crawlproj.common.user_input import whole_number
from crawlproj.corpus.conversion import Converter, Form
from crawlproj.corpus.cursor_rows import lacking_rows
from crawlproj.corpus.replicas import Replica, ReplicaKind, has_replica
from crawlproj.corpus.rows import CSV_COLUMNS, DEFAULT_SECTION_SIZE, Row, all_rows
from crawlproj.errors import IncompleteError, OutputError, UsageError
from crawlproj.sites.registry import id_of
from crawlproj.store.copies import discard_damaged

_FILE_FORMATS = ("jsonl", "csv", "warc")
_SMALLEST_SECTION = 100
_MOST_NAMED = 20


class Command(PlainCommand):
    """Write the sites' documents to a file, or keep a Markdown folder or an index in step."""

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("destination", metavar="DEST", help="a file, - for standard output, or a folder")
        parser.add_argument(
            "--format",
            type=str.lower,
            choices=[*_FILE_FORMATS, "markdown"],
            help="by default, DEST's extension",
        )
        add_site_option(parser)
        parser.add_argument(
            "--cursor",
            type=cursor_name,
            metavar="NAME",
            help="only what differs from the last export under this name",
        )
        parser.add_argument("--sections", action="store_true", help="a row for each section of a page")
        parser.add_argument(
            "--section-size",
            type=_section_size,
            metavar="N",
            help=f"split sections of more than N characters ({DEFAULT_SECTION_SIZE})",
        )
        parser.add_argument("--no-links", action="store_true", help="leave link targets out of Markdown")

    def needs_to_be_read(self, opts: argparse.Namespace) -> bool:
        return opts.cursor is not None

    def work(self, opts: argparse.Namespace) -> None:
        opts.format = opts.format or _format_by_extension(opts.destination)
        _check_destination(opts.destination, opts.format)
        form = _form_of(opts)
        try:
            self._export(form, opts)
        except OSError as error:
            if opts.destination == "-":
                raise
            raise OutputError(f"cannot write to {opts.destination}: {error.strerror}") from None

    def _export(self, form: Form, opts: argparse.Namespace) -> None:
        with self.reading() as reader:
            refuse_the_store_itself(opts.destination, reader.db)
            is_writable = reader.db.may_be_written()
        if opts.cursor is not None:
            with self.writing() as reader:
                reader = _write_lacking(reader, form, opts)
        elif opts.format == "markdown":
            with self.writing() if is_writable else self.looking() as reader:
                reader = _update_folder(reader, form, opts, is_kept=is_writable)
        else:
            if is_writable:
                with self.writing() as reader:
                    update_omissions(reader.db)
            with self.reading() as reader, whole_output():
                _write_all(reader, form, opts)
        if damaged := reader.documents.damaged:
            self._have_fetched_again(damaged)

    def _have_fetched_again(self, damaged: dict[str, str]) -> None:
        for url in damaged.values():
            tell(f"The stored body of {url} is damaged. The next crawl fetches it again.")
        with self.writing() as writer, writer.db.transaction():
            discard_damaged(writer.db, list(damaged))
        raise IncompleteError(f"incomplete: the text of {counted(len(damaged), 'page')} is missing")


@checked
def _section_size(text: str) -> int:
    if (size := whole_number(text)) < _SMALLEST_SECTION:
        raise ValueError(f"give at least {_SMALLEST_SECTION} characters")
    return size


def _format_by_extension(destination: str) -> str:
    if destination.endswith("/"):
        return "markdown"
    extension = Path(destination.removesuffix(".gz")).suffix[1:].lower()
    if extension not in _FILE_FORMATS:
        raise UsageError("say which format with --format jsonl, csv, markdown or warc")
    return extension


def _check_destination(destination: str, kind: str) -> None:
    if not destination or (destination == "-" if kind == "markdown" else destination.endswith("/")):
        raise UsageError(f"name the {'folder' if kind == 'markdown' else 'file'} to write to")
    if destination == "-" and kind == "warc" and is_terminal():
        raise UsageError("a WARC holds raw bodies: name a file to write to")
    if destination.endswith(".gz") and kind in ("jsonl", "csv"):
        raise UsageError("only a WARC is compressed: export to - and pipe it through gzip")


def _form_of(opts: argparse.Namespace) -> Form:
    size = opts.section_size or (DEFAULT_SECTION_SIZE if opts.sections else None)
    if opts.format != "jsonl" and (size or opts.cursor is not None):
        raise UsageError(f"{'--sections' if size else '--cursor'} goes with --format jsonl only")
    has_markdown = opts.format in ("jsonl", "markdown")
    if opts.no_links and not has_markdown:
        raise UsageError("--no-links goes with --format markdown or jsonl")
    return Form(has_markdown, not opts.no_links, opts.format != "markdown" and not size, size)


def _write_all(reader: StoreReader, form: Form, opts: argparse.Namespace) -> None:
    site = chosen_site(reader, opts)
    converter = Converter(reader, site, form)
    with output_to(opts.destination) as file:
        if opts.format == "warc":
            from crawlproj.corpus.warc import write_warc

            count = write_warc(reader, site, file, compressed=opts.destination.endswith(".gz"))
        else:
            rows = all_rows(reader.db, id_of(site), converter, form)
            with _as_text(file) as text:
                count = write_csv(CSV_COLUMNS, rows, text) if opts.format == "csv" else write_json(rows, text)
    _name_unmatched(converter.unmatched)
    tell(f"Exported {counted(count, 'section' if form.section_size else 'page')}.")


def _write_lacking(reader: StoreReader, form: Form, opts: argparse.Namespace) -> StoreReader:
    """Returns the reader that met the bodies."""
    site = _followed_site(reader, ReplicaKind.CURSOR, opts.cursor, opts)
    replica = Replica(reader.db, ReplicaKind.CURSOR, opts.cursor, site, form)
    with replica.updating():
        count = _hand_over(lacking_rows(replica), opts.destination)
    _name_unmatched(replica.converter.unmatched)
    tell(f"Exported {counted(count, 'row')} for the cursor {opts.cursor}.")
    return replica.reader


def _followed_site(reader: StoreReader, kind: ReplicaKind, name: str, opts: argparse.Namespace) -> str | None:
    # Once a site is forgotten, its replicas have yet to drop its pages.
    if opts.site and has_replica(reader.db, kind, name, opts.site):
        return str(opts.site)
    site = chosen_site(reader, opts)
    return site.name if site else None


def _hand_over(rows: Iterable[Row], destination: str) -> int:
    """Writes the rows, and returns once they are on disk or have been read from the pipe."""
    if destination == "-":
        with whole_output():
            end_torn_line()
            count = write_json(rows, sys.stdout)
            wait_until_output_is_read()
        return count
    with replacing(Path(destination)) as file, _as_text(file) as text:
        count = write_json(rows, text)
        text.flush()
        if Path(file.name).is_file():
            os.fsync(file.fileno())
    return count


def _update_folder(
    reader: StoreReader, form: Form, opts: argparse.Namespace, *, is_kept: bool
) -> StoreReader:
    """Returns the reader that met the bodies."""
    from crawlproj.corpus.markdown_folder import MarkdownFolder

    path = Path(opts.destination)
    site = _followed_site(reader, ReplicaKind.FOLDER, str(path.resolve()), opts)
    folder = MarkdownFolder(reader.db, path, site, form, is_kept=is_kept)
    counts = folder.update()
    _name_unmatched(folder.unmatched)
    tell(f"{path}: {', '.join(f'{counts[name]:,} {name}' for name in ('written', 'unchanged', 'removed'))}.")
    return folder.replica.reader


def _name_unmatched(urls: Collection[str]) -> None:
    if urls:
        tell(
            f"select or select_json matches nothing on {counted(len(urls), 'page')}, so no text is exported:"
        )
    for url in sorted(urls)[:_MOST_NAMED]:
        tell(f"  {url}")
    if len(urls) > _MOST_NAMED:
        tell(f"  and {len(urls) - _MOST_NAMED:,} more")


@contextmanager
def _as_text(file: BinaryIO) -> Iterator[TextIO]:
    text = io.TextIOWrapper(file, encoding="utf-8", errors="replace", newline="")
    yield text
    text.detach()
