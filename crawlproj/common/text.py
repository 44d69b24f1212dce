"""Decodes text, makes outside text safe to show, and words counts, sizes and durations."""

import re
import sys
from hashlib import blake2b
from pathlib import Path

import orjson
from w3lib.encoding import html_to_unicode

# C0 and C1 controls but the tab, the marks that reorder a line, and surrogates, which UTF-8 cannot hold.
_CONTROLS = re.compile("[\x00-\x08\x0a-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_USER_NAME = re.compile(r"^[^:/]*:(?!//)|://[^:/]*:")

# Thai and Lao, Myanmar, Khmer, kana, Han and Hangul. Korean has spaces, but joins particles to its words.
UNSPACED = (
    "\u0e01-\u0eff\u1000-\u1049\u1780-\u17d3\u3005-\u3007\u3041-\u3096\u30a1-\u30fa\u30fc\u3400-\u9fff"
    "\uac00-\ud7a3\uf900-\ufaff\uff66-\uff9d\U00020000-\U000323af"
)
"""The letters of scripts that put no spaces between words, for a class in a pattern."""


def printable(text: str) -> str:
    """One line of text, with anything that a terminal would obey spelled out."""
    return _CONTROLS.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def one_line(text: str, longest: int) -> str:
    """Outside text on one line of limited length, fit for a database, a mail header and XML."""
    line = " ".join(_CONTROLS.sub(" ", text).replace("\ufffe", "").replace("\uffff", "").split())
    return shortened(line, longest)


def shortened(text: str, longest: int) -> str:
    return text if len(text) <= longest else text[: longest - 1] + "…"


def with_plain_line_ends(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def without_password(text: str) -> str:
    """Mask the password in what the user gave as a URL, even if it is no valid one."""
    login, _, rest = text.rpartition("@")
    user_name = _USER_NAME.search(login)
    return f"{login[: user_name.end()]}***@{rest}" if user_name else text


def short_hash(text: str) -> str:
    """Sixteen hex digits that stand for a text. The store holds such hashes, so they must not change."""
    return blake2b(text.encode(errors="replace"), digest_size=8).hexdigest()


def json_text(value: object) -> str:
    """A value as JSON for the store, with each named tuple as an array."""
    return orjson.dumps(value, default=tuple).decode()


def cause_of(error: BaseException) -> str:
    """One line for an exception that nothing expected."""
    return printable(f"{type(error).__name__}: {error}".removesuffix(": "))[:300]


def program() -> str:
    """The command to name in a hint. Outside a project, `scrapy` does not know ours."""
    return "crawlproj" if Path(sys.argv[0]).stem == "crawlproj" else "scrapy"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "s")


def rough_size(size: int) -> str:
    for unit, length in (("GB", 10**9), ("MB", 10**6), ("kB", 10**3)):
        if size >= length:
            return f"{size / length:.1f} {unit}"
    return counted(size, "byte")


def rough_duration(seconds: float) -> str:
    for unit, length in (("day", 86400), ("hour", 3600), ("minute", 60)):
        if seconds >= 1.5 * length or seconds == length:
            return counted(round(seconds / length), unit)
    return counted(round(seconds), "second")


def decode(body: bytes, content_type: str | None = None, url: str | None = None) -> tuple[str, str]:
    """Decodes bytes as a browser does. Returns the name of the encoding, and the text."""
    if body[-5:].lower() == b"<meta":
        # w3lib 2.6 reads past this ending and panics, which no `except Exception` catches.
        body += b" "
    return html_to_unicode(content_type, body, url=url)
