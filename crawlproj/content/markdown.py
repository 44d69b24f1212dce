"""Converts a body to Markdown, from the same nodes that its document is read from."""

import re
from contextlib import suppress
from html import escape

from selectolax.lexbor import LexborNode

from crawlproj.common.http import media_type
from crawlproj.content.blocks import pieces_without, text_of
from crawlproj.content.document import Document, Source
from crawlproj.content.extraction import as_page, extract
from crawlproj.content.filters import WHOLE_PAGE, ContentFilter
from crawlproj.content.frames import FrameReader
from crawlproj.content.html import ParsedHtml, parse_html
from crawlproj.content.html_blocks import BlockReader
from crawlproj.content.ignored_text import without_text
from crawlproj.content.markdown_text import code_block
from crawlproj.content.markdown_writer import MarkdownWriter
from crawlproj.content.metadata import description_of, in_one_line, language_of, title_of
from crawlproj.content.office import office_properties
from crawlproj.content.pdf import is_pdf, pdf_html
from crawlproj.content.sections import MarkdownPage, Part
from crawlproj.content.template import NO_TEMPLATE, Template
from crawlproj.content.visible import visible_nodes

_SPACES = re.compile(r"\s+")
_FRONT_MATTER = re.compile(r"\A---\n(?=[\w-]+:).*?\n---(?:\n|\Z)", re.S)
_MARKDOWN_FILE = re.compile(r"\.(?:md|markdown)(?:\?|$)", re.I)
_LAID_OUT = re.compile(r"^[ \t]|\t|\S {3,}\S|[{};]$|[-=~*+|]{4}", re.M)


def read_markdown(source: Source, template: Template, with_links: bool = True) -> MarkdownPage | None:
    """A body as Markdown. None: it has no text, or `select` matches nothing in it."""
    with suppress(RecursionError):
        if found := as_page(source):
            page = _converted(*found, template, with_links)
            if page and (properties := office_properties(source.body)):
                title, description, language = map(in_one_line, properties)
                return MarkdownPage(title or "", description, language, page.parts)
            return page
        if is_pdf(source.content_type, source.body):
            html = pdf_html(source.body, source.filter.ignore_text)
            return _from_html(source.url, html, with_links) if html else None
    document = extract(source)
    if document.is_unmatched or (text := template.text_of(document)) is None:
        return None
    if document.verbatim is None and (html := _text_html(source, text)):
        with suppress(RecursionError):
            return _from_html(source.url, html, with_links)
    # Data, code and pages that nest too deep are given as plain lines.
    code = code_block(text, "json" * media_type(source.content_type).endswith("json"))
    return MarkdownPage(document.title, None, None, [Part(0, "", None, code)] * bool(code))


def _text_html(source: Source, text: str) -> str | None:
    """Markdown or plain text as HTML, so that it is written by the same rules as a page."""
    declared = media_type(source.content_type)
    if declared.endswith("markdown") or (declared == "text/plain" and _MARKDOWN_FILE.search(source.url)):
        from markdown_it import MarkdownIt

        parser = MarkdownIt("commonmark").enable(["table", "strikethrough"])
        return str(parser.render(_FRONT_MATTER.sub("", text)))
    if declared != "text/plain":
        return None
    paragraphs = [each for each in re.split(r"\n{2,}", text) if each]
    are_laid_out = [bool(_LAID_OUT.search(each)) for each in paragraphs]
    if 2 * sum(are_laid_out) > len(paragraphs):
        return None
    return "".join(
        f"<pre>{escape(each)}</pre>" if is_laid_out else "<p>" + escape(each).replace("\n", "<br>")
        for each, is_laid_out in zip(paragraphs, are_laid_out, strict=True)
    )


def _from_html(url: str, html: str, with_links: bool) -> MarkdownPage | None:
    page = parse_html(url, "text/html; charset=utf-8", html.encode(errors="replace"))
    return _converted(page, WHOLE_PAGE, NO_TEMPLATE, with_links)


def _converted(
    page: ParsedHtml, content_filter: ContentFilter, template: Template, with_links: bool
) -> MarkdownPage | None:
    title, description, language = title_of(page), description_of(page), language_of(page)
    if (nodes := visible_nodes(page, content_filter)) is None:
        return None
    if content_filter.ignore_text:
        _remove_what_does_not_count(BlockReader(page, nodes), content_filter, template)
    elif template.places and not content_filter.select:
        _remove_what_does_not_count(FrameReader(page, nodes, template), content_filter, template)
    parts = MarkdownWriter(page, with_links=with_links).parts_of(nodes)
    return MarkdownPage(title, description, language, parts)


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
