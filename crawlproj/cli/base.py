"""Base classes and argument helpers for the commands that are no plain crawl."""

import argparse
import signal
import sys
import time
from abc import abstractmethod
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NoReturn, TypeVar

from scrapy.commands import ScrapyCommand

from crawlproj.changes.reader import StoreReader
from crawlproj.cli.appending import whole_output
from crawlproj.cli.output import abandon_output, exit_with
from crawlproj.common.text import program, without_password
from crawlproj.common.times import parse_span
from crawlproj.common.user_input import whole_number
from crawlproj.errors import CrawlError, IncompleteError, OutputError, UsageError
from crawlproj.extensions.exit_status import as_crawl_error
from crawlproj.sites.registry import Site
from crawlproj.store.database import Database
from crawlproj.store.opening import open_existing, open_store, store_location

Value = TypeVar("Value")


class PlainCommand(ScrapyCommand):
    """A command that reports any failure in one line. A subclass's docstring is its line in the help."""

    requires_crawler_process = False
    usage = ""

    def syntax(self) -> str:
        return self.usage

    def short_desc(self) -> str:
        return " ".join((self.__doc__ or "").split()).partition(". ")[0].removesuffix(".")

    def long_desc(self) -> str:
        return " ".join((self.__doc__ or "").split())

    @abstractmethod
    def add_arguments(self, parser: argparse.ArgumentParser) -> None: ...

    @abstractmethod
    def work(self, opts: argparse.Namespace) -> None: ...

    def needs_to_be_read(self, opts: argparse.Namespace) -> bool:
        """Whether it is an error if the reader of the output leaves early."""
        return False

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        self.add_arguments(parser)
        super().add_options(parser)
        parser.usage = (parser.usage or "").replace("scrapy", program(), 1)
        parser.error = _refuse  # type: ignore[method-assign]

    @property
    def location(self) -> str:
        assert self.settings is not None
        return store_location(self.settings)

    @contextmanager
    def looking(self) -> Iterator[StoreReader]:
        """Opens the store read-only, for a command that takes its own snapshots."""
        with closing(open_existing(self.location, to_write=False)) as db:
            yield StoreReader(db)

    @contextmanager
    def reading(self) -> Iterator[StoreReader]:
        """Opens the store to see one state of it throughout."""
        with self.looking() as reader, reader.db.snapshot():
            yield reader

    @contextmanager
    def writing(self, *, create: bool = False) -> Iterator[StoreReader]:
        """Opens the store for a command that makes its own transactions."""
        with closing(
            open_store(self.location) if create else open_existing(self.location, to_write=True)
        ) as db:
            yield StoreReader(db)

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
            if isinstance(error, BrokenPipeError) and not self.needs_to_be_read(opts):
                # The reader has seen enough, as `head` does. A shell reports this code for any tool then.
                sys.exit(128 + signal.SIGPIPE)
            exit_with(OutputError(f"cannot write {error.filename or 'the output'}: {error.strerror}"))
        except Exception as error:
            if opts.loglevel == "DEBUG" and not isinstance(error, CrawlError):
                raise
            exit_with(as_crawl_error(error))


class ReportCommand(PlainCommand):
    """A command that works on an existing store."""

    @abstractmethod
    def report(self, reader: StoreReader, opts: argparse.Namespace) -> None: ...

    def writes(self, opts: argparse.Namespace) -> bool:
        return False

    def work(self, opts: argparse.Namespace) -> None:
        if self.writes(opts):
            with self.writing() as reader:
                self.report(reader, opts)
        else:
            with self.reading() as reader, whole_output():
                self.report(reader, opts)


class GroupCommand(PlainCommand):
    """A command with subcommands, such as `scrapy feeds add`. Scrapy's global options may stand anywhere."""

    @abstractmethod
    def add_subcommands(self) -> None:
        """Calls `subcommand` for each."""

    def subcommand(
        self, syntax: str, work: Callable[[argparse.Namespace], None], meaning: str
    ) -> argparse.ArgumentParser:
        """Declares a subcommand, such as `add URL`, and returns its parser."""
        parser = self._subparsers.add_parser(syntax.split()[0], help=meaning, description=f"{meaning}.")
        parser.set_defaults(work=work, syntax=f"{self._parser.prog} {syntax}")
        parser.error = _refuse  # type: ignore[method-assign]
        return parser

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        # Scrapy's parser takes the global options, and leaves the rest to ours.
        parser.add_argument("-h", "--help", action="store_true")
        name, epilog = (
            type(self).__module__.rpartition(".")[2],
            "Scrapy's global options apply too, such as -s.",
        )
        self._parser = argparse.ArgumentParser(
            f"{program()} {name}", description=self.long_desc(), epilog=epilog
        )
        self._parser.error = _refuse  # type: ignore[method-assign]
        self._subparsers = self._parser.add_subparsers(required=True)
        self.add_subcommands()

    def process_options(self, args: list[str], opts: argparse.Namespace) -> None:
        super().process_options(args, opts)
        words, args[:] = args + ["--help"] * opts.help, []
        choices = self._subparsers.choices
        name = next((word for word in words if not word.startswith("-")), None)
        if name not in choices:
            if opts.help:
                self._parser.parse_args(["--help"])
            _refuse(f"begin with one of {', '.join(choices)}")
        words.remove(name)
        _, unknown = choices[name].parse_known_intermixed_args(words, opts)
        # A stray word is not repeated, as it may hold a secret.
        if flags := [word.partition("=")[0][:30] for word in unknown if word.startswith("-")]:
            _refuse(f"{flags[0]} does not go with {name}; --help lists the options")
        if unknown:
            _refuse(f"write it as {opts.syntax}")

    def work(self, opts: argparse.Namespace) -> None:
        opts.work(opts)


def add_json_option(parser: argparse._ActionsContainer) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON Lines")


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


def number_from(least: int, most: int | None = None) -> Callable[[str], int]:
    """The argument type for a whole number in a range."""
    return checked(lambda text: whole_number(text, least, most))


@checked
def cursor_name(text: str) -> str:
    if not text.strip() or not text.isprintable():
        raise ValueError("a cursor needs a name that can be printed")
    return text


@checked
def moment(text: str) -> float:
    return parse_span(text, time.time())[0]


def _refuse(message: str) -> NoReturn:
    exit_with(UsageError(without_password(message)))
