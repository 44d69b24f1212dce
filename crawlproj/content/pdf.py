"""The title and text of a PDF."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from html import escape
from typing import Any, NamedTuple

from crawlproj.common.http import media_type
from crawlproj.content.ignored_text import time_limit

_HYPHEN_AT_LINE_END = "\ufffe"
_LINE = re.compile(r"\S[^\r\n]*")
_BULLET = re.compile(r"[•◦▪●‣\uf0b7] ?|[-–] ")
_NUMBERED = re.compile(r"\d+[.)] ")
_LEADS_TO_A_PAGE = re.compile(r"(?:\. ?){4}\w{1,5}$")
_HEADING_HEIGHT, _LONGEST_HEADING = 1.15, 120
_PARAGRAPH_GAP, _FULL_LINE = 1.25, 0.7


class _Line(NamedTuple):
    text: str
    height: int
    drop: float
    """How far it lies below the line before, in points. It is 0 at the top of a page."""


def is_pdf(content_type: str | None, body: bytes) -> bool:
    return media_type(content_type) == "application/pdf" or body.startswith(b"%PDF-")


def read_pdf(body: bytes) -> tuple[str, list[str]]:
    """A PDF's title and lines. A scan has no lines."""
    import pypdfium2

    with pypdfium2.PdfDocument(body) as pdf:
        text = "\n".join(page.get_textpage().get_text_range() for page in pdf)
        title = pdf.get_metadata_value("Title")
    lines = (" ".join(line.split()) for line in text.replace(_HYPHEN_AT_LINE_END, "").splitlines())
    return " ".join(title.split()), list(filter(None, lines))


def pdf_html(body: bytes, ignore_text: str | None) -> str | None:
    """A PDF as HTML, with the paragraphs and headings that its layout suggests. None: it has no text."""
    import pypdfium2

    with pypdfium2.PdfDocument(body) as pdf:
        lines = [line for page in pdf for line in _lines_of(page.get_textpage())]
        title, subject = (escape(pdf.get_metadata_value(name)) for name in ("Title", "Subject"))
        language = escape(_language_of(pdf))
    if not lines:
        return None
    if ignore_text:
        with suppress(TimeoutError), time_limit():
            lines = [line._replace(text=re.sub(ignore_text, "", line.text)) for line in lines]
    head = f'<html lang="{language}"><title>{title}</title><meta name=description content="{subject}">'
    return head + "".join(_elements(lines))


def _language_of(pdf: Any) -> str:
    import ctypes

    from pypdfium2 import raw

    buffer = (ctypes.c_ushort * 64)()
    raw.FPDFCatalog_GetLanguage(pdf, buffer, ctypes.sizeof(buffer))
    return bytes(buffer).decode("utf-16-le", "ignore").partition("\0")[0]


def _lines_of(text_page: Any) -> Iterator[_Line]:
    above, last = None, text_page.count_chars() - 1
    for line in _LINE.finditer(text_page.get_text_range()):
        # A word with a hyphen at the end of a line joins two lines into one.
        ends = (line.start(), (line.start() + line.end()) // 2, line.start() + len(line[0].rstrip()) - 1)
        boxes = [text_page.get_charbox(min(at, last), loose=True) for at in ends]
        height = sorted(top - bottom for _, bottom, _, top in boxes)[1]
        text = " ".join(line[0].replace(_HYPHEN_AT_LINE_END, "").split())
        yield _Line(text, round(height), 0 if above is None else above - boxes[0][1])
        above = boxes[-1][1]


def _elements(lines: list[_Line]) -> Iterator[str]:
    heights = Counter[int]()
    for line in lines:
        heights[line.height] += len(line.text)
    usual = heights.most_common(1)[0][0]
    larger = sorted((height for height in heights if height > usual * _HEADING_HEIGHT), reverse=True)
    for paragraph in _paragraphs(lines, usual):
        text, height = " ".join(line.text for line in paragraph), paragraph[0].height
        if height in larger and len(text) <= _LONGEST_HEADING and not _LEADS_TO_A_PAGE.search(text):
            level = min(larger.index(height) + 1, 6)
            yield f"<h{level}>{escape(text)}</h{level}>"
        elif bullet := _BULLET.match(text):
            yield f"<ul><li>{escape(text[bullet.end() :])}</ul>"
        else:
            yield f"<p>{escape(text)}</p>"


def _paragraphs(lines: list[_Line], height: int) -> Iterator[list[_Line]]:
    """A paragraph ends at a gap, at another size of type, before a list item, and with a short line."""
    drops = Counter(round(line.drop) for line in lines if 0 < line.drop < 2.2 * height)
    spacing = drops.most_common(1)[0][0] / max(height, 1) if drops else 1.2
    full = sorted(len(line.text) for line in lines)[len(lines) * 3 // 4] * _FULL_LINE
    paragraph = lines[:1]
    for line in lines[1:]:
        before = paragraph[-1]
        is_resized = max(line.height, before.height) > _HEADING_HEIGHT * min(line.height, before.height)
        is_short = len(before.text) * before.height < full * height and not line.text[:1].islower()
        is_item = _BULLET.match(line.text) or _NUMBERED.match(line.text)
        is_item = is_item or _LEADS_TO_A_PAGE.search(before.text)
        if is_resized or is_short or is_item or line.drop > line.height * spacing * _PARAGRAPH_GAP:
            yield paragraph
            paragraph = []
        paragraph.append(line)
    yield paragraph
