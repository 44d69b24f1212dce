"""Extraction, which turns a body into its document. Run it in the pool, which limits time and memory."""

import json
from dataclasses import replace

from crawlproj.common.http import media_type
from crawlproj.common.text import decode
from crawlproj.content import json_lines
from crawlproj.content.blocks import EXACT
from crawlproj.content.document import Document, Source
from crawlproj.content.filters import ContentFilter
from crawlproj.content.html import ParsedHtml, is_html, parse_html
from crawlproj.content.html_blocks import BlockReader
from crawlproj.content.ignored_text import without_text
from crawlproj.content.metadata import language_of, title_of
from crawlproj.content.noise import without_feed_date
from crawlproj.content.office import office_html
from crawlproj.content.pdf import is_pdf, read_pdf
from crawlproj.content.visible import visible_nodes

_TEXT_ENDINGS = ("json", "xml", "javascript", "yaml", "toml", "sql", "x-sh")
_UTF_8_HTML = "text/html; charset=utf-8"


def extract(source: Source) -> Document:
    return without_text(_read(source), source.filter.ignore_text)


def extract_packed(source: Source) -> bytes:
    return extract(source).packed()


def as_page(source: Source) -> tuple[ParsedHtml, ContentFilter] | None:
    """A page or an Office file as HTML, with the part of the filter that applies to it."""
    url, content_type, body, content_filter = source
    if is_pdf(content_type, body):
        return None
    if (html := office_html(content_type, body)) is not None:
        page = parse_html(url, _UTF_8_HTML, html.encode(errors="replace"))
        return page, content_filter._replace(select="body", ignore=None)
    return (parse_html(url, content_type, body), content_filter) if is_html(content_type, body) else None


def read_page(page: ParsedHtml, content_filter: ContentFilter) -> Document:
    """A page's document, before `ignore_text`. It cuts what is unseen or ignored out of the tree."""
    document = Document(title=title_of(page), language=language_of(page), warning=page.warning)
    if (nodes := visible_nodes(page, content_filter)) is None:
        return replace(document, blocks=[], is_unmatched=True)
    reader = BlockReader(page, nodes)
    return replace(document, blocks=reader.blocks, elements=[] if content_filter.select else reader.elements)


def is_text(content_type: str | None) -> bool:
    declared = media_type(content_type)
    return declared.startswith("text/") or declared.endswith(_TEXT_ENDINGS)


def is_readable(content_type: str | None, body: bytes) -> bool:
    """Whether the body itself can be shown as text."""
    return is_text(content_type) or is_html(content_type, body)


def _read(source: Source) -> Document:
    if page := as_page(source):
        return read_page(*page)
    if is_pdf(source.content_type, source.body):
        title, lines = read_pdf(source.body)
        return Document(list(map(_storable, lines)) or None, _storable(title))
    if not is_text(source.content_type):
        return Document()
    text = decode(source.body, source.content_type)[1]
    may_be_json = media_type(source.content_type).endswith("json") or text.lstrip().startswith(("{", "["))
    as_json = _read_json(text, source.filter.select_json) if may_be_json else None
    compared = without_feed_date(text) if media_type(source.content_type).endswith("xml") else text
    verbatim = None if compared == text else text
    return as_json or Document([EXACT + line for line in compared.splitlines()], verbatim=verbatim)


def _read_json(text: str, query: str | None) -> Document | None:
    """A JSON answer's document, or None if it is no JSON after all."""
    try:
        value = json.loads(text)
        if query:
            if (value := json_lines.selected(value, query)) is None:
                return Document([], is_unmatched=True)
            text = json.dumps(value, ensure_ascii=False, indent=2)
        blocks = [EXACT + _storable(line) for line in json_lines.lines_of(value)]
    except (ValueError, RecursionError):
        return None
    return Document(blocks, verbatim=_storable(text.rstrip()))


def _storable(text: str) -> str:
    """The text without lone surrogates, which JSON and PDFs can spell and UTF-8 cannot."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()
