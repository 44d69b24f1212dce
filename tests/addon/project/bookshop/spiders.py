"""The spiders that people write. Each is given `-a home=URL`."""

from dataclasses import dataclass

import attrs
import scrapy
from scrapy.http import JsonRequest
from scrapy.linkextractors import LinkExtractor
from scrapy.spiders import CrawlSpider, Rule, SitemapSpider


class BookItem(scrapy.Item):
    title = scrapy.Field()


@dataclass
class BookData:
    title: str


@attrs.define
class BookAttrs:
    title: str


def title_of(response):
    return response.css("h1::text").get()


class AtHome(scrapy.Spider):
    path = ""

    @classmethod
    def from_crawler(cls, crawler, home, **options):
        urls = [home + cls.path]
        return super().from_crawler(crawler, home=home, start_urls=urls, sitemap_urls=urls, **options)


class Paginated(AtHome):
    name = "paginated"
    path = "list/1"

    def parse(self, response):
        inherited = {"is_start_request": response.meta.get("is_start_request")}
        for link in response.css("a.book"):
            price = link.css("::text").get()
            yield response.follow(link, self.book, cb_kwargs={"price": price}, meta=inherited)
        yield from response.follow_all(css="a.next")

    def book(self, response, price):
        return {"title": title_of(response), "price": price, "meta": sorted(response.meta)}


class Ruled(AtHome, CrawlSpider):
    name = "ruled"
    path = "list/1"
    rules = (Rule(LinkExtractor(allow="/list/")), Rule(LinkExtractor(restrict_css="a.book"), callback="book"))

    def book(self, response):
        yield BookItem(title=title_of(response))


class Mapped(AtHome, SitemapSpider):
    name = "mapped"
    path = "books.xml"

    async def parse(self, response):
        yield BookData(title_of(response))


class Member(AtHome):
    name = "member"
    path = "login"

    def parse(self, response):
        form = {"user": "ann", "token": response.css("input::attr(value)").get()}
        yield scrapy.FormRequest(response.url, formdata=form, callback=self.account)

    def account(self, response):
        yield response.follow("/wishlist", lambda wishlist: BookAttrs(title_of(wishlist)))


class Api(AtHome):
    name = "api"

    async def start(self):
        yield JsonRequest(self.home + "api", data={"page": 1})

    def parse(self, response):
        yield from response.json()["books"]
        if page := response.json()["next"]:
            yield JsonRequest(response.url, data={"page": page})


class Covers(AtHome):
    name = "covers"
    path = "book/a"

    @classmethod
    def update_settings(cls, settings):
        settings.setdict(
            {
                "ITEM_PIPELINES": {"scrapy.pipelines.files.FilesPipeline": 1},
                "FILES_STORE": "files",
                "FILES_EXPIRES": -1,
            }
        )

    def parse(self, response):
        yield {"file_urls": [response.urljoin("/cover.png")]}


class Rendered(AtHome):
    name = "rendered"

    async def start(self):
        yield scrapy.Request(self.home, meta={"playwright": True})

    def parse(self, response):
        yield {"title": title_of(response)}
