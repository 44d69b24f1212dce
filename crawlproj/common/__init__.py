"""Helpers that belong to no feature: URLs, HTTP, times, text and files. None needs Scrapy or the store."""
