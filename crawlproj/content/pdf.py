"""The text of a PDF."""

import atexit
import subprocess
import sys
import threading
from contextlib import suppress
from functools import cache

from crawlproj.common.http import media_type

_MOST_SECONDS = 30
# A process of its own, so that a file which crashes or hangs the library stops nothing.
# Each way, a message is eight bytes of length and then the data.
_READER = """
import sys, pypdfium2
if sys.platform == "linux":
    import resource
    resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))
while length := sys.stdin.buffer.read(8):
    with pypdfium2.PdfDocument(sys.stdin.buffer.read(int.from_bytes(length))) as document:
        text = "\\n".join(page.get_textpage().get_text_range() for page in document).encode(errors="replace")
    sys.stdout.buffer.write(len(text).to_bytes(8) + text)
    sys.stdout.buffer.flush()
"""
_HYPHEN_AT_LINE_END = "\ufffe"


def is_pdf(content_type: str | None, body: bytes) -> bool:
    return media_type(content_type) == "application/pdf" or body.startswith(b"%PDF-")


def pdf_text(body: bytes) -> str:
    """A PDF's text. It is empty for a scan, and for a file that is damaged, locked or too hard to read."""
    reader = _reader()
    deadline = threading.Timer(_MOST_SECONDS, reader.kill)
    deadline.start()
    try:
        return _exchange(reader, body).decode().replace(_HYPHEN_AT_LINE_END, "")
    except (OSError, EOFError):
        _stop(reader)
        return ""
    finally:
        deadline.cancel()


@cache
def _reader() -> subprocess.Popen[bytes]:
    # In a session of its own, Ctrl-C does not pass for a damaged file.
    reader = subprocess.Popen(
        [sys.executable, "-P", "-c", _READER],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    atexit.register(_stop, reader)
    return reader


def _exchange(reader: subprocess.Popen[bytes], body: bytes) -> bytes:
    assert reader.stdin
    assert reader.stdout
    reader.stdin.write(len(body).to_bytes(8) + body)
    reader.stdin.flush()
    header = reader.stdout.read(8)
    text = reader.stdout.read(int.from_bytes(header))
    if len(header) + len(text) < 8 + int.from_bytes(header):
        raise EOFError
    return text


def _stop(reader: subprocess.Popen[bytes]) -> None:
    _reader.cache_clear()
    atexit.unregister(_stop)
    with suppress(OSError), reader:
        reader.kill()
