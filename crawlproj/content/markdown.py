"""Converts a page to Markdown, from the same nodes that its document is read from."""

import re

from html_to_markdown import ConversionError, ConversionOptions, PreprocessingOptions, convert
from selectolax.lexbor import LexborNode

from crawlproj.content.blocks import pieces_without, text_of
from crawlproj.content.document import Document, Source
from crawlproj.content.extraction import as_page, extract
from crawlproj.content.filters import ContentFilter
from crawlproj.content.html import ParsedHtml
from crawlproj.content.html_blocks import BlockReader
from crawlproj.content.html_links import base_url, image_reference
from crawlproj.content.ignored_text import without_text
from crawlproj.content.sections import MarkdownPage, Part
from crawlproj.content.template import Template
from crawlproj.content.visible import title_of, visible_nodes

_RUNS_CODE = re.compile(r"[\x00-\x20]*(?:javascript|vbscript|data):", re.I)
_MARKUP = re.compile(r"[<`]|(?<=\])[(:]|\\$|~(?=~~)")
_SPACES = re.compile(r"\s+")
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def read_markdown(source: Source, template: Template, with_links: bool = True) -> MarkdownPage | None:
    """A body as Markdown. None: it has no text, or `select` matches nothing in it."""
    if found := as_page(source):
        title = title_of(found[0])
        if text := _converted(*found, template):
            return MarkdownPage(title, None, None, [Part(0, "", None, _CONTROLS.sub("", text).rstrip())])
    # What the converter cannot take, or would drop, is given as plain lines.
    document = extract(source)
    if document.is_unmatched or (text := template.text_of(document)) is None:
        return None
    parts = [Part(0, "", None, _fenced(_CONTROLS.sub("", text)).rstrip())] if text else []
    return MarkdownPage(document.title, None, None, parts)


def _converted(page: ParsedHtml, content_filter: ContentFilter, template: Template) -> str | None:
    """The page as Markdown, or None if the converter would lose text, as where elements nest very deep."""
    options = ConversionOptions(
        base_url=base_url(page),
        extract_metadata=False,
        inline_data_media="alt_text_only",
        preprocessing=PreprocessingOptions(enabled=False),
    )
    nodes = visible_nodes(page, content_filter) or []
    if content_filter.ignore_text or (template.places and not content_filter.select):
        _remove_what_does_not_count(BlockReader(page, nodes), content_filter, template)
    for image in page.tree.css("img"):
        image.attrs["src"] = image_reference(image) or ""
    if not content_filter.select:
        _unwrap_layout_tables(page)
    _disarm(page)
    try:
        result = convert("".join(f"<div>{_html_of(node)}</div>" for node in nodes), options)
    except ConversionError:
        return None
    return None if result.warnings else result.content or ""


def _remove_what_does_not_count(
    reader: BlockReader, content_filter: ContentFilter, template: Template
) -> None:
    """Takes out of the tree what the page's document leaves out: its frame, and ignored text."""
    whole = Document(reader.blocks, elements=[] if content_filter.select else reader.elements)
    document = without_text(whole, content_filter.ignore_text)
    for index in template.divide(document).frame_elements.values():
        for node in reader.nodes[index]:
            node.decompose(recursive=False)
    if content_filter.ignore_text and not document.warning:
        pattern, parents = re.compile(content_filter.ignore_text), {each.parent for each in reader.elements}
        for index, element in enumerate(reader.elements):
            blocks = () if index in parents else reader.blocks[element.first : element.end]
            if any(pattern.search(text_of(block)) for block in blocks):
                _remove_matches(reader.nodes[index], pattern, keeps_spacing=element.tag == "pre")


def _remove_matches(nodes: list[LexborNode], pattern: re.Pattern[str], *, keeps_spacing: bool) -> None:
    """Removes matches from a run of nodes. One may span several text nodes, as `seen by <b>17</b>` does."""
    found = (
        each for node in nodes for each in ([node] if node.is_text_node else node.traverse(include_text=True))
    )
    leaves = [each for each in found if each.is_text_node]
    texts = [each.text_content or "" for each in leaves]
    texts = texts if keeps_spacing else [_SPACES.sub(" ", text) for text in texts]
    for leaf, text, kept in zip(leaves, texts, pieces_without(texts, pattern), strict=True):
        if kept != text:
            leaf.replace_with(kept)


def _unwrap_layout_tables(page: ParsedHtml) -> None:
    """Takes away the tables that hold a page's main headings. A Markdown cell would put all in one line."""
    for table in page.tree.css("table:has(h1, h2)"):
        rows = [row for group in table.iter() for row in group.iter() if row.tag == "tr"]
        for node in [*(cell for row in rows for cell in row.iter()), *rows, *table.iter(), table]:
            node.insert_after(" ")
            node.unwrap(delete_empty=True)


def _html_of(node: LexborNode) -> str:
    body = node.css_first("body") if node.tag == "html" else None
    html = (body.inner_html if body else node.html) or ""
    return f"<table>{html}</table>" if node.tag in ("tr", "tbody", "thead", "tfoot") else html


def _disarm(page: ParsedHtml) -> None:
    """Escapes text that looks like a tag, a link or code, so that it does not come out as one."""
    for element in page.tree.css("[href], [src], [cite], [alt], [title]"):
        for name, value in element.attributes.items():
            if name in ("alt", "title"):
                element.attrs[name] = _as_text(value or "")
            elif _RUNS_CODE.match(re.sub(r"[\t\r\n]", "", value or "")):
                del element.attrs[name]
    for element in page.tree.css("body, body :not(pre, code, kbd, samp, script, style, pre *, code *)"):
        for child in list(element.iter(include_text=True)):
            if child.tag == "-text" and _MARKUP.search(text := child.text_content or ""):
                child.replace_with(_as_text(text))
    page.tree.unwrap_tags(["noscript"])


def _as_text(text: str) -> str:
    return _MARKUP.sub(lambda mark: "&lt;" if mark[0] == "<" else f"&#{ord(mark[0])};", text)


def _fenced(text: str) -> str:
    fence = "`" * max([2, *map(len, re.findall("`+", text))]) + "`"
    return f"{fence}\n{text}\n{fence}\n"
