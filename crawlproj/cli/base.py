"""The bases of the commands that do not crawl."""

import argparse
import sys
import time
from abc import abstractmethod
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import NoReturn, TypeVar

from scrapy.commands import ScrapyCommand

from crawlproj.changes.reader import StoreReader
from crawlproj.cli.output import abandon_output, exit_with
from crawlproj.common.text import program, without_password
from crawlproj.common.times import parse_span
from crawlproj.errors import CrawlError, IncompleteError, OutputError, UsageError
from crawlproj.extensions.exit_status import as_crawl_error
from crawlproj.sites.registry import Site
from crawlproj.store.database import Database
from crawlproj.store.opening import open_existing, store_location

Value = TypeVar("Value")


class PlainCommand(ScrapyCommand):
    """Whatever fails, it says so in one line."""

    requires_crawler_process = False

    @abstractmethod
    def add_arguments(self, parser: argparse.ArgumentParser) -> None: ...

    @abstractmethod
    def work(self, opts: argparse.Namespace) -> None: ...

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        self.add_arguments(parser)
        super().add_options(parser)
        parser.usage = (parser.usage or "").replace("scrapy", program(), 1)
        parser.error = _refuse  # type: ignore[method-assign]

    def run(self, args: list[str], opts: argparse.Namespace) -> None:
        if args:
            fault = "there is no option" if args[0].startswith("-") else "cannot place"
            _refuse(f"{fault} {args[0]}; --help lists the options")
        try:
            sys.stdout.reconfigure(encoding="utf-8", errors="replace", write_through=False)  # type: ignore[union-attr]
            self.work(opts)
            sys.stdout.flush()
        except KeyboardInterrupt:
            exit_with(IncompleteError("interrupted"))
        except OSError as error:
            abandon_output()
            exit_with(OutputError(f"cannot write {error.filename or 'the output'}: {error.strerror}"))
        except Exception as error:
            if opts.loglevel == "DEBUG" and not isinstance(error, CrawlError):
                raise
            exit_with(as_crawl_error(error))


class ReportCommand(PlainCommand):
    @abstractmethod
    def report(self, reader: StoreReader, opts: argparse.Namespace) -> None: ...

    def writes(self, opts: argparse.Namespace) -> bool:
        """A command that does not write sees one state of the store throughout."""
        return False

    def work(self, opts: argparse.Namespace) -> None:
        assert self.settings is not None
        db = open_existing(store_location(self.settings), to_write=self.writes(opts))
        with closing(db):
            if self.writes(opts):
                self.report(StoreReader(db), opts)
            else:
                with db.snapshot():
                    self.report(StoreReader(db), opts)


def add_site_option(parser: argparse._ActionsContainer, meaning: str = "only this site") -> None:
    parser.add_argument("--site", metavar="URL", help=f"{meaning}: its start URL, or its watch list's path")


def chosen_site(reader: StoreReader, opts: argparse.Namespace) -> Site | None:
    return None if opts.site is None else reader.site_meant_by(opts.site)


def refuse_the_store_itself(destination: str, db: Database) -> None:
    if str(Path(destination).resolve()) in (
        f"{Path(db.name).resolve()}{end}" for end in ("", "-wal", "-shm")
    ):
        raise UsageError(f"{destination} is the store itself")


def checked(read: Callable[[str], Value]) -> Callable[[str], Value]:
    """An argument type whose own words reach the user."""

    def read_or_refuse(text: str) -> Value:
        try:
            return read(text)
        except ValueError as error:
            raise argparse.ArgumentTypeError(f"{text}: {error}") from None

    return read_or_refuse


@checked
def moment(text: str) -> float:
    return parse_span(text, time.time())[0]


def _refuse(message: str) -> NoReturn:
    exit_with(UsageError(without_password(message)))


class Actions:
    def __init__(self, command: str, forms: dict[str, tuple[str, tuple[str, ...]]]) -> None:
        """For each action, what it acts on (`URL`, `[URL]`, `[URL...]` or nothing), and its flags."""
        self._command = command
        self._forms = forms
        self.names = list(forms)
        self.syntax = " | ".join(f"{action} {subject}".strip() for action, (subject, _) in forms.items())

    def take_subjects(self, args: list[str], opts: argparse.Namespace) -> list[str]:
        """Empties `args`. A wrong word is not repeated, as it may hold a secret."""
        subject, allowed = self._forms[opts.action]
        flags = {flag for _, each in self._forms.values() for flag in each if getattr(opts, flag) is not None}
        if stray := sorted(flags.difference(allowed)):
            exit_with(UsageError(f"--{stray[0].replace('_', '-')} does not go with {opts.action}"))
        if unknown := [word for word in args if word.startswith("-") and word not in ("-", "--")]:
            exit_with(
                UsageError(f"there is no option {unknown[0].partition('=')[0][:30]}; --help lists them")
            )
        subjects, args[:] = [word for word in args if word != "--"], []
        if (len(subjects) > bool(subject) and "..." not in subject) or (subject.isalpha() and not subjects):
            exit_with(UsageError(f"write it as {program()} {self._command} {opts.action} {subject}".rstrip()))
        return subjects
