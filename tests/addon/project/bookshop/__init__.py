"""A Scrapy project that knows nothing of crawlproj."""
