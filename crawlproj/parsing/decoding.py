"""Bytes to text, as a browser does it."""

from w3lib.encoding import html_to_unicode


def decode(body: bytes, content_type: str | None = None, url: str | None = None) -> tuple[str, str]:
    """The name of the encoding, and the text."""
    if body[-5:].lower() == b"<meta":
        # w3lib 2.6 reads past this ending and panics, which no `except Exception` catches.
        body += b" "
    return html_to_unicode(content_type, body, url=url)
