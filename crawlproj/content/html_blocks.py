"""Reads the visible nodes of a page into blocks, and notes which element holds which of them."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import filterfalse
from zlib import crc32

from selectolax.lexbor import LexborNode

from crawlproj.common.urls import origin_of
from crawlproj.content import blocks
from crawlproj.content.blocks import EXACT, JOINT, LINK_END, LINK_START, Block, note
from crawlproj.content.document import Element, Hint
from crawlproj.content.hints import label_and_hint
from crawlproj.content.html import ParsedHtml
from crawlproj.content.html_links import Resolver, image_reference, reference_of
from crawlproj.content.noise import is_relative_time, without_tokens
from crawlproj.content.notation import NOTATION_TAGS, marks_around
from crawlproj.content.visible import BLOCK_TAGS

_CELLS = frozenset({"td", "th"})
_EXACT_TAGS = frozenset({"pre", "textarea"})
_LINKING = frozenset({"a", "area", "frame", "iframe", "meta"})
_MEDIA = frozenset({"video", "audio", "source", "embed"})
_APART = frozenset({"button", "select", "text"})
_SPECIAL = _CELLS | _LINKING | _MEDIA | _APART | {"br", "img", "input", "svg", "time", "relative-time"}
_SPECIAL |= NOTATION_TAGS
_STRUCK = "s, del, strike, [style*=line-through i], [class*=line-through], [class*=strikethrough]"
_DISABLED = "[disabled], [aria-disabled=true], .disabled:is(a, button)"
_MORE_THAN_CODE = f"pre :is(a, img, br, div, p, li, tr, sup, sub, math, {_STRUCK})"
# Parsed HTML holds no NUL, so it can mark the end of a cell.
_CELL_END = "\0"
_AROUND_A_CELL = f"{JOINT} "
_INVISIBLE = re.compile("[\xad\u200b\ufeff]")
_FILE = re.compile(r"\.(?!x?html?\b|php\b|aspx?\b|jsp\b)[a-z]\w{1,3}(?:\?|$)", re.I)

ROUTE_STARTS = ("#/", "#!")

Closer = Callable[[], None]


@dataclass(slots=True)
class _OpenElement:
    index: int
    covered_to: int
    """The end of its last child's blocks."""
    has_children: bool = False
    loose_nodes: list[LexborNode] = field(default_factory=list)
    """Its inline children since then."""


class BlockReader:
    """Walks a page's nodes once. It keeps its own stack, as pages may nest deeper than Python recurses."""

    def __init__(self, page: ParsedHtml, tops: list[LexborNode]) -> None:
        self.blocks: list[Block] = []
        self.elements: list[Element] = []
        self.nodes: list[list[LexborNode]] = []
        """The nodes that make up each element."""
        self._resolver = Resolver(page)
        self._own_pages = origin_of(page.url) + "/"
        self._struck: set[int] = set()
        self._noted: set[int] = set()
        """The nodes that are struck out or disabled."""
        self._not_only_code: set[int] = set()
        self._pieces: list[str] = []
        self._open = [_OpenElement(-1, 0)]
        self._exact_depth = self._link_depth = 0
        self._read(page, tops)

    def _read(self, page: ParsedHtml, tops: list[LexborNode]) -> None:
        assert page.tree.root
        # A disabled style sheet in the head says nothing to a reader.
        self._search(page.tree.body or page.tree.root)
        for top in tops:
            self._walk(top)

    def _search(self, top: LexborNode) -> None:
        """Finds the nodes that need care in a part of the page, which is quicker than testing each."""
        struck = [node.mem_id for node in top.css(_STRUCK)]
        self._struck.update(struck)
        self._noted.update(struck, (node.mem_id for node in top.css(_DISABLED)))
        self._not_only_code |= _holders(top.css(_MORE_THAN_CODE))

    def _walk(self, top: LexborNode) -> None:
        add = self._pieces.append
        # Each level: the children to come, what closes their parent, and whether that is an element.
        stack: list[tuple[Iterator[LexborNode], Closer | None, bool]] = [(iter([top]), None, False)]
        follows_element = False
        while stack:
            children, close, is_element = stack[-1]
            for node in children:
                tag = node.tag or "-"
                is_block = tag in BLOCK_TAGS or (tag in _CELLS and _holds_blocks(node))
                if is_element and not is_block:
                    self._open[-1].loose_nodes.append(node)
                if tag == "-text":
                    add(node.text_content or "")
                    follows_element = False
                elif tag[0] != "-":
                    if follows_element and not (is_block or self._exact_depth):
                        add(JOINT)
                    if is_block and not is_element:
                        # The inline node around this block is not loose text.
                        del self._open[-1].loose_nodes[-1:]
                    stack.append((*self._enter(node, tag, is_block=is_block), is_block))
                    follows_element = False
                    break
            else:
                stack.pop()
                follows_element = True
                if close:
                    close()
        self._end_block()

    def _enter(
        self, node: LexborNode, tag: str, *, is_block: bool
    ) -> tuple[Iterator[LexborNode], Closer | None]:
        """Reads an element's start. Returns the children to read next, and what reads its end."""
        close = self._start_element(node, tag) if is_block else None
        ending = self._start_inline(node, tag) if tag in _SPECIAL and not is_block else ""
        if self._noted and node.mem_id in self._noted:
            is_struck = node.mem_id in self._struck
            self._pieces.append(note("~~" if is_struck else "[disabled]"))
            ending = note("~~") * is_struck + ending
        if ending:
            close = partial(self._end_inline, ending, close)
        if tag == "pre" and node.mem_id not in self._not_only_code:
            # Highlighted code is most of a manual's nodes.
            self._pieces.append(node.text())
            return iter(()), close
        return iter(()) if tag == "iframe" else node.iter(include_text=True), close

    def _start_element(self, node: LexborNode, tag: str) -> Closer:
        self._end_block()
        self._end_loose_text()
        parent, attributes, first = self._open[-1], node.attributes, len(self.blocks)
        label, hint = label_and_hint(
            tag, attributes.get("class") or "", attributes.get("id") or "", attributes.get("role") or ""
        )
        self._open.append(_OpenElement(len(self.elements), first))
        self.elements.append(Element(parent.index, label, hint, first, first))
        self.nodes.append([node])
        self._exact_depth += tag in _EXACT_TAGS
        return partial(self._end_element, tag)

    def _end_element(self, tag: str) -> None:
        self._end_block()
        if self._open[-1].has_children:
            self._end_loose_text()
        index, end = self._open.pop().index, len(self.blocks)
        self.elements[index] = Element(*self.elements[index][:4], end)
        self._open[-1].covered_to, self._open[-1].has_children = end, True
        self._exact_depth -= tag in _EXACT_TAGS

    def _end_loose_text(self) -> None:
        parent = self._open[-1]
        if parent.covered_to < len(self.blocks):
            self.elements.append(
                Element(parent.index, "text", Hint.NONE, parent.covered_to, len(self.blocks))
            )
            self.nodes.append(parent.loose_nodes)
        parent.loose_nodes = []

    def _start_inline(self, node: LexborNode, tag: str) -> str:
        """Adds what stands before an inline element's text, and returns what stands after it."""
        if tag == "br":
            self._end_block()
        elif tag in _LINKING:
            return self._start_link(reference_of(node, tag), is_anchor=tag == "a")
        elif tag in _CELLS:
            is_empty = next(node.iter(), None) is None and not node.text(deep=False).strip()
            self._pieces.append(_CELL_END + note("·") * is_empty)
            return _CELL_END
        elif tag in NOTATION_TAGS:
            before, after = marks_around(node)
            self._pieces.append(before)
            return after
        elif tag in _APART:
            self._pieces.append(" ")
            return " "
        elif tag.endswith("time") and _tells_an_age(node):
            self._pieces.append(blocks.TIME_START)
            return blocks.TIME_END
        return self._embedded(node, tag)

    def _start_link(self, reference: str | None, *, is_anchor: bool) -> str:
        if reference and reference.startswith(ROUTE_STARTS):
            return note(f"<{reference}>")
        target = self._resolver.target_of(reference)
        ending = note(f"<{without_tokens(target)}>") if target else ""
        if self._leaves_the_site(target) or not (is_anchor and reference):
            return ending
        self._link_depth += 1
        self._pieces.append(LINK_START)
        return ending + LINK_END

    def _leaves_the_site(self, target: str | None) -> bool:
        """Whether a link leads to a file or another site, and not to one of the site's pages."""
        return bool(target and (not target.startswith(self._own_pages) or _FILE.search(target)))

    def _end_inline(self, ending: str, close: Closer | None) -> None:
        self._pieces.append(ending)
        self._link_depth -= ending.endswith(LINK_END)
        if close:
            close()

    def _embedded(self, node: LexborNode, tag: str) -> str:
        """What an image, a player or a field shows."""
        attributes = node.attributes
        if tag == "img" and not {attributes.get("width"), attributes.get("height")} <= {"0", "1"}:
            return note(f"![{attributes.get('alt') or ''}]({self._address(image_reference(node))})")
        if tag == "svg" and (label := attributes.get("aria-label")):
            return note(f"![{label}]")
        if tag in _MEDIA and (reference := image_reference(node)):
            return note(f"<{self._address(reference)}>")
        kind = (attributes.get("type") or "").lower() if tag == "input" else ""
        if kind == "checkbox" and "disabled" in attributes:
            # Nobody can tick it, so it states a fact, as in a task list.
            return note("[x]" if "checked" in attributes else "[ ]")
        return f" {attributes.get('value') or ''} " if kind in ("submit", "button", "reset") else ""

    def _address(self, reference: str | None) -> str:
        if reference and reference.startswith("data:"):
            return f"data:{crc32(reference.encode()):08x}"
        return without_tokens(self._resolver.target_of(reference) or "")

    def _end_block(self) -> None:
        if not (self._pieces or self._link_depth):
            return
        text, in_link = "".join(self._pieces), self._link_depth > 0
        self._pieces[:] = [LINK_START] * in_link
        if not text or text.isspace():
            return
        text = _INVISIBLE.sub("", text) + LINK_END * in_link
        if self._exact_depth:
            found = [EXACT + line for line in text.replace(_CELL_END, "\t").split("\n")]
        elif _CELL_END not in text:
            found = [" ".join(text.split()).strip(_AROUND_A_CELL)]
        else:
            cells = (" ".join(cell.split()).strip(_AROUND_A_CELL) for cell in text.split(_CELL_END))
            found = ["\t".join(filter(None, cells))]
        self.blocks += filterfalse(blocks.is_blank, found)


def _holds_blocks(cell: LexborNode) -> bool:
    """Whether a table cell lays out a part of the page, and is no mere field of its row."""
    return any(child.tag in BLOCK_TAGS for child in cell.iter())


def _tells_an_age(time: LexborNode) -> bool:
    """A `datetime` that starts with P is a duration, such as a recipe's."""
    is_a_moment = (time.attrs.get("datetime") or "P")[0] != "P"
    return is_a_moment and is_relative_time(" ".join(time.text().split()))


def _holders(nodes: list[LexborNode]) -> set[int]:
    """The ids of the nodes' ancestors."""
    found: set[int] = set()
    for node in nodes:
        parent = node.parent
        while parent is not None and parent.mem_id not in found:
            found.add(parent.mem_id)
            parent = parent.parent
    return found
