"""Parses sitemaps, recognised by their content: XML, indexes, feeds and plain text, each also in gzip."""

import gzip
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from io import BytesIO
from itertools import chain
from typing import NoReturn
from xml.parsers import expat

from crawlproj.common.http import parse_date
from crawlproj.common.text import decode
from crawlproj.common.times import unix_time
from crawlproj.common.urls import MAX_URL_LENGTH, identity, resolve

# Twice what the protocol allows.
MAX_SITEMAP_SIZE = 100 * 1024 * 1024
MAX_SITEMAP_URLS = 100_000

_CHUNK = 256 * 1024
_MAX_DEPTH = 50
_MAX_ELEMENTS = 2_500_000
_ENTRIES = {"urlset": "url", "sitemapindex": "sitemap", "rss": "item", "rdf": "item", "feed": "entry"}
_ADDRESSES = ("loc", "link", "sitemap", "url")
_DATES = ("lastmod", "updated", "modified", "pubdate", "date", "published")
_BARE_AMPERSAND = re.compile(rb"&(?!(?:amp|lt|gt|quot|apos|#[0-9]{1,10}|#x[0-9a-fA-F]{1,10});)")
_LONGEST_REFERENCE = 14
# Within CDATA the parser leaves it as it is. No sitemap spells it so, which lets it be turned back there.
_AMPERSAND = "&#000038;"


class BadSitemapError(Exception):
    """A sitemap is damaged or too large, and nothing in it is used."""


class NoSitemapError(BadSitemapError):
    """There is nothing there, or something else, such as the page that a site gives for any URL."""


@dataclass(slots=True)
class Sitemap:
    """The URLs that one file lists, with their dates."""

    is_index: bool = False
    is_plain_text: bool = False
    dates: dict[str, float | None] = field(default_factory=dict)
    """By URL."""
    _entries_read: int = 0

    def add(self, url: str | None, date: float | None) -> None:
        self._entries_read += 1
        if self._entries_read > MAX_SITEMAP_URLS:
            raise BadSitemapError(f"it lists more than {MAX_SITEMAP_URLS:,} URLs")
        if url:
            self.dates[url] = max(filter(None, [date, self.dates.get(url)]), default=None)


def read_sitemap(url: str, body: bytes) -> Sitemap:
    chunks = _plain_chunks(body)
    first = next(chunks, b"").lstrip(b"\xef\xbb\xbf \t\r\n")
    is_xml = decode(first[:64])[1].lstrip().startswith("<")
    sitemap = _XmlReader(url).read(chain([first], chunks)) if is_xml else _read_lines(chain([first], chunks))
    if not sitemap.dates:
        raise NoSitemapError("it lists no URL" if is_xml else "it is no sitemap")
    return sitemap


def _plain_chunks(body: bytes) -> Iterator[bytes]:
    stream = gzip.GzipFile(fileobj=BytesIO(body)) if body.startswith(b"\x1f\x8b") else BytesIO(body)
    try:
        while chunk := stream.read(_CHUNK):
            if stream.tell() > MAX_SITEMAP_SIZE:
                raise BadSitemapError(f"it is larger than {MAX_SITEMAP_SIZE >> 20} MiB")
            yield chunk
    except (OSError, EOFError, zlib.error):
        raise BadSitemapError("its gzip data is damaged") from None


def _read_lines(chunks: Iterator[bytes]) -> Sitemap:
    sitemap, rest, other_lines = Sitemap(is_plain_text=True), b"", 0
    for chunk in chain(chunks, [b"\n"]):
        *lines, rest = (rest + chunk).replace(b"\r", b"\n").split(b"\n")
        if len(rest) > _CHUNK:
            raise NoSitemapError("it is no sitemap")
        for line in filter(bytes.strip, filter(None, lines)):
            url = identity(line.decode(errors="replace"))
            sitemap.add(url, None)
            other_lines += url is None
    if other_lines >= len(sitemap.dates):
        raise NoSitemapError("it is no sitemap")
    return sitemap


class _XmlReader:
    """Reads an XML sitemap or feed by its elements' names and depths, as namespaces are often wrong."""

    def __init__(self, url: str) -> None:
        self._url = url
        self._sitemap = Sitemap()
        self._entry_name = ""
        self._depth = self._entry_depth = self._elements = 0
        self._fields: dict[str, str] = {}
        self._text: str | None = None

    def read(self, chunks: Iterator[bytes]) -> Sitemap:
        parser = expat.ParserCreate()
        parser.buffer_text = True
        parser.StartElementHandler, parser.EndElementHandler = self._start, self._end
        parser.CharacterDataHandler, parser.EntityDeclHandler = self._characters, _refuse_entities
        fed = 0
        try:
            for chunk in _with_escaped_ampersands(chunks):
                parser.Parse(chunk)
                fed += len(chunk)
                # The parser reads an unfinished tag or comment again with each chunk.
                if fed - max(parser.CurrentByteIndex, 0) > 8 * _CHUNK:
                    raise BadSitemapError("it holds a tag or comment that is megabytes long")
            parser.Parse(b"", True)
        except (expat.ExpatError, ValueError, LookupError) as error:
            kind = BadSitemapError if self._entry_name else NoSitemapError
            raise kind(f"its XML is malformed: {error}") from None
        return self._sitemap

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        name, self._depth = _local(tag), self._depth + 1
        if self._depth > _MAX_DEPTH:
            raise BadSitemapError(f"its elements nest more than {_MAX_DEPTH} deep")
        self._elements += 1
        if self._elements > _MAX_ELEMENTS:
            raise BadSitemapError(f"it holds more than {_MAX_ELEMENTS:,} elements")
        if self._depth == 1:
            if name not in _ENTRIES:
                raise NoSitemapError("it is no sitemap")
            self._entry_name, self._sitemap.is_index = _ENTRIES[name], name == "sitemapindex"
        elif not self._entry_depth and name == self._entry_name:
            # Some indexes put the address here, without a `loc`.
            self._entry_depth, self._fields, self._text = self._depth, {}, ""
        elif self._entry_depth and self._depth == self._entry_depth + 1:
            is_atom_link = self._entry_name == "entry" and name == "link"
            if is_atom_link and attributes.get("rel", "alternate") == "alternate":
                self._fields.setdefault("link", attributes.get("href", ""))
            self._text = "" if name in _ADDRESSES + _DATES else None

    def _characters(self, text: str) -> None:
        if self._text is not None and len(self._text) <= 2 * MAX_URL_LENGTH:
            self._text += text

    def _end(self, tag: str) -> None:
        if self._text and self._text.strip():
            self._fields.setdefault(_local(tag), self._text.strip().replace(_AMPERSAND, "&"))
        self._text = None
        if self._depth == self._entry_depth:
            address, date = (
                next(filter(None, map(self._fields.get, names)), "") for names in (_ADDRESSES, _DATES)
            )
            self._sitemap.add(resolve(self._url, address) if address else None, _moment(date))
            self._entry_depth = 0
        self._depth -= 1


def _with_escaped_ampersands(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """The XML with each bare `&` escaped, as many sites paste their URLs in as they are."""
    first, rest = next(chunks), b""
    if b"\0" in first[:4]:
        # In UTF-16, that byte may be half of any character.
        yield from chain([first], chunks)
        return
    for chunk in chain([first], chunks):
        text = rest + chunk
        last = text.rfind(b"&", -_LONGEST_REFERENCE)
        whole, rest = (text, b"") if last < 0 else (text[:last], text[last:])
        yield _BARE_AMPERSAND.sub(_AMPERSAND.encode(), whole)
    yield rest


def _local(tag: str) -> str:
    return tag.rpartition(":")[2].lower()


def _refuse_entities(*_: object) -> NoReturn:
    raise BadSitemapError("it declares XML entities")


def _moment(text: str) -> float | None:
    """A W3C date, down to a bare year, or a feed's RFC 822 date."""
    try:
        return unix_time(datetime.fromisoformat(text + {4: "-01-01", 7: "-01"}.get(len(text), "")))
    except (ValueError, OverflowError):
        return parse_date(text) if text else None
