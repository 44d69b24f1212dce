"""What the fork server imports, so that a child starts at once and shares the memory."""

import gc
from contextlib import suppress
from importlib import import_module

from scrapy.utils.project import get_project_settings

from crawlproj.extensions.tuning import import_components

_MODULES = [
    "crawlproj.service.jobs",
    "crawlproj.spiders.feeds",
    "crawlproj.spiders.site",
    "crawlproj.pipelines",
    "pebble",
    "uvloop",
]

# The settings come first, as they keep tldextract off the network.
import_components(get_project_settings())
for name in _MODULES:
    with suppress(ImportError):
        import_module(name)
gc.freeze()
