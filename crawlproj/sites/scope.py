"""Rules for which URLs a site crawls, checks or leaves out."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import IntEnum, StrEnum

from crawlproj.common.urls import folder_of, folders_above, host_of, origin_of, without_route
from crawlproj.sites.options import SiteOptions

MAX_REDIRECTS = 20


class LinkKind(IntEnum):
    """How one URL leads to another."""

    LINK = 1
    ASSET = 2
    REDIRECT = 3
    NOFOLLOW = 4


class Role(StrEnum):
    """What a site does with a URL. Where several links lead to it, the role that comes first here wins."""

    CRAWL = "crawl"
    CHECK = "check"
    NOFOLLOW = "nofollow"
    TOO_DEEP = "too_deep"
    TOO_MANY_REDIRECTS = "too_many_redirects"
    FILTERED = "filtered"
    OUTSIDE = "outside"
    UNUSED = "unused"


FETCHED = frozenset({Role.CRAWL, Role.CHECK})
_RANK = {role: rank for rank, role in enumerate(Role)}


@dataclass(frozen=True, slots=True)
class Classification:
    """A URL's role and depth in one site."""

    role: Role
    depth: int
    hops: int = 0
    """Redirects since the last link."""
    trusted: bool = False
    """It may be on a private network: the user named it, or a page on such a network led to it."""

    def merged(self, other: "Classification") -> "Classification":
        best = min(
            self,
            other,
            key=lambda classification: (
                _RANK[classification.role],
                classification.depth,
                classification.hops,
            ),
        )
        trusted = self.trusted or other.trusted
        return best if best.trusted == trusted else replace(best, trusted=trusted)


class Scope:
    """One site's scope. `entries` pairs each start URL with itself, and with its redirects' targets."""

    def __init__(self, options: SiteOptions, entries: Iterable[tuple[str, str]]) -> None:
        self._options = options
        self._entries: set[str] = set()
        self._named_hosts = {host_of(options.scope)} if options.scope else set()
        self.prefixes = {options.scope} if options.scope else set()
        self.origins = set(map(origin_of, self.prefixes))
        self.extend(entries)

    def extend(self, entries: Iterable[tuple[str, str]]) -> None:
        prefix = self._options.scope
        for start, entry in entries:
            self._entries.add(entry)
            self._named_hosts.add(host_of(start))
            self.origins.add(origin_of(entry))
            if not prefix:
                self.prefixes.add(folder_of(entry))
            elif origin_of(start) == origin_of(prefix):
                self.prefixes.add(origin_of(entry) + prefix.removeprefix(origin_of(prefix)))

    def would_crawl(self, url: str) -> bool:
        return self.classify_unlinked(url, trusted=False).role is Role.CRAWL

    def starts_at(self, url: str) -> bool:
        return url in self._entries

    def names_host_of(self, url: str) -> bool:
        """Whether the user gave this host, and so knows where it is."""
        return host_of(url) in self._named_hosts

    def covers(self, url: str) -> bool:
        if origin_of(url) not in self.origins:
            return False
        if without_route(url).partition("?")[0] + "/" in self.prefixes:
            return True
        if self._options.scope:
            return url.startswith(tuple(self.prefixes))
        return not self.prefixes.isdisjoint(folders_above(url))

    def classify_link(self, source: Classification, kind: LinkKind, url: str) -> Classification:
        """The classification that a link gives its target. It passes `source.trusted` on."""
        is_redirect = kind is LinkKind.REDIRECT
        depth = source.depth if is_redirect else source.depth + 1
        hops = source.hops + 1 if is_redirect else 0
        if url in self._entries:
            return Classification(Role.CRAWL, 0, 0, source.trusted)
        role = Role.TOO_MANY_REDIRECTS if hops > MAX_REDIRECTS else self._role(source.role, kind, url, depth)
        return Classification(role, depth, hops, source.trusted)

    def classify_unlinked(self, url: str, *, trusted: bool) -> Classification:
        """The classification of a known URL that no link reaches. It counts as one link from the start."""
        trusted = trusted and self.names_host_of(url)
        return self.classify_link(Classification(Role.CRAWL, 0, trusted=trusted), LinkKind.LINK, url)

    def _role(self, source: Role, kind: LinkKind, url: str, depth: int) -> Role:
        if source is not Role.CHECK and kind is not LinkKind.ASSET and self.covers(url):
            role = self._role_within(url, depth)
            return self._role_by_tags(source, kind) if role is Role.CRAWL else role
        if source in (Role.TOO_DEEP, Role.NOFOLLOW) or (kind is LinkKind.ASSET and not self._options.assets):
            return Role.UNUSED
        if self._denies(url):
            return Role.FILTERED
        is_part_of_a_page = kind is LinkKind.ASSET or source is Role.CHECK
        if self._options.external or (is_part_of_a_page and origin_of(url) in self.origins):
            return Role.CHECK
        return Role.OUTSIDE

    def _role_within(self, url: str, depth: int) -> Role:
        allow = self._options.allow
        if self._denies(url) or (allow and not allow.search(url)):
            return Role.FILTERED
        return Role.CRAWL if depth <= self._options.max_depth else Role.TOO_DEEP

    def _role_by_tags(self, source: Role, kind: LinkKind) -> Role:
        """The role of a URL that would be crawled, unless only nofollow links lead to it."""
        if source is Role.NOFOLLOW:
            return Role.NOFOLLOW
        if kind is LinkKind.NOFOLLOW and self._options.robots_tags:
            return Role.CHECK if self._options.external or self._options.assets else Role.NOFOLLOW
        return Role.CRAWL

    def _denies(self, url: str) -> bool:
        return bool(self._options.deny and self._options.deny.search(url))
