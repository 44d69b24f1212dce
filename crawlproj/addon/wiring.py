"""Adds the add-on's parts to a project's settings."""

import logging
import os
import sys
from contextlib import closing

from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured
from scrapy.settings import BaseSettings
from scrapy.utils.asyncio import is_asyncio_available

from crawlproj.addon.collector import Results
from crawlproj.addon.options import (
    STORED_NAME,
    SavingSpider,
    emits_only_changes,
    identity_rules_of,
    worker_class,
)
from crawlproj.addon.pipeline import EmitPipeline
from crawlproj.addon.replay import ReplayMiddleware
from crawlproj.addon.spider_records import Owner, stored_name
from crawlproj.addon.tracking import CallbackMiddleware, OutcomeMiddleware
from crawlproj.addon.unreached import UnreachedPages
from crawlproj.common.text import printable
from crawlproj.crawl.scheduler import StoreDrivenSpider
from crawlproj.errors import CrawlError
from crawlproj.extensions import Component
from crawlproj.middlewares.freshness import FreshnessMiddleware, default_max_age
from crawlproj.store.opening import LEAVE_STORE_ALONE, open_store, store_location
from crawlproj.store.thread import StoreThread

logger = logging.getLogger(__name__)

_PARTS = (
    ("EXTENSIONS", StoreThread, 20),
    ("EXTENSIONS", Results, 25),
    ("EXTENSIONS", UnreachedPages, 26),
    ("DOWNLOADER_MIDDLEWARES", OutcomeMiddleware, 905),
    # Past cookies, logins and the check for private addresses; and before redirects, so that it sees each.
    ("DOWNLOADER_MIDDLEWARES", ReplayMiddleware, 910),
    ("SPIDER_MIDDLEWARES", CallbackMiddleware, 10_000),
    ("ITEM_PIPELINES", EmitPipeline, -10_000),
)


class Addon(Component):
    """The class that a project names in `ADDONS`. It checks the settings, and adds the components."""

    def update_settings(self, settings: BaseSettings) -> None:
        if _is_debugging(self._crawler) or isinstance(self._crawler.spider, StoreDrivenSpider):
            raise NotConfigured
        if not is_asyncio_available():
            raise NotConfigured("it needs Scrapy's default asyncio reactor: remove TWISTED_REACTOR")
        try:
            self._check(settings)
        except CrawlError as error:
            if "scrapy.cmdline" not in sys.modules:
                raise
            # Scrapy's commands would bury the cause in a traceback.
            logger.critical("%s", printable(str(error)))
            raise SystemExit(error.exit_code) from None
        for group, part, priority in _PARTS:
            settings.setdefault_in_component_priority_dict(group, part, priority)
        # It skips the fresh pages that the add-on replays.
        settings.set_in_component_priority_dict("DOWNLOADER_MIDDLEWARES", FreshnessMiddleware, None)

    def _check(self, settings: BaseSettings) -> None:
        default_max_age(settings, 0)
        emits_only_changes(settings)
        worker_class(settings)
        identity_rules_of(self._crawler.spider)
        assert self._crawler.spider
        name = self._crawler.spider.name
        with closing(open_store(store_location(settings))) as db:
            if not isinstance(self._crawler.spider, SavingSpider):
                name = stored_name(db, name, Owner(settings["BOT_NAME"], os.environ.get("SCRAPY_PROJECT")))
        settings.set(STORED_NAME, name, priority="cmdline")


def _is_debugging(crawler: Crawler) -> bool:
    """Whether the command is `shell`, `fetch`, `parse` or `check`, which Scrapy does not tell an add-on.

    The shell has made no spider yet, and the other three have replaced the spider's `start` with their own.
    """
    if crawler.spider is None or crawler.settings.getbool(LEAVE_STORE_ALONE):
        return True
    return getattr(crawler.spider.start, "__module__", "").startswith("scrapy.commands.")
