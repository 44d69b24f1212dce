"""A Scrapy crawler that remembers."""

from crawlproj.store.cache import Cache

__all__ = ["Cache"]
