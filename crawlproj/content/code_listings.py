"""The text and language of a code listing, whichever highlighter marked it up."""

import re
from collections.abc import Iterator
from functools import lru_cache

from selectolax.lexbor import LexborNode

from crawlproj.content.notation import SIGNS, linear_text
from crawlproj.content.visible import BLOCK_TAGS
from crawlproj.content.widgets import COPY_CLASS, is_copy_button

_NUMBERING = r"line[-_]?n(?:o|um|r)|gutter|blob-num|\blnt?\b|ln-n|select-none|user-select: ?none"
_NAMES_NUMBERS = re.compile(_NUMBERING, re.I)
_MORE_THAN_TEXT = (
    "br, div, p, li, tr, button, sup, sub, math, .ln, .lnt, [class*=line i], [class*=gutter],"
    " [class*=copy i], [class*=select], [style*=select]"
)
_NUMBERS = re.compile(r"[\d\s.:|]*")
_ON_A_WRAPPER = r"language-|highlight-(?:source-|text-(?=\w))?|mw-highlight-lang-"
_NAME = r"(\w[\w+#.-]*)"
_WRAPPER_CLASS = re.compile(rf"(?:^|\s)(?:{_ON_A_WRAPPER}){_NAME}")
_OWN_CLASS = re.compile(rf"(?:^|\s)(?:{_ON_A_WRAPPER}|lang-|src-|brush: ?){_NAME}")
_BARE_CLASS = re.compile(r"^(?:hljs|sourceCode|code|highlight) (\w+)(?: literal-block)?$|^(\w+) hljs$")
_NO_LANGUAGE = {
    "none",
    "text",
    "txt",
    "plain",
    "plaintext",
    "undefined",
    "nohighlight",
    "notranslate",
    "wrap",
}
_USUAL_NAMES = {"python3": "python", "py3": "python"}
_PYTHON_TOKEN = re.compile(r'<span class="(?:kn?|p)">(?:\(|\w)')
_WRAPPERS = 4


def code_of(listing: LexborNode) -> str:
    """The lines of a listing, without their numbers."""
    if not listing.css_first(_MORE_THAN_TEXT):
        return listing.text()
    pieces: list[str] = []
    _gather(listing, pieces)
    return "".join(pieces)


def numbered_cells(rows: list[list[LexborNode]]) -> list[LexborNode]:
    """The cells with the code, if a table's rows are only line numbers beside code."""
    if not rows or any(len(row) != 2 or not _NUMBERS.fullmatch(row[0].text()) for row in rows):
        return []
    numbers, code = rows[0]
    is_listing = _is_numbering(numbers) or (numbers.css_first("pre") and code.css_first("pre"))
    return [row[1] for row in rows] if is_listing else []


def language_of(listing: LexborNode) -> str:
    name = next(filter(None, _names(listing)), "").lower()
    if name == "default":
        # Sphinx tries Python on all that has no language, so it takes Python's tokens to be sure.
        if listing.text().lstrip().startswith(">>>"):
            return "pycon"
        return "python" if _PYTHON_TOKEN.search(listing.html or "") else ""
    return "" if name in _NO_LANGUAGE or not re.fullmatch(_NAME, name) else _USUAL_NAMES.get(name, name)


def _names(listing: LexborNode) -> Iterator[str | None]:
    """What the listing and its wrappers call its language, from the inside out."""
    for node in (*(child for child in listing.iter() if child.tag == "code"), listing):
        attributes = node.attributes
        yield attributes.get("data-language") or attributes.get("data-lang")
        classes = attributes.get("class") or ""
        if found := _OWN_CLASS.search(classes) or _BARE_CLASS.search(classes):
            yield found[found.lastindex or 0]
        yield attributes.get("lang")
    wrapper = listing.parent
    for _ in range(_WRAPPERS + 3 * (listing.tag == "td" or _lies_in_a_cell(listing))):
        if wrapper is None or wrapper.tag in ("body", "main", "article", "section"):
            return
        attributes = wrapper.attributes
        yield attributes.get("data-language") or attributes.get("data-lang")
        if found := _WRAPPER_CLASS.search(attributes.get("class") or ""):
            yield found[1]
        wrapper = wrapper.parent


def _lies_in_a_cell(listing: LexborNode) -> bool:
    parent = listing.parent
    return parent is not None and "td" in (parent.tag, parent.parent and parent.parent.tag)


def _gather(parent: LexborNode, pieces: list[str]) -> None:
    for node in parent.iter(include_text=True):
        tag = node.tag or "-"
        if tag == "-text":
            pieces.append(node.text_content or "")
        elif tag == "span" and (token := _token_of(node)) is not None:
            pieces += [token] * bool(token)
        elif tag in SIGNS or tag == "math":
            pieces.append(linear_text(node))
        elif tag == "br":
            pieces.append("\n")
        elif tag[0] != "-" and not (tag == "button" or is_copy_button(node) or _is_line_number(node)):
            start = len(pieces)
            _gather(node, pieces)
            if tag in BLOCK_TAGS and not (pieces[start:] and pieces[-1].endswith("\n")):
                following = node.next
                if not (following and following.is_text_node and following.text().startswith("\n")):
                    pieces.append("\n")


def _token_of(span: LexborNode) -> str | None:
    """The text of a span that only colours a word, as nearly all nodes of a listing do."""
    attributes = span.attributes
    is_plain = "style" not in attributes and _is_a_colour(attributes.get("class") or "")
    child = span.first_child
    return child.text_content if is_plain and child is not None and child.next is None else None


@lru_cache(maxsize=1024)
def _is_a_colour(classes: str) -> bool:
    return not (_NAMES_NUMBERS.search(classes) or COPY_CLASS.search(classes))


def _is_line_number(node: LexborNode) -> bool:
    # A whole line may be named for the number that a style sheet draws before it.
    is_a_line = node.tag == "code" or "line" in (node.attrs.get("class") or "").split()
    return not is_a_line and _is_numbering(node) and bool(_NUMBERS.fullmatch(node.text()))


def _is_numbering(node: LexborNode) -> bool:
    attributes = node.attributes
    names = f"{attributes.get('class')} {attributes.get('style')}"
    return bool(_NAMES_NUMBERS.search(names)) or (node.tag == "td" and "data-line-number" in attributes)
