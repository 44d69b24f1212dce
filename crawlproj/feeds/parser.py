"""Parses RSS, Atom and JSON Feed into plain text and web links."""

import io
import json
import re
import sys
from calendar import timegm
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime
from hashlib import sha256
from typing import Any, NamedTuple

from ada_url import join_url
from w3lib.encoding import http_content_type_encoding

from crawlproj.common.http import media_type
from crawlproj.common.text import decode, one_line, shortened
from crawlproj.common.times import unix_time
from crawlproj.common.urls import MAX_URL_LENGTH, resolve
from crawlproj.content.blocks import text_of
from crawlproj.content.filters import WHOLE_PAGE
from crawlproj.content.html import is_html, parse_html
from crawlproj.content.html_blocks import BlockReader
from crawlproj.content.html_links import base_url
from crawlproj.content.visible import visible_nodes
from crawlproj.feeds.matching import Traits, link_key_of

_LONGEST_TITLE = 300
_LONGEST_SUMMARY = 500
_MOST_NAMES, _LONGEST_NAME = 50, 200
_FEED_TYPES = ("application/rss+xml", "application/atom+xml", "application/feed+json", "application/rdf+xml")
_UTF8_XML = "application/xml; charset=utf-8"
_END = re.compile(r"</(?:\w+:)?(?:rss|feed|rdf|channel)\s*>", re.I)
_PAGE = re.compile(r"\s*(?:<\?xml[^>]*>\s*)?<(?:!doctype\s+)?html\b", re.I)
_LONG_ENTITY = re.compile(r"<!ENTITY[^>]{200}")
_DECLARATION = re.compile(rb"<\?xml[^>]*encoding")
_UTF8_CHARACTER = re.compile(rb"[\xc2-\xdf][\x80-\xbf]|[\xe0-\xf4][\x80-\xbf]{2}")
_CHARACTER_REFERENCE = re.compile(r"&#(?:[xX]([0-9a-fA-F]{4,20})|([0-9]{5,20}));")
_SURROGATE = re.compile("[\ud800-\udfff]")
_EMPTY_LINE = re.compile(r"\n\s*\n")


class NoFeedError(ValueError):
    """A body is no feed, or a damaged one."""


class Entry(NamedTuple):
    """One entry of a feed. `content` is a hash of its whole text."""

    guid: str | None
    link: str | None
    title: str | None
    published: float | None
    summary: str
    """One paragraph on each line."""
    content: str | None
    author: str | None = None
    categories: str | None = None
    """One on each line."""
    enclosure: str | None = None

    @property
    def traits(self) -> Traits:
        return Traits(self.guid, link_key_of(self.link), self.title, self.published, self.content)


class Feed(NamedTuple):
    """A parsed feed."""

    title: str | None
    description: str | None
    entries: list[Entry]


def read_feed(url: str, content_type: str | None, body: bytes) -> Feed:
    """Parses a body as a feed of any kind. Raises NoFeedError."""
    text = _decoded(url, content_type, body.lstrip()).lstrip()
    feed = _read_json(url, text) if text.startswith("{") else _read_xml(url, text)
    distinct: dict[object, Entry] = {}
    for entry in feed.entries:
        if entry.link or any(entry.traits):
            distinct.setdefault((entry.link, entry.traits), entry)
    return feed._replace(entries=list(distinct.values()))


def advertised_feed(url: str, content_type: str | None, body: bytes) -> str | None:
    if not is_html(content_type, body):
        return None
    page = parse_html(url, content_type, body)
    for link in page.tree.css("link[rel~=alternate i][href]"):
        kind, title = media_type(link.attrs.get("type")), link.attrs.get("title") or ""
        # WordPress offers its API under JSON Feed's older type.
        if kind in _FEED_TYPES or (kind == "application/json" and "feed" in title.lower()):
            return resolve(base_url(page), link.attrs.get("href") or "")
    return None


def _decoded(url: str, content_type: str | None, body: bytes) -> str:
    """A feed's text. JSON is UTF-8, as is XML without a label, where one bad byte would mislead a guess."""
    is_labelled = http_content_type_encoding(content_type) or _DECLARATION.match(body)
    if body.startswith(b"{") or (not is_labelled and _UTF8_CHARACTER.search(body)):
        content_type = _UTF8_XML
    return decode(body, content_type, url)[1]


def _valid_reference(reference: re.Match[str]) -> str:
    """A character reference, unless it names no character, at which feedparser gives up."""
    code = int(reference[1], 16) if reference[1] else int(reference[2])
    return "\ufffd" if 0xD800 <= code <= 0xDFFF or code > sys.maxunicode else reference[0]


def _read_xml(url: str, markup: str) -> Feed:
    import feedparser

    if _PAGE.match(markup):
        raise NoFeedError("it is a web page, not a feed")
    if _LONG_ENTITY.search(markup.replace("\0", "")):
        raise NoFeedError("it declares long XML entities")
    body = _CHARACTER_REFERENCE.sub(_valid_reference, markup).encode()
    # The header overrules the XML declaration, so feedparser tries no encoding of its own.
    headers = {"content-type": _UTF8_XML}
    try:
        parsed = feedparser.parse(
            io.BytesIO(body), response_headers=headers, sanitize_html=False, resolve_relative_uris=False
        )
    except Exception:
        raise NoFeedError("it is damaged") from None
    if not parsed.get("version"):
        raise NoFeedError("it is no RSS, Atom or JSON feed")
    if parsed.bozo and not _END.search(markup):
        raise NoFeedError("it breaks off before its end")
    title, description = (_text_of(url, parsed.feed.get(f"{name}_detail")) for name in ("title", "subtitle"))
    return _feed(title, description, [_xml_entry(url, entry) for entry in parsed.entries])


def _xml_entry(url: str, entry: Any) -> Entry:
    # Plain `get` would warn as it falls back from one date to the other.
    date = dict.get(entry, "published_parsed") or dict.get(entry, "updated_parsed")
    text = _text_of(url, entry.get("summary_detail") or next(iter(entry.get("content", [])), None))
    found = _entry(
        url,
        entry.get("id"),
        _links_of(entry),
        _text_of(url, entry.get("title_detail")),
        date and timegm(date),
        text,
    )
    return _with_details(
        url,
        found,
        authors=[each.get("name") or each.get("email") or "" for each in entry.get("authors", [])],
        categories=[each.get("term") or each.get("label") or "" for each in entry.get("tags", [])],
        files=[each.get("href", "") for each in entry.get("links", []) if each.get("rel") == "enclosure"],
    )


def _links_of(entry: Any) -> list[str]:
    """An entry's links, the best first. feedparser takes any id for a link."""
    link = entry.get("link", "")
    is_mere_id = link == entry.get("id") and not link.startswith(("http", "/"))
    others = ((rel, each) for rel in ("alternate", "enclosure") for each in entry.get("links", []))
    return [
        "" if is_mere_id else link,
        *(each.get("href", "") for rel, each in others if each.get("rel") == rel),
    ]


def _read_json(url: str, text: str) -> Feed:
    try:
        # Not orjson, which refuses a lone surrogate.
        feed = json.loads(text, strict=False)
    except (ValueError, RecursionError):
        raise NoFeedError("it is damaged JSON") from None
    is_declared = "jsonfeed.org" in _string(feed, "version")
    items = feed.get("items", [] if is_declared else None)
    if not isinstance(items, list) or not (is_declared or {"version", "title"} & feed.keys()):
        raise NoFeedError("it is JSON, but no JSON Feed")
    entries = [_json_entry(url, item) for item in items if isinstance(item, dict)]
    return _feed(_string(feed, "title"), _string(feed, "description"), entries)


def _json_entry(url: str, item: dict[str, Any]) -> Entry:
    published = None
    with suppress(ValueError, OverflowError):
        date = _string(item, "date_published") or _string(item, "date_modified")
        published = unix_time(datetime.fromisoformat(date.upper()))
    text = (
        _string(item, "summary")
        or _string(item, "content_text")
        or _plain(url, _string(item, "content_html"))
    )
    links = [_string(item, "url"), _string(item, "external_url")]
    return _with_details(
        url,
        _entry(url, _string(item, "id"), links, _string(item, "title"), published, text),
        authors=[_string(each, "name") for each in _list(item, "authors") or [item.get("author")]],
        categories=[each for each in _list(item, "tags") if isinstance(each, str)],
        files=[_string(each, "url") for each in _list(item, "attachments")],
    )


def _feed(title: str, description: str, entries: list[Entry]) -> Feed:
    return Feed(
        one_line(title, _LONGEST_TITLE) or None, one_line(description, _LONGEST_SUMMARY) or None, entries
    )


def _entry(
    url: str, guid: str | None, links: list[str], title: str, published: float | None, text: str
) -> Entry:
    words = " ".join(text.split())
    return Entry(
        one_line(guid or "", MAX_URL_LENGTH) or None,
        next(filter(None, (_web_link(url, link) for link in links)), None),
        one_line(title, _LONGEST_TITLE) or None,
        published,
        _summary(text),
        sha256(words.encode(errors="replace")).hexdigest()[:32] if words else None,
    )


def _summary(text: str) -> str:
    paragraphs = (one_line(each, _LONGEST_SUMMARY + 1) for each in _EMPTY_LINE.split(text))
    return shortened("\n".join(filter(None, paragraphs)), _LONGEST_SUMMARY)


def _with_details(
    url: str, entry: Entry, *, authors: list[str], categories: list[str], files: list[str]
) -> Entry:
    return entry._replace(
        author=", ".join(_names(authors)) or None,
        categories="\n".join(_names(categories)) or None,
        enclosure=next(filter(None, (_web_link(url, each) for each in files)), None),
    )


def _names(texts: Iterable[str]) -> list[str]:
    names = dict.fromkeys(one_line(text, _LONGEST_NAME) for text in texts)
    return list(filter(None, names))[:_MOST_NAMES]


def _web_link(base: str, reference: str | None) -> str | None:
    """An absolute http or https link. It keeps its fragment, which may be all that tells entries apart."""
    if not (reference and reference.strip() and len(reference) < MAX_URL_LENGTH and resolve(base, reference)):
        return None
    link: str = join_url(base, reference)
    return link


def _string(fields: object, name: str) -> str:
    value = fields.get(name) if isinstance(fields, dict) else None
    return _SURROGATE.sub("\ufffd", str(value)) if isinstance(value, str | int | float) else ""


def _list(fields: dict[str, Any], name: str) -> list[object]:
    value = fields.get(name)
    return value if isinstance(value, list) else []


def _text_of(url: str, detail: Any) -> str:
    value = detail.get("value", "") if detail else ""
    return _plain(url, value) if detail and "html" in detail.get("type", "") else value


def _plain(url: str, markup: str) -> str:
    if "<" not in markup and "&" not in markup:
        return markup
    page = parse_html(url, "text/html; charset=utf-8", markup.encode(errors="replace"))
    blocks = BlockReader(page, visible_nodes(page, WHOLE_PAGE) or []).blocks
    return "\n\n".join(filter(None, (text_of(block).strip() for block in blocks)))
