"""The files that CSS refers to, in style sheets, `style` elements and `style` attributes."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any

from crawlproj.common.http import STYLE_SHEET_TYPE, media_type
from crawlproj.common.text import decode
from crawlproj.common.urls import resolve
from crawlproj.content.document import Source
from crawlproj.content.html import ParsedHtml
from crawlproj.content.html_links import Resolver

_MAY_REFER = re.compile(r"url\(|@import|image-set\(", re.I)
# Rules without a string, comment, escape, at-rule or URL. They are most of a sheet, and tokenizing is slow.
_PLAIN_RULES = re.compile(r"""\}(?:[^"'/\\@(]|(?<!url)\()*\}""", re.I)
_TAKE_STRINGS = ("url", "image-set", "-webkit-image-set")
# Their URLs are names or conditions, which no browser asks for.
_NOT_FETCHED = ("namespace", "supports", "document", "-moz-document")
_LONGEST_REMEMBERED = 200_000


def is_style_sheet(content_type: str | None) -> bool:
    return media_type(content_type) == STYLE_SHEET_TYPE


def sheet_links(sheet: Source) -> list[str]:
    """The images, fonts and other sheets that a style sheet names, each URL once."""
    references = _references_in(decode(sheet.body, sheet.content_type)[1])
    return list(dict.fromkeys(filter(None, (resolve(sheet.url, each) for each in references))))


def style_links(page: ParsedHtml) -> list[str]:
    """The same for the styles within a page."""
    styles = (
        node.text() if node.tag == "style" else node.attrs.get("style") or ""
        for node in page.tree.css('style, [style*="("]')
    )
    references = [
        reference
        for style in filter(_MAY_REFER.search, styles)
        for reference in (_remembered if len(style) < _LONGEST_REMEMBERED else _references_in)(style)
    ]
    return list(dict.fromkeys(filter(None, map(Resolver(page).url_of, references)))) if references else []


def _references_in(css: str) -> list[str]:
    import tinycss2  # Most pages have no such style.

    found: list[str] = []
    unread = [tinycss2.parse_component_value_list(_PLAIN_RULES.sub("}", css), skip_comments=True)]
    for tokens in unread:
        for token in _fetched(tokens):
            if token.type in ("url", "string"):
                found.append(token.value)
            elif token.type == "function" and token.lower_name in _TAKE_STRINGS:
                found += [each.value for each in token.arguments if each.type == "string"]
            if within := getattr(token, "arguments", None) or getattr(token, "content", None):
                unread.append(within)
    # `#id` names a part of the page that is styled.
    return [each for each in found if each.strip() and not each.lstrip().startswith("#")]


def _fetched(tokens: Iterable[Any]) -> Iterator[Any]:
    """The tokens that may name a file. A bare string does so only right after `@import`."""
    rule, is_first = "", False
    for token in tokens:
        if token.type == "at-keyword":
            rule, is_first = token.lower_value, True
        elif token.type != "whitespace":
            if token.type == "{} block" or token == ";":
                rule = ""
            if rule not in _NOT_FETCHED and (token.type != "string" or (rule == "import" and is_first)):
                yield token
            is_first = False


_remembered = lru_cache(maxsize=64)(_references_in)
