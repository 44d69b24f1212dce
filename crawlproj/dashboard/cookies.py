"""What a browser remembers for its user: the changes that were read, and the time zone.

They are cookies, so they need no write to the store, and each person has their own.
"""

import re
from contextlib import suppress
from datetime import UTC, tzinfo
from typing import NamedTuple, Self
from zoneinfo import ZoneInfo

from starlette.responses import Response

from crawlproj.changes.log import last_seq
from crawlproj.common.times import DAY
from crawlproj.dashboard.context import RequestContext

_MOST_OPENED = 200
"""A cookie holds 4 kB."""
_NUMBERS = re.compile(r"[0-9]{1,15}(?:\.[0-9]{1,15})*")


class ReadMarks(NamedTuple):
    """The changes that have been read: all up to one, and the later ones that were opened."""

    up_to: int = 0
    opened: tuple[int, ...] = ()

    @classmethod
    def of(cls, context: RequestContext) -> "ReadMarks":
        text = context.request.cookies.get(_cookie_name(context), "")
        up_to, *opened = map(int, text.split(".")) if _NUMBERS.fullmatch(text) else [0]
        # Marks beyond the log's end are those of another store that was served at this address.
        return cls() if max([up_to, *opened]) > last_seq(context.db) else cls(up_to, tuple(opened))

    def has(self, seq: int) -> bool:
        return seq <= self.up_to or seq in self.opened

    def with_opened(self, seq: int) -> Self:
        return self if self.has(seq) else self._replace(opened=(*self.opened, seq)[-_MOST_OPENED:])

    def with_all_up_to(self, seq: int) -> Self:
        later = tuple(each for each in self.opened if each > seq)
        return self._replace(up_to=max(self.up_to, seq), opened=later)

    def saved_by(self, response: Response, context: RequestContext) -> Response:
        text = ".".join(map(str, [self.up_to, *self.opened]))
        response.set_cookie(_cookie_name(context), text, max_age=int(400 * DAY), httponly=True)
        return response


def time_zone(context: RequestContext) -> tzinfo:
    """The browser's, as live.js has noted it, or else UTC."""
    with suppress(KeyError, ValueError, OSError):
        return ZoneInfo(context.request.cookies["crawlproj_zone"][:64])
    return UTC


def _cookie_name(context: RequestContext) -> str:
    # A browser shares cookies among a host's ports, and each port may serve another store.
    return f"crawlproj_read_{context.request.headers.get('host', '').rpartition(']')[2].partition(':')[2]}"
