"""A Scrapy crawler that remembers."""

from crawlproj.store.cache import Cache

__all__ = ["Cache"]
__version__ = "0.2.0"
