"""The links of a page, by the WHATWG HTML and URL rules."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import chain
from urllib.parse import quote_from_bytes

from ada_url import join_url
from selectolax.lexbor import LexborNode

from crawlproj.common.urls import resolve
from crawlproj.content.html import Document

_ASSET_RELATIONS = {"stylesheet", "icon", "apple-touch-icon", "preload", "modulepreload", "manifest"}
_ASSET_ATTRIBUTES = {
    **dict.fromkeys(("img", "script", "source", "audio", "track", "embed"), ("src",)),
    "video": ("src", "poster"),
    "object": ("data",),
}
_LINK_ATTRIBUTES = {"a": "href", "area": "href", "frame": "src", "iframe": "src"}
_OTHER_SCHEME = re.compile(r"\s*(?!javascript:|data:|blob:|about:|https?:)[a-z][a-z0-9+.-]*:", re.I)
_REFRESH = re.compile(
    r"""\s*[\d.]+(?:\s*[;,]|\s)\s*(?:url\s*=\s*)?(?:"([^"]*)|'([^']*)|(.*))""", re.I | re.S | re.A
)
_SRCSET_CANDIDATE = re.compile(r"([^\s,](?:\S*[^\s,])?)[^,]*", re.A)
_STARTS_WITH_A_PATH = re.compile(r"https?://|[\w./-][\w./%-]*(?:[?#]|$)", re.A)
_LONGEST_REMEMBERED = 400
_NON_ASCII = re.compile(r"[^\x00-\x7f]+")


def page_links(document: Document) -> list[str]:
    """Where the page leads, each URL once."""
    others = (_reference_of(node, tag) for tag, node in document.referring_elements)
    anchors = (node.attrs.get("href") or "" for node in document.tree.css("a[href], area[href]"))
    return _resolve_all(document, chain(anchors, filter(None, others)))


def asset_links(document: Document) -> list[str]:
    """The images, scripts, styles and media that the page embeds, each URL once."""
    references = (each for tag, node in document.referring_elements for each in _assets_of(node, tag))
    return _resolve_all(document, (reference for reference in references if reference and reference.strip()))


def refresh_target(content: str) -> str | None:
    """The reference in a `Refresh` header or its `meta` element."""
    match = _REFRESH.match(content)
    return next(filter(None, match.groups()), None) if match else None


class LinkTargets:
    """Gives link targets as they count for comparison: without queries and fragments, which often vary."""

    def __init__(self, document: Document) -> None:
        self._base = base_url(document)

    def of(self, element: LexborNode, tag: str) -> str | None:
        reference = _reference_of(element, tag)
        if not reference or reference.lstrip().startswith("#"):
            return None
        target = resolve(self._base, reference) or (
            reference.strip() if _OTHER_SCHEME.match(reference) else ""
        )
        return target.partition("?")[0]


def base_url(document: Document) -> str:
    bases = (
        node.attrs.get("href")
        for tag, node in document.referring_elements
        if tag == "base" and "href" in node.attrs
    )
    if not (reference := next(bases, None)):
        return document.url
    try:
        base: str = join_url(document.url, reference)
    except ValueError:
        return document.url
    return document.url if base.startswith(("data:", "javascript:")) else base


def _reference_of(element: LexborNode, tag: str) -> str | None:
    if tag == "meta" and (element.attrs.get("http-equiv") or "").lower() == "refresh":
        return refresh_target(element.attrs.get("content") or "")
    return element.attrs.get(_LINK_ATTRIBUTES[tag]) if tag in _LINK_ATTRIBUTES else None


def _assets_of(element: LexborNode, tag: str) -> Iterator[str | None]:
    if tag == "link" and _ASSET_RELATIONS.intersection((element.attrs.get("rel") or "").lower().split()):
        yield element.attrs.get("href")
    yield from map(element.attrs.get, _ASSET_ATTRIBUTES.get(tag, ()))
    if tag in ("img", "source"):
        yield from _SRCSET_CANDIDATE.findall(element.attrs.get("srcset") or "")


def _resolve_all(document: Document, references: Iterable[str]) -> list[str]:
    base = base_url(document)
    # Most references on a real page differ in their fragment only.
    distinct = dict.fromkeys(reference[: reference.find("#") + 1 or None] for reference in references)
    folder = base[: base.partition("?")[0].partition("#")[0].rfind("/") + 1]
    urls = (_resolve(base, folder, _with_encoded_query(each, document.encoding)) for each in distinct)
    return list(dict.fromkeys(filter(None, urls)))


def _resolve(base: str, folder: str, reference: str) -> str | None:
    """Resolves a link, from a cache where it does not depend on the page: a folder's pages share menus."""
    is_memorable = _STARTS_WITH_A_PATH.match(reference) and len(reference) + len(folder) < _LONGEST_REMEMBERED
    return (
        _resolve_remembered(folder, reference)
        if is_memorable and folder.startswith("http")
        else resolve(base, reference)
    )


_resolve_remembered = lru_cache(maxsize=8192)(resolve)


def _with_encoded_query(reference: str, encoding: str) -> str:
    """A link with its query in the page's own encoding, as a browser sends it. The path is UTF-8."""
    if reference.isascii() or encoding.startswith("utf"):
        return reference
    path, mark, query = reference.partition("?")
    return path + mark + _NON_ASCII.sub(lambda run: _escape(run[0], encoding), query)


def _escape(text: str, encoding: str) -> str:
    return quote_from_bytes(text.encode(encoding, "xmlcharrefreplace"), safe="")
