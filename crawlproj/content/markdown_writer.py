"""Writes the visible nodes of a page as Markdown, in parts that begin at its headings."""

import re
from collections.abc import Callable, Iterable
from functools import lru_cache

from selectolax.lexbor import LexborNode

from crawlproj.content import markdown_tables as tables
from crawlproj.content import widgets
from crawlproj.content.code_listings import code_of, language_of, numbered_cells
from crawlproj.content.html import ParsedHtml
from crawlproj.content.markdown_inline import MARKS, InlineWriter
from crawlproj.content.markdown_lists import list_block
from crawlproj.content.markdown_text import (
    BREAK,
    EDGE,
    code_block,
    code_span,
    formula,
    plain,
    spelled,
    wrapped,
)
from crawlproj.content.notation import linear_text
from crawlproj.content.sections import Part
from crawlproj.content.visible import BLOCK_TAGS, ancestor_ids

_BOLD = MARKS["b"]
_CONTROLS = ".mw-editsection, .mw-cite-backlink, .mw-jump-link, .katex-html, .viewcode-link, clipboard-copy"
_LABEL_CLASS = re.compile(r"(?:^|\s)(?:rubric|sd-tab-label|tab-label|filename|code-block-caption)(?:\s|$)")
_TEX_CLASS = re.compile(r"(?:^|\s)(?:math|arithmatex)(?:\s|$)")
_TEX = re.compile(r"\\\((?P<inline>.*)\\\)|\\\[(.*)\\\]|\$\$(.*)\$\$|\$(?P<short>.*)\$|(\\begin\{.*)", re.S)


class MarkdownWriter(InlineWriter):
    """Walks a page's nodes once. It raises RecursionError where they nest very deep."""

    def __init__(self, page: ParsedHtml, *, with_links: bool) -> None:
        for node in page.tree.css(_CONTROLS):
            node.decompose(recursive=False)
        self._tab_labels = widgets.take_tab_labels(page)
        super().__init__(page, with_links=with_links)
        self._blocks: list[str] = []
        self._page_blocks = self._blocks
        self._headings: dict[int, tuple[int, str, str | None]] = {0: (0, "", None)}
        """The level, text and anchor of each part, by its first block."""
        self._anchors: set[str | None] = set()
        self._is_one_line = False
        self._around_notation = {
            key for node in page.tree.css("sup, sub, math") for key in ancestor_ids(node)
        }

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
                # Most text nodes are the spacing between blocks, which need not start a line.
                if (text := node.text_content) and (self._line or self._is_one_line or not text.isspace()):
                    self._line.append(text)
            elif tag[0] != "-":
                if self._tab_labels and node.mem_id in self._tab_labels:
                    self._add(spelled(wrapped(self._tab_labels[node.mem_id], *_BOLD)))
                if write := _WRITERS.get(tag):
                    write(self, node)
                else:
                    self._write(node.iter(include_text=True))

    def _end_line(self) -> None:
        if self._is_one_line:
            self._line.append(" ")
        elif self._line:
            if self._open_link:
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
        self._add(spelled(wrapped(self._line_for_bold(node), *_BOLD)))

    def _line_for_bold(self, node: LexborNode) -> str:
        outer, self._open_marks = self._open_marks, {*self._open_marks, _BOLD}
        line = self._line_of(node)
        self._open_marks = outer
        return line

    def _term(self, node: LexborNode) -> None:
        if "sig" in (node.attrs.get("class") or "").split() and not self._is_one_line:
            text = linear_text(node) if node.mem_id in self._around_notation else node.text()
            code = code_span(text.rstrip().rstrip("¶#\uf0c1")).replace(EDGE, "").strip()
            self._add(code and f"**{code}**")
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
        if self._is_one_line or node.css_first("h1, h2") or not widgets.is_admonition(node):
            self._children(node)
            return
        title, kind = widgets.admonition_title(node), widgets.admonition_kind(node.attrs.get("class") or "")
        label = self._line_for_bold(title).strip() if title else ""
        if title:
            title.decompose(recursive=False)
        blocks = self._blocks_of(node.iter(include_text=True))
        if kind and kind.lower() not in (plain(label) or "".join(blocks[:1])[:20]).lower():
            label = f"{kind}: {label}" if label else kind * bool(blocks)
        self._add_quote([spelled(wrapped(label, *_BOLD))] * bool(label) + blocks)

    def _add_quote(self, blocks: list[str]) -> None:
        if blocks:
            self._add("\n".join(f"> {line}" if line else ">" for line in "\n\n".join(blocks).split("\n")))

    def _list(self, node: LexborNode) -> None:
        children = [
            (child, self._blocks_of([child]))
            for child in node.iter(include_text=True)
            if not (child.is_text_node and child.text().isspace())
        ]
        self._add(list_block(node, children))

    def _tex(self, node: LexborNode) -> None:
        """TeX that a script would typeset, perhaps beside the number of its equation."""
        for child in node.iter(include_text=True):
            if not (found := _TEX.fullmatch((child.is_text_node and child.text().strip()) or "")):
                self._write([child])
            elif found.lastgroup or self._is_one_line or self._is_in_a_cell:
                self._line.append(formula(found[found.lastindex or 0]))
            else:
                self._add(code_block(found[found.lastindex or 0].strip(), "math"))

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
        elif self._is_one_line or tables.is_layout(node, rows):
            for cell in (cell for row in rows for cell in row):
                self._container(cell)
        else:
            self._data_table(rows)

    def _data_table(self, rows: list[list[LexborNode]]) -> None:
        is_nested, self._is_in_a_cell = self._is_in_a_cell, True
        grid = tables.grid_of([[(cell, self._cell(cell)) for cell in row] for row in rows])
        self._is_in_a_cell = is_nested
        if is_nested:
            self._blocks += tables.nested_blocks(grid)
        else:
            self._blocks += tables.table_blocks(grid, has_header=tables.is_header(rows[0]))

    def _cell(self, node: LexborNode) -> tables.Cell:
        if blocks := self._blocks_of(node.iter(include_text=True)):
            return blocks
        label = spelled(widgets.icon_label(node))
        return [label] * bool(label)

    def _nothing(self, _: LexborNode) -> None:
        pass

    def _span(self, node: LexborNode) -> None:
        _writer_for_class("span", node.attrs.get("class") or "")(self, node)


_Writer = Callable[[MarkdownWriter, LexborNode], None]
_WRITERS: dict[str, _Writer] = {
    tag: write
    for tags, write in (
        ((*BLOCK_TAGS, "td", "th"), MarkdownWriter._container),
        (MARKS, MarkdownWriter._marked),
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
        (("ruby",), MarkdownWriter._ruby),
        (("svg",), MarkdownWriter._drawing),
        (("span",), MarkdownWriter._span),
        (("summary",), MarkdownWriter._summary),
    )
    for tag in tags
}


@lru_cache(maxsize=4096)
def _writer_for_class(tag: str, classes: str) -> _Writer:
    if tag in ("div", "aside", "details", "section") and widgets.admonition_kind(classes) is not None:
        return MarkdownWriter._admonition
    if _TEX_CLASS.search(classes):
        return MarkdownWriter._tex
    if _LABEL_CLASS.search(classes) and (tag != "span" or classes != "filename"):
        return MarkdownWriter._label
    return MarkdownWriter._unless_copy_button if "copy" in classes.lower() else MarkdownWriter._children
