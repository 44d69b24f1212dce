"""`scrapy store copy`: backs a store up, or moves it to another database."""

import argparse

from crawlproj.changes.reader import StoreReader
from crawlproj.cli.base import ReportCommand
from crawlproj.common.text import counted, printable
from crawlproj.store.backup import copy_to
from crawlproj.store.opening import name_of


class Command(ReportCommand):
    """Copy the whole store to a new file or PostgreSQL database."""

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("action", choices=["copy"])
        parser.add_argument("destination", metavar="DEST", help="a file's path, or a postgresql:// URL")

    def report(self, reader: StoreReader, opts: argparse.Namespace) -> None:
        counts = copy_to(reader.db, opts.destination)
        copied = ", ".join(
            counted(counts[f"{noun.lower()}s"], noun) for noun in ("site", "URL", "version", "change")
        )
        print(printable(f"Copied {copied} to {name_of(opts.destination)}"))
