"""The Scrapy add-on: it replays stored responses to a user's own spiders, and keeps their results."""

from crawlproj.addon.collector import ResultWorker
from crawlproj.addon.wiring import Addon

__all__ = ["Addon", "ResultWorker"]
