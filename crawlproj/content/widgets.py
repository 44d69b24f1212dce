"""Recognizes what site generators build of plain elements: tabs, admonitions, permalinks and buttons."""

import re
from collections import defaultdict
from collections.abc import Iterator
from urllib.parse import unquote

from selectolax.lexbor import LexborNode

from crawlproj.content.html import ParsedHtml

_TABS = (
    "[role=tab], [data-toggle=tab], [data-bs-toggle=tab], [data-toggle=pill], [data-bs-toggle=pill],"
    " .tabbed-labels > label, input[type=radio] + label[for*=tab]"
)
_PANEL_CLASSES = {"tab-pane", "tabbed-block"}
_NAMES_A_PANEL = ("aria-controls", "data-bs-target", "data-target", "href")
_NEAR = 3
_KINDS = "note|tip|hint|info|important|warning|caution|danger|attention|error|seealso"
_KIND = re.compile(rf"(?:^|[\s_-])({_KINDS})(?:\s|$)")
_ADMONITION = re.compile(rf"(?:^|\s)(?:(?:theme-)?admonition|callout|markdown-alert)(?:\s|$)|^(?:{_KINDS})$")
_EVERYDAY_CLASSES = {"note", "tip", "hint", "info", "important", "attention", "error"}
_TITLE = re.compile(r"title|heading|header", re.I)
_COPY = re.compile(r"copy(?!right)|clipboard", re.I)
COPY_CLASS = re.compile(r"copy[-_]?(?:button|btn)|(?:btn|button)[-_]copy|md-clipboard", re.I)
_PERMALINK_SIGNS = frozenset("¶#§🔗⚓︎\uf0c1\u200b \n\t")
_PERMALINK_CLASS = re.compile(r"headerlink|permalink|hash-link")
_LEVELS_AROUND_A_HEADING = 5


def take_tab_labels(page: ParsedHtml) -> dict[int, str]:
    """The label of each tab's panel, by the panel's id in memory. These labels leave the tree."""
    rows = defaultdict(list)
    for tab in {node.mem_id: node for node in page.tree.css(_TABS)}.values():
        row = tab.parent
        row = row.parent if row is not None and row.tag == "li" else row
        if row is not None:
            rows[row.mem_id].append((row, tab))
    by_id = {node.id: node for node in reversed(page.tree.css("[id]"))} if rows else {}
    labels = {}
    for found in rows.values():
        tabs = [tab for _, tab in found]
        following = _panels_beside(tabs) or _panels_after(found[0][0], len(tabs))
        near = {key: panel for panel in following for key in (panel.id, panel.attrs.get("aria-labelledby"))}
        for number, tab in enumerate(tabs):
            names = [name.lstrip("#") for key in _NAMES_A_PANEL if (name := tab.attrs.get(key))]
            panels = [near.get(name) for name in [*names, tab.id] if name] + [*map(by_id.get, names)]
            panels += following[number : number + 1] if len(following) == len(tabs) else []
            if (panel := next(filter(None, panels), None)) and panel.mem_id not in labels:
                is_an_icon = not any(map(str.isalnum, tab.text()))
                labels[panel.mem_id] = (is_an_icon and tab.attrs.get("title")) or tab.text()
                tab.decompose(recursive=False)
    return labels


def admonition_kind(classes: str) -> str | None:
    """Such as "Warning". It is empty where the kind is not sure, and None for what is no admonition."""
    if not _ADMONITION.search(classes):
        return None
    if classes in _EVERYDAY_CLASSES:
        return ""
    return kind[1].replace("seealso", "see also").capitalize() if (kind := _KIND.search(classes)) else ""


def is_admonition(node: LexborNode) -> bool:
    """Pages give a class such as `info` to anything, so it takes the word itself or DocBook's title too."""
    if (name := node.attrs.get("class") or "") not in _EVERYDAY_CLASSES:
        return True
    title = admonition_title(node)
    is_docbook = name in ("note", "tip", "important") and title and title.attrs.get("class") == "title"
    return bool(is_docbook or re.match(rf"\s*{name}(?![a-z])", node.text(separator=" "), re.I))


def icon_label(cell: LexborNode) -> str:
    """What an icon says in a cell that has no text."""
    icon = cell.css_first("[aria-label], [title]") if cell.first_child else None
    return (icon and (icon.attrs.get("aria-label") or icon.attrs.get("title"))) or ""


def admonition_title(admonition: LexborNode) -> LexborNode | None:
    first = next((child for child in admonition.iter() if child.text().strip()), None)
    if first is None or re.fullmatch(r"h\d|summary", first.tag or ""):
        return first
    return first if _TITLE.search(first.attrs.get("class") or "") else None


def is_copy_button(node: LexborNode) -> bool:
    attributes = node.attributes
    if node.tag == "button":
        names = " ".join(attributes.get(name) or "" for name in ("class", "title", "aria-label"))
        return bool(_COPY.search(names)) or node.text().strip().lower() in ("copy", "copy code", "copied!")
    return bool(COPY_CLASS.search(attributes.get("class") or "")) and not node.css_first("pre, code")


def is_permalink(link: LexborNode) -> bool:
    """Whether a link with a fragment is only a sign that leads to the place where it stands."""
    text = link.text()
    if _PERMALINK_SIGNS.issuperset(text):
        return link.css_first("img") is None
    return text.strip().lower() in ("link", "permalink") and bool(
        _PERMALINK_CLASS.search(link.attrs.get("class") or "")
    )


def anchor_of(heading: LexborNode) -> str | None:
    """The id or name that leads a browser to a heading."""
    return next(filter(None, _anchors(heading)), None)


def _anchors(heading: LexborNode) -> Iterator[str | None]:
    inside = [node for node in heading.traverse() if node.is_element_node]
    # On docsify's home page, `#setup` would be taken for a route.
    if heading.id and any(unquote(node.attrs.get("href") or "") == f"#/?id={heading.id}" for node in inside):
        yield f"/?id={heading.id}"
    yield heading.id
    for node in inside:
        if (reference := node.attrs.get("href") or "").startswith("#") and is_permalink(node):
            yield unquote(reference[1:])
    # DocBook numbers its index terms anew in each release, and a footnote's id is not the heading's.
    own = (node for node in inside if node.tag != "sup" and node.attrs.get("class") != "indexterm")
    yield from map(_name_of, own)
    node = heading
    for _ in range(_LEVELS_AROUND_A_HEADING):
        before, marks = node.prev, []
        while before is not None and (before.is_comment_node or not before.text().strip()):
            marks += [_name_of(before)] if before.tag in ("a", "span") else []
            before = before.prev
        if before is not None or node.parent is None or node.parent.tag == "body":
            yield from marks
            return
        node = node.parent
        yield from (node.id, *marks)


def _name_of(node: LexborNode) -> str | None:
    return node.id or (node.attrs.get("name") if node.tag == "a" else None)


def _panels_after(row: LexborNode, count: int) -> list[LexborNode]:
    """The first panels that follow a row of tabs, or one of the elements just around it."""
    around: LexborNode | None = row
    panels: list[LexborNode] = []
    for _ in range(_NEAR):
        if around is None or panels:
            break
        node, misses = around.next, 0
        while node is not None and len(panels) < count and misses < _NEAR:
            if node.is_element_node:
                found = list(_panels_in(node, _NEAR))
                panels, misses = panels + found, misses + (not found)
            node = node.next
        around = around.parent
    return panels


def _panels_beside(tabs: list[LexborNode]) -> list[LexborNode]:
    """Tabs that need no script are labels of radio buttons, and their panels follow the last of them."""
    panels, node = [], tabs[-1].next if tabs[-1].tag == "label" else None
    while node is not None:
        panels += [node] if node.tag in ("div", "section") else []
        node = node.next
    return panels


def _panels_in(node: LexborNode, depth: int) -> Iterator[LexborNode]:
    classes = (node.attrs.get("class") or "").split()
    if node.attrs.get("role") == "tabpanel" or not _PANEL_CLASSES.isdisjoint(classes):
        yield node
    elif depth:
        for child in node.iter():
            yield from _panels_in(child, depth - 1) if child.is_element_node else ()
