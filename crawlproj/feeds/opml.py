"""OPML: lists of feeds, as feed readers export and import them."""

import re
from collections.abc import Iterable
from html import unescape
from html.parser import HTMLParser
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from crawlproj.common.files import read_text
from crawlproj.errors import UsageError

_FEED_SCHEME = re.compile(r"^feed:(?=https?:)|^feed(?=://)", re.I)
_ADDRESS = re.compile(r"""\sxmlUrl\s*=\s*(["'])([^<>]*?)\1""", re.I)
_ENTITY = re.compile(r"&#?\w+;")
_COMMENT = re.compile(r"<!--.*?(?:-->|$)", re.S)


class Outline(NamedTuple):
    """One feed in an OPML file."""

    url: str
    title: str | None = None
    description: str | None = None
    interval: str | None = None
    """Our own attribute, which other readers pass over."""


def read_opml(path: Path) -> list[Outline]:
    """Reads the feeds of all folders. Many readers write malformed XML, so it is read as HTML is."""
    reader = _OutlineReader()
    try:
        reader.feed(text := read_text(path))
    except (OSError, ValueError, AssertionError) as error:
        raise UsageError(f"cannot read {path}: {getattr(error, 'strerror', error)}") from None
    if not reader.outlines and not reader.is_opml:
        raise UsageError(f"{path} is no OPML file")
    if reader.is_opml and not re.search(r"</(?:opml|body)|<opml[^>]*/>", text, re.I):
        raise UsageError(f"{path} breaks off before its end")
    # Where the tag around it is broken, the address alone is still a feed.
    found = {outline.url for outline in reader.outlines}
    addresses = (
        _address(_ENTITY.sub(lambda entity: unescape(entity[0]), each))
        for _, each in _ADDRESS.findall(_COMMENT.sub("", text))
    )
    return reader.outlines + [Outline(url) for url in addresses if url and url not in found]


def _address(url: str) -> str:
    return _FEED_SCHEME.sub(lambda scheme: "" if scheme[0].endswith(":") else "http", url.strip())


def opml_of(outlines: Iterable[Outline]) -> bytes:
    root = ElementTree.Element("opml", version="2.0")
    ElementTree.SubElement(ElementTree.SubElement(root, "head"), "title").text = "Feeds"
    body = ElementTree.SubElement(root, "body")
    for url, title, description, interval in outlines:
        attributes = {"type": "rss", "text": title or url, "title": title, "xmlUrl": url}
        attributes |= {"description": description, "every": interval}
        ElementTree.SubElement(body, "outline", {name: text for name, text in attributes.items() if text})
    ElementTree.indent(root)
    written: bytes = ElementTree.tostring(root, "utf-8", xml_declaration=True)
    return written + b"\n"


class _OutlineReader(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.outlines: list[Outline] = []
        self.is_opml = False

    def feed(self, data: str) -> None:
        # To HTML, `&copy=1` in a URL is an entity, and `<title/>` opens an element that never ends.
        super().feed(re.sub(r"<title\s*/>", "", re.sub(r"&(?!#?\w+;)", "&amp;", data)))

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.is_opml |= tag == "opml"
        given = {name: value.strip() for name, value in attrs if value and value.strip()}
        is_feed = given.get("type", "").lower() in ("rss", "atom")
        url = given.get("xmlurl") or (given.get("url") if is_feed else None)
        if tag == "outline" and url:
            title = given.get("title") or given.get("text")
            address = _address(url)
            self.outlines.append(
                Outline(
                    address, None if title == url else title, given.get("description"), given.get("every")
                )
            )
