"""Writes the visible nodes of a page as Markdown, in parts that begin at its headings."""

import re
from collections.abc import Callable, Iterable
from functools import lru_cache

from selectolax.lexbor import LexborNode

from crawlproj.content import markdown_tables as tables
from crawlproj.content import widgets
from crawlproj.content.code_listings import code_of, language_of, numbered_cells
from crawlproj.content.html import ParsedHtml
from crawlproj.content.html_links import Resolver, image_reference
from crawlproj.content.markdown_text import (
    BREAK,
    code_block,
    code_span,
    link,
    markup,
    plain,
    spelled,
    wrapped,
)
from crawlproj.content.sections import Part
from crawlproj.content.visible import BLOCK_TAGS

_MARKS = {
    **dict.fromkeys(("b", "strong"), ("**", "**")),
    **dict.fromkeys(("i", "em", "var"), ("*", "*")),
    **dict.fromkeys(("s", "del", "strike"), ("~~", "~~")),
    "sup": ("<sup>", "</sup>"),
    "sub": ("<sub>", "</sub>"),
}
_BOLD = _MARKS["b"]
_CONTROLS = ".mw-editsection, .mw-cite-backlink, .mw-jump-link, .katex-html, .viewcode-link, clipboard-copy"
_LABEL_CLASS = re.compile(r"(?:^|\s)(?:rubric|sd-tab-label|tab-label|filename|code-block-caption)(?:\s|$)")
_NESTED_LIST = re.compile(r"- |1\. ")
_UNSAFE_SCHEME = re.compile("vbscript:|file:", re.I)


class MarkdownWriter:
    """Walks a page's nodes once. It raises RecursionError where they nest very deep."""

    def __init__(self, page: ParsedHtml, *, with_links: bool) -> None:
        for node in page.tree.css(_CONTROLS):
            node.decompose(recursive=False)
        self._tab_labels = widgets.take_tab_labels(page)
        self._resolver = Resolver(page)
        self._targets: dict[str, str | None] = {}
        self._with_links = with_links
        self._line: list[str] = []
        self._blocks: list[str] = []
        self._page_blocks = self._blocks
        self._headings: dict[int, tuple[int, str, str | None]] = {0: (0, "", None)}
        """The level, text and anchor of each part, by its first block."""
        self._anchors: set[str | None] = set()
        self._open_marks: set[tuple[str, str]] = set()
        self._open_link: tuple[int, str] | None = None
        """Where its text starts in the line, and its target."""
        self._is_one_line = self._is_heading = False

    def parts_of(self, tops: list[LexborNode]) -> list[Part]:
        for top in tops:
            if top.tag in ("script", "style"):
                self._add(code_block(top.text()))
            else:
                self._write(top.iter(include_text=True) if top.tag in ("title", "head") else [top])
            self._end_line()
        starts, blocks = list(self._headings), self._blocks
        return [
            Part(*self._headings[start], "\n\n".join(blocks[start:end]))
            for start, end in zip(starts, [*starts[1:], len(blocks)], strict=True)
            if end > start
        ]

    def _write(self, nodes: Iterable[LexborNode]) -> None:
        for node in nodes:
            tag = node.tag or "-"
            if tag == "-text":
                self._line.append(node.text_content or "")
            elif tag[0] != "-":
                if self._tab_labels and node.mem_id in self._tab_labels:
                    self._add(spelled(wrapped(self._tab_labels[node.mem_id], *_BOLD)))
                if write := _WRITERS.get(tag):
                    write(self, node)
                else:
                    self._write(node.iter(include_text=True))

    def _children(self, node: LexborNode) -> None:
        self._write(node.iter(include_text=True))

    def _end_line(self) -> None:
        if self._is_one_line:
            self._line.append(" ")
        elif self._line:
            self._end_link()
            line, self._line = "".join(self._line), []
            if not line.isspace() and (text := spelled(line)):
                self._blocks.append(text)

    def _add(self, block: str) -> None:
        self._end_line()
        if block:
            self._blocks.append(block)

    def _blocks_of(self, nodes: Iterable[LexborNode]) -> list[str]:
        """What the nodes give inside a list item, a quote or a cell."""
        self._end_line()
        outer, self._blocks = self._blocks, []
        self._write(nodes)
        self._end_line()
        inner, self._blocks = self._blocks, outer
        return inner

    def _line_of(self, node: LexborNode) -> str:
        """An element's content as one gathered line, whatever blocks it holds."""
        self._end_line()
        outer, self._line = (self._line, self._is_one_line), []
        self._is_one_line = True
        self._children(node)
        self._end_link()
        line = "".join(self._line).replace(BREAK, " ")
        self._line, self._is_one_line = outer
        return line

    def _container(self, node: LexborNode) -> None:
        write = _writer_for_class(node.tag, node.attrs.get("class") or "")
        self._end_line()
        write(self, node)
        self._end_line()

    def _heading(self, node: LexborNode) -> None:
        level, was_heading, self._is_heading = int((node.tag or "")[1]), self._is_heading, True
        line = self._line_of(node)
        self._is_heading = was_heading
        if self._is_one_line:
            self._line.append(line)
        elif text := spelled(line):
            if self._blocks is self._page_blocks and (heading := plain(line)):
                # A browser goes to the first element with an id.
                anchor = widgets.anchor_of(node)
                self._headings[len(self._blocks)] = (
                    level,
                    heading,
                    None if anchor in self._anchors else anchor,
                )
                self._anchors.add(anchor)
            # A number starts no list here, but a last "#" would be dropped.
            text = re.sub(r" (#+)$", r" \\\1", re.sub(r"^(\d+)\\(?=[.)])", r"\1", text))
            self._add(f"{'#' * level} {text}")

    def _label(self, node: LexborNode) -> None:
        """A term, a caption or the like, in bold."""
        if self._is_one_line or _BOLD in self._open_marks:
            self._line.append(f" {self._line_of(node)} ")
            return
        self._open_marks.add(_BOLD)
        line = self._line_of(node)
        self._open_marks.remove(_BOLD)
        self._add(spelled(wrapped(line, *_BOLD)))

    def _term(self, node: LexborNode) -> None:
        if "sig" in (node.attrs.get("class") or "").split() and not self._is_one_line:
            self._add(spelled(wrapped(code_span(node.text().rstrip().rstrip("¶#\uf0c1")), *_BOLD)))
        else:
            self._label(node)

    def _summary(self, node: LexborNode) -> None:
        (self._container if node.css_first("h1, h2, h3, h4, h5, h6") else self._label)(node)

    def _input_label(self, node: LexborNode) -> None:
        is_tab = node.parent is not None and "tab" in (node.parent.attrs.get("class") or "")
        (self._label if is_tab else self._apart)(node)

    def _quote(self, node: LexborNode) -> None:
        self._add_quote(self._blocks_of(node.iter(include_text=True)))

    def _admonition(self, node: LexborNode) -> None:
        if self._is_one_line or node.css_first("h1, h2"):
            self._children(node)
            return
        title, kind = widgets.admonition_title(node), widgets.admonition_kind(node.attrs.get("class") or "")
        label = plain(self._line_of(title)) if title else ""
        if title:
            title.decompose(recursive=False)
        blocks = self._blocks_of(node.iter(include_text=True))
        if kind and kind.lower() not in (label or "".join(blocks[:1])[:20]).lower():
            label = f"{kind}: {label}" if label else kind * bool(blocks)
        self._add_quote([spelled(wrapped(label, *_BOLD))] * bool(label) + blocks)

    def _add_quote(self, blocks: list[str]) -> None:
        if blocks:
            self._add("\n".join(f"> {line}" if line else ">" for line in "\n\n".join(blocks).split("\n")))

    def _list(self, node: LexborNode) -> None:
        first = node.attrs.get("start") or ""
        number, items = int(first) if first.isdecimal() and len(first) < 9 else 1, []
        for child in node.iter(include_text=True):
            if child.is_text_node and child.text().isspace():
                continue
            if blocks := self._blocks_of([child]):
                marker = f"{number}. " if node.tag == "ol" else "- "
                text = blocks[0] + "".join(
                    ("\n" if _NESTED_LIST.match(block) else "\n\n") + block for block in blocks[1:]
                )
                items.append(marker + re.sub(r"\n(?=.)", "\n" + " " * len(marker), text))
            number += child.tag == "li"
        self._add("\n".join(items))

    def _listing(self, node: LexborNode) -> None:
        if self._is_one_line:
            self._line.append(code_span(code_of(node)))
        else:
            self._add(code_block(code_of(node), language_of(node)))

    def _table(self, node: LexborNode) -> None:
        rows = tables.rows_of(node)
        for caption in (child for child in node.iter() if child.tag == "caption"):
            self._label(caption)
        # A listing may have its file's name in a row of its own.
        titles = rows[0] if rows and len(rows[0]) == 1 else []
        if not self._is_one_line and (cells := numbered_cells(rows[len(titles) :])):
            self._write(titles)
            listings = [cell.css_first("pre") or cell for cell in cells]
            code = "\n".join(code_of(each).removesuffix("\n") for each in listings)
            self._add(code_block(code, language_of(listings[0])))
        elif self._is_one_line or _is_layout(node, rows):
            for cell in (cell for row in rows for cell in row):
                self._container(cell)
        else:
            written = [
                [(cell, self._blocks_of(cell.iter(include_text=True))) for cell in row] for row in rows
            ]
            self._blocks += tables.table_blocks(tables.grid_of(written), has_header=tables.is_header(rows[0]))

    def _marked(self, node: LexborNode) -> None:
        marks, line, start = _MARKS[node.tag or ""], self._line, len(self._line)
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
        first = node.first_child
        is_simple = first is None or (first.next is None and first.tag in ("-text", "span"))
        if is_simple or not node.css_first("a[href], pre, br, div, sup, sub"):
            self._line.append(code_span(node.text()))
        elif node.css_first("pre, br, div"):
            self._listing(node)
        else:
            for child in node.iter(include_text=True):
                if child.tag == "a":
                    self._link(child, MarkdownWriter._code_text)
                elif child.tag in ("sup", "sub"):
                    self._write([child])
                elif not child.is_comment_node:
                    self._line.append(code_span(child.text()))

    def _code_text(self, node: LexborNode) -> None:
        self._line.append(code_span(node.text()))

    def _link(self, node: LexborNode, write_label: "_Writer" = _children) -> None:
        reference = (node.attrs.get("href") or "").strip()
        if "#" in reference and widgets.is_permalink(node):
            return
        is_dropped = self._open_link or (self._is_heading and reference.startswith("#"))
        if not is_dropped and (target := self._target_of(reference)):
            self._open_link = len(self._line), target
            write_label(self, node)
            self._end_link()
            self._open_link = None
        else:
            write_label(self, node)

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
            self._line.append(f"${code_span(tex.strip())}$")
        else:
            self._children(node)

    def _input(self, node: LexborNode) -> None:
        attributes = node.attributes
        if attributes.get("type") == "checkbox" and "disabled" in attributes:
            self._line.append("[x] " if "checked" in attributes else "[ ] ")

    def _button(self, node: LexborNode) -> None:
        if not widgets.is_copy_button(node):
            self._apart(node)

    def _apart(self, node: LexborNode) -> None:
        self._line.append(" ")
        self._children(node)
        self._line.append(" ")

    def _span(self, node: LexborNode) -> None:
        _writer_for_class("span", node.attrs.get("class") or "")(self, node)

    def _break(self, _: LexborNode) -> None:
        self._line.append(BREAK)

    def _nothing(self, _: LexborNode) -> None:
        pass

    def _unless_copy_button(self, node: LexborNode) -> None:
        if not widgets.is_copy_button(node):
            self._children(node)


_Writer = Callable[[MarkdownWriter, LexborNode], None]
_WRITERS: dict[str, _Writer] = {
    tag: write
    for tags, write in (
        ((*BLOCK_TAGS, "td", "th"), MarkdownWriter._container),
        (_MARKS, MarkdownWriter._marked),
        (("h1", "h2", "h3", "h4", "h5", "h6"), MarkdownWriter._heading),
        (("ul", "ol", "menu"), MarkdownWriter._list),
        (("table", "thead", "tbody", "tfoot", "tr"), MarkdownWriter._table),
        (("pre", "textarea"), MarkdownWriter._listing),
        (("code", "kbd", "samp", "tt"), MarkdownWriter._code),
        (("iframe", "video", "audio"), MarkdownWriter._embedded),
        (("select", "text"), MarkdownWriter._apart),
        (("head", "title"), MarkdownWriter._nothing),
        (("a",), MarkdownWriter._link),
        (("blockquote",), MarkdownWriter._quote),
        (("br",), MarkdownWriter._break),
        (("button",), MarkdownWriter._button),
        (("dt",), MarkdownWriter._term),
        (("img",), MarkdownWriter._image),
        (("input",), MarkdownWriter._input),
        (("label",), MarkdownWriter._input_label),
        (("math",), MarkdownWriter._formula),
        (("span",), MarkdownWriter._span),
        (("summary",), MarkdownWriter._summary),
    )
    for tag in tags
}


@lru_cache(maxsize=4096)
def _writer_for_class(tag: str, classes: str) -> _Writer:
    if tag in ("div", "aside", "details", "section") and widgets.admonition_kind(classes) is not None:
        return MarkdownWriter._admonition
    if _LABEL_CLASS.search(classes) and (tag != "span" or classes != "filename"):
        return MarkdownWriter._label
    return MarkdownWriter._unless_copy_button if "copy" in classes.lower() else MarkdownWriter._children


def _is_layout(table: LexborNode, rows: list[list[LexborNode]]) -> bool:
    """Whether a table only arranges blocks, which Markdown's cells would put in one line."""
    if not rows or table.attrs.get("role") == "presentation":
        return True
    if all(len(row) == 1 for row in rows) and (not tables.is_header(rows[0]) or table.css_first("pre")):
        return True
    return any(node.mem_id != table.mem_id for node in table.css("h1, h2, table"))
