"""Rules for which URLs a site crawls, checks or leaves out."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from enum import IntEnum, StrEnum

from crawlproj.common.urls import (
    folder_of,
    folders_above,
    host_of,
    is_veiled_address,
    origin_of,
    without_route,
)
from crawlproj.fetching.credentials import user_of
from crawlproj.logins.actions import acts, is_page
from crawlproj.sites.options import SiteOptions

MAX_REDIRECTS = 20
_MOST_IMPORTS = 10
"""Style sheets are followed this far beyond `max_depth`, as a server may make them up without end."""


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
    ANOTHERS = "anothers"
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
        self.options = options
        self.starts: set[str] = set()
        self.entries: set[str] = set()
        self._named_hosts = {host_of(options.scope)} if options.scope else set()
        self.prefixes = {options.scope} if options.scope else set()
        self.origins = set(map(origin_of, self.prefixes))
        self.apart_from: list[Scope] = []
        """The scopes of the sites that are shown other pages at the same URLs."""
        self.logins: Mapping[str, str] = {}
        """`Authorization` values, by start URL and by origin."""
        self._of_other_users: list[tuple[Scope, bool]] = []
        self._has_session = options.has_session
        self.extend(entries)

    def extend(self, entries: Iterable[tuple[str, str]]) -> None:
        prefix = self.options.scope
        for start, entry in entries:
            self.starts.add(start)
            self.entries.add(entry)
            self._named_hosts.add(host_of(start))
            self.origins.add(origin_of(entry))
            if not prefix:
                self.prefixes.add(folder_of(entry))
            elif origin_of(start) == origin_of(prefix):
                self.prefixes.add(origin_of(entry) + prefix.removeprefix(origin_of(prefix)))

    def login_for(self, url: str) -> str | None:
        return self.logins.get(url) or self.logins.get(origin_of(url))

    def keep_apart_by_user(self, other: "Scope") -> None:
        """Leaves another site the pages that it asks for as another user. A nested site keeps its own."""
        is_nested = any(map(other.would_crawl, self.starts))
        self._of_other_users.append((other, is_nested))

    def would_crawl(self, url: str) -> bool:
        return self.classify_unlinked(url, trusted=False).role is Role.CRAWL

    def shared_with(self, other: "Scope") -> str | None:
        return min(self.all_shared_with(other), default=None)

    def all_shared_with(self, other: "Scope") -> list[str]:
        """The URLs that both would crawl, as far as their start URLs and folders show."""
        folders = [prefix for each in (self, other) if each.options.max_depth for prefix in each.prefixes]
        samples = {url: url for url in self.entries | other.entries} | {f"{each}x": each for each in folders}
        return sorted(
            shown for url, shown in samples.items() if self.would_crawl(url) and other.would_crawl(url)
        )

    def belongs_to_another(self, url: str) -> bool:
        """Whether a site with another view or user fetches the URL, so that this one leaves its row alone."""
        origin = origin_of(url)
        return any(
            origin in other.origins
            and (
                other.would_crawl(url)
                or (other._checks_as_a_user and not self.covers(url) and not self._has_session)
            )
            for other in self.apart_from
        ) or any(
            origin in other.origins
            and user_of(other.login_for(url)) != user_of(self.login_for(url))
            and other.would_crawl(url)
            and (url in other.starts or not (is_nested and self.covers(url)))
            for other, is_nested in self._of_other_users
        )

    def must_not_follow(self, url: str) -> bool:
        """Whether a link would log out, log in anew or act, if it were followed with the site's session."""
        if not self._has_session or url in self.entries:
            return False
        return acts(url) or bool(self.options.login and self._is_login_page(url, self.options.login))

    def may_start_at(self, url: str) -> bool:
        """Whether a start URL's redirect may be followed there."""
        return not (self.belongs_to_another(url) or (self._has_session and acts(url)))

    def denies(self, url: str) -> bool:
        return any(pattern.search(url) for pattern in self.options.deny)

    def starts_at(self, url: str) -> bool:
        return url in self.entries

    def names_host_of(self, url: str) -> bool:
        """Whether the user gave this host, and so knows where it is."""
        return host_of(url) in self._named_hosts

    def covers(self, url: str) -> bool:
        if origin_of(url) not in self.origins:
            return False
        if without_route(url).partition("?")[0] + "/" in self.prefixes:
            return True
        if self.options.scope:
            return url.startswith(tuple(self.prefixes))
        return not self.prefixes.isdisjoint(folders_above(url))

    def classify_link(self, source: Classification, kind: LinkKind, url: str) -> Classification:
        """The classification that a link gives its target. It passes `source.trusted` on."""
        is_redirect = kind is LinkKind.REDIRECT
        depth = source.depth if is_redirect else source.depth + 1
        hops = source.hops + 1 if is_redirect else 0
        if url in self.entries:
            return Classification(Role.CRAWL, 0, 0, source.trusted)
        role = Role.TOO_MANY_REDIRECTS if hops > MAX_REDIRECTS else self._role(source.role, kind, url, depth)
        if role in FETCHED and self.must_not_follow(url):
            role = Role.UNUSED
        elif role in FETCHED and (self.apart_from or self._of_other_users) and self.belongs_to_another(url):
            role = Role.ANOTHERS
        return Classification(role, depth, hops, source.trusted)

    def classify_unlinked(self, url: str, *, trusted: bool) -> Classification:
        """The classification of a known URL that no link reaches. It counts as one link from the start."""
        trusted = trusted and self.names_host_of(url)
        return self.classify_link(Classification(Role.CRAWL, 0, trusted=trusted), LinkKind.LINK, url)

    @property
    def _checks_as_a_user(self) -> bool:
        return self._has_session and (self.options.external or self.options.assets)

    def _is_login_page(self, url: str, login: str) -> bool:
        """Where the form is on the start page, that page's variants are real pages."""
        return is_page(url, login) and not any(is_page(entry, login) for entry in self.entries)

    def _role(self, source: Role, kind: LinkKind, url: str, depth: int) -> Role:
        if is_veiled_address(url) or (
            source is Role.CHECK and depth > self.options.max_depth + _MOST_IMPORTS
        ):
            return Role.UNUSED
        if source is not Role.CHECK and kind is not LinkKind.ASSET and self.covers(url):
            role = self._role_within(url, depth)
            return self._role_by_tags(source, kind) if role is Role.CRAWL else role
        if source in (Role.TOO_DEEP, Role.NOFOLLOW) or (kind is LinkKind.ASSET and not self.options.assets):
            return Role.UNUSED
        if self.denies(url):
            return Role.FILTERED
        is_part_of_a_page = kind is LinkKind.ASSET or source is Role.CHECK
        if self.options.external or (is_part_of_a_page and origin_of(url) in self.origins):
            return Role.CHECK
        return Role.OUTSIDE

    def _role_within(self, url: str, depth: int) -> Role:
        allow = self.options.allow
        if self.denies(url) or (allow and not any(pattern.search(url) for pattern in allow)):
            return Role.FILTERED
        return Role.CRAWL if depth <= self.options.max_depth else Role.TOO_DEEP

    def _role_by_tags(self, source: Role, kind: LinkKind) -> Role:
        """The role of a URL that would be crawled, unless only nofollow links lead to it."""
        if source is Role.NOFOLLOW:
            return Role.NOFOLLOW
        if kind is LinkKind.NOFOLLOW and self.options.robots_tags:
            return Role.CHECK if self.options.external or self.options.assets else Role.NOFOLLOW
        return Role.CRAWL
