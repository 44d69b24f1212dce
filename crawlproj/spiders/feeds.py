"""`scrapy crawl feeds`: polls the due feeds and sends what is new, once or for good."""

from crawlproj.feeds.watcher import PollingSpider


class FeedsSpider(PollingSpider):
    """The `feeds` spider. With `-a watch=1` it keeps running."""

    name = "feeds"
