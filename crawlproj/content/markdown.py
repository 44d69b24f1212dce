"""Converts a page to Markdown."""

import re

from html_to_markdown import ConversionError, ConversionOptions, PreprocessingOptions, convert
from selectolax.lexbor import LexborNode

from crawlproj.content.extraction import Content, read_content
from crawlproj.content.filters import ContentFilter
from crawlproj.content.html import Document, is_html, parse_html
from crawlproj.content.html_links import base_url
from crawlproj.content.pdf import is_pdf
from crawlproj.content.visible import chosen_nodes, title_of

_RUNS_CODE = re.compile(r"[\x00-\x20]*(?:javascript|vbscript|data):", re.I)
_MARKUP = re.compile(r"[<`]|(?<=\])[(:]|\\$|~(?=~~)")
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def read_markdown(
    url: str, content_type: str | None, body: bytes, content_filter: ContentFilter
) -> tuple[str, str] | None:
    """The title and the text, which is empty where `select` matches nothing. None: the body has no text."""
    if is_html(content_type, body) and not is_pdf(content_type, body):
        document = parse_html(url, content_type, body)
        title = title_of(document)
        if text := _converted(document, content_filter):
            return title, _CONTROLS.sub("", text)
    # What the converter cannot take, or would drop, is given as plain lines.
    content = read_content(url, content_type, body, content_filter, to_compare=False) or Content([])
    if content.lines is None:
        return None
    return content.title, _fenced(_CONTROLS.sub("", "\n".join(content.lines))) if content.lines else ""


def _converted(document: Document, content_filter: ContentFilter) -> str | None:
    """The page as Markdown, or None if the converter would lose text, as where elements nest very deep."""
    options = ConversionOptions(
        base_url=base_url(document),
        extract_metadata=False,
        inline_data_media="alt_text_only",
        preprocessing=PreprocessingOptions(enabled=False),
    )
    nodes = chosen_nodes(document, content_filter) or []
    _disarm(document)
    try:
        result = convert("".join(f"<div>{_html_of(node)}</div>" for node in nodes), options)
    except ConversionError:
        return None
    return None if result.warnings else result.content or ""


def _html_of(node: LexborNode) -> str:
    body = node.css_first("body") if node.tag == "html" else None
    html = (body.inner_html if body else node.html) or ""
    return f"<table>{html}</table>" if node.tag in ("tr", "tbody", "thead", "tfoot") else html


def _disarm(document: Document) -> None:
    """Escapes text that looks like a tag, a link or code, so that it does not come out as one."""
    for element in document.tree.css("[href], [src], [cite], [alt], [title]"):
        for name, value in element.attributes.items():
            if name in ("alt", "title"):
                element.attrs[name] = _as_text(value or "")
            elif _RUNS_CODE.match(re.sub(r"[\t\r\n]", "", value or "")):
                del element.attrs[name]
    for element in document.tree.css("body, body :not(pre, code, kbd, samp, script, style, pre *, code *)"):
        for child in list(element.iter(include_text=True)):
            if child.tag == "-text" and _MARKUP.search(text := child.text_content or ""):
                child.replace_with(_as_text(text))
    document.tree.unwrap_tags(["noscript"])


def _as_text(text: str) -> str:
    return _MARKUP.sub(lambda mark: "&lt;" if mark[0] == "<" else f"&#{ord(mark[0])};", text)


def _fenced(text: str) -> str:
    fence = "`" * max([2, *map(len, re.findall("`+", text))]) + "`"
    return f"{fence}\n{text}\n{fence}\n"
