"""`scrapy store copy`: backs a store up, or moves it to another database."""

import argparse
from contextlib import closing

from crawlproj.changes.reader import StoreReader
from crawlproj.cli.base import ReportCommand
from crawlproj.common.text import counted, printable
from crawlproj.store.backup import copy_store, refuse_if_filled
from crawlproj.store.opening import open_store, open_to_look


class Command(ReportCommand):
    """Copy the whole store to a new file or PostgreSQL database."""

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("action", choices=["copy"])
        parser.add_argument("destination", metavar="DEST", help="a file's path, or a postgresql:// URL")

    def report(self, reader: StoreReader, opts: argparse.Namespace) -> None:
        _refuse_if_in_use(opts.destination)
        with closing(open_store(opts.destination)) as destination:
            counts = copy_store(reader.db, destination)
        copied = ", ".join(
            counted(counts[f"{noun.lower()}s"], noun) for noun in ("site", "URL", "version", "change")
        )
        print(printable(f"Copied {copied} to {destination.name}"))


def _refuse_if_in_use(location: str) -> None:
    """Refuses a destination that holds data, before opening it to write would migrate it."""
    if existing := open_to_look(location):
        with closing(existing):
            refuse_if_filled(existing, ["urls"])
