"""Crawl traps: sites that hand out new URLs for ever."""

import re
from collections import Counter

from crawlproj.common.urls import MAX_URL_LENGTH, folders_above

# Real paths repeat names (/scrapy/scrapy/tree/main/scrapy/), and numbers more so (map tiles).
_MAX_REPEATS_OF_A_NAME = 4
_MAX_REPEATS_OF_A_NUMBER = 8
_MAX_REPEATS_IN_ALL = 12
# A URL nested in a parameter has its separators escaped, once more for each level.
_SEPARATOR = re.compile(r"[/?&;]|%(?:25)*(?:2F|3F|26)", re.I)
_ESCAPE = re.compile(r"%(?:25)+")
_ESCAPED_AGAIN_AND_AGAIN = re.compile(r"%(?:25){5}|(?:amp(?:;|%3B)){4}", re.I)


def is_trap(url: str) -> bool:
    """Whether the URL alone shows that it grew by repeating a part of itself."""
    if len(url) > MAX_URL_LENGTH:
        return True
    if not ("%" in url or "?" in url or "&" in url or ";" in url):
        return _repeats_too_much(url.split("/")[3:])
    if _ESCAPED_AGAIN_AND_AGAIN.search(url):
        return True
    return _repeats_too_much(_SEPARATOR.split(_ESCAPE.sub("%", url))[3:])


def _repeats_too_much(parts: list[str]) -> bool:
    repeats = len(parts) - len(set(parts))
    if repeats < _MAX_REPEATS_OF_A_NAME:
        return False
    return repeats > _MAX_REPEATS_IN_ALL or any(
        count > (_MAX_REPEATS_OF_A_NUMBER if part.isdigit() or not part else _MAX_REPEATS_OF_A_NAME)
        for part, count in Counter(parts).items()
    )


def links_below(page: str, links: list[str]) -> list[str]:
    """The links into sub-folders of the page's own folder."""
    folder = folders_above(page)[-1]
    return [
        link for link in links if link.startswith(folder) and "/" in link[len(folder) :].partition("?")[0]
    ]


def possible_originals(page: str, links: list[str]) -> list[str]:
    """Pages higher up that this one may be an echo of.

    A server that gives one page for every path turns each relative link into a new folder, and
    the combinations outgrow any limit on repeats. The sign is a link that repeats the end of the
    page's own path; the proof is a page higher up with the same bytes.
    """
    *above, folder = folders_above(page)
    steps = (link[len(folder) :].partition("?")[0].rpartition("/")[0] for link in links_below(page, links))
    if not any(folder.endswith(f"/{step}/") for step in steps):
        return []
    name = page[len(folder) :]
    return [*above, *(parent + name for parent in above if name)]
