"""Puts together a page that React streamed, as its scripts would in a browser."""

import re

from selectolax.lexbor import LexborNode

from crawlproj.content.html import ParsedHtml

# $RC and $RR name a boundary and then its part. $RS names a part and then its placeholder.
_CALL = re.compile(r"""\$R([CRS])\(\s*["']([^"']+)["']\s*,\s*["']([^"']+)["']""")


def place_streamed_parts(page: ParsedHtml) -> None:
    """Moves each late part to its place, where it replaces a fallback such as "Loading"."""
    places = {node.id: node for node in page.tree.css("template[id*='B:'], template[id*='P:']")}
    if not places:
        return
    place_of = {}
    for script in page.tree.css("script"):
        for kind, first, second in _CALL.findall(script.text()):
            place_of.update({first: second} if kind == "S" else {second: first})
    # A part's place lies before it. So, from the end, each part is whole by the time that it is copied.
    for part in reversed(page.tree.css("[id*='S:']")):
        name = part.id or ""
        if place := places.pop(place_of.get(name) or name.replace("S:", "B:"), None):
            if "B:" in (place.id or ""):
                _remove_fallback(place)
            for child in list(part.iter(include_text=True)):
                place.insert_before(child)
            place.decompose(recursive=False)
            part.decompose(recursive=False)


def _remove_fallback(boundary: LexborNode) -> None:
    """Removes all up to the comment that ends a boundary. Boundaries nest."""
    fallback: list[LexborNode] = []
    depth, node = 1, boundary.next
    while node is not None:
        if node.is_comment_node:
            mark = node.html or ""
            depth += mark.startswith("<!--$") - mark.startswith("<!--/$")
            if not depth:
                for each in fallback:
                    each.decompose(recursive=False)
                return
        fallback.append(node)
        node = node.next
