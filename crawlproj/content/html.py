"""HTML, decoded and parsed as a browser does it."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser, LexborNode

from crawlproj.common.http import media_type
from crawlproj.common.text import decode

MAX_TAGS = 2_000_000
"""Each tag costs some hundred bytes of tree, so a page of nothing but tags would take gigabytes."""
MAX_NESTING = 2000
"""The parser looks through all open elements at most tags, so its time grows with depth squared."""

_REFERRING = "[src], [srcset], link, base, meta, video, object"
_XHTML_TYPE = "application/xhtml+xml"
_HTML_TYPES = ("text/html", _XHTML_TYPE)
_RENDERED_TYPE = "text/html; charset=utf-8; rendered=dom"
_ID_ANCHORS = "; anchors=id"
_XHTML_NAMESPACE = "http://www.w3.org/1999/xhtml"
# An HTML parser takes these as left open, and hides the rest of the page in them.
_SELF_CLOSED = re.compile(r"<(script|style|title|textarea|iframe|template|select)(\s[^<>]*)?/>")
# Parsing this many is quick however they nest, which spares ordinary pages the search for depth.
_FEW_TAGS = 10_000
_STRETCH = 32 * 1024
_TAG_START = re.compile(r"<(/?[a-z][\w-]*)", re.A)
_CONTAINER_TAG = re.compile(
    r"<(/?)(div|span|section|article|aside|nav|main|header|footer|blockquote|center|figure|details"
    r"|fieldset|pre|[uod]l|font|label|code|strong|em|small|big|[bius]|[a-z]\w*-[\w-]*)(?=[\s/>])",
    re.I | re.A,
)


@dataclass(frozen=True)
class ParsedHtml:
    """A parsed HTML page."""

    url: str
    encoding: str
    tree: LexborHTMLParser
    is_cut: bool
    """Only its first `MAX_TAGS` tags were read."""
    has_routes: bool = False
    """It was rendered, so a link to `#/teas` leads to a page."""
    has_id_anchors: bool = False

    @property
    def warning(self) -> str | None:
        return f"only the first {MAX_TAGS:,} tags were read" if self.is_cut else None

    @cached_property
    def referring_elements(self) -> list[tuple[str, LexborNode]]:
        """The elements that may name a URL, except `a` and `area`, with their tags. One search finds all."""
        return [(node.tag or "", node) for node in self.tree.css(_REFERRING)]

    @cached_property
    def link_references(self) -> Counter[str]:
        """How many `a` and `area` elements have each `href`."""
        return Counter([node.attrs.get("href") or "" for node in self.tree.css("a[href], area[href]")])


def is_html(content_type: str | None, body: bytes) -> bool:
    if declared := media_type(content_type):
        return declared in _HTML_TYPES
    return body[:1024].lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<")


def rendered_type(*, has_id_anchors: bool) -> str:
    """The content type of a rendered page. It goes wherever the body goes, and says how to read its links."""
    return _RENDERED_TYPE + _ID_ANCHORS * has_id_anchors


def is_rendered(content_type: str | None) -> bool:
    return (content_type or "").startswith(_RENDERED_TYPE)


def parse_html(url: str, content_type: str | None, body: bytes) -> ParsedHtml:
    encoding, text = decode(body, content_type, url)
    if media_type(content_type) == _XHTML_TYPE or _XHTML_NAMESPACE in text[:2048]:
        text = _SELF_CLOSED.sub(r"<\1\2></\1>", text)
    tags = text.count("<")
    if tags > MAX_TAGS:
        text = _first_tags(text)
    if tags > _FEW_TAGS and _may_nest_deeply(text):
        text = _flattened(text)
    tree = LexborHTMLParser(text, options=LexborDocumentOptions.WO_EVENTS)
    has_id_anchors = content_type == rendered_type(has_id_anchors=True)
    return ParsedHtml(url, encoding, tree, tags > MAX_TAGS, is_rendered(content_type), has_id_anchors)


def _first_tags(text: str) -> str:
    first_left_out = next(islice(re.finditer("<", text), MAX_TAGS, None))
    return text[: first_left_out.start()]


def _may_nest_deeply(text: str) -> bool:
    """Whether containers may nest too deep. Counting tags in stretches is far cheaper than parsing."""
    depths: Counter[str] = Counter()
    for start in range(0, len(text), _STRETCH):
        tags = Counter(_TAG_START.findall(text[start : start + _STRETCH].lower()))
        for name in {tag.lstrip("/") for tag in tags}:
            deepest = depths[name] + tags[name]
            if deepest > MAX_NESTING and _CONTAINER_TAG.match(f"<{name}>"):
                return True
            depths[name] = max(0, deepest - tags[f"/{name}"])
    return False


def _flattened(text: str) -> str:
    """Turn containers that lie too deep into line breaks, which keeps their text and links."""
    depths: Counter[str] = Counter()

    def flatten(tag: re.Match[str]) -> str:
        name, is_end = tag[2].lower(), bool(tag[1])
        depth = depths[name] if is_end else depths[name] + 1
        depths[name] = max(depth - 1, 0) if is_end else depth
        return "<br" if depth > MAX_NESTING else tag[0]

    return _CONTAINER_TAG.sub(flatten, text)
