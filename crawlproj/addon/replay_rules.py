"""Rules for when a stored response may stand in for a request of a user's own spider."""

from collections.abc import Mapping, Sequence
from enum import Enum, StrEnum, auto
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
_PREFERENCES = frozenset({b"Accept", b"Accept-Language"})


class Use(StrEnum):
    """What a callback last did with a response."""

    UNREAD = "unread"
    LEAF = "leaf"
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
    itag: str | None
    downloaded_at: float
    seen_at: float | None


class CacheRequest(NamedTuple):
    """What a request asks of the cache."""

    max_age: float
    is_start: bool
    itag: str | None


def cache_action(
    history: ResponseHistory, wanted: CacheRequest, run_started_at: float, now: float
) -> CacheAction:
    leads_on = wanted.is_start or history.use is Use.HUB
    # The pages that it leads to may need its cookie, which no 304 has to repeat.
    needs_its_cookie = leads_on and history.sets_cookie
    if (
        history.seen_at is None
        or history.use in (Use.UNREAD, Use.FORM)
        or needs_its_cookie
        or wanted.itag != history.itag
    ):
        return CacheAction.DOWNLOAD
    # A spider that asks twice in one run wants to know whether the answer is another.
    is_fresh = history.seen_at < run_started_at and due_at(LastVisit(history.seen_at), wanted.max_age) > now
    return CacheAction.REPLAY if is_fresh and not leads_on else CacheAction.REVALIDATE


def variant_of(request_key: bytes, sent: Headers, answered: Headers) -> str:
    """The cache key of a request: two requests may share a response only if it is the same."""
    varying = {name.title() for name in _listed(answered, b"Vary")}
    counted = sorted((name, list(sent[name])) for name in sent if name in varying or not _is_incidental(name))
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


def _listed(headers: Headers, name: bytes) -> list[bytes]:
    return [word.strip().lower() for value in headers.get(name, ()) for word in value.split(b",")]
