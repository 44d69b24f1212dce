"""How a request came about, as the add-on notes it in `meta`.

Its trail is the stored answers that led to a response: the redirects, and itself. They share the
callback's verdict.
"""

from collections.abc import Callable

from scrapy import Request

from crawlproj.addon.replay_rules import Use
from crawlproj.addon.stored_responses import ResponseUse

# Plain values, as `JOBDIR` pickles a request's meta and an errback may export it.
_TRAIL = "crawl_trail"
_PREVIOUS_PAGE = "crawl_previous_page"


def begin(request: Request, previous_page: bytes | None) -> None:
    """For a request from a callback, which may have copied its meta from anywhere."""
    request.meta.pop(_TRAIL, None)
    request.meta[_PREVIOUS_PAGE] = previous_page and previous_page.hex()


def previous_page(request: Request) -> bytes | None:
    """The page that led to this one, if the same callback reads both."""
    return bytes.fromhex(request.meta.get(_PREVIOUS_PAGE) or "") or None


def is_start(request: Request) -> bool:
    return bool(request.meta.get("is_start_request")) and _PREVIOUS_PAGE not in request.meta


def hand_over(request: Request) -> tuple[list[ResponseUse], bytes | None]:
    """The trail and the previous page. The callback sees the meta that it would without the add-on."""
    noted = take(request), previous_page(request)
    request.meta.pop(_PREVIOUS_PAGE, None)
    return noted


def extend(request: Request, reading: ResponseUse) -> None:
    request.meta[_TRAIL] = (*request.meta.get(_TRAIL, ()), (*reading[:3], reading.use.value))


def take(request: Request) -> list[ResponseUse]:
    return [
        ResponseUse(url, spider, variant, Use(use))
        for url, spider, variant, use in request.meta.pop(_TRAIL, ())
    ]


def mark(record: Callable[[ResponseUse], None], trail: list[ResponseUse], use: Use) -> None:
    for reading in trail:
        if reading.use is not use:
            record(reading._replace(use=use))
