"""Conditional GET: the `ETag` and `Last-Modified` of a download, and when to send them back."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple
from zlib import crc32

from crawlproj.common.http import header_value, parse_date
from crawlproj.common.times import DAY

CONDITIONAL_HEADERS = ("If-None-Match", "If-Modified-Since")
_TRUSTED_FOR = 30 * DAY
_CODING_SUFFIX = re.compile(r'-(?:gzip|br)"$')


class Validators(NamedTuple):
    """What tells whether a page, sitemap or feed has changed since it was downloaded."""

    etag: str | None = None
    last_modified: str | None = None
    downloaded_at: float = 0
    digest: str | None = None
    """The hash of the body, for servers that ignore the headers."""

    @classmethod
    def of(cls, headers: Mapping[Any, Any], downloaded_at: float, digest: str | None = None) -> "Validators":
        """Reads them from a response's headers.

        A date in the future is dropped, as it would make the server answer 304 to every edit before it.
        """
        etag, modified = header_value(headers, "ETag"), header_value(headers, "Last-Modified")
        is_past = (date := parse_date(modified)) is not None and date <= downloaded_at
        return cls(etag or None, modified if is_past else None, downloaded_at, digest)

    def headers(self, url: str, now: float) -> dict[str, bytes]:
        """The headers that make a request conditional.

        A server's validators can be stuck, so there are none after about a month. The day differs by URL.
        """
        if abs(now - self.downloaded_at) >= _TRUSTED_FOR * (1 - crc32(url.encode()) % 1000 / 5000):
            return {}
        values = zip(CONDITIONAL_HEADERS, (_either_tag(self.etag), self.last_modified), strict=True)
        return {name: value.encode("latin-1") for name, value in values if value}


def _either_tag(etag: str | None) -> str | None:
    """Apache adds the coding to the tag of a body that it compresses, but matches only the plain tag."""
    plain = etag and _CODING_SUFFIX.sub('"', etag)
    return etag if plain == etag else f"{etag}, {plain}"
