"""Finds where in a page's source its links are, and what they say. Only pages with findings are searched."""

import re
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import unquote

from selectolax.lexbor import LexborNode

from crawlproj.common.http import media_type
from crawlproj.common.text import decode, one_line, with_plain_line_ends
from crawlproj.content.html import ParsedHtml, parse_html
from crawlproj.content.html_links import Resolver, refresh_target

LINE = "data-crawlproj-line"
"""The attribute that holds an element's line, as the parser keeps none."""

_TAG_OR_ADDRESS = re.compile(
    r"<(?:a|area|link|img|script|source|audio|video|track|embed|object|i?frame|meta)(?=\s)"
    r"(?:[^<>]*?\s(?=(?:href|src|srcset|data|content)\s*=))?",
    re.I,
)
_ATTRIBUTES = ("href", "src", "poster", "data")
_IN_STYLES = re.compile(r"""(?:url\(\s*|@import\s*(?=["']))(?:"([^"\n]*)"|'([^'\n]*)'|([^\s)]*))""", re.I)
_STYLE_COMMENT = re.compile(r"(?<![^\s;{}])/\*.*?(?:\*/|\Z)", re.S)
_LONGEST_TEXT = 60


class Occurrence(NamedTuple):
    """One link in a page's source."""

    reference: str
    """As it is written."""
    url: str | None
    """With its decoded fragment. None: it does not lead to the web."""
    line: int
    text: str


def with_lines(html: str, first_line: int = 1) -> str:
    """HTML in which each element that may link names the line of its address. The lines stay as they are."""
    line, counted_to = first_line, 0

    def marked(start: re.Match[str]) -> str:
        nonlocal line, counted_to
        line, counted_to = line + html.count("\n", counted_to, start.end()), start.end()
        return f"{start[0]} {LINE}={line} "

    return _TAG_OR_ADDRESS.sub(marked, html)


def occurrences(url: str, content_type: str | None, body: bytes, has_lines: bool) -> list[Occurrence]:
    """A page's or a style sheet's links. A page that was made from Markdown `has_lines` already."""
    encoding, text = decode(body, content_type, url)
    text = with_plain_line_ends(text)
    html = "" if media_type(content_type) == "text/css" else text if has_lines else with_lines(text)
    if not html:
        text = _STYLE_COMMENT.sub(lambda comment: "\n" * comment[0].count("\n"), text)
    page = parse_html(url, "text/html; charset=utf-8", html.encode(errors="replace"))
    resolver = Resolver(ParsedHtml(url, encoding, page.tree, page.is_cut))
    found = [*_in_elements(page), *([] if has_lines else _in_styles(text))]
    return [Occurrence(each, _url_of(resolver, each), line, words) for each, line, words in found]


def _in_elements(page: ParsedHtml) -> Iterator[tuple[str, int, str]]:
    for node in page.tree.css(f"[{LINE}]"):
        attributes = node.attributes
        references = [attributes.get(name) for name in _ATTRIBUTES]
        references += [each.strip(",") for each in (attributes.get("srcset") or "").split()]
        if "http-equiv" in attributes:
            references.append(refresh_target(attributes.get("content") or ""))
        line, text = attributes[LINE] or "", _text_of(node)
        yield from ((each.strip(), int(line) if line.isdecimal() else 0, text) for each in references if each)


def _in_styles(text: str) -> Iterator[tuple[str, int, str]]:
    line, counted_to = 1, 0
    for found in _IN_STYLES.finditer(text):
        line, counted_to = line + text.count("\n", counted_to, found.start()), found.start()
        yield (found[1] or found[2] or found[3] or "").strip(), line, ""


def _text_of(node: LexborNode) -> str:
    text = node.text() if node.tag == "a" else ""
    if not text.strip():
        attributes = (node.css_first("img[alt]") or node).attributes
        text = attributes.get("alt") or attributes.get("aria-label") or attributes.get("title") or ""
    return one_line(text, _LONGEST_TEXT)


def _url_of(resolver: Resolver, reference: str) -> str | None:
    address, mark, fragment = reference.partition("#")
    url = resolver.url_of(address + mark)
    return url and url + mark + unquote(fragment)
