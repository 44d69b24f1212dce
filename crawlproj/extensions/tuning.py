"""Takes away work that Scrapy and Python would do for nothing in a crawl."""

import gc
import logging
from typing import Any, Self

from scrapy import logformatter
from scrapy.crawler import Crawler
from scrapy.settings import BaseSettings, Settings
from scrapy.utils.conf import build_component_list
from scrapy.utils.misc import load_object

# Each costs time on every page.
_IDLE_COMPONENTS = {
    "DOWNLOADER_MIDDLEWARES_BASE": [
        "scrapy.downloadermiddlewares.offsite.OffsiteMiddleware",
        "scrapy.downloadermiddlewares.redirect.MetaRefreshMiddleware",
    ],
    "SPIDER_MIDDLEWARES_BASE": [
        "scrapy.spidermiddlewares.start.StartSpiderMiddleware",
        "scrapy.spidermiddlewares.httperror.HttpErrorMiddleware",
        "scrapy.spidermiddlewares.urllength.UrlLengthMiddleware",
        "scrapy.spidermiddlewares.depth.DepthMiddleware",
        "scrapy.spidermiddlewares.metacopy.MetaCopyDetectionMiddleware",
    ],
}
# Switched off, these still cost a fifth of a second to import.
_SERVERS = {
    "REMOTE_CONTROL_ENABLED": "scrapy.extensions.remote_control.RemoteControl",
    "TELNETCONSOLE_ENABLED": "scrapy.extensions.telnet.TelnetConsole",
}


class LogFormatter(logformatter.LogFormatter):
    """A formatter that builds the log records for each page and item only at the level DEBUG."""

    _is_wanted = True

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        formatter = cls()
        formatter._is_wanted = crawler.settings.get("LOG_LEVEL") in ("DEBUG", logging.DEBUG)
        return formatter

    def crawled(self, *args: Any) -> Any:
        return super().crawled(*args) if self._is_wanted else None

    def scraped(self, *args: Any) -> Any:
        return super().scraped(*args) if self._is_wanted else None


def drop_idle_components(settings: BaseSettings) -> None:
    """Takes needless components off Scrapy's base lists. A user who names one still gets it."""
    for group, idle in _IDLE_COMPONENTS.items():
        for path in idle:
            settings[group].pop(path, None)
    for switch, path in _SERVERS.items():
        if not settings.getbool(switch):
            settings["EXTENSIONS_BASE"].pop(path, None)


def tune_garbage_collector() -> None:
    """Collects garbage less often. What exists by now lives to the end, and a page's objects die with it."""
    gc.freeze()
    gc.set_threshold(20_000)


def import_components(settings: Settings) -> None:
    """Imports a crawl's components before workers are forked, so that they share the time and memory."""
    settings = settings.copy()
    drop_idle_components(settings)
    load_object(settings.getdict("DOWNLOAD_HANDLERS")["http"])
    for group in ("EXTENSIONS", "DOWNLOADER_MIDDLEWARES", "SPIDER_MIDDLEWARES"):
        for path in build_component_list(settings.get_component_priority_dict_with_base(group)):
            if isinstance(path, str) and path.startswith(("scrapy.", "crawlproj.")):
                load_object(path)
