"""The text of a PDF."""

import subprocess
import sys

from crawlproj.rules.headers import media_type

_MOST_SECONDS = 30
# A process of its own, so that a file which crashes or hangs the library stops nothing.
_READER = """
import sys, pypdfium2
if sys.platform == "linux":
    import resource
    resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))
for page in pypdfium2.PdfDocument(sys.stdin.buffer.read()):
    sys.stdout.buffer.write(page.get_textpage().get_text_range().encode(errors="replace") + b"\\n")
    page.close()
"""


def is_pdf(content_type: str | None, body: bytes) -> bool:
    return media_type(content_type) == "application/pdf" or body.startswith(b"%PDF-")


def pdf_text(body: bytes) -> str:
    """Empty for a scan, and for a file that is damaged, encrypted or too hard to read."""
    command = [sys.executable, "-P", "-c", _READER]
    try:
        # In a session of its own, Ctrl-C does not pass for a damaged file.
        done = subprocess.run(
            command,
            input=body,
            capture_output=True,
            timeout=_MOST_SECONDS,
            check=True,
            start_new_session=True,
        )
    except subprocess.SubprocessError:
        return ""
    return done.stdout.decode()
