"""What a crawl needs of an HTML page at once. It is the pool's first call for each one."""

import re
from typing import NamedTuple

from crawlproj.content.anchors import anchors_of
from crawlproj.content.css_links import style_links
from crawlproj.content.document import Source
from crawlproj.content.extraction import read_page
from crawlproj.content.features import Features, features_of
from crawlproj.content.frames import Frames, differing_frames
from crawlproj.content.html import ParsedHtml, parse_html
from crawlproj.content.html_links import Resolver, asset_links, page_links, refresh_target
from crawlproj.content.ignored_text import without_text
from crawlproj.content.metadata import title_of
from crawlproj.content.shells import is_shell
from crawlproj.content.stand_ins import has_a_challenge, is_short, may_be_a_stand_in
from crawlproj.content.tags import HtmlTags, html_tags
from crawlproj.content.template import Template
from crawlproj.store.visits import PackedAnchors

_AT_ONCE = re.compile(r"\s*0*(?:\.[\d.]*)?[;,\s]")
# Two bodies share one call's limits on time and memory, and a call that passes them finds no links.
_LARGEST_TO_COMPARE = 4 << 20


class Refresh(NamedTuple):
    """Where a page sends a browser at once."""

    url: str
    reference: str
    """How the page spells that, with its fragment."""


class Earlier(NamedTuple):
    """What a changed page is compared with."""

    source: Source | None
    """The stored copy, if its frame can be compared with the new one's."""
    template: Template


class FirstReading(NamedTuple):
    """A page's links, and whether it needs a closer look."""

    title: str
    links: list[str]
    assets: list[str]
    warning: str | None
    refresh: Refresh | None
    may_be_a_stand_in: bool
    tags: HtmlTags
    is_shell: bool
    """A bot challenge is none, as it is not ours to solve."""
    anchors: PackedAnchors
    features: Features | None = None
    frames: Frames | None = None
    """Of a changed page that has the same content as before."""
    packed: bytes | None = None
    """The document of any other changed page."""


def read_first(
    source: Source,
    earlier: Earlier | None,
    with_features: bool,
    agent: str,
    was_a_shell: bool = False,
    is_kept: bool = True,
) -> FirstReading:
    """The text costs far more than the links, so only a page that will be compared has it read.

    Of a body that is not kept, all that is known about its anchors must be read now.
    """
    page = parse_html(*source[:3])
    title, links = title_of(page), page_links(page)
    assets, anchors = asset_links(page), anchors_of(page, in_full=not is_kept)
    first = FirstReading(
        title,
        links,
        list(dict.fromkeys([*assets, *style_links(page)])),
        page.warning,
        _refresh_of(page),
        may_be_a_stand_in(page, source.body, title, links),
        html_tags(page, agent),
        is_shell(page, was_one=was_a_shell) and not has_a_challenge(source.body),
        anchors if is_kept else PackedAnchors(anchors.names),
    )
    if earlier:
        return _with_text(first, page, source, earlier)
    return first._replace(features=features_of(page, links, assets)) if with_features else first


def _with_text(first: FirstReading, page: ParsedHtml, source: Source, earlier: Earlier) -> FirstReading:
    if earlier.source and max(len(earlier.source.body), len(source.body)) <= _LARGEST_TO_COMPARE:
        if frames := differing_frames(parse_html(*earlier.source[:3]), page, source.filter, earlier.template):
            return first._replace(frames=frames)
        # The attempt has cut up the tree.
        page = parse_html(*source[:3])
    whole = without_text(read_page(page, source.filter), source.filter.ignore_text)
    return first._replace(may_be_a_stand_in=first.may_be_a_stand_in or is_short(whole), packed=whole.packed())


def instant_refresh(content: str) -> str | None:
    """The reference in a `Refresh` header or element that has no delay."""
    return refresh_target(content) if _AT_ONCE.match(content) else None


def _refresh_of(page: ParsedHtml) -> Refresh | None:
    """One in `noscript` is only for browsers that cannot show the page."""
    for node in page.tree.css("meta[http-equiv=refresh i]:not(noscript *)"):
        if reference := instant_refresh(node.attrs.get("content") or ""):
            url = Resolver(page).url_of(reference)
            return Refresh(url, reference) if url else None
    return None
