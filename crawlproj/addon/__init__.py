"""`ADDONS = {"crawlproj.addon.Addon": 100}` gives any Scrapy project the memory."""

from crawlproj.addon.wiring import Addon
from crawlproj.addon.worker import ResultWorker

__all__ = ["Addon", "ResultWorker"]
