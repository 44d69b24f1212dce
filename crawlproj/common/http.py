"""What HTTP status codes mean for a crawl, and header values that may be missing or malformed."""

import re
from collections.abc import Iterable, Iterator, Mapping
from email.utils import parsedate_to_datetime
from enum import StrEnum
from typing import Any

from crawlproj.common.times import unix_time

NOT_MODIFIED = 304
REDIRECT_STATUSES = frozenset({301, 302, 303, 307, 308})
TEMPORARY_REDIRECT_STATUSES = frozenset({302, 303, 307})
STYLE_SHEET_TYPE = "text/css"

_LIST_MEMBER = re.compile(r'(?:[^,"]|"(?:\\.|[^"\\])*"?)+')
_MEDIA_TYPE = re.compile(r"\s*([\w!#$%&'*+.^`|~-]+/[\w!#$%&'*+.^`|~-]+)", re.A)
_LINK = re.compile(r'<([^<>]*)>((?:[^<",]|"[^"]*")*)')
_LINK_PARAMETER = re.compile(r';\s*([\w*-]+)\s*=\s*(?:"([^"]*)"|([^\s;]*))')
_UNKNOWN_TYPES = ("*/*", "unknown/unknown", "application/unknown")


class Outcome(StrEnum):
    """What a visit's status code says about its URL."""

    PAGE = "page"
    CHECKED = "checked"
    """It answered 2xx, and nobody wanted the body."""
    REDIRECT = "redirect"
    DEAD = "dead"
    REFUSED = "refused"
    """Any other definite answer that is no page, such as 403."""
    FAILED = "failed"
    """No answer, or one that says "not now"."""


BROKEN = frozenset({Outcome.DEAD, Outcome.REFUSED, Outcome.FAILED})


def outcome_of(status_code: int | None) -> Outcome:
    if status_code is None or status_code in (408, 429) or status_code >= 500:
        return Outcome.FAILED
    if 200 <= status_code < 300:
        return Outcome.PAGE
    if status_code in REDIRECT_STATUSES:
        return Outcome.REDIRECT
    return Outcome.DEAD if status_code in (404, 410) else Outcome.REFUSED


def parse_date(header: str | None) -> float | None:
    try:
        return unix_time(parsedate_to_datetime(header or ""))
    except (ValueError, OverflowError):
        return None


def parse_length(header: str | None) -> int | None:
    """The value of `Content-Length`, or None if it is missing, zero or malformed."""
    digits = re.fullmatch(r"\s*([0-9]{1,18})\s*", header or "")
    return int(digits[1]) or None if digits else None


def media_type(content_type: str | None) -> str:
    """The type without its parameters, or empty if it is unknown. Of several, a browser takes the last."""
    members = _LIST_MEMBER.findall((content_type or "").lower())
    types = [found[1] for found in map(_MEDIA_TYPE.match, members) if found]
    return next((each for each in reversed(types) if each not in _UNKNOWN_TYPES), "")


def link_references(header: str, relation: str) -> Iterator[str]:
    """The references that a `Link` header gives for a relation, such as `next` (RFC 8288)."""
    for reference, text in _LINK.findall(header):
        parameters = _LINK_PARAMETER.findall(text)
        relations = (quoted or bare for name, quoted, bare in parameters if name.lower() == "rel")
        if relation.lower() in next(relations, "").lower().split():
            yield reference


def header_value(headers: Mapping[Any, Any], name: str) -> str | None:
    value = headers.get(name)
    return None if value is None else header_text(value)


def kept_headers(headers: Mapping[bytes, Iterable[bytes]]) -> list[tuple[str, str]]:
    """The headers to store, which are all but the cookies."""
    return [
        (header_text(name), header_text(value))
        for name, values in headers.items()
        if name != b"Set-Cookie"
        for value in values
    ]


def header_text(value: object) -> str:
    """A header's bytes as text that any database takes. Latin-1 gives the same bytes back."""
    text = value.decode("latin-1") if isinstance(value, bytes) else str(value)
    return text.replace("\0", " ")
