"""A spider whose pages say what it is to yield, and parts that fail on request."""

import os
import signal

import scrapy
from scrapy.exceptions import DropItem

from crawlproj.addon import ResultWorker


class Scripted(scrapy.Spider):
    """A page is a JSON list. An entry with `get` is a request, `crash` raises, and any other is an item."""

    name = "scripted"
    result_key = "id"
    result_ignore = ("seen",)

    async def start(self):
        yield scrapy.Request(self.home)

    def parse(self, response):
        if link := response.headers.get("Link"):
            yield response.follow(link.decode()[1:].partition(">")[0], self.detail)
        for entry in response.json():
            if entry == "crash":
                raise KeyError("a bug")
            if "get" in entry:
                callback = (
                    self.parse if entry.pop("next", False) else getattr(self, entry.pop("by", "detail"))
                )
                yield response.follow(entry.pop("get"), callback, dont_filter=True, **entry)
            else:
                yield entry | ({"raw": b"\xff"} if "raw" in entry else {})

    def detail(self, response):
        yield from self.parse(response)

    def category(self, response):
        yield from self.parse(response)


class Pipeline:
    """`FAULT=crash:a` fails on the item with the id a."""

    def __init__(self):
        self.fault, _, self.victim = os.environ.get("FAULT", "").partition(":")

    def process_item(self, item):
        if item.get("id") == self.victim:
            raise {"crash": KeyError, "drop": DropItem}[self.fault]("as asked")
        return {**item, "raw": item["raw"].hex()} if self.fault == "mend" else dict(item)

    def close_spider(self):
        if self.fault == "close":
            raise OSError("the last batch was lost")
        if self.fault == "kill":
            from twisted.internet import reactor, task

            # By then the items are in the store.
            return task.deferLater(reactor, 0.7, os.kill, os.getpid(), signal.SIGKILL)
        return None


class Shouting(ResultWorker):
    def on_result(self, task, result):
        if result["id"] == "bad":
            raise ValueError("not this one")
        super().on_result(task, {"id": result["id"].upper(), "of": task["project"]})
