"""The links of a page, by the WHATWG HTML and URL rules."""

import re
from collections.abc import Iterable, Iterator
from urllib.parse import quote_from_bytes

from ada_url import join_url
from selectolax.lexbor import LexborNode

from crawlproj.parsing.html import Document
from crawlproj.rules.urls import resolve

_ASSET_RELATIONS = ("stylesheet", "icon", "apple-touch-icon", "preload", "modulepreload", "manifest")
_ASSET_LINKS = ", ".join(f'link[rel~="{relation}" i][href]' for relation in _ASSET_RELATIONS)
_ASSET_SOURCES = "img[src], script[src], source[src], video[src], audio[src], track[src], embed[src]"
_LINK_ATTRIBUTES = {"a": "href", "area": "href", "frame": "src", "iframe": "src"}
_OTHER_SCHEME = re.compile(r"\s*(?!javascript:|data:|blob:|about:|https?:)[a-z][a-z0-9+.-]*:", re.I)
_REFRESH = re.compile(
    r"""\s*[\d.]+(?:\s*[;,]|\s)\s*(?:url\s*=\s*)?(?:"([^"]*)|'([^']*)|(.*))""", re.I | re.S | re.A
)
_SRCSET_CANDIDATE = re.compile(r"([^\s,](?:\S*[^\s,])?)[^,]*", re.A)
_NON_ASCII = re.compile(r"[^\x00-\x7f]+")


def page_links(document: Document) -> list[str]:
    """Where the page leads, each URL once."""
    refreshes = _values(document, 'meta[http-equiv="refresh" i][content]', "content")
    references = [
        *_values(document, "a[href], area[href]", "href"),
        *filter(None, _values(document, "frame[src], iframe[src]", "src")),
        *filter(None, map(refresh_target, refreshes)),
    ]
    return _resolve_all(document, references)


def asset_links(document: Document) -> list[str]:
    """The images, scripts, styles and media that the page embeds, each URL once."""
    source_sets = _values(document, "img[srcset], source[srcset]", "srcset")
    references = [
        *_values(document, _ASSET_LINKS, "href"),
        *_values(document, _ASSET_SOURCES, "src"),
        *_values(document, "video[poster]", "poster"),
        *_values(document, "object[data]", "data"),
        *(url for source_set in source_sets for url in _SRCSET_CANDIDATE.findall(source_set)),
    ]
    return _resolve_all(document, filter(str.strip, references))


def refresh_target(content: str) -> str | None:
    """The reference in a `Refresh` header or its `meta` element."""
    match = _REFRESH.match(content)
    return next(filter(None, match.groups()), None) if match else None


def location_target(url: str, header: bytes) -> str | None:
    """Where a `Location` header leads. Bytes beyond ASCII are escaped as they came."""
    return resolve(url, quote_from_bytes(header, safe=bytes(range(128))))


class LinkTargets:
    """Where elements lead, as far as that is content: queries and fragments often differ on every visit."""

    def __init__(self, document: Document) -> None:
        self._base = base_url(document)

    def of(self, element: LexborNode, tag: str) -> str | None:
        if tag == "meta":
            is_refresh = (element.attrs.get("http-equiv") or "").lower() == "refresh"
            reference = refresh_target(element.attrs.get("content") or "") if is_refresh else None
        else:
            reference = element.attrs.get(_LINK_ATTRIBUTES[tag]) if tag in _LINK_ATTRIBUTES else None
        if not reference or reference.lstrip().startswith("#"):
            return None
        target = resolve(self._base, reference) or (
            reference.strip() if _OTHER_SCHEME.match(reference) else ""
        )
        return target.partition("?")[0]


def _values(document: Document, selector: str, attribute: str) -> Iterator[str]:
    return (node.attrs.get(attribute) or "" for node in document.tree.css(selector))


def _resolve_all(document: Document, references: Iterable[str]) -> list[str]:
    base = base_url(document)
    # Most references on a real page differ in their fragment only.
    distinct = dict.fromkeys("".join(reference.partition("#")[:2]) for reference in references)
    urls = (resolve(base, _with_encoded_query(reference, document.encoding)) for reference in distinct)
    return list(dict.fromkeys(filter(None, urls)))


def base_url(document: Document) -> str:
    try:
        base: str = join_url(document.url, next(_values(document, "base[href]", "href"), ""))
    except ValueError:
        return document.url
    return document.url if base.startswith(("data:", "javascript:")) else base


def _with_encoded_query(reference: str, encoding: str) -> str:
    """A browser sends the path in UTF-8, but the query in the page's own encoding."""
    if reference.isascii() or encoding.startswith("utf"):
        return reference
    path, mark, query = reference.partition("?")
    return path + mark + _NON_ASCII.sub(lambda run: _escape(run[0], encoding), query)


def _escape(text: str, encoding: str) -> str:
    return quote_from_bytes(text.encode(encoding, "xmlcharrefreplace"), safe="")
