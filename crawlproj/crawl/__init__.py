"""One run of `scrapy crawl site`: its workers, claims, writes and summary."""
