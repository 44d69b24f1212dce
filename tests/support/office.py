"""Small Word, Excel and PowerPoint files."""

from html import escape
from io import BytesIO
from zipfile import ZipFile

import pptx
import xlsxwriter

_WORD = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'


def word_file(text, footer):
    paragraph = "<w:p><w:r><w:t>{}</w:t></w:r></w:p>".format
    with ZipFile(file := BytesIO(), "w") as parts:
        parts.writestr("[Content_Types].xml", "<Types/>")
        body = f"<w:document {_WORD}><w:body>{paragraph(escape(text))}</w:body></w:document>"
        parts.writestr("word/document.xml", body)
        parts.writestr("word/footer1.xml", f"<w:ftr {_WORD}>{paragraph(footer)}</w:ftr>")
    return file.getvalue()


def workbook(rows):
    with xlsxwriter.Workbook(file := BytesIO()) as book:
        sheet = book.add_worksheet()
        for number, row in enumerate(rows):
            sheet.write_row(number, 0, row)
    return file.getvalue()


def slides(title, text):
    deck = pptx.Presentation()
    slide = deck.slides.add_slide(deck.slide_layouts[1])
    slide.shapes.title.text, slide.placeholders[1].text = title, text
    deck.save(file := BytesIO())
    return file.getvalue()
