"""`scrapy results`: prints what a spider or a chain has stored."""

import argparse
import sys

from crawlproj.addon.result_reports import result_rows, result_table
from crawlproj.changes.reader import StoreReader
from crawlproj.cli.base import ReportCommand
from crawlproj.common.files import write_csv, write_json


class Command(ReportCommand):
    """Print the current results of a spider or a chain."""

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("spider", metavar="SPIDER", help="a spider's name, or a chain's project")
        form = parser.add_mutually_exclusive_group()
        form.add_argument("--json", action="store_true", help="print JSON Lines (the default)")
        form.add_argument("--csv", action="store_true", help="print CSV, with a column for each field")

    def report(self, reader: StoreReader, opts: argparse.Namespace) -> None:
        project = reader.project_meant_by(opts.spider)
        if opts.csv:
            write_csv(*result_table(reader.db, project), sys.stdout)
        else:
            write_json(result_rows(reader.db, project), sys.stdout)
