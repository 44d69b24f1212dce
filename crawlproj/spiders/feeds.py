"""`scrapy crawl feeds`: polls the due feeds and sends what is new, once or for good."""

from crawlproj.feeds import watcher


class FeedsSpider(watcher.FeedsSpider):
    name = "feeds"
