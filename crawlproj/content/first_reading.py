"""What a crawl needs of an HTML page at once. It is the pool's first call for each one."""

import re
from dataclasses import replace
from typing import NamedTuple

from crawlproj.content.anchors import anchors_of
from crawlproj.content.css_links import style_links
from crawlproj.content.document import Document, Source
from crawlproj.content.extraction import links_of, read_page
from crawlproj.content.features import Features, features_of
from crawlproj.content.html import ParsedHtml, parse_html
from crawlproj.content.html_links import Resolver, refresh_target
from crawlproj.content.ignored_text import without_text
from crawlproj.content.shells import is_shell
from crawlproj.content.stand_ins import has_a_challenge, is_short, may_be_a_stand_in
from crawlproj.content.tags import HtmlTags, html_tags
from crawlproj.content.visible import title_of
from crawlproj.store.visits import PackedAnchors

_AT_ONCE = re.compile(r"\s*0*(?:\.[\d.]*)?[;,\s]")


class FirstReading(NamedTuple):
    """A page's links, and whether it needs a closer look."""

    document: Document
    """Without its text."""
    refreshes_to: str | None
    """Where it sends a browser at once."""
    may_be_a_stand_in: bool
    packed: bytes | None
    features: Features | None
    tags: HtmlTags
    is_shell: bool
    """A bot challenge is none, as it is not ours to solve."""
    anchors: PackedAnchors
    style_assets: list[str]
    refresh_reference: str
    """How the page spells `refreshes_to`, with its fragment."""


def read_first(
    source: Source,
    with_text: bool,
    with_features: bool,
    agent: str,
    was_a_shell: bool = False,
    is_kept: bool = True,
) -> FirstReading:
    """The text costs far more than the links, so only a page that will be compared has it read.

    Of a body that is not kept, all that is known about its anchors must be read now.
    """
    page = parse_html(*source[:3])
    document, refresh = replace(links_of(page), title=title_of(page)), _refresh_reference(page)
    anchors, style_assets = anchors_of(page, in_full=not is_kept), style_links(page)
    is_suspect, packed = may_be_a_stand_in(page, source.body, document), None
    tags = html_tags(page, agent)
    needs_scripts = is_shell(page, was_one=was_a_shell) and not has_a_challenge(source.body)
    target = Resolver(page).url_of(refresh) if refresh else None
    if with_text:
        whole = without_text(read_page(page, source.filter, document), source.filter.ignore_text)
        is_suspect, packed = is_suspect or is_short(whole), whole.packed()
    return FirstReading(
        document,
        target,
        is_suspect,
        packed,
        features_of(page, document) if with_features else None,
        tags,
        needs_scripts,
        anchors if is_kept else PackedAnchors(anchors.names),
        style_assets,
        refresh,
    )


def instant_refresh(content: str) -> str | None:
    """The reference in a `Refresh` header or element that has no delay."""
    return refresh_target(content) if _AT_ONCE.match(content) else None


def _refresh_reference(page: ParsedHtml) -> str:
    """One in `noscript` is only for browsers that cannot show the page."""
    for node in page.tree.css("meta[http-equiv=refresh i]:not(noscript *)"):
        if reference := instant_refresh(node.attrs.get("content") or ""):
            return reference
    return ""
