"""Recognises the requests that go to a browser or a rendering service, which the add-on leaves alone."""

import re

from scrapy import Request
from scrapy.settings import BaseSettings

_BROWSER_KEYS = ("playwright", "pyppeteer", "puppeteer_request", "splash", "zyte_api", "zyte_api_automap")
_BROWSER_PACKAGES = re.compile("selenium|puppeteer|splash|scrapingbee|scrapfly|zenrows")
# Playwright's handler leaves the requests that do not ask for it to Scrapy's.
_PLAIN_HANDLERS = ("scrapy.", "crawlproj.", "scrapy_playwright.")


def is_for_a_browser(request: Request) -> bool:
    """A browser aborts on a 304, and what it renders is not what a validator stands for."""
    is_marked = any(request.meta.get(key) not in (None, False) for key in _BROWSER_KEYS)
    return is_marked or bool(_BROWSER_PACKAGES.search(type(request).__module__))


def has_foreign_handler(settings: BaseSettings) -> bool:
    """Whether some plugin downloads all pages, in a way that may not be plain HTTP."""
    handlers = (settings.getdict("DOWNLOAD_HANDLERS").get(scheme) for scheme in ("http", "https"))
    paths = (each if isinstance(each, str) else f"{each.__module__}." for each in handlers if each)
    return any(not path.startswith(_PLAIN_HANDLERS) for path in paths)
