"""Turns Word, Excel and PowerPoint files into HTML, which is then read as any page is."""

import re
from collections.abc import Iterable, Iterator
from html import escape
from io import BytesIO
from typing import Any
from zipfile import BadZipFile, ZipFile

from crawlproj.common.http import media_type

_OLD_EXCEL_FILE = b"\xd0\xcf\x11\xe0"
_HEADER_OR_FOOTER = re.compile(r"word/(?:header|footer)\d*\.xml")


def office_html(content_type: str | None, body: bytes) -> str | None:
    """An Office file as HTML, or None for any other body. Servers often get its type wrong."""
    if body.startswith(_OLD_EXCEL_FILE) and media_type(content_type) == "application/vnd.ms-excel":
        return "".join(_workbook(body))
    try:
        archive = ZipFile(BytesIO(body)) if body.startswith(b"PK\3\4") else None
    except BadZipFile:
        return None
    folders = {name.partition("/")[0] for name in archive.namelist()} if archive else set()
    if archive is None or "[Content_Types].xml" not in folders:
        return None
    if "word" in folders:
        return "".join(_word_file(body, archive))
    if "xl" in folders:
        return "".join(_workbook(body))
    return "".join(_slides(body)) if "ppt" in folders else None


def office_properties(body: bytes) -> list[str | None] | None:
    """The title, description and language that an Office file states, if it has such properties."""
    if not body.startswith(b"PK\3\4"):
        return None
    from lxml import etree

    try:
        properties = etree.fromstring(ZipFile(BytesIO(body)).read("docProps/core.xml"))
    except (BadZipFile, KeyError, etree.XMLSyntaxError):
        return None
    return [properties.findtext(f"{{*}}{name}") for name in ("title", "description", "language")]


def _word_file(body: bytes, archive: ZipFile) -> Iterator[str]:
    import mammoth
    from lxml import etree

    yield mammoth.convert_to_html(BytesIO(body), include_embedded_style_map=False).value
    # The library leaves out headers and footers.
    for name in sorted(filter(_HEADER_OR_FOOTER.fullmatch, archive.namelist())):
        for paragraph in etree.fromstring(archive.read(name)).iter("{*}p"):
            yield _element("p", "".join(text.text or "" for text in paragraph.iter("{*}t")))


def _workbook(body: bytes) -> Iterator[str]:
    from python_calamine import CalamineWorkbook

    workbook = CalamineWorkbook.from_filelike(BytesIO(body))
    for name in workbook.sheet_names:
        yield _element("h2", name) + _table(
            workbook.get_sheet_by_name(name, load_merged_cells=False).to_python()
        )


def _slides(body: bytes) -> Iterator[str]:
    from pptx import Presentation

    for slide in Presentation(BytesIO(body)).slides:
        yield from _shapes(slide.shapes, slide.shapes.title)
        if slide.has_notes_slide and (notes := slide.notes_slide.notes_text_frame):
            yield _element("blockquote", notes.text)


def _shapes(shapes: Iterable[Any], title: object) -> Iterator[str]:
    for shape in shapes:
        if shape.has_text_frame:
            tag = "h2" if shape == title else "p"
            yield from (_element(tag, paragraph.text) for paragraph in shape.text_frame.paragraphs)
        elif getattr(shape, "has_table", False):
            yield _table([cell.text for cell in row.cells] for row in shape.table.rows)
        else:
            yield from _shapes(getattr(shape, "shapes", ()), title)


def _table(rows: Iterable[Iterable[object]]) -> str:
    cells = ("".join(_element("td" if at else "th", cell) for cell in row) for at, row in enumerate(rows))
    return f"<table>{''.join(f'<tr>{row}</tr>' for row in cells)}</table>"


def _element(tag: str, value: object) -> str:
    # Excel keeps every number as a float.
    text = f"{value:.15g}" if isinstance(value, float) else str(value)
    return f"<{tag}>{escape(text)}</{tag}>"
