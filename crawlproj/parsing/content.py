"""A body's content: what is compared between visits, and shown in a diff."""

from dataclasses import dataclass

from crawlproj.parsing.decoding import decode
from crawlproj.parsing.html import is_html, parse_html
from crawlproj.parsing.pdf import is_pdf, pdf_text
from crawlproj.parsing.visible import title_of, visible_lines
from crawlproj.rules.headers import media_type
from crawlproj.rules.views import View

_TEXT_ENDINGS = ("json", "xml", "javascript", "yaml", "toml", "sql", "x-sh")


@dataclass(frozen=True, slots=True)
class Content:
    lines: list[str] | None
    """None: it has no text."""
    counts_by_words: bool = False
    """Otherwise each byte counts."""
    title: str = ""

    def has_same_words(self, other: "Content") -> bool:
        return self.counts_by_words and other.counts_by_words and self._words() == other._words()

    def _words(self) -> str:
        return " ".join(self.lines or []).replace("\t", " ")


def read_content(
    url: str, content_type: str | None, body: bytes | None, view: View, *, with_links: bool = True
) -> Content | None:
    """None: `select` matches nothing. The view applies to HTML only."""
    if body is None:
        return Content(None)
    if is_pdf(content_type, body):
        lines = [" ".join(words) for line in pdf_text(body).splitlines() if (words := line.split())]
        return Content(lines or None, counts_by_words=bool(lines))
    if is_html(content_type, body):
        document = parse_html(url, content_type, body)
        title = title_of(document)
        visible = visible_lines(document, view, with_links=with_links)
        return None if visible is None else Content(visible, counts_by_words=True, title=title)
    return Content(decode(body, content_type)[1].splitlines() if is_text(content_type) else None)


def is_text(content_type: str | None) -> bool:
    declared = media_type(content_type)
    return declared.startswith("text/") or declared.endswith(_TEXT_ENDINGS)
