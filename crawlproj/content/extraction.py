"""Extracts a body's content, which is what is compared between visits and shown in a diff."""

from dataclasses import dataclass

from crawlproj.common.http import media_type
from crawlproj.common.text import decode
from crawlproj.content.filters import ContentFilter
from crawlproj.content.html import is_html, parse_html
from crawlproj.content.pdf import is_pdf, pdf_text
from crawlproj.content.visible import title_of, visible_text

_TEXT_ENDINGS = ("json", "xml", "javascript", "yaml", "toml", "sql", "x-sh")


@dataclass(frozen=True, slots=True)
class Content:
    """The text of a page, PDF or text file."""

    lines: list[str] | None
    """None: it has no text."""
    words: str | None = None
    """What counts, with all spacing made alike. None: each byte counts."""
    title: str = ""

    def has_same_words(self, other: "Content") -> bool:
        return self.words is not None and self.words == other.words


def read_content(
    url: str,
    content_type: str | None,
    body: bytes | None,
    content_filter: ContentFilter,
    *,
    to_compare: bool = True,
) -> Content | None:
    """Extracts a body's content, or None if `select` matches nothing. The filter applies to HTML only."""
    if body is None:
        return Content(None)
    if is_pdf(content_type, body):
        lines = [" ".join(words) for line in pdf_text(body).splitlines() if (words := line.split())]
        return Content(lines, " ".join(lines)) if lines else Content(None)
    if is_html(content_type, body):
        document = parse_html(url, content_type, body)
        title = title_of(document)
        visible = visible_text(document, content_filter, to_compare=to_compare)
        return None if visible is None else Content(visible.lines, visible.words, title)
    return Content(decode(body, content_type)[1].splitlines() if is_text(content_type) else None)


def is_text(content_type: str | None) -> bool:
    declared = media_type(content_type)
    return declared.startswith("text/") or declared.endswith(_TEXT_ENDINGS)


def is_readable(content_type: str | None, body: bytes) -> bool:
    """Whether the body itself can be shown as text."""
    return is_text(content_type) or is_html(content_type, body)
