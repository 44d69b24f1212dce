"""The title and text of a PDF."""

from crawlproj.common.http import media_type

_HYPHEN_AT_LINE_END = "\ufffe"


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
