"""HTML, decoded and parsed as a browser does it."""

from dataclasses import dataclass

from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser
from w3lib.encoding import html_to_unicode

from crawlproj.rules.headers import media_type

_HTML_TYPES = ("text/html", "application/xhtml+xml")


@dataclass(frozen=True, slots=True)
class Document:
    url: str
    encoding: str
    tree: LexborHTMLParser


def is_html(content_type: str | None, body: bytes) -> bool:
    declared = media_type(content_type)
    if "/" in declared:
        return declared in _HTML_TYPES
    return body[:1024].lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<")


def parse_html(url: str, content_type: str | None, body: bytes) -> Document:
    encoding, text = html_to_unicode(content_type, body, url=url)
    return Document(url, encoding, LexborHTMLParser(text, options=LexborDocumentOptions.WO_EVENTS))
