"""What the add-on notes in a request's meta: the stored responses and the page that led to it.

The stored responses are its redirects and its own. All of them are marked with what the callback did.
"""

from collections.abc import Callable

from scrapy import Request

from crawlproj.addon.replay_rules import Use
from crawlproj.addon.stored_responses import ResponseUse

# Plain values, as `JOBDIR` pickles a request's meta and an errback may export it.
_RESPONSES = "crawl_responses"
_PREVIOUS_PAGE = "crawl_previous_page"
_CHANGED_SOURCE = "crawl_changed_source"


def begin(request: Request, previous_page: bytes | None, changed_source: str | None) -> None:
    """Resets the notes of a request from a callback, which may have copied its meta from anywhere."""
    request.meta.pop(_RESPONSES, None)
    request.meta[_PREVIOUS_PAGE] = previous_page and previous_page.hex()
    request.meta[_CHANGED_SOURCE] = changed_source


def changed_source(request: Request) -> str | None:
    """The URL of the page that led to this one, if that was downloaded anew."""
    return request.meta.get(_CHANGED_SOURCE)


def callback_name(request: Request) -> str:
    """What reads a request's response: its callback, and in a `CrawlSpider` its rule."""
    return f"{getattr(request.callback, '__name__', 'parse')} {request.meta.get('rule', '')}".strip()


def previous_page(request: Request) -> bytes | None:
    """The page that led to this one, if the same callback reads both."""
    return bytes.fromhex(request.meta.get(_PREVIOUS_PAGE) or "") or None


def is_start(request: Request) -> bool:
    return bool(request.meta.get("is_start_request")) and _PREVIOUS_PAGE not in request.meta


def hand_over(request: Request) -> tuple[list[ResponseUse], bytes | None]:
    """Removes and returns the notes, so that the callback sees the meta that it would without the add-on."""
    noted = take(request), previous_page(request)
    request.meta.pop(_PREVIOUS_PAGE, None)
    request.meta.pop(_CHANGED_SOURCE, None)
    return noted


def extend(request: Request, reading: ResponseUse) -> None:
    request.meta[_RESPONSES] = (*request.meta.get(_RESPONSES, ()), (*reading[:3], reading.use.value))


def take(request: Request) -> list[ResponseUse]:
    return [
        ResponseUse(url, spider, variant, Use(use))
        for url, spider, variant, use in request.meta.pop(_RESPONSES, ())
    ]


def mark(record: Callable[[ResponseUse], None], responses: list[ResponseUse], use: Use) -> None:
    for reading in responses:
        if reading.use is not use:
            record(reading._replace(use=use))
