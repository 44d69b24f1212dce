"""What a reader sees of an HTML page, under `select` and `ignore`."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from selectolax.lexbor import LexborNode

from crawlproj.content.filters import ContentFilter
from crawlproj.content.html import Document
from crawlproj.content.html_links import LinkTargets

_UNSEEN = frozenset({"script", "style", "template", "noembed", "noframes", "datalist", "desc", "metadata"})
_BLOCKS = frozenset(
    """address article aside blockquote br caption center dd details dialog dir div dl dt fieldset figcaption
    figure footer form h1 h2 h3 h4 h5 h6 header hgroup hr legend li main menu nav noscript ol optgroup option
    p pre search section summary table textarea title tr ul""".split()  # noqa: SIM905
)
_CELLS = frozenset({"td", "th"})
_APART = frozenset({"button", "select", "text"})
_HIDING_STYLE = re.compile(r"(?:^|;)\s*(?:display\s*:\s*none|visibility\s*:\s*hidden)", re.I)
# Parsed HTML holds neither, so they can mark the ends of lines and cells.
_LINE_END, _CELL_END = "\0", "\r"
# Where two inline elements meet, minifiers drop the space between them.
_JOINT = "\ufdd0"
_EMPTY_CELL = "·"
_INVISIBLE = re.compile("[\xad\u200b\ufeff]")
# React sends late parts of a page in these, and a script moves them into place.
_STREAMED_PART = re.compile(r"S:[0-9a-f]+")


class Visible(NamedTuple):
    """A page's visible text: as lines to show, and as words to compare."""

    lines: list[str]
    """One for each block of text."""
    words: str


def chosen_nodes(document: Document, content_filter: ContentFilter) -> list[LexborNode] | None:
    """The outermost matches, with what is ignored cut out of the tree. None: `select` matches nothing."""
    root = document.tree.root
    assert root
    matches = document.tree.css(content_filter.select) if content_filter.select else [root]
    if not matches:
        return None
    ignored = (
        {node.mem_id: node for node in document.tree.css(content_filter.ignore)}
        if content_filter.ignore
        else {}
    )
    distinct = {node.mem_id: node for node in matches if node.mem_id not in ignored}
    covering = distinct.keys() | ignored.keys()
    outermost = [node for node in distinct.values() if covering.isdisjoint(_ancestor_ids(node))]
    for node in ignored.values():
        if node.mem_id != root.mem_id:
            node.decompose(recursive=False)
    return outermost


def visible_text(document: Document, content_filter: ContentFilter, *, to_compare: bool) -> Visible | None:
    """Extracts the visible text. To compare, links get their targets, and an empty cell shows as a dot."""
    targets = LinkTargets(document) if to_compare else None
    nodes = chosen_nodes(document, content_filter)
    if nodes is None:
        return None
    text = _INVISIBLE.sub("", _LINE_END.join("".join(_pieces(node, targets)) for node in nodes))
    lines = [line for line in map(_tidied, text.split(_LINE_END)) if line.strip(f"{_EMPTY_CELL}{_JOINT} \t")]
    words = " ".join(" ".join(lines).replace(_JOINT, " ").split())
    return Visible([line.replace(_JOINT, "") for line in lines], words)


def title_of(document: Document) -> str:
    title = document.tree.css_first("title:not(svg *)")
    return " ".join(title.text().split()) if title else ""


def _ancestor_ids(node: LexborNode) -> Iterator[int]:
    parent = node.parent
    while parent is not None:
        yield parent.mem_id
        parent = parent.parent


def _pieces(top: LexborNode, targets: LinkTargets | None) -> Iterator[str]:
    """The pieces of an element's text. The element itself counts even if hidden, as `select` named it."""
    to_do: list[tuple[LexborNode | str, bool]] = [(top, False)]
    while to_do:
        node, in_pre = to_do.pop()
        if isinstance(node, str):
            yield node
        elif (tag := node.tag or "") == "-text":
            text = (node.text_content or "").replace(_CELL_END, " ")
            yield text.replace("\n", _LINE_END) if in_pre else text
        elif not tag.startswith("-") and (node is top or not _is_hidden(node, tag)):
            edge = _edge_of(tag)
            yield edge or (_JOINT if node.prev and node.prev.is_element_node and node is not top else "")
            to_do.append((_closing(node, tag, targets) + edge, False))
            if tag != "iframe":
                keeps_lines = in_pre or tag in ("pre", "textarea")
                to_do += [(child, keeps_lines) for child in node.iter(include_text=True)][::-1]


def _edge_of(tag: str) -> str:
    if tag in _BLOCKS:
        return _LINE_END
    if tag in _CELLS:
        return _CELL_END
    return " " if tag in _APART else ""


def _closing(node: LexborNode, tag: str, targets: LinkTargets | None) -> str:
    """What an element shows besides the text inside it."""
    if tag == "input" and (node.attrs.get("type") or "").lower() in ("submit", "button", "reset"):
        return f" {node.attrs.get('value') or ''} ".replace(_CELL_END, " ")
    if targets is None:
        return ""
    if tag in _CELLS:
        is_empty = next(node.iter(), None) is None and not node.text(deep=False).strip()
        return _EMPTY_CELL if is_empty else ""
    target = targets.of(node, tag)
    return f" <{target}> " if target else ""


def _is_hidden(node: LexborNode, tag: str) -> bool:
    if tag in _UNSEEN or (tag == "title" and node.parent and node.parent.tag not in ("head", "body")):
        return True
    # A page that hides its whole body shows it by script.
    if tag == "body" or not (attributes := node.attributes):
        return False
    if "hidden" in attributes and attributes["hidden"] != "until-found":
        return not _STREAMED_PART.fullmatch(attributes.get("id") or "")
    return bool(_HIDING_STYLE.search(attributes.get("style") or ""))


def _tidied(line: str) -> str:
    cells = (" ".join(cell.split()).strip(f"{_JOINT} ") for cell in line.split(_CELL_END))
    return "\t".join(filter(None, cells))
