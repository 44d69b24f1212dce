"""Rules for when a stored response may stand in for a request of a user's own spider."""

import re
from collections.abc import Mapping, Sequence
from enum import Enum, StrEnum, auto
from fnmatch import fnmatchcase
from hashlib import sha256
from typing import NamedTuple

from crawlproj.common.http import REDIRECT_STATUSES
from crawlproj.sites.due import due_at
from crawlproj.store.visits import LastVisit

Headers = Mapping[bytes, Sequence[bytes]]
"""With names in title case, as Scrapy keeps them."""

LARGEST_KEPT_BODY = 32 * 1024 * 1024

_KEPT_STATUSES = frozenset({200, 203, 204}) | REDIRECT_STATUSES
# These count only where `Vary` names them. Any header that is not listed here may be a credential.
_INCIDENTAL = frozenset(
    b"Accept-Encoding Cache-Control Connection Dnt Origin Pragma Priority Proxy-Authorization Referer Te "
    b"Upgrade-Insecure-Requests User-Agent".split()
)
# A 304 says nothing of the stored body, though some servers send their defaults for these (RFC 9111, 3.2).
_OF_THE_BODY = frozenset(
    b"Connection Content-Encoding Content-Length Content-Type Keep-Alive Transfer-Encoding".split()
)
_PAGE_NUMBER = re.compile(r"(?:\b(?:page|paged|p|offset|start|from|skip)\W?)?\d+|\W|index|html?", re.I)
_PREFERENCES = frozenset({b"Accept", b"Accept-Language"})


class Use(StrEnum):
    """What a callback last did with a response."""

    UNREAD = "unread"
    EMPTY = "empty"
    """It yielded nothing, as it would for a block page."""
    LEAF = "leaf"
    LIST = "list"
    """It yielded several items, which may move between the pages of a list."""
    HUB = "hub"
    """It yielded requests, or failed before that was known."""
    FORM = "form"
    """It yielded a request that is no GET."""


class CacheAction(Enum):
    """How a request is answered: from the store, by a conditional GET, or by a full download."""

    REPLAY = auto()
    REVALIDATE = auto()
    DOWNLOAD = auto()


class ResponseHistory(NamedTuple):
    """What is known of a stored response, besides its content."""

    use: Use
    sets_cookie: bool
    """One that its request did not have, or with another value."""
    itag: str | None
    downloaded_at: float
    seen_at: float | None
    cookies: str | None = None
    forbids_replay: bool = False


class CacheRequest(NamedTuple):
    """What a request asks of the cache."""

    max_age: float
    leads_on: bool
    """It is a start request, or its callback has yielded requests for some page."""
    itag: str | None
    cookies: str | None = None
    follows_a_change: bool = False
    is_further_page: bool = False


class Ignored(NamedTuple):
    """Patterns for the names of the cookies and headers that the user says do not matter."""

    cookies: Sequence[str] = ()
    headers: Sequence[str] = ()

    def sent(self, headers: Headers) -> Headers:
        """A request's headers without them."""
        kept = {name: values for name, values in headers.items() if not _is_named(name, self.headers)}
        pairs = [pair.strip() for value in kept.pop(b"Cookie", ()) for pair in value.split(b";")]
        cookies = sorted(pair for pair in pairs if not _is_named(pair.partition(b"=")[0], self.cookies))
        return kept | ({b"Cookie": cookies} if cookies else {})

    def sets_new_cookie(self, sent: Headers, answered: Headers) -> bool:
        """Whether it sets or changes a cookie. Renewing one as the request had it does not count."""
        pairs = (value.partition(b";")[0].strip() for value in answered.get(b"Set-Cookie", ()))
        new = (pair for pair in pairs if pair not in sent.get(b"Cookie", ()))
        return any(not _is_named(pair.partition(b"=")[0], self.cookies) for pair in new)


def cache_action(
    history: ResponseHistory, wanted: CacheRequest, run_started_at: float, now: float
) -> CacheAction:
    if history.seen_at is None or history.use in (Use.UNREAD, Use.FORM) or wanted.itag != history.itag:
        return CacheAction.DOWNLOAD
    # A spider that asks twice in one run wants to know whether the answer is another.
    is_fresh = history.seen_at < run_started_at and due_at(LastVisit(history.seen_at), wanted.max_age) > now
    may_have_shifted = wanted.follows_a_change and (wanted.is_further_page or history.use is Use.LIST)
    must_ask = (
        wanted.leads_on
        or history.use in (Use.HUB, Use.EMPTY)
        or history.forbids_replay
        or history.cookies != wanted.cookies
        or may_have_shifted
    )
    if is_fresh and not must_ask:
        return CacheAction.REPLAY
    # Later pages may need its cookie, which no 304 has to repeat.
    return CacheAction.DOWNLOAD if history.sets_cookie else CacheAction.REVALIDATE


def forbids_replay(headers: Headers) -> bool:
    """Whether a request's or a response's headers ask for revalidation every time."""
    words = _listed(headers, b"Cache-Control") + _listed(headers, b"Pragma")
    return b"no-cache" in words or b"max-age=0" in words


def is_further_page(source: str, url: str) -> bool:
    """Whether two URLs differ only by a page's number."""
    return _PAGE_NUMBER.sub("", source) == _PAGE_NUMBER.sub("", url)


def cookies_of(sent: Headers) -> str | None:
    return sha256(b";".join(sent[b"Cookie"])).hexdigest()[:32] if b"Cookie" in sent else None


def freshened(stored: Headers, not_modified: Headers) -> dict[bytes, Sequence[bytes]]:
    """A stored response's headers, updated by those of a 304."""
    return {**stored, **{name: values for name, values in not_modified.items() if name not in _OF_THE_BODY}}


def variant_of(request_key: bytes, sent: Headers, answered: Headers) -> str:
    """The cache key of a request: two requests may share a response only if it is the same.

    Cookies count here only where `Vary` names them. Under other cookies, the server is asked by `ETag`.
    """
    varying = {name.title() for name in _listed(answered, b"Vary")}
    names = (name for name in sent if name in varying or not (name == b"Cookie" or _is_incidental(name)))
    counted = sorted((name, list(sent[name])) for name in names)
    return sha256(request_key + repr((counted, sorted(varying))).encode()).hexdigest()[:32]


def has_credentials(sent: Headers) -> bool:
    return any(name not in _PREFERENCES and not _is_incidental(name) for name in sent)


def may_be_kept(status: int, answered: Headers, size: int) -> bool:
    # Replayed without its cookie, such a redirect would go round in circles.
    is_cookie_gate = status in REDIRECT_STATUSES and b"Set-Cookie" in answered
    return (
        status in _KEPT_STATUSES
        and size <= LARGEST_KEPT_BODY
        and not is_cookie_gate
        and b"no-store" not in _listed(answered, b"Cache-Control")
        and b"*" not in _listed(answered, b"Vary")
    )


def _is_incidental(name: bytes) -> bool:
    return name in _INCIDENTAL or name.startswith((b"Sec-Fetch-", b"Sec-Ch-"))


def _is_named(name: bytes, patterns: Sequence[str]) -> bool:
    return any(fnmatchcase(name.decode("latin-1").lower(), pattern.strip().lower()) for pattern in patterns)


def _listed(headers: Headers, name: bytes) -> list[bytes]:
    return [word.strip().lower() for value in headers.get(name, ()) for word in value.split(b",")]
