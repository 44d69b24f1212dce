"""Cuts a parsed page down to what a reader can see of it, under `select` and `ignore`."""

import re
from collections.abc import Iterator

from selectolax.lexbor import LexborNode

from crawlproj.content.filters import ContentFilter
from crawlproj.content.html import ParsedHtml
from crawlproj.content.streaming import place_streamed_parts

BLOCK_TAGS = frozenset(
    """address article aside blockquote body caption center dd details dialog dir div dl dt fieldset
    figcaption figure footer form h1 h2 h3 h4 h5 h6 header hgroup hr legend li main menu nav noscript ol
    optgroup option p pre search section summary table textarea title tr ul""".split()  # noqa: SIM905
)
_UNSEEN = "script, style, template, noembed, noframes, datalist, desc, metadata, svg title"
_MAY_BE_HIDDEN = "[hidden], [style*=none i], [style*=hidden i]"
_HIDING_STYLE = re.compile(r"(?:^|;)\s*(?:display\s*:\s*none|visibility\s*:\s*hidden)", re.I)
_PANEL_NAME = re.compile(
    r"\btab(?:s\b|s?[-_]*(?:pane|content|item|body|\d))|accordion|collaps|faq|\bpanel\b", re.I
)
_CONTROLS = {"aria-controls", "data-target", "data-bs-target", "href"}
_NEAR = 3
# A part that React streamed counts even where its place is not found.
_STREAMED_PART = re.compile(r"S:[0-9a-f]+")


def visible_nodes(page: ParsedHtml, content_filter: ContentFilter) -> list[LexborNode] | None:
    """The outermost matches, with all that is unseen or ignored cut out. None: `select` matches nothing.

    A match counts even if it is hidden or a script, as the user named it.
    """
    place_streamed_parts(page)
    root = page.tree.root
    assert root
    matches = page.tree.css(content_filter.select) if content_filter.select else [root]
    if not matches:
        return None
    found = page.tree.css(content_filter.ignore) if content_filter.ignore else []
    ignored = {node.mem_id: node for node in found}
    distinct = {node.mem_id: node for node in matches if node.mem_id not in ignored}
    covering = distinct.keys() | ignored.keys()
    outermost = [node for node in distinct.values() if covering.isdisjoint(ancestor_ids(node))]
    named = {each for node in outermost for each in (node.mem_id, *ancestor_ids(node))}
    for node in _unseen_nodes(page):
        if node.mem_id not in named and node.mem_id not in ignored:
            node.decompose(recursive=False)
    for node in ignored.values():
        _cut_out(node)
    # Word and many generators put a paragraph in each cell, which must not break up the row.
    for node in page.tree.css(":is(td, th) > p:only-child"):
        if node.mem_id not in named:
            node.unwrap(delete_empty=True)
    return outermost


def ancestor_ids(node: LexborNode) -> Iterator[int]:
    parent = node.parent
    while parent is not None:
        yield parent.mem_id
        parent = parent.parent


def _unseen_nodes(page: ParsedHtml) -> list[LexborNode]:
    """The nodes that nobody sees. Hidden ones that a click shows are made visible."""
    unseen = {node.mem_id: node for node in page.tree.css(_UNSEEN)}
    hidden = {node.mem_id: node for node in page.tree.css(_MAY_BE_HIDDEN) if _is_hidden(node)}
    controls = (
        page.tree.css("[aria-controls], [data-target], [data-bs-target], a[href^='#']") if hidden else []
    )
    targets = (node.attrs.get(name) or "" for node in controls for name in _CONTROLS)
    controlled = {name.lstrip("#") for target in targets for name in target.split()} - {""}
    for key, node in hidden.items():
        if _opens(node, controlled):
            for name in {"hidden", "style", "aria-hidden"} & node.attributes.keys():
                del node.attrs[name]
        else:
            unseen[key] = node
    return list(unseen.values())


def _is_hidden(node: LexborNode) -> bool:
    return "hidden" in node.attrs or bool(_HIDING_STYLE.search(node.attrs.get("style") or ""))


def _opens(node: LexborNode, controlled: set[str]) -> bool:
    """Whether a hidden element is a closed tab or the like. A script shows a hidden body."""
    attributes = node.attributes
    name = attributes.get("id") or ""
    return bool(
        node.tag in ("html", "body")
        or attributes.get("hidden") == "until-found"
        or attributes.get("role") in ("tabpanel", "region")
        or name in controlled
        or _STREAMED_PART.fullmatch(name)
        or "x-show" in attributes
        or (node.tag in BLOCK_TAGS and _lies_in_a_panel(node))
    )


def _lies_in_a_panel(node: LexborNode) -> bool:
    """Whether it follows a button that expands, or it or an element just around it is named like a panel."""
    before = node.prev
    while before is not None and not before.is_element_node:
        before = before.prev
    if before is not None and before.css_first("[aria-expanded]"):
        return True
    around: LexborNode | None = node
    for _ in range(_NEAR):
        if around is None or not around.is_element_node:
            break
        if _PANEL_NAME.search(f"{around.attrs.get('id')} {around.attrs.get('class')}"):
            return True
        around = around.parent
    return False


def _cut_out(node: LexborNode) -> None:
    """Removes what is ignored. A block stays, empty, so that its neighbours keep their places."""
    is_kept = node.tag in BLOCK_TAGS or node.tag == "html"
    for each in list(node.iter(include_text=True)) if is_kept else [node]:
        each.decompose(recursive=False)
