"""`scrapy shell`: always downloads, and offers the store to read as `cache`."""

import argparse
import sqlite3
from typing import Any

from scrapy import exceptions
from scrapy.commands import shell

from crawlproj.cli.crawling import prepare_to_debug, report_failure
from crawlproj.common.text import without_password
from crawlproj.errors import CrawlError, IncompleteError, UsageError
from crawlproj.fetching.failures import describe
from crawlproj.store.cache import Cache, StoreView
from crawlproj.store.opening import open_to_look, store_location

_DOWNLOAD_ERRORS = (
    exceptions.CannotResolveHostError,
    exceptions.DownloadCancelledError,
    exceptions.DownloadConnectionRefusedError,
    exceptions.DownloadFailedError,
    exceptions.DownloadTimeoutError,
    exceptions.ResponseDataLossError,
)


class Command(shell.Command):
    """Opens Scrapy's shell on one URL."""

    _cache: StoreView

    def syntax(self) -> str:
        return "[url]"

    def long_desc(self) -> str:
        return "Interactive console for a URL. cache.lookup(url) and cache.body(url) read the store."

    def process_options(self, args: list[str], opts: argparse.Namespace) -> None:
        super().process_options(args, opts)
        prepare_to_debug(self)

    def run(self, args: list[str], opts: argparse.Namespace) -> None:
        url = without_password(args[0]) if args else ""
        try:
            self._cache = self._read_only_cache()
            super().run(args, opts)
        except CrawlError as error:
            report_failure(self, error)
        except exceptions.NotSupported:
            report_failure(self, UsageError(f"cannot fetch {url}: not an http or https URL"))
        except _DOWNLOAD_ERRORS as error:
            report_failure(self, IncompleteError(f"cannot fetch {url}: {describe(error)}"))

    def update_vars(self, vars: dict[str, Any]) -> None:
        vars["cache"] = self._cache

    def _read_only_cache(self) -> StoreView:
        assert self.settings is not None
        if existing := open_to_look(store_location(self.settings)):
            return StoreView(existing)
        empty = Cache(sqlite3.connect(":memory:"))
        empty.initdb()
        return empty
