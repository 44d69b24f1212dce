"""The links of a page, by the WHATWG HTML and URL rules."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import chain
from urllib.parse import quote_from_bytes

from ada_url import check_url, join_url
from rapidfuzz.distance import OSA
from selectolax.lexbor import LexborNode

from crawlproj.common.text import without_password
from crawlproj.common.urls import MAX_URL_LENGTH, is_veiled_address, origin_of, resolve, route_in
from crawlproj.content.html import ParsedHtml

_ASSET_RELATIONS = {"stylesheet", "icon", "apple-touch-icon", "preload", "modulepreload", "manifest"}
_ASSET_ATTRIBUTES = {
    **dict.fromkeys(("img", "script", "source", "audio", "track", "embed"), ("src",)),
    "video": ("src", "poster"),
    "object": ("data",),
}
_LINK_ATTRIBUTES = {"a": "href", "area": "href", "frame": "src", "iframe": "src"}
_NOFOLLOW = "[rel~=nofollow i][href]:is(a, area)"
_IMAGE_ATTRIBUTES = ("data-src", "data-lazy-src", "data-original", "src")
_OTHER_SCHEME = re.compile(r"\s*(?!javascript:|data:|blob:|about:|https?:)[a-z][a-z0-9+.-]*:", re.I)
_REFRESH = re.compile(
    r"""\s*[\d.]+(?:\s*[;,]|\s)\s*(?:url\s*=\s*)?(?:"([^"]*)|'([^']*)|(.*))""", re.I | re.S | re.A
)
_SRCSET_CANDIDATE = re.compile(r"([^\s,](?:\S*[^\s,])?)[^,]*", re.A)
_STARTS_WITH_A_PATH = re.compile(r"https?://|[\w./-][\w./%-]*(?:[?#]|$)", re.A)
_SCHEME_AND_SLASHES = re.compile(
    r"(?:(?P<scheme>[a-z][a-z0-9+.-]*):|(?=//))(?P<slashes>//(?P<again>https?:?//)?)?", re.I | re.A
)
_ON_A_DISK = re.compile(r"file:|[a-z]:(?:[/\\]|%5c)", re.I | re.A)
_IGNORED = re.compile(r"[\t\r\n]")
_BLANKS = "".join(map(chr, range(0x21)))
_LONGEST_REMEMBERED = 400
_NON_ASCII = re.compile(r"[^\x00-\x7f]+")


def page_links(page: ParsedHtml) -> list[str]:
    """Where the page leads, each URL once."""
    return _links_among(page, page.link_references)


def nofollow_links(page: ParsedHtml) -> list[str]:
    """The URLs that the page links to with `rel=nofollow`, and in no other way."""
    if not (marked := page.tree.css(_NOFOLLOW)):
        return []
    references = Counter(node.attrs.get("href") or "" for node in marked)
    unmarked = (each for each, count in page.link_references.items() if count > references.get(each, 0))
    plain, urls = set(_links_among(page, unmarked)), _resolve_all(page, references)
    return [url for url in urls if url not in plain]


def _links_among(page: ParsedHtml, references: Iterable[str]) -> list[str]:
    """Where these references lead, and the page's frames and refreshes."""
    urls = _resolve_all(page, chain(references, _other_references(page)))
    return [url for url in urls if not is_veiled_address(url)]


def _other_references(page: ParsedHtml) -> Iterator[str]:
    return filter(None, (reference_of(node, tag) for tag, node in page.referring_elements))


def asset_links(page: ParsedHtml) -> list[str]:
    """The images, scripts, styles and media that the page embeds, each URL once."""
    return _resolve_all(page, _asset_references(page))


def _asset_references(page: ParsedHtml) -> Iterator[str]:
    references = (each for tag, node in page.referring_elements for each in _assets_of(node, tag))
    return (reference for reference in references if reference and reference.strip())


def anchor_names(page: ParsedHtml) -> list[str]:
    """The ids of the page's elements and the names of its `a` elements, each once."""
    ids = (node.id for node in page.tree.css("[id]"))
    names = (node.attrs.get("name") for node in page.tree.css("a[name]"))
    return list(dict.fromkeys(filter(None, chain(ids, names))))


def malformed_links(page: ParsedHtml) -> tuple[list[str], list[str]]:
    """The links, and the assets, that are meant for the web and are no valid URLs, as they were written."""
    links = chain(page.link_references, _other_references(page))
    return _malformed_among(links), _malformed_among(_asset_references(page))


def trimmed(reference: str) -> str:
    """Without what a browser drops: line breaks, tabs, and blanks at the end."""
    return reference.rstrip(" ") if reference.isprintable() else _IGNORED.sub("", reference).rstrip(_BLANKS)


def _malformed_among(references: Iterable[str]) -> list[str]:
    absolute = (trimmed(each).lstrip(_BLANKS) for each in references if ":" in each or "//" in each)
    shown = (without_password(each)[:MAX_URL_LENGTH] for each in absolute if _is_malformed(each))
    return list(dict.fromkeys(shown))


def is_on_a_disk(reference: str) -> bool:
    """Whether it is a `file:` URL or a Windows path, which no browser opens from a published page."""
    return bool(_ON_A_DISK.match(reference))


def _is_malformed(reference: str) -> bool:
    if is_on_a_disk(reference):
        return True
    if not (start := _SCHEME_AND_SLASHES.match(reference)):
        return False
    scheme = (start["scheme"] or "").lower()
    if scheme in ("http", "https", ""):
        # A browser takes `http:/x` for a path or for a host, by the scheme of the page.
        return (
            not start["slashes"]
            or bool(start["again"])
            or not check_url(reference if scheme else f"http:{reference}")
        )
    return bool(start["slashes"]) and min(OSA.distance(scheme, "http"), OSA.distance(scheme, "https")) == 1


def refresh_target(content: str) -> str | None:
    """The reference in a `Refresh` header or its `meta` element."""
    match = _REFRESH.match(content)
    return next(filter(None, match.groups()), None) if match else None


class Resolver:
    """Resolves the references of one page."""

    def __init__(self, page: ParsedHtml) -> None:
        self._encoding = page.encoding
        self._page = page
        self._base = base = base_url(page)
        self._folder = base[: base.partition("?")[0].partition("#")[0].rfind("/") + 1]

    def url_of(self, reference: str) -> str | None:
        """The http or https URL. One that does not depend on the page is cached, as pages share menus."""
        reference, folder = _with_encoded_query(reference, self._encoding), self._folder
        is_short = len(reference) + len(folder) < _LONGEST_REMEMBERED
        if is_short and folder.startswith("http") and _STARTS_WITH_A_PATH.match(reference):
            return _resolve_remembered(folder, reference)
        return resolve(self._base, reference)

    def page_at(self, reference: str) -> str | None:
        """Like `url_of`, but a rendered page's link to its own origin keeps its route."""
        url, page = self.url_of(reference), self._page
        if url and page.has_routes and origin_of(url) == origin_of(page.url):
            return url + route_in(reference, has_id_anchors=page.has_id_anchors)
        return url

    def target_of(self, reference: str | None) -> str | None:
        """Where a link leads, which may be `mailto:` and the like. None: within the page, or to a script."""
        if not reference or reference.lstrip().startswith("#"):
            return None
        url = self.url_of(reference[: reference.find("#") + 1 or None])
        return url or (reference.strip() if _OTHER_SCHEME.match(reference) else None)


def base_url(page: ParsedHtml) -> str:
    bases = (
        node.attrs.get("href")
        for tag, node in page.referring_elements
        if tag == "base" and "href" in node.attrs
    )
    if not (reference := next(bases, None)):
        return page.url
    try:
        base: str = join_url(page.url, reference)
    except ValueError:
        return page.url
    return page.url if base.startswith(("data:", "javascript:")) else base


def reference_of(element: LexborNode, tag: str) -> str | None:
    if tag == "meta" and (element.attrs.get("http-equiv") or "").lower() == "refresh":
        return refresh_target(element.attrs.get("content") or "")
    return element.attrs.get(_LINK_ATTRIBUTES[tag]) if tag in _LINK_ATTRIBUTES else None


def image_reference(image: LexborNode) -> str | None:
    """An image's address. One that is loaded lazily has a placeholder as its `src`."""
    attributes = image.attributes
    candidates = _SRCSET_CANDIDATE.findall(attributes.get("data-srcset") or attributes.get("srcset") or "")
    return next(filter(None, [*map(attributes.get, _IMAGE_ATTRIBUTES), *candidates]), None)


def _assets_of(element: LexborNode, tag: str) -> Iterator[str | None]:
    if tag == "link" and _ASSET_RELATIONS.intersection((element.attrs.get("rel") or "").lower().split()):
        yield element.attrs.get("href")
    yield from map(element.attrs.get, _ASSET_ATTRIBUTES.get(tag, ()))
    if tag in ("img", "source"):
        yield from _SRCSET_CANDIDATE.findall(element.attrs.get("srcset") or "")


def _resolve_all(page: ParsedHtml, references: Iterable[str]) -> list[str]:
    if page.has_routes:
        return list(dict.fromkeys(filter(None, map(Resolver(page).page_at, dict.fromkeys(references)))))
    # Most references on a real page differ in their fragment only.
    distinct = dict.fromkeys(reference[: reference.find("#") + 1 or None] for reference in references)
    return list(dict.fromkeys(filter(None, map(Resolver(page).url_of, distinct))))


_resolve_remembered = lru_cache(maxsize=8192)(resolve)


def _with_encoded_query(reference: str, encoding: str) -> str:
    """A link with its query in the page's own encoding, as a browser sends it. The path is UTF-8."""
    if reference.isascii() or encoding.startswith("utf"):
        return reference
    path, mark, query = reference.partition("?")
    return path + mark + _NON_ASCII.sub(lambda run: _escape(run[0], encoding), query)


def _escape(text: str, encoding: str) -> str:
    return quote_from_bytes(text.encode(encoding, "xmlcharrefreplace"), safe="")
