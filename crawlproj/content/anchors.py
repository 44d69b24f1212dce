"""Reads a page's anchors, and what its links say beyond their URLs. Run it in the pool."""

import re
from base64 import b64decode, b64encode
from collections import defaultdict
from dataclasses import replace
from typing import Any, NamedTuple

import orjson
from selectolax.lexbor import LexborNode

from crawlproj.common.compression import zstd
from crawlproj.common.http import media_type
from crawlproj.common.text import decode
from crawlproj.common.urls import split_anchor
from crawlproj.content.document import Source
from crawlproj.content.fragments import Anchors, Lack, Scripts, heading_ids, letters_of
from crawlproj.content.html import ParsedHtml, is_html, parse_html
from crawlproj.content.html_links import Resolver, anchor_names, malformed_links, trimmed
from crawlproj.content.shells import is_shell
from crawlproj.store.visits import PackedAnchors

_SVG_TYPE = "image/svg+xml"
_MARKUP_TYPES = ("text/html", "application/xhtml+xml", _SVG_TYPE, "")
_MARKDOWN_TYPES = ("text/markdown", "text/x-markdown")
_PLAIN_TYPES = ("text/plain", "application/octet-stream", "")
_HEADINGS = "h1, h2, h3, h4, h5, h6"
_VIEWERS = (
    "redoc, rapi-doc, elements-api, zero-md, #swagger-ui, #redoc, #redoc-container, script#api-reference"
)
_STARTS_A_VIEWER = re.compile(
    r"SwaggerUI(?:Bundle)?\(|Redoc\.(?:init|hydrate)\(|createApiReference\(|\$docsify"
)
# A string that is no key of an object, or an id in markup.
_NAME_IN_A_SCRIPT = re.compile(r"""["'`]#?([\w:.%-]{1,200}+)\\?["'`](?!:)|\bid=([\w:.%-]{1,200})""")


class LinkDetails(NamedTuple):
    """What a page's links say beyond the URLs that they lead to."""

    fragments: dict[str, list[str]]
    """By the other page that they lead to."""
    own_lacks: dict[str, Lack]
    """The fragments that lead within the page, and are not found."""
    malformed: list[str]
    malformed_assets: list[str]


def may_have_anchors(url: str, content_type: str | None) -> bool:
    """In other files, such as PDFs and media, the viewer decides what a fragment means."""
    return media_type(content_type) in _MARKUP_TYPES or _is_markdown(url, content_type)


def read_anchors(source: Source, in_full: bool = False) -> PackedAnchors:
    """The same as `anchors_of`, for any body."""
    if _is_markdown(source.url, source.content_type):
        return PackedAnchors(_packed_anchors(Anchors(_markdown_anchors(source))))
    if is_html(source.content_type, source.body):
        return anchors_of(parse_html(*source[:3]), in_full=in_full)
    is_image = media_type(source.content_type) == _SVG_TYPE
    return PackedAnchors(_packed_anchors(Anchors(anchor_names(parse_html(*source[:3])) if is_image else [])))


def anchors_of(page: ParsedHtml, *, in_full: bool) -> PackedAnchors:
    """A page's anchors and the details of its links. Only `in_full` keeps what its scripts may add."""
    names, fragments = anchor_names(page), _fragments_by_page(page)
    anchors, own = Anchors(set(names), page.is_cut), fragments.pop(page.url, [])
    lacks_its_own = not all(map(anchors.has, own))
    if in_full or lacks_its_own:
        anchors = replace(anchors, scripts=_scripts_of(page))
    details = LinkDetails(fragments, anchors.lacking(own) if lacks_its_own else {}, *malformed_links(page))
    kept = Anchors(names, page.is_cut, anchors.scripts if in_full else None)
    return PackedAnchors(_packed_anchors(kept), _packed(details) if any(details) else None, list(fragments))


def with_details(anchors: PackedAnchors, details: LinkDetails) -> PackedAnchors:
    return PackedAnchors(anchors.names, _packed(details), list(details.fragments))


def unpack_anchors(packed: str) -> Anchors:
    names, is_partial, scripts = _unpacked(packed)
    if scripts:
        write_the_page, named, headings = scripts
        scripts = Scripts(write_the_page, set(named), None if headings is None else set(headings))
    return Anchors(set(names), is_partial, scripts)


def unpack_details(packed: str) -> LinkDetails:
    fragments, own_lacks, *malformed = _unpacked(packed)
    return LinkDetails(fragments, {name: Lack(*lack) for name, lack in own_lacks.items()}, *malformed)


def _fragments_by_page(page: ParsedHtml) -> dict[str, list[str]]:
    by_reference = defaultdict(list)
    for reference in page.link_references:
        address, _, fragment = reference.partition("#")
        if fragment:
            by_reference[address].append(trimmed(fragment))
    resolver = Resolver(page)
    by_page: defaultdict[str | None, list[str]] = defaultdict(list)
    for address, fragments in by_reference.items():
        if not page.has_routes:
            by_page[resolver.url_of(f"{address}#")] += fragments
            continue
        for fragment in fragments:
            url, anchor = _place_among_routes(page, resolver, address, fragment)
            by_page[url] += [anchor] if anchor else []
    return {url: fragments for url, fragments in by_page.items() if url and fragments}


def _place_among_routes(
    page: ParsedHtml, resolver: Resolver, address: str, fragment: str
) -> tuple[str | None, str]:
    """Where a rendered page's link leads. An anchor may follow a route, or be meant for the one shown."""
    url = resolver.page_at(f"{address}#{fragment}")
    if not fragment.startswith(("/", "!/")):
        return (page.url if "#" in page.url and not address else url), fragment
    has_anchor = url and "#" in url and ("#" in fragment or page.has_id_anchors)
    return url, split_anchor(f"{page.url.partition('#')[0]}#{fragment}")[1] if has_anchor else ""


def _scripts_of(page: ParsedHtml) -> Scripts | None:
    scripts = page.tree.css("script:not([type*='ld+json' i])")
    if not scripts:
        return None
    code = "\n".join(script.text() for script in scripts)
    has_viewer = bool(page.tree.css_first(_VIEWERS) or _STARTS_A_VIEWER.search(code))
    names = sorted({quoted or bare for quoted, bare in _NAME_IN_A_SCRIPT.findall(code)})
    if page.has_routes:
        # Its scripts have run, but a viewer draws only the part that is in sight.
        return Scripts(has_viewer and not page.has_id_anchors, names, None)
    headings = page.tree.css(_HEADINGS)
    bare = None if any(map(_has_an_anchor, headings)) else [letters_of(each.text()) for each in headings]
    return Scripts(has_viewer or is_shell(page), names, bare)


def _has_an_anchor(heading: LexborNode) -> bool:
    """Whether it has or holds one, follows one, or lies in a section that has one."""
    before, parent = heading.prev, heading.parent
    while before and not before.is_element_node:
        before = before.prev
    is_in_a_section = (
        parent and "id" in parent.attrs and "section" in f"{parent.tag} {parent.attrs.get('class')}"
    )
    follows_one = before and before.tag == "a" and ("name" in before.attrs or "id" in before.attrs)
    return bool("id" in heading.attrs or heading.css_first("[id], a[name]") or is_in_a_section or follows_one)


def _is_markdown(url: str, content_type: str | None) -> bool:
    declared = media_type(content_type)
    is_named_so = url.partition("?")[0].lower().endswith((".md", ".markdown"))
    return declared in _MARKDOWN_TYPES or (is_named_so and declared in _PLAIN_TYPES)


def _markdown_anchors(source: Source) -> list[str]:
    from markdown_it import MarkdownIt  # Few sites have any.

    html = MarkdownIt().enable(["table", "strikethrough"]).render(decode(source.body, source.content_type)[1])
    page = parse_html(source.url, "text/html; charset=utf-8", html.encode(errors="replace"))
    return [*heading_ids([each.text().strip() for each in page.tree.css(_HEADINGS)]), *anchor_names(page)]


def _packed_anchors(anchors: Anchors) -> str:
    scripts = anchors.scripts
    of_scripts = scripts and (scripts.write_the_page, scripts.names, scripts.bare_headings)
    return _packed((anchors.names, anchors.is_partial, of_scripts))


def _packed(value: object) -> str:
    """As text, so that a whole batch reaches the store in one statement."""
    return b64encode(zstd.compress(orjson.dumps(value, default=tuple), 1)).decode()


def _unpacked(packed: str) -> Any:
    return orjson.loads(zstd.decompress(b64decode(packed)))


UNREAD = PackedAnchors(_packed_anchors(Anchors(is_partial=True)))
"""For a body that is too large, or that cannot be read."""
