"""What the forks in `forked` start with."""

import gc
from contextlib import suppress
from functools import cache
from importlib import import_module

from scrapy.utils.misc import walk_modules_iter

# The settings come first, as they keep tldextract off the network.
_MODULES = """
crawlproj.settings crawlproj.__main__ crawlproj.launching crawlproj.pipelines
crawlproj.store.dialects.postgresql feedparser pebble uvloop tests.support.forked
encodings.charmap encodings.cp1252 encodings.idna encodings.utf_8_sig rapidfuzz.distance resource
multiprocessing.popen_fork multiprocessing.popen_forkserver multiprocessing.synchronize
scrapy.core.downloader.handlers.http11 scrapy.exporters scrapy.pqueues scrapy.squeues scrapy.statscollectors
"""
_PACKAGES = """
crawlproj.commands crawlproj.crawl crawlproj.extensions crawlproj.middlewares crawlproj.notify
crawlproj.addon crawlproj.chain crawlproj.content crawlproj.corpus crawlproj.fetching crawlproj.spiders
scrapy.commands scrapy.downloadermiddlewares scrapy.spidermiddlewares
"""
_EXTENSIONS = """
closespider corestats logcount logstats memdebug memusage remote_control spiderstate telnet throttle
"""

for name in [*_MODULES.split(), *(f"scrapy.extensions.{each}" for each in _EXTENSIONS.split())]:
    with suppress(ImportError):
        import_module(name)
for name in _PACKAGES.split():
    list(walk_modules_iter(name))
import_module("apprise").Apprise.instantiate("json://localhost")

# Every command asks these what is installed, which is much of a short one's time.
cmdline, versions = import_module("scrapy.cmdline"), import_module("scrapy.utils.versions")
cmdline.entry_points, versions.version = cache(cmdline.entry_points), cache(versions.version)
cmdline._get_commands_from_entry_points(inproject=True)
versions.get_versions()
# This fills the caches of `issubclass`.
list(cmdline._iter_command_classes("scrapy.commands"))
list(cmdline._iter_command_classes("crawlproj.commands"))
gc.freeze()
