"""`scrapy prune`: frees the room that old versions take."""

import argparse
import time

from crawlproj.changes import removal
from crawlproj.changes.reader import StoreReader
from crawlproj.cli.base import ReportCommand, moment, number_from
from crawlproj.common.text import counted, rough_size


class Command(ReportCommand):
    """Drop old versions of pages. Those that the last diff or a cursor needs always stay."""

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument(
            "--keep",
            type=number_from(1),
            default=removal.VERSIONS_KEPT,
            metavar="N",
            help=f"versions of each page ({removal.VERSIONS_KEPT})",
        )
        parser.add_argument(
            "--older-than", type=moment, metavar="WHEN", help="only those older than this (90d)"
        )

    def writes(self, opts: argparse.Namespace) -> bool:
        return True

    def report(self, reader: StoreReader, opts: argparse.Namespace) -> None:
        db = reader.db
        size = db.size()
        removed = removal.prune(db, opts.keep, time.time() if opts.older_than is None else opts.older_than)
        leftovers = f" and {counted(removed.changes, 'change')} of forgotten URLs" if removed.changes else ""
        freed = rough_size(max(0, size - db.size()))
        print(f"Removed {counted(removed.versions, 'version')}{leftovers}, and freed {freed}.")
