"""Another Scrapy project that uses the add-on: its settings, and its one spider."""

import time

import scrapy

SPIDER_MODULES = ["grocer"]
ADDONS = {"crawlproj.addon.Addon": 100}
CRAWL_EMIT = "changed"
COOKIES_ENABLED = False
LOG_LEVEL = "WARNING"
REMOTE_CONTROL_ENABLED = False
TELNETCONSOLE_ENABLED = False


class Grocer(scrapy.Spider):
    """A spider that gives a price for each product. It takes `-a home=URL`."""

    name = "grocer"
    result_key = "product"
    result_ignore = ("seen",)

    async def start(self):
        yield scrapy.Request(self.home)

    def parse(self, response):
        yield from response.follow_all(css="a", callback=self.product)

    def product(self, response):
        product, price = response.css("main p::text").getall()
        yield {"product": product, "price": price, "seen": time.time()}
