"""A page's features: hashes of its words, lines and links, which tell whether it brings anything new."""

import re
from collections.abc import Iterator
from typing import NamedTuple
from zlib import crc32

from crawlproj.common.urls import path_and_query
from crawlproj.content.html import ParsedHtml
from crawlproj.content.noise import MONTH_OR_DAY, without_relative_times, without_tokens

DATE_IN_PATH = re.compile(r"(?<![\d.])[12]\d{3}(?:[/-]\d\d?){1,2}(?=(?:/[a-z]{1,8})?/?$|\.\w+$)")
_CALENDAR = re.compile(
    rf"{DATE_IN_PATH.pattern}|\b[12]\d{{3}}-\d\d|calendar|[?&/](?:cal|date|day|week|month|year)", re.I
)
_DATE = re.compile(rf"\b(?:[12]\d{{3}}(?:\d{{4}})?|[0-3]?\d(?:st|nd|rd|th)?|{MONTH_OR_DAY})\b", re.I)
_TIMER_OR_TOKEN = re.compile(
    r"\b(?:\d+ ?ms|\d\.\d{3,}|\d\d:\d\d:\d\d|(?=\d*[a-f])(?=[a-f]*\d)[0-9a-f]{16,})\b"
)
_SMALL_NUMBER = re.compile(r"\b\d\d?\b")
_A_TABLE = 12
_WORD = re.compile(r"\w+")
_MOST = 5000
_SHORTEST_TOKEN = 6


class Features(NamedTuple):
    """A page's features, and one hash of them all."""

    hashes: list[int]
    signature: int


def parameters_of(url: str) -> list[tuple[str, str]]:
    pairs = (each.partition("=") for each in url.partition("?")[2].split("&") if each)
    return [(name, value) if equals else ("", name) for name, equals, value in pairs]


def features_of(page: ParsedHtml, links: list[str], assets: list[str]) -> Features:
    """It takes the scripts out of the tree."""
    page.tree.strip_tags(["script", "style"])
    text = page.tree.root.text(separator="\n") if page.tree.root else ""
    text = _TIMER_OR_TOKEN.sub("", without_relative_times(text))
    targets = "\n".join([*map(without_tokens, assets), *_other_pages(page.url, links)])
    if _CALENDAR.search(path_and_query(page.url)):
        # A table of readings may have no word or number that another day's has not.
        numbers = _SMALL_NUMBER.findall(text)
        text = _DATE.sub("", text)
        targets = _DATE.sub("", targets) + f"\n{numbers}" * (len(numbers) >= _A_TABLE)
    # A page may echo its query, in any order and combination.
    echoes = set(_WORD.findall(page.url.partition("?")[2]))
    tokens = {each for each in echoes if len(each) >= _SHORTEST_TOKEN and re.search(r"\d", each)}
    lines = [_WORD.findall(line) for line in text.split("\n")]
    words = {word for line in lines for word in line} - tokens
    sentences = {
        " ".join(word for word in line if word not in echoes and not word.isdigit()) for line in lines
    }
    hashes = sorted(
        {crc32(each.encode(errors="replace")) for each in (*words, *sentences, *targets.split("\n"))}
    )
    return Features(hashes[:_MOST], crc32(repr(hashes).encode()))


def _other_pages(url: str, links: list[str]) -> Iterator[str]:
    """Its links, but for its own variants, and without what they take over from its query."""
    own = parameters_of(url)
    own_path, own_names = DATE_IN_PATH.sub("", url.partition("?")[0]), {name for name, _ in own}
    for link in map(without_tokens, links):
        path, parameters = link.partition("?")[0], parameters_of(link)
        names = {name for name, _ in parameters}
        if DATE_IN_PATH.sub("", path) != own_path or (names and names.isdisjoint(own_names)):
            # A value with an address in it is the way back to this page.
            yield path + repr(
                [each for each in parameters if each not in own and not re.search("[%/]", each[1])]
            )
