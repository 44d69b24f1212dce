"""Parses RSS, Atom and JSON Feed into plain text and web links."""

import io
import re
from calendar import timegm
from contextlib import suppress
from datetime import UTC, datetime
from hashlib import sha256
from typing import Any, NamedTuple

import orjson
from ada_url import join_url

from crawlproj.common.http import media_type
from crawlproj.common.text import one_line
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
_FEED_TYPES = ("application/rss+xml", "application/atom+xml", "application/feed+json", "application/rdf+xml")
_END = re.compile(rb"</(?:\w+:)?(?:rss|feed|rdf|channel)\s*>", re.I)
_PAGE = re.compile(rb"\s*(?:<\?xml[^>]*>\s*)?<(?:!doctype\s+)?html\b", re.I)
_LONG_ENTITY = re.compile(rb"<!ENTITY[^>]{200}")


class NoFeedError(ValueError):
    """A body is no feed, or a damaged one."""


class Entry(NamedTuple):
    """One entry of a feed. `content` is a hash of its whole text."""

    guid: str | None
    link: str | None
    title: str | None
    published: float | None
    summary: str
    content: str | None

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
    text = body.removeprefix(b"\xef\xbb\xbf").lstrip()
    feed = _read_json(url, text) if text.startswith(b"{") else _read_xml(url, content_type, body)
    return feed._replace(entries=[entry for entry in dict.fromkeys(feed.entries) if any(entry)])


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


def _read_xml(url: str, content_type: str | None, body: bytes) -> Feed:
    import feedparser

    # Without its zeros, UTF-16 can be searched like the rest.
    markup = body.replace(b"\0", b"")
    if _PAGE.match(markup):
        raise NoFeedError("it is a web page, not a feed")
    if _LONG_ENTITY.search(markup):
        raise NoFeedError("it declares long XML entities")
    # Without a charset, a `text/` type would overrule the XML declaration.
    headers = {
        "content-type": content_type if "charset=" in (content_type or "").lower() else "application/xml"
    }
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
    return _entry(
        url,
        entry.get("id"),
        _links_of(entry),
        _text_of(url, entry.get("title_detail")),
        date and timegm(date),
        text,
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


def _read_json(url: str, body: bytes) -> Feed:
    try:
        feed = orjson.loads(body)
    except orjson.JSONDecodeError:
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
        moment = datetime.fromisoformat(
            (_string(item, "date_published") or _string(item, "date_modified")).upper()
        )
        published = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    text = (
        _string(item, "summary")
        or _string(item, "content_text")
        or _plain(url, _string(item, "content_html"))
    )
    links = [_string(item, "url"), _string(item, "external_url")]
    return _entry(url, _string(item, "id"), links, _string(item, "title"), published, text)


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
        one_line(words, _LONGEST_SUMMARY),
        sha256(words.encode(errors="replace")).hexdigest()[:32] if words else None,
    )


def _web_link(base: str, reference: str | None) -> str | None:
    """An absolute http or https link. It keeps its fragment, which may be all that tells entries apart."""
    if not (reference and reference.strip() and len(reference) < MAX_URL_LENGTH and resolve(base, reference)):
        return None
    link: str = join_url(base, reference)
    return link


def _string(fields: dict[str, Any], name: str) -> str:
    value = fields.get(name)
    return str(value) if isinstance(value, str | int | float) else ""


def _text_of(url: str, detail: Any) -> str:
    value = detail.get("value", "") if detail else ""
    return _plain(url, value) if detail and "html" in detail.get("type", "") else value


def _plain(url: str, markup: str) -> str:
    if "<" not in markup and "&" not in markup:
        return markup
    page = parse_html(url, "text/html; charset=utf-8", markup.encode(errors="replace"))
    blocks = BlockReader(page, visible_nodes(page, WHOLE_PAGE) or []).blocks
    return " ".join(filter(None, (text_of(block).strip() for block in blocks)))
