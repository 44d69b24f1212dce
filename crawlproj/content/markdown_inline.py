"""Gathers a line of Markdown from inline elements: emphasis, code, links, images and formulas."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable

from selectolax.lexbor import LexborNode

from crawlproj.content import widgets
from crawlproj.content.html import ParsedHtml
from crawlproj.content.html_links import Resolver, image_reference
from crawlproj.content.markdown_text import BREAK, code_span, formula, link, markup, wrapped
from crawlproj.content.notation import linear_text, only_text

MARKS = {
    **dict.fromkeys(("b", "strong"), ("**", "**")),
    **dict.fromkeys(("i", "em", "var"), ("*", "*")),
    **dict.fromkeys(("s", "del", "strike"), ("~~", "~~")),
    "sup": ("<sup>", "</sup>"),
    "sub": ("<sub>", "</sub>"),
}
_UNSAFE_SCHEME = re.compile("vbscript:|file:", re.I)


class InlineWriter(ABC):
    """The part of the Markdown writer that adds to the current line."""

    def __init__(self, page: ParsedHtml, *, with_links: bool) -> None:
        self._resolver = Resolver(page)
        self._targets: dict[str, str | None] = {}
        self._with_links = with_links
        self._line: list[str] = []
        self._open_marks: set[tuple[str, str]] = set()
        self._open_link: tuple[int, str] | None = None
        """Where its text starts in the line, and its target."""
        self._is_heading = self._is_in_a_cell = False

    @abstractmethod
    def _write(self, nodes: Iterable[LexborNode]) -> None: ...

    @abstractmethod
    def _listing(self, node: LexborNode) -> None: ...

    def _children(self, node: LexborNode) -> None:
        self._write(node.iter(include_text=True))

    def _marked(self, node: LexborNode) -> None:
        marks, line, start = MARKS[node.tag or ""], self._line, len(self._line)
        if marks in self._open_marks and node.tag not in ("sup", "sub"):
            self._children(node)
            return
        self._open_marks.add(marks)
        self._children(node)
        self._open_marks.discard(marks)
        if self._line is line:
            # Markup cannot span a line break.
            line[start:] = [BREAK.join(wrapped(each, *marks) for each in "".join(line[start:]).split(BREAK))]

    def _code(self, node: LexborNode) -> None:
        if (text := only_text(node)) is not None:
            self._line.append(code_span(text))
        elif not node.css_first("a[href], pre, br, div"):
            self._code_text(node)
        elif node.css_first("pre, br, div"):
            self._listing(node)
        else:
            for child in node.iter(include_text=True):
                if child.tag == "a":
                    self._link(child, self._code_text)
                else:
                    self._code_text(child)

    def _code_text(self, node: LexborNode) -> None:
        self._line.append(code_span(linear_text(node)))

    def _link(self, node: LexborNode, write_label: Callable[[LexborNode], None] | None = None) -> None:
        reference, write_label = (node.attrs.get("href") or "").strip(), write_label or self._children
        if "#" in reference and widgets.is_permalink(node) and self._is_this_page(reference):
            return
        is_dropped = self._open_link or (self._is_heading and reference.startswith("#"))
        if not is_dropped and (target := self._target_of(reference)):
            self._open_link = len(self._line), target
            write_label(node)
            self._end_link()
            self._open_link = None
        else:
            write_label(node)

    def _is_this_page(self, reference: str) -> bool:
        if not (address := reference.partition("#")[0]):
            return True
        urls = (self._resolver.url_of(each) or "" for each in (address, ""))
        return len({url.removesuffix("index.html") for url in urls}) == 1

    def _end_link(self) -> None:
        """Makes a link of the text since its start. Of several blocks, it is the first with text."""
        if self._open_link:
            start, target = self._open_link
            label = "".join(self._line[start:]).replace(BREAK, " ")
            self._line[start:] = [link(label, target)]
            self._open_link = None if label.strip() else (0, target)

    def _target_of(self, reference: str | None) -> str | None:
        if not (reference and self._with_links):
            return None
        address, mark, fragment = reference.partition("#")
        if address not in self._targets:
            found = self._resolver.target_of(address) if address else self._resolver.url_of("")
            self._targets[address] = None if not found or _UNSAFE_SCHEME.match(found) else found
        target = self._targets[address]
        return target + mark + fragment if target and fragment else target

    def _image(self, node: LexborNode) -> None:
        attributes = node.attributes
        alt = attributes.get("alt") or ""
        if {attributes.get("width"), attributes.get("height")} <= {"0", "1"}:
            return
        target = self._target_of(image_reference(node))
        # An empty piece of markup stands for no alt text, as a link needs a label.
        self._line.append(
            link(alt.replace(BREAK, " ").strip() or markup(""), target, "![") if target else alt
        )

    def _embedded(self, node: LexborNode) -> None:
        source = node if "src" in node.attrs else node.css_first("source") or node
        label, target = node.attrs.get("title") or "", self._target_of(image_reference(source))
        self._line.append(
            f" {link(label.replace(BREAK, ' ') or node.tag or '', target) if target else label} "
        )

    def _formula(self, node: LexborNode) -> None:
        annotation = node.css_first("annotation[encoding*=tex i]")
        if tex := annotation.text() if annotation else node.attrs.get("alttext"):
            self._line.append(formula(tex))
        else:
            self._line.append(linear_text(node))

    def _drawing(self, node: LexborNode) -> None:
        if node.attrs.get("role") == "img" and not self._is_heading:
            self._line.append(f" {label} " if (label := node.attrs.get("aria-label")) else "")
        self._children(node)

    def _ruby(self, node: LexborNode) -> None:
        """The reading follows the whole word, so that a search finds the word."""
        children = list(node.iter(include_text=True))
        self._write(child for child in children if child.tag not in ("rt", "rtc", "rp"))
        if reading := "".join(child.text() for child in children if child.tag in ("rt", "rtc")).strip():
            self._line.append(f"({reading})")

    def _input(self, node: LexborNode) -> None:
        attributes = node.attributes
        if attributes.get("type") == "checkbox" and (self._is_in_a_cell or "disabled" in attributes):
            self._line.append("[x] " if "checked" in attributes else "[ ] ")

    def _button(self, node: LexborNode) -> None:
        if not widgets.is_copy_button(node):
            self._apart(node)

    def _apart(self, node: LexborNode) -> None:
        self._line.append(" ")
        self._children(node)
        self._line.append(" ")

    def _break(self, _: LexborNode) -> None:
        self._line.append(BREAK)

    def _unless_copy_button(self, node: LexborNode) -> None:
        if not widgets.is_copy_button(node):
            self._children(node)
