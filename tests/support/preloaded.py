"""What the forks in `forked` start with."""

import gc
from contextlib import suppress
from importlib import import_module

from scrapy.utils.misc import walk_modules_iter

# The settings come first, as they keep tldextract off the network.
_MODULES = """
crawlproj.settings crawlproj.__main__ crawlproj.launching crawlproj.pipelines
crawlproj.store.dialects.postgresql feedparser uvloop
scrapy.core.downloader.handlers.http11 scrapy.extensions.remote_control scrapy.extensions.telnet
"""
_PACKAGES = """
crawlproj.commands crawlproj.crawl crawlproj.extensions crawlproj.middlewares crawlproj.notify
crawlproj.spiders scrapy.commands scrapy.downloadermiddlewares scrapy.spidermiddlewares
"""

for name in _MODULES.split():
    with suppress(ImportError):
        import_module(name)
for name in _PACKAGES.split():
    list(walk_modules_iter(name))
import_module("apprise").Apprise.instantiate("json://localhost")
gc.freeze()
