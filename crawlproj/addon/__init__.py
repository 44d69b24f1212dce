"""`ADDONS = {"crawlproj.addon.Addon": 100}` gives any Scrapy project the memory."""

from crawlproj.addon.collector import ResultWorker
from crawlproj.addon.wiring import Addon

__all__ = ["Addon", "ResultWorker"]
