"""The stored answers that led to a response: its redirects, and itself. They share the callback's verdict."""

from scrapy import Request

from crawlproj.extensions.memory import Memory
from crawlproj.rules.replay import Use
from crawlproj.store.replies import Reading

# Plain tuples, as `JOBDIR` pickles a request's meta.
_TRAIL = "crawl_trail"


def extend(request: Request, reading: Reading) -> None:
    request.meta[_TRAIL] = (*request.meta.get(_TRAIL, ()), (*reading[:3], reading.use.value))


def drop(request: Request) -> None:
    request.meta.pop(_TRAIL, None)


def take(request: Request) -> list[Reading]:
    return [
        Reading(url, spider, variant, Use(use)) for url, spider, variant, use in request.meta.pop(_TRAIL, ())
    ]


def mark(memory: Memory, trail: list[Reading], use: Use) -> None:
    for reading in trail:
        if reading.use is not use:
            memory.record(reading._replace(use=use))
